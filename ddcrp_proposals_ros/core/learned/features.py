"""The inputs of the edge and region MLPs. Their order is part of the model file format.

Depth features are 0 without depth.
"""

import numpy as np

from ..arrays import Array
from ..kernels import Scalar, kernel, noalloc_subroutine
from . import channels, columns
from .regions import RegionGraph

# A region's descriptor: the means of its `sums`, except that these columns hold the following.
LOG_AREA, BOX_IOU, BOX_SPREAD = columns.AREA, columns.BOX_WEIGHT, columns.BOX_SQUARED
EMBEDDING_SPREAD, COLOUR_SPREAD, COMPACTNESS = columns.EMBEDDING_SQUARED, columns.COLOUR_SQUARED, columns.XX
FILL = columns.PIXEL_FRACTION  # the area over that of the predicted box

_EDGE_INPUTS = np.array(
    [
        *range(channels.BOX_QUALITY, columns.X),
        FILL,
        COLOUR_SPREAD,
        COMPACTNESS,
        0,
        *range(columns.HEIGHT, columns.UPWARD + 1),
    ],
    np.uint32,
)
_PAIR_FEATURE_COUNT = 30
EDGE_FEATURE_COUNT = _PAIR_FEATURE_COUNT + 2 * len(_EDGE_INPUTS)

_REGION_INPUTS = np.array(
    [*_EDGE_INPUTS, 3, *range(columns.FRAME_LENGTH, columns.INNER_EDGES + columns.FARTHER)], np.uint32
)
_SURROUND_FEATURE_COUNT = 23
REGION_FEATURE_COUNT = _SURROUND_FEATURE_COUNT + len(_REGION_INPUTS)

_MAX_REGIONS_FOR_DISTANT_EDGES = 500
_MAX_DISTANT_EDGE_DISTANCE = 1.0
_MIN_DISTANT_EDGE_AREA = 12  # cells
_MIN_DISTANT_EDGE_QUALITY = 0.1  # objectness times mask quality
_ZERO, _ONE, _EPSILON = np.float32(0), np.float32(1), np.float32(1e-6)


@noalloc_subroutine
def _compute_overlap(first: Scalar, second: Scalar) -> Scalar:
    """Return the intersection of two boxes (-x0, -y0, x1, y1) over their union, and over the first."""
    width = max(min(first[0], second[0]) + min(first[2], second[2]), _ZERO)
    intersection = width * max(min(first[1], second[1]) + min(first[3], second[3]), _ZERO)
    area = (first[0] + first[2]) * (first[1] + first[3]) + _EPSILON
    return intersection / (area + (second[0] + second[2]) * (second[1] + second[3]) - intersection), intersection / area


@noalloc_subroutine
def _get_box(rows: Array, row: Scalar, start: Scalar) -> Scalar:
    return rows[row, start], rows[row, start + 1], rows[row, start + 2], rows[row, start + 3]


@noalloc_subroutine
def _compare_colours(descriptors: Array, first: Scalar, second: Scalar) -> Scalar:
    """Return the square roots of the absolute differences in mean brightness and in mean chromaticity."""
    first_sum = second_sum = np.float32(0.2)
    for channel in range(columns.COLOUR, columns.COLOUR_SQUARED):
        first_sum, second_sum = first_sum + descriptors[first, channel], second_sum + descriptors[second, channel]
    chromaticity = _ZERO
    for channel in range(columns.COLOUR, columns.COLOUR_SQUARED):
        chromaticity += abs(descriptors[first, channel] * second_sum - descriptors[second, channel] * first_sum)
    return np.sqrt(abs(first_sum - second_sum)), np.sqrt(chromaticity / (first_sum * second_sum))


@noalloc_subroutine
def _compute_compactness(sums: Array, first: Scalar, second: Scalar) -> Scalar:
    """Return the area of two regions' union over that of the ellipse with its second moments: near 1 if convex."""
    area = sums[first, columns.AREA] + sums[second, columns.AREA] + _EPSILON
    x, y = (
        (sums[first, columns.X] + sums[second, columns.X]) / area,
        (sums[first, columns.Y] + sums[second, columns.Y]) / area,
    )
    xx = (sums[first, columns.XX] + sums[second, columns.XX]) / area - x * x + np.float32(1 / 12)
    xy = (sums[first, columns.XY] + sums[second, columns.XY]) / area - x * y
    yy = (sums[first, columns.YY] + sums[second, columns.YY]) / area - y * y + np.float32(1 / 12)
    ellipse_area = np.float32(4 * np.pi) * np.sqrt(max(xx * yy - xy * xy, np.float32(1 / 144)))
    return area / ellipse_area / np.float32(1 + (first == second))


