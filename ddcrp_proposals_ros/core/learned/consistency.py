"""How well each candidate agrees with the mask that its own mean embedding defines."""

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel
from ..sampler.segments import Segments
from ..threads import ThreadPool
from .channels import EMBEDDING_SIZE

CONSISTENCY_FEATURE_COUNT = 6


def compute_consistency_features(
    candidates: Segments, descriptors: Array, areas: Array, thread_pool: ThreadPool
) -> Array:
    """Return a row per candidate: the soft precision and recall, then the soft IoU, for two distance thresholds."""
    embeddings, weights = np.ascontiguousarray(descriptors[:, :EMBEDDING_SIZE].T), areas.astype(np.float32)
    features = np.zeros((len(candidates), CONSISTENCY_FEATURE_COUNT), np.float32)

    def fill_rows(parity: int) -> None:
        buffer = np.empty((2, len(areas)), np.float32)
        _fill_features(parity, candidates.spans, candidates.members, embeddings, weights, buffer, features)

    thread_pool.map(fill_rows, (0, 1))
    return features


@noalloc_kernel
def _fill_features(
    parity: int, spans: Array, members: Array, embeddings: Array, areas: Array, buffer: Array, features: Array
) -> None:
    """Write the rows whose index modulo 2 is `parity`. `embeddings` is EMBEDDING_SIZE x S."""
    for candidate in range(parity, len(spans), 2):
        start, stop, area = np.uint32(spans[candidate, 0]), np.uint32(spans[candidate, 1]), np.float32(0)
        for index in range(start, stop):
            area += areas[members[index]]
        for superpixel in range(len(areas)):
            buffer[0, superpixel] = 0
        for channel in range(EMBEDDING_SIZE):
            mean = np.float32(0)
            for index in range(start, stop):
                mean += areas[members[index]] * embeddings[channel, members[index]]
            mean /= area
            for superpixel in range(len(areas)):
                difference = embeddings[channel, superpixel] - mean
                buffer[0, superpixel] += difference * difference
        for level in range(2):
            mask_area = intersection = np.float32(0)
            inverse_threshold = np.float32(2.0 + 3.0 * level)  # 1 / distance^2, at a probability of 0.5
            for superpixel in range(len(areas)):
                ratio = buffer[0, superpixel] * inverse_threshold
                weighted_area = areas[superpixel] / (np.float32(1) + ratio * ratio * ratio * ratio)
                buffer[1, superpixel] = weighted_area
                mask_area += weighted_area
            for index in range(start, stop):
                intersection += buffer[1, members[index]]
            features[candidate, 3 * level] = intersection / area
            features[candidate, 3 * level + 1] = intersection / (mask_area + np.float32(1))
            features[candidate, 3 * level + 2] = intersection / (area + mask_area - intersection)
