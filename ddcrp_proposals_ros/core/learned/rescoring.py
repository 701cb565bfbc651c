"""Features from overlapping candidates, which let the rescoring MLP rank a whole object above its parts."""

import numpy as np

from ..arrays import Array
from ..kernels import kernel, noalloc_subroutine
from ..mlp import sigmoid
from ..sampler.segments import Segments
from ..threads import ThreadPool

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
_UNARY_COUNT, _OVERLAP_COUNT = len(IOU_THRESHOLDS) + 4, 15
RESCORING_FEATURE_COUNT = _UNARY_COUNT + _OVERLAP_COUNT


def compute_quality(logits: Array) -> Array:
    """Return the expected fraction of `IOU_THRESHOLDS` that each candidate reaches."""
    return sigmoid(logits).mean(axis=1)


def compute_rescoring_features(
    candidates: Segments, logits: Array, agreement: Array, areas: Array, thread_pool: ThreadPool
) -> Array:
    """Return one row per candidate, from its region `logits` and the fraction of branches that contain it."""
    features = np.zeros((len(candidates), RESCORING_FEATURE_COUNT), np.float32)
    quality = compute_quality(logits)
    features[:, :_UNARY_COUNT] = np.column_stack(
        [logits / 4, quality, np.sqrt(candidates.support), agreement, np.log(candidates.areas / areas.sum()) / 4 + 1]
    )
    votes = (quality * agreement).astype(np.float32)
    arrays = candidates.spans, candidates.members, candidates.areas, areas, quality, votes, features
    thread_pool.map(lambda parity: _fill_overlap_features(parity, *arrays), (0, 1))
    return features


@kernel
def _fill_overlap_features(
    parity: int,
    spans: Array,
    members: Array,
    candidate_areas: Array,
    areas: Array,
    quality: Array,
    votes: Array,
    features: Array,
) -> None:
    """Write the rows whose index modulo 2 is `parity`."""
    offsets = np.zeros(len(areas) + 1, np.uint32)  # with `containing`: each superpixel's candidates
    for candidate in range(len(spans)):
        for index in range(spans[candidate, 0], spans[candidate, 1]):
            offsets[members[index]] += 1
    for superpixel in range(len(areas)):
        offsets[superpixel + 1] += offsets[superpixel]
    containing = np.empty(offsets[-1], np.uint32)
    for candidate in range(len(spans)):
        for index in range(spans[candidate, 0], spans[candidate, 1]):
            offsets[members[index]] -= 1
            containing[offsets[members[index]]] = candidate

    intersections = np.zeros(len(spans), np.float32)
    for candidate in range(parity, len(spans), 2):
        for index in range(spans[candidate, 0], spans[candidate, 1]):
            area = np.float32(areas[members[index]])
            for entry in range(offsets[members[index]], offsets[members[index] + 1]):
                intersections[containing[np.uint32(entry)]] += area
        _summarise_overlaps(
            candidate, intersections, candidate_areas, quality, votes, features[candidate, _UNARY_COUNT:]
        )


@noalloc_subroutine
def _summarise_overlaps(
    candidate: int, intersections: Array, candidate_areas: Array, quality: Array, votes: Array, row: Array
) -> None:
    """`intersections` holds each candidate's overlap area with `candidate`, and is reset to zero."""
    weight = np.float32(1e-6)
    for other in range(len(intersections)):
        if not intersections[other]:
            continue
        containment = intersections[other] / np.float32(candidate_areas[candidate])
        coverage = intersections[other] / np.float32(candidate_areas[other])
        iou, other_quality = containment * coverage / (containment + coverage - containment * coverage), quality[other]
        intersections[other] = 0
        vote = votes[other] * other_quality * containment
        weight += vote
        row[0] += vote * iou
        row[1] += vote * (iou >= 0.5)
        row[2] += votes[other] * iou**4
        if other == candidate:
            continue
        if iou >= 0.5:
            if other_quality > row[3]:
                row[3], row[4], row[5] = other_quality, iou, containment - coverage
        elif containment > 0.7:
            if other_quality > row[6]:
                row[6], row[7] = other_quality, np.sqrt(iou)
        elif coverage > 0.7 and other_quality * np.sqrt(iou) > row[8]:
            row[8], row[9] = other_quality * np.sqrt(iou), other_quality
        row[10] = max(row[10], other_quality * iou)
        if other_quality > quality[candidate]:
            row[11], row[12], row[13] = max(row[11], iou), max(row[12], containment), max(row[13], coverage)
    row[0], row[1], row[2], row[14] = row[0] / weight, row[1] / weight, np.sqrt(row[2]), np.sqrt(np.sqrt(weight))