@kernel
def compute_descriptors(graph: RegionGraph) -> Array:
    """Return a descriptor for each region. The predicted box is stored as `extents` are."""
    sums, extents = graph.sums, graph.extents
    descriptors = np.zeros(sums.shape, np.float32)
    for region in range(len(sums)):
        area, depth_area = sums[region, columns.AREA], sums[region, columns.DEPTH_AREA]
        inner_length = sums[region, columns.INNER_EDGES] + _ONE
        for column in range(columns.COLUMN_COUNT):
            total = depth_area if columns.DEPTH_AREA < column <= columns.UPWARD else area
            total = inner_length if columns.INNER_EDGES <= column < columns.DEPTH_AREA else total
            descriptors[region, column] = sums[region, column] / (total + _EPSILON)
        box_weight = sums[region, columns.BOX_WEIGHT] + _EPSILON
        box_variance, embedding_variance = sums[region, columns.BOX_SQUARED] / box_weight, _ZERO
        for side in range(4):
            corner = sums[region, channels.BOX + side] / box_weight
            descriptors[region, channels.BOX + side] = corner if side & 2 else -corner
            box_variance -= corner * corner
        for channel in range(channels.EMBEDDING_SIZE):
            embedding_variance -= descriptors[region, channel] * descriptors[region, channel]
        embedding_variance += descriptors[region, columns.EMBEDDING_SQUARED]
        colour_variance = descriptors[region, columns.COLOUR_SQUARED]
        for channel in range(columns.COLOUR, columns.COLOUR_SQUARED):
            colour_variance -= descriptors[region, channel] * descriptors[region, channel]
        descriptors[region, COLOUR_SPREAD] = np.sqrt(max(colour_variance, _ZERO))
        box = _get_box(descriptors, region, np.int64(channels.BOX))
        box_area = (box[0] + box[2]) * (box[1] + box[3]) + _ONE
        descriptors[region, LOG_AREA] = np.log(area + _ONE) * np.float32(0.25)
        descriptors[region, BOX_IOU] = _compute_overlap(_get_box(extents, region, np.int64(0)), box)[0]
        descriptors[region, BOX_SPREAD] = min(np.sqrt(max(box_variance, _ZERO) / box_area), np.float32(2))
        descriptors[region, EMBEDDING_SPREAD] = np.sqrt(max(embedding_variance, _ZERO))
        descriptors[region, FILL] = min(np.sqrt(area / box_area), np.float32(2))
        descriptors[region, COMPACTNESS] = _compute_compactness(sums, np.uint32(region), np.uint32(region))
        descriptors[region, columns.FRAME_LENGTH] *= np.sqrt(area)
    return descriptors


