"""The region MLP's features for a candidate, in the order colour, embeddings, depth."""

import numpy as np
from numba.extending import register_jitable

from ....arrays import Array
from ....kernels import Scalar, noalloc_subroutine
from .. import columns as col
from ..numerics import ONE, approximate_sigmoid
from ..regions import RegionGraph
from . import descriptor_columns as desc
from .descriptors import Descriptors
from .similarity import EMBEDDING_GROUP_SIZE, compare_embeddings, compute_palette_overlap

_COLOUR_FEATURE_COUNT = desc.COLOUR_COUNT + desc.APPEARANCE_COUNT + 12
_DEPTH_FEATURE_COUNT = desc.DEPTH_COUNT + 4


@register_jitable
def count_region_features(embedding_size: int, with_depth: bool) -> int:
    return (
        _COLOUR_FEATURE_COUNT
        + 3 * (embedding_size // EMBEDDING_GROUP_SIZE)
        + 2 * min(embedding_size, 2 * EMBEDDING_GROUP_SIZE)
        + with_depth * _DEPTH_FEATURE_COUNT
    )


@noalloc_subroutine
def fill_region_features(
    regions: RegionGraph, descriptors: Descriptors, logits: Array, feature_rows: Array, features: Array
) -> None:
    """Write each region's features to `features[feature_rows[region]]`, skipping regions with a negative row."""
    for index in range(len(feature_rows)):
        if feature_rows[index] >= 0:
            _describe_region(regions, descriptors, index, features[feature_rows[index]])
    for edge in range(len(logits)):
        for side in range(2):
            region, other = np.uint32(regions.edges[edge, side]), np.uint32(regions.edges[edge, 1 - side])
            if feature_rows[region] >= 0:
                row = features[np.uint32(feature_rows[region])]
                _add_neighbour(regions, descriptors, region, other, regions.edge_sums[edge], logits[edge], row)


@noalloc_subroutine
def _describe_region(regions: RegionGraph, descriptors: Descriptors, region: Scalar, row: Array) -> None:
    sums, maxima, values = regions.sums[region], regions.maxima[region], descriptors.values[region]
    for column in range(len(row)):
        row[column] = 0
    for column in range(desc.COLOUR_COUNT):
        row[column] = values[column]
    inverse_area = ONE / sums[col.AREA]
    inverse_length = ONE / (descriptors.perimeters[region] + np.sqrt(sums[col.AREA]))
    extra_features, quarter = row[desc.COLOUR_COUNT + desc.APPEARANCE_COUNT :], col.DIRECTION_COUNT // 4
    extra_features[0] = max(maxima[col.MAX_MERGE_COST], np.float32(-8)) / 4
    extra_features[1] = np.sqrt(sums[col.X] ** 2 + sums[col.Y] ** 2) * inverse_area
    extra_features[2] = (maxima[0] + maxima[2 * quarter]) * inverse_length
    extra_features[3] = (maxima[quarter] + maxima[3 * quarter]) * inverse_length
    embedding_size = regions.embeddings.shape[1]
    for column in range(embedding_size):
        mean = regions.embeddings[region, column] * inverse_area
        row[_COLOUR_FEATURE_COUNT + 3 * (column // EMBEDDING_GROUP_SIZE)] += mean * mean
        if column < 2 * EMBEDDING_GROUP_SIZE:
            row[_COLOUR_FEATURE_COUNT + 3 * (embedding_size // EMBEDDING_GROUP_SIZE) + column] = mean
    for column in range(len(values) - desc.COLOUR_COUNT):
        row[len(row) - desc.DEPTH_COUNT + column] = values[desc.COLOUR_COUNT + column]


@noalloc_subroutine
def _add_neighbour(
    regions: RegionGraph,
    descriptors: Descriptors,
    region: Scalar,
    other: Scalar,
    edge_sum: Array,
    logit: np.float32,
    row: Array,
) -> None:
    """Accumulate the features that are means or maxima along the contour."""
    sums, values, fraction = regions.sums, descriptors.values, edge_sum[col.LENGTH] / descriptors.perimeters[region]
    for column in range(desc.APPEARANCE_COUNT):
        row[desc.COLOUR_COUNT + column] += fraction * abs(values[region, column] - values[other, column])
    extra_features = row[desc.COLOUR_COUNT + desc.APPEARANCE_COUNT :]
    merge_probability = approximate_sigmoid(logit)
    overlap = compute_palette_overlap(sums, region, other)
    extra_features[4] += fraction * merge_probability
    extra_features[5] += fraction * logit / 4
    extra_features[6] = max(extra_features[6], merge_probability)
    extra_features[7] = max(extra_features[7], merge_probability * np.sqrt(fraction))
    extra_features[8] = max(
        extra_features[8], merge_probability * sums[other, col.AREA] / (sums[other, col.AREA] + sums[region, col.AREA])
    )
    extra_features[9] += fraction * overlap
    extra_features[10] = max(extra_features[10], overlap * np.sqrt(fraction))
    extra_features[11] += fraction * (values[other, desc.SIZE] > values[region, desc.SIZE])

    group_count = regions.embeddings.shape[1] // EMBEDDING_GROUP_SIZE
    leading_count = min(regions.embeddings.shape[1], 2 * EMBEDDING_GROUP_SIZE)
    for group in range(group_count):
        distance, cosine = compare_embeddings(regions, region, other, group)
        row[_COLOUR_FEATURE_COUNT + 3 * group + 1] += fraction * distance
        row[_COLOUR_FEATURE_COUNT + 3 * group + 2] += fraction * cosine
    neighbour_embedding = row[_COLOUR_FEATURE_COUNT + 3 * group_count + leading_count :]
    weight = fraction / sums[other, col.AREA]
    for column in range(leading_count):
        neighbour_embedding[column] += weight * regions.embeddings[other, column]

    depth_features = neighbour_embedding[leading_count:]
    if len(depth_features):
        for column in range(3):  # HEIGHT, ON_SUPPORT and ON_PLANE
            depth_features[column] += fraction * values[other, desc.HEIGHT + column]
        depth_features[3] += edge_sum[col.DEPTH_LENGTH] / descriptors.perimeters[region]
