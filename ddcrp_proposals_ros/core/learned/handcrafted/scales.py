"""Fine-to-coarse sampling.

Each scale samples a ddCRP whose nodes are the tables of the previous scale, with newly predicted edge logits. An edge
between two large regions is more informative than the edges between their superpixels.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...kernels import Scalar, kernel, subroutine
from ...mlp import Mlp, predict_logits
from ...threads import ThreadPool
from ..boundary_likelihood import SamplingParameters, adjust_bias, sample_partition
from ..multiscale import MultiscaleSamples
from . import columns as col
from .features.candidates import count_region_features, fill_region_features
from .features.descriptors import Descriptors, compute_descriptors
from .features.edges import compute_edge_features
from .regions import RegionGraph, has_depth, merge_regions

_EDGE_BATCH_SIZE = 384  # a batch's features stay in the CPU cache until the MLP reads them


class Scale(NamedTuple):
    """A partition of the superpixels, as a graph."""

    regions: RegionGraph
    edge_logits: Array  # per edge: the logit that its two regions belong to one object
    region_indices: Array  # per superpixel


def build_finest_scale(regions: RegionGraph, mlp: Mlp, thread_pool: ThreadPool) -> Scale:
    """Predict the superpixel edges' logits, and store them in the edge sums as features for coarser scales."""
    descriptors, edge_count = compute_descriptors(regions), len(regions.edges)
    spans = [(0, edge_count // 2), (edge_count // 2, edge_count)]
    logits = np.concatenate(thread_pool.map(lambda span: _predict_edge_logits(regions, descriptors, mlp, *span), spans))
    edge_sums = regions.edge_sums.copy()
    edge_sums[:, col.BOUNDARY] = edge_sums[:, col.LENGTH] / (1 + np.exp(np.minimum(logits, 30) - 1))
    edge_sums[:, col.LOGIT] = edge_sums[:, col.LENGTH] * np.clip(logits / 4, -2, 2)
    return Scale(regions._replace(edge_sums=edge_sums), logits, np.arange(len(regions.sums), dtype=np.uint16))


@kernel
def sample_scales(
    start: Scale,
    biases: Array,
    parameters: SamplingParameters,
    mlp: Mlp,
    area_range: tuple[float, float],
    rng_state: Array,
) -> MultiscaleSamples:
    """Draw one sample per bias. `area_range` limits the candidates' areas, as fractions of the image."""
    regions, logits, region_indices = start
    max_count = 2 * len(regions.sums)  # the node count of a binary merge tree
    partitions = np.empty((len(biases), len(region_indices)), np.uint16)
    features = np.empty((max_count, count_region_features(regions.embeddings.shape[1], has_depth(regions))), np.float32)
    hashes, locations = np.empty(max_count, np.uint64), np.empty((max_count, 2), np.int64)
    count = 0
    assignments = _sample_scale(regions, logits, biases[0], parameters, rng_state)
    for step in range(len(biases)):
        for superpixel in range(len(region_indices)):
            partitions[step, superpixel] = assignments[region_indices[superpixel]]
        regions, region_indices = merge_regions(regions, assignments, logits), partitions[step]
        descriptors = compute_descriptors(regions)
        logits = _predict_edge_logits(regions, descriptors, mlp, np.int64(0), len(regions.edges))

        is_last, table_sizes = step == len(biases) - 1, np.zeros(len(regions.sums), np.int32)
        if not is_last:
            assignments = _sample_scale(regions, logits, biases[step + 1], parameters, rng_state)
            for table in assignments:
                table_sizes[table] += 1
        feature_rows = np.full(len(regions.sums), -1, np.int32)
        for region in range(len(feature_rows)):
            is_last_occurrence = is_last or table_sizes[assignments[region]] > 1
            if is_last_occurrence and area_range[0] <= regions.sums[region, col.AREA] <= area_range[1]:
                feature_rows[region], hashes[count] = count, regions.hashes[region]
                locations[count, 0], locations[count, 1] = step, region
                count += 1
        fill_region_features(regions, descriptors, logits, feature_rows, features)
    last_scale = Scale(regions, logits, region_indices)
    return MultiscaleSamples(last_scale, partitions, features[:count], hashes[:count], locations[:count])


@kernel
def _predict_edge_logits(regions: RegionGraph, descriptors: Descriptors, mlp: Mlp, start: Scalar, stop: int) -> Array:
    logits = np.empty(stop - start, np.float32)
    for batch_start in range(start, stop, _EDGE_BATCH_SIZE):
        features = compute_edge_features(regions, descriptors, batch_start, min(batch_start + _EDGE_BATCH_SIZE, stop))
        batch_logits = predict_logits(mlp, features)
        for edge in range(len(batch_logits)):
            logits[batch_start - start + edge] = batch_logits[edge, 0]
    return logits


@subroutine
def _sample_scale(
    regions: RegionGraph, logits: Array, bias: float, parameters: SamplingParameters, rng_state: Array
) -> Array:
    bias = adjust_bias(len(regions.sums), regions.edges, logits, bias)
    return sample_partition(len(regions.sums), regions.edges, logits, bias, parameters, rng_state)