@kernel
def find_distant_edges(graph: RegionGraph, descriptors: Array) -> Array:
    """Return `graph.edges`, followed by an edge from each object-like region to the larger, non-adjacent one that is
    nearest in embedding space. Through these edges the parts of an occluded object merge."""
    region_count, edge_count = len(descriptors), len(graph.edges)
    if region_count > _MAX_REGIONS_FOR_DISTANT_EDGES:
        return graph.edges
    # Transposed copies of the eligible regions, so that the loops over them vectorise. The last row is LOG_AREA.
    values = np.zeros((channels.EMBEDDING_SIZE + 1, region_count), np.float32)
    eligible, positions, count = np.zeros(region_count, np.uint32), np.zeros(region_count, np.uint32), 0
    for region in range(region_count):
        quality = descriptors[region, channels.OBJECTNESS] * descriptors[region, channels.MASK_QUALITY]
        if quality > _MIN_DISTANT_EDGE_QUALITY and graph.sums[region, columns.AREA] >= _MIN_DISTANT_EDGE_AREA:
            for channel in range(channels.EMBEDDING_SIZE):
                values[channel, count] = descriptors[region, channel]
            values[channels.EMBEDDING_SIZE, count], eligible[count] = descriptors[region, LOG_AREA], region
            count += 1
            positions[region] = count  # 0 for the others

    edges, distances = np.zeros((edge_count + count, 2), np.int32), np.zeros((count + 1, count + 1), np.float32)
    for edge in range(edge_count):
        first = edges[edge, 0] = graph.edges[edge, 0]
        second = edges[edge, 1] = graph.edges[edge, 1]
        distances[positions[first], positions[second]] = distances[positions[second], positions[first]] = np.inf
    for index in range(count):
        for channel in range(channels.EMBEDDING_SIZE):
            value = values[channel, index]
            for other in range(count):
                distances[index + 1, other + 1] += (values[channel, other] - value) * (values[channel, other] - value)
        nearest, nearest_distance = -1, np.float32(_MAX_DISTANT_EDGE_DISTANCE**2)
        for other in range(count):
            is_larger = values[channels.EMBEDDING_SIZE, other] > values[channels.EMBEDDING_SIZE, index]
            if is_larger and distances[index + 1, other + 1] < nearest_distance:
                nearest, nearest_distance = other, distances[index + 1, other + 1]
        if nearest >= 0:
            edges[edge_count, 0], edges[edge_count, 1] = eligible[index], eligible[nearest]
            edge_count += 1
    return edges[:edge_count]


@kernel
def compute_edge_features(graph: RegionGraph, descriptors: Array, edges: Array) -> Array:
    """Return a row for each of `edges`, from `find_distant_edges`. The smaller region of an edge comes first."""
    features = np.zeros((len(edges), EDGE_FEATURE_COUNT), np.float32)
    for edge in range(len(edges)):
        is_swapped = descriptors[edges[edge, 0], LOG_AREA] > descriptors[edges[edge, 1], LOG_AREA]
        small, large = np.uint32(edges[edge, np.uint32(is_swapped)]), np.uint32(edges[edge, np.uint32(not is_swapped)])
        if edge < len(graph.edge_sums):
            length = graph.edge_sums[edge, columns.LENGTH]
            for column in range(columns.EDGE_COLUMN_COUNT):
                total = length if column <= columns.DEPTH_LENGTH else graph.edge_sums[edge, columns.DEPTH_LENGTH]
                features[edge, column] = graph.edge_sums[edge, column] / (total + _EPSILON)
            features[edge, columns.FARTHER] *= np.float32(1 - 2 * is_swapped)
            features[edge, 24] = length / np.sqrt(graph.sums[small, columns.AREA] + _ONE)
            features[edge, 9] = _ONE / np.sqrt(length)
        distance = _ZERO
        for channel in range(channels.EMBEDDING_SIZE):
            difference = descriptors[small, channel] - descriptors[large, channel]
            distance += difference * difference
        features[edge, 10] = np.sqrt(distance)
        features[edge, 22], features[edge, 23] = _compare_colours(descriptors, small, large)
        compactness = _compute_compactness(graph.sums, small, large)
        features[edge, 25], features[edge, 26] = compactness, 4 * (compactness - descriptors[large, COMPACTNESS])
        features[edge, 27] = np.sqrt(graph.sums[small, columns.AREA] / (graph.sums[large, columns.AREA] + _ONE))
        start = np.int64(channels.BOX)
        small_box, large_box = _get_box(descriptors, small, start), _get_box(descriptors, large, start)
        first, second = _get_box(graph.extents, small, np.int64(0)), _get_box(graph.extents, large, np.int64(0))
        union = max(first[0], second[0]), max(first[1], second[1]), max(first[2], second[2]), max(first[3], second[3])
        # The boxes' overlap along each axis, negative for a gap: parts of one object are near, and aligned.
        overlap_x = (min(first[0], second[0]) + min(first[2], second[2])) / (union[0] + union[2])
        overlap_y = (min(first[1], second[1]) + min(first[3], second[3])) / (union[1] + union[3])
        features[edge, 28], features[edge, 29] = min(overlap_x, overlap_y), max(overlap_x, overlap_y)
        features[edge, 11], features[edge, 12] = _compute_overlap(small_box, large_box)
        features[edge, 13] = _compute_overlap(first, large_box)[1]
        features[edge, 14] = _compute_overlap(second, small_box)[1]
        features[edge, 15] = _compute_overlap(union, large_box)[0]
        features[edge, 16] = _compute_overlap(union, small_box)[0]
        if descriptors[small, columns.DEPTH_AREA] * descriptors[large, columns.DEPTH_AREA] > 0:
            cosine = small_offset = large_offset = gap = _ZERO
            for axis in range(3):
                offset = descriptors[large, columns.POINT + axis] - descriptors[small, columns.POINT + axis]
                cosine += descriptors[small, columns.NORMAL + axis] * descriptors[large, columns.NORMAL + axis]
                small_offset += offset * descriptors[small, columns.NORMAL + axis]
                large_offset -= offset * descriptors[large, columns.NORMAL + axis]
                gap += offset * offset
            gap = np.sqrt(gap) + np.float32(0.005)
            features[edge, 17], features[edge, 18], features[edge, 19] = cosine, small_offset / gap, large_offset / gap
            features[edge, 20], features[edge, 21] = gap / (gap + np.float32(0.1)), _ONE
        for index in range(len(_EDGE_INPUTS)):
            features[edge, _PAIR_FEATURE_COUNT + 2 * index] = descriptors[small, _EDGE_INPUTS[index]]
            features[edge, _PAIR_FEATURE_COUNT + 2 * index + 1] = descriptors[large, _EDGE_INPUTS[index]]
    return features


