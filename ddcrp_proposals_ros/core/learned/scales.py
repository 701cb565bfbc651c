"""Fine-to-coarse sampling of a `RegionGraph`.

Each scale samples a ddCRP whose nodes are the tables of the previous scale, with newly predicted edge logits. An edge
between two large regions is more informative than the edges between their superpixels.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from ..mlp import Mlp, predict_logits
from . import columns
from .boundary_likelihood import SamplingParameters, adjust_bias, sample_partition
from .features import (
    REGION_FEATURE_COUNT,
    compute_descriptors,
    compute_edge_features,
    compute_region_features,
    find_distant_edges,
)
from .multiscale import MultiscaleSamples
from .regions import RegionGraph, merge_regions


class Scale(NamedTuple):
    """A partition of the superpixels, as a graph."""

    regions: RegionGraph
    descriptors: Array
    edges: Array  # those of `regions`, then the distant ones
    edge_logits: Array  # the logit that an edge's two regions belong to one object
    region_indices: Array  # per superpixel


@kernel
def build_scale(regions: RegionGraph, region_indices: Array, mlp: Mlp) -> Scale:
    """Predict the edge logits of a graph."""
    descriptors = compute_descriptors(regions)
    edges = find_distant_edges(regions, descriptors)
    logits = predict_logits(mlp, compute_edge_features(regions, descriptors, edges))
    return Scale(regions, descriptors, edges, logits.reshape(len(edges)), region_indices)


@kernel
def sample_scales(
    scale: Scale,
    biases: Array,
    parameters: SamplingParameters,
    mlp: Mlp,
    area_range: tuple[float, float],
    rng_state: Array,
) -> MultiscaleSamples:
    """Draw one sample per bias. `area_range` limits the candidates' areas, as fractions of the image."""
    max_count = 2 * len(scale.descriptors)  # the node count of a binary merge tree
    partitions = np.zeros((len(biases), len(scale.region_indices)), np.uint16)
    features, hashes = np.zeros((max_count, REGION_FEATURE_COUNT), np.float32), np.zeros(max_count, np.uint64)
    locations, count = np.zeros((max_count, 2), np.int32), 0
    for step in range(len(biases) + 1):
        regions, region_count = scale.regions, len(scale.descriptors)
        assignments, table_sizes = np.zeros(region_count, np.uint16), np.zeros(region_count, np.uint32)
        if step < len(biases):
            bias = adjust_bias(region_count, scale.edges, scale.edge_logits, biases[step])
            assignments = sample_partition(region_count, scale.edges, scale.edge_logits, bias, parameters, rng_state)
            for table in assignments:
                table_sizes[table] += 1
        if step > 0:
            region_features = compute_region_features(regions, scale.descriptors, scale.edges, scale.edge_logits)
            for region in range(region_count):
                is_last_occurrence = table_sizes[assignments[region]] != 1
                if (
                    is_last_occurrence
                    and area_range[0] <= regions.sums[region, columns.PIXEL_FRACTION] <= area_range[1]
                ):
                    for column in range(REGION_FEATURE_COUNT):
                        features[count, column] = region_features[region, column]
                    hashes[count], locations[count, 0], locations[count, 1] = regions.hashes[region], step - 1, region
                    count += 1
        if step < len(biases):
            for superpixel in range(len(scale.region_indices)):
                partitions[step, superpixel] = assignments[scale.region_indices[superpixel]]
            scale = build_scale(merge_regions(regions, assignments), partitions[step], mlp)
    return MultiscaleSamples(scale, partitions, features[:count], hashes[:count], locations[:count])
