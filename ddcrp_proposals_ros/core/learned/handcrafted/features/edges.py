"""The edge MLPs' features for two adjacent regions.

The order is colour, embeddings, depth, so a frame without depth has shorter rows.
"""

import numpy as np
from numba.extending import register_jitable

from ....arrays import Array
from ....kernels import Scalar, kernel, noalloc_subroutine
from .. import columns as col
from ..numerics import EPSILON, ONE
from ..regions import RegionGraph, has_depth
from . import descriptor_columns as desc
from .descriptors import Descriptors
from .shapes import compute_moments, measure_hull
from .similarity import EMBEDDING_GROUP_SIZE, compare_embeddings, compute_colour_distance, compute_palette_overlap

_COLOUR_FEATURE_COUNT = 2 * desc.COLOUR_COUNT + desc.APPEARANCE_COUNT + col.COLOUR_EDGE_SUM_COUNT + 14
_DEPTH_FEATURE_COUNT = 2 * desc.DEPTH_COUNT + 14


@register_jitable
def count_edge_features(embedding_size: int, with_depth: bool) -> int:
    return (
        _COLOUR_FEATURE_COUNT
        + 2 * (embedding_size // EMBEDDING_GROUP_SIZE + min(embedding_size, EMBEDDING_GROUP_SIZE))
        + with_depth * _DEPTH_FEATURE_COUNT
    )


@kernel
def compute_edge_features(regions: RegionGraph, descriptors: Descriptors, start: int, stop: int) -> Array:
    """Return one float32 feature row per edge from `start` to `stop`."""
    feature_count = count_edge_features(regions.embeddings.shape[1], has_depth(regions))
    features = np.empty((stop - start, feature_count), np.float32)
    _fill_edge_features(regions, descriptors, start, features)
    return features


@noalloc_subroutine
def _fill_edge_features(regions: RegionGraph, descriptors: Descriptors, start: int, features: Array) -> None:
    sums, values, embedding_size = regions.sums, descriptors.values, regions.embeddings.shape[1]
    for index in range(len(features)):
        edge = np.uint32(start + index)
        # The smaller region comes first, which makes the features invariant to the edge's direction.
        flipped = sums[np.uint32(regions.edges[edge, 0]), col.AREA] > sums[np.uint32(regions.edges[edge, 1]), col.AREA]
        small = np.uint32(regions.edges[edge, np.uint32(flipped)])
        large = np.uint32(regions.edges[edge, np.uint32(not flipped)])
        sign, edge_sum, row = np.float32(1 - 2 * flipped), regions.edge_sums[edge], features[index]
        for column in range(desc.COLOUR_COUNT):
            row[column] = values[small, column]
        for column in range(desc.COLOUR_COUNT):
            row[desc.COLOUR_COUNT + column] = values[large, column]
        row = row[2 * desc.COLOUR_COUNT :]
        for column in range(desc.APPEARANCE_COUNT):
            row[column] = np.sqrt(abs(values[small, column] - values[large, column]))
        row = row[desc.APPEARANCE_COUNT :]
        inverse_length = ONE / edge_sum[col.LENGTH]
        for column in range(col.COLOUR_EDGE_SUM_COUNT):
            row[column] = edge_sum[column] * inverse_length * (sign if column >= col.NORMAL_X else ONE)
        row[col.LENGTH] = np.sqrt(np.sqrt(edge_sum[col.LENGTH]))
        _describe_union(regions, descriptors, small, large, edge_sum, row[col.COLOUR_EDGE_SUM_COUNT :])

        row = features[index, _COLOUR_FEATURE_COUNT:]
        for group in range(embedding_size // EMBEDDING_GROUP_SIZE):
            row[0], row[1] = compare_embeddings(regions, small, large, group)
            row = row[2:]
        for column in range(min(embedding_size, EMBEDDING_GROUP_SIZE)):
            row[0] = regions.embeddings[small, column] / sums[small, col.AREA]
            row[1] = regions.embeddings[large, column] / sums[large, col.AREA]
            row = row[2:]
        if len(row):
            for column in range(desc.DEPTH_COUNT):
                row[column] = values[small, desc.COLOUR_COUNT + column]
            for column in range(desc.DEPTH_COUNT):
                row[desc.DEPTH_COUNT + column] = values[large, desc.COLOUR_COUNT + column]
            _describe_depth_edge(sums[small], sums[large], edge_sum, sign, row[2 * desc.DEPTH_COUNT :])


@noalloc_subroutine
def _describe_union(
    regions: RegionGraph, descriptors: Descriptors, small: Scalar, large: Scalar, edge_sum: Array, row: Array
) -> None:
    sums, perimeters, backgrounds = regions.sums, descriptors.perimeters, descriptors.backgrounds
    area, length = sums[small, col.AREA] + sums[large, col.AREA], edge_sum[col.LENGTH]
    hull_area, hull_perimeter, rectangle_area, aspect_ratio = measure_hull(regions.maxima, small, large)
    perimeter = abs(perimeters[small] + perimeters[large] - length - length) + EPSILON
    two = np.float32(2)
    row[0], row[1] = length / perimeters[small], length / perimeters[large]
    row[2], row[3] = min(area / hull_area, two), min(area / rectangle_area, two)
    row[4], row[5] = aspect_ratio, min(hull_perimeter / perimeter, two)
    hull_growth = max(hull_area - descriptors.hull_areas[large], np.float32(0))
    row[6] = hull_growth / (hull_growth + sums[small, col.AREA])
    row[7] = (abs(edge_sum[col.NORMAL_X]) + abs(edge_sum[col.NORMAL_Y])) / length
    row[8] = compute_palette_overlap(sums, small, large)
    row[9], row[10] = backgrounds[small] == backgrounds[large], backgrounds[small] == large
    row[11] = np.sqrt(compute_colour_distance(descriptors.values, small, large))
    boundary_sum = (
        descriptors.values[small, desc.BOUNDARY] * perimeters[small]
        + descriptors.values[large, desc.BOUNDARY] * perimeters[large]
    )
    row[12] = min(abs(boundary_sum - two * edge_sum[col.BOUNDARY]) / perimeter, ONE)
    row[13] = min(area / compute_moments(sums[small], sums[large])[5], 1.0) ** 4


@noalloc_subroutine
def _describe_depth_edge(small: Array, large: Array, edge_sum: Array, sign: np.float32, row: Array) -> None:
    inverse_length = ONE / (edge_sum[col.DEPTH_LENGTH] + EPSILON)
    row[0] = sign * edge_sum[col.DEPTH_DELTA] * inverse_length
    row[1] = sign * edge_sum[col.COVERAGE_DELTA] / edge_sum[col.LENGTH]
    row[2] = edge_sum[col.DEPTH_LENGTH] / edge_sum[col.LENGTH]
    for column in range(5):
        row[3 + column] = edge_sum[col.DEPTH_JUMP + column] * inverse_length
    inverse_small, inverse_large = ONE / (small[col.DEPTH_AREA] + EPSILON), ONE / (large[col.DEPTH_AREA] + EPSILON)
    both_valid = np.float32(small[col.DEPTH_AREA] > 0 and large[col.DEPTH_AREA] > 0)
    distance = normal_distance = small_offset = large_offset = np.float32(0)
    for axis in range(3):
        delta = both_valid * (large[col.POINT + axis] * inverse_large - small[col.POINT + axis] * inverse_small)
        normal, other_normal = small[col.NORMAL + axis] * inverse_small, large[col.NORMAL + axis] * inverse_large
        distance = distance + delta * delta
        normal_distance = normal_distance + both_valid * (normal - other_normal) * (normal - other_normal)
        small_offset, large_offset = small_offset + normal * delta, large_offset + other_normal * delta
    distance, centimetre = np.sqrt(distance), np.float32(0.01)
    row[8], row[9] = distance / (distance + np.float32(0.05)), np.sqrt(normal_distance)
    row[10], row[11] = small_offset / (abs(small_offset) + centimetre), large_offset / (abs(large_offset) + centimetre)
    row[12] = (large_offset - small_offset) / (distance + EPSILON)
    row[13] = abs(large_offset) / (abs(large_offset) + centimetre)