@kernel
def compute_region_features(graph: RegionGraph, descriptors: Array, edges: Array, edge_logits: Array) -> Array:
    """Return a row for each region: means along its outline, its best merge, its shape and its descriptor."""
    features = np.zeros((len(descriptors), REGION_FEATURE_COUNT), np.float32)
    for edge in range(len(edges)):
        logit = edge_logits[edge]
        probability = np.float32(0.5) + np.float32(0.5) * logit / np.sqrt(np.float32(4) + logit * logit)
        for end in range(2):
            region, other = np.uint32(edges[edge, end]), np.uint32(edges[edge, 1 - end])
            area, other_area = graph.sums[region, columns.AREA] + _ONE, graph.sums[other, columns.AREA]
            features[region, 12] = max(features[region, 12], probability)
            features[region, 13] += probability * other_area / (area + other_area)
            features[region, 14] = max(features[region, 14], probability * other_area / (area + other_area))
            if edge < len(graph.edge_sums):
                for column in range(columns.EDGE_COLUMN_COUNT):
                    features[region, column] += graph.edge_sums[edge, column]
                features[region, columns.FARTHER] -= np.float32(2 * end) * graph.edge_sums[edge, columns.FARTHER]
                length = graph.edge_sums[edge, columns.LENGTH]
                features[region, 21] += length * probability
                features[region, 22] += length * (probability > 0.5)
                features[region, 9] += length * descriptors[other, channels.OBJECTNESS]
                features[region, 10] += length * descriptors[other, columns.ON_SUPPORT]
                features[region, 20] += length * _compare_colours(descriptors, region, other)[1]
                features[region, 11] += length * descriptors[other, channels.ANNOTATED_CLASS]
    for region in range(len(descriptors)):  # type: ignore[assignment]
        perimeter, area = features[region, columns.LENGTH] + _EPSILON, graph.sums[region, columns.AREA] + _ONE
        for column in range(12):
            features[region, column] /= perimeter
        for column in range(20, _SURROUND_FEATURE_COUNT):
            features[region, column] /= perimeter
        left, top, right, bottom = _get_box(graph.extents, region, np.int64(0))
        width, height = left + right, top + bottom
        features[region, 15] = np.sqrt(area) / (perimeter + graph.sums[region, columns.FRAME_LENGTH] + _ONE)
        features[region, 16], features[region, 17] = area / (width * height + _ONE), width / (width + height)
        box = _get_box(descriptors, region, np.int64(channels.BOX))
        features[region, 18] = _compute_overlap((left, top, right, bottom), box)[1]
        features[region, 19] = descriptors[region, columns.DEPTH_AREA]
        for index in range(len(_REGION_INPUTS)):
            features[region, _SURROUND_FEATURE_COUNT + index] = descriptors[region, _REGION_INPUTS[index]]
    return features
