"""The seven Gestalt measures of each segment, computed from superpixel moments and boundaries without rasterising.

A contour passes through the midpoints of a mask's boundary pixel pairs, as in scikit-image's `find_contours`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import Scalar, kernel, noalloc_subroutine
from ..sampler.segments import Segments
from ..superpixels.boundaries import find_boundaries
from ..superpixels.extraction import Superpixels

MEASURE_NAMES = ("mean symmetry", "max symmetry", "solidity", "convexity", "compactness", "eccentricity", "mean radius")
_FIXED_BITS = 32
_FIXED_ONE = 2.0**_FIXED_BITS
_SYMMETRY_SAMPLE_COUNT = 400  # the approximate number of mask pixels that are reflected


class Contours(NamedTuple):
    """Each superpixel's contour, as one half-edge per neighbour."""

    padded_labels: Array  # (H + 2) x (W + 2); the padding and the ignored pixels have the label S
    half_edge_offsets: Array  # S + 1: each superpixel's first half-edge
    neighbours: Array  # per half-edge
    spans: Array  # per half-edge: its rows of `pixel_pairs`
    pixel_pairs: Array  # P x 4 int32: x and y of the pixel on each side


def build_contours(superpixels: Superpixels) -> Contours:
    """Group the boundary pixel pairs by superpixel and neighbour."""
    superpixel_count = len(superpixels)
    padded_labels = np.pad(superpixels.labels, 1, constant_values=superpixel_count)
    padded_labels[padded_labels == superpixels.ignored_label] = superpixel_count
    edges, pixel_pairs = find_boundaries(padded_labels, superpixel_count + 1)
    lengths = np.bincount(pixel_pairs[:, 2], minlength=len(edges))
    stops = np.cumsum(lengths)
    half_edges = np.argsort(edges.ravel(), kind="stable")
    offsets = np.searchsorted(edges.ravel()[half_edges], np.arange(superpixel_count + 1))
    spans = np.column_stack([stops - lengths, stops])[half_edges // 2]
    grouped_pairs = _group_pairs_by_edge(pixel_pairs, stops, padded_labels.shape[1])
    return Contours(padded_labels, offsets, edges.ravel()[half_edges ^ 1], spans, grouped_pairs)


def compute_gestalt_measures(segments: Segments, superpixels: Superpixels, contours: Contours) -> Array:
    """Return N x 7 measures in the order of `MEASURE_NAMES`. The radius is in units of sqrt(image area)."""
    measures = _measure_segments(segments.spans, segments.members, superpixels.moments, contours)
    measures[:, 6] /= math.sqrt(superpixels.labels.size)
    return measures


@kernel
def _group_pairs_by_edge(pixel_pairs: Array, stops: Array, width: int) -> Array:
    grouped = np.empty((len(pixel_pairs), 4), np.int32)
    for pair in range(len(pixel_pairs)):
        stops[pixel_pairs[pair, 2]] -= 1
        for side in range(2):
            y = pixel_pairs[pair, side] // np.uint32(width)
            grouped[stops[pixel_pairs[pair, 2]], 2 * side] = pixel_pairs[pair, side] - y * np.uint32(width)
            grouped[stops[pixel_pairs[pair, 2]], 2 * side + 1] = y
    return grouped


@kernel
def _measure_segments(spans: Array, all_members: Array, moments: Array, contours: Contours) -> Array:
    measures = np.empty((len(spans), 7))
    is_member = np.zeros(len(moments) + 1, np.uint8)
    extents = np.empty((2, 2 * len(contours.padded_labels)), np.int64)
    hull = np.empty(extents.shape[1], np.int64)
    for segment in range(len(spans)):
        members = all_members[spans[segment, 0] : spans[segment, 1]]
        area = x = y = xx = xy = yy = 0.0
        for superpixel in members:
            is_member[superpixel] = 1
            sums = moments[superpixel]
            area, x, y = area + sums[0], x + sums[1], y + sums[2]
            xx, xy, yy = xx + sums[3], xy + sums[4], yy + sums[5]
        x, y = x / area, y / area
        xx, xy, yy = xx / area - x * x, xy / area - x * y, yy / area - y * y
        half_gap = math.hypot((xx - yy) / 2, xy)  # between the covariance's eigenvalues
        major, minor = (xx + yy) / 2 + half_gap + 1e-9, max((xx + yy) / 2 - half_gap, 0.0) + 1e-9
        angle = 0.5 * math.atan2(2 * xy, xx - yy)

        perimeter, radius, top, bottom = _trace_contour(members, is_member, contours, x + 1, y + 1, extents)
        hull_area, hull_perimeter = _measure_convex_hull(extents, top, bottom, hull)
        stride = max(1, int(math.sqrt(area / _SYMMETRY_SAMPLE_COUNT)))
        major_symmetry, minor_symmetry = _measure_symmetry(
            is_member, contours.padded_labels, extents, top, bottom, stride, x + 1, y + 1, angle
        )
        measures[segment, 0] = (major * major_symmetry + minor * minor_symmetry) / (major + minor)
        measures[segment, 1] = max(major_symmetry, minor_symmetry)
        measures[segment, 2] = hull_area / area
        measures[segment, 3] = perimeter / hull_perimeter
        measures[segment, 4] = area / perimeter**2
        measures[segment, 5] = math.sqrt(max(1 - minor / major, 0.0))
        measures[segment, 6] = radius
        for superpixel in members:
            is_member[superpixel] = 0
    return measures


@noalloc_subroutine
def _trace_contour(
    members: Array, is_member: Array, contours: Contours, center_x: float, center_y: float, extents: Array
) -> tuple[float, float, int, int]:
    """Return the contour's length, its mean distance from the centre, and its first and last row in half pixels.

    `extents` receives the negated minimum x and the maximum x of each of those rows, in half pixels.
    """
    labels, pairs = contours.padded_labels, contours.pixel_pairs
    for row in range(extents.shape[1]):
        extents[0, row] = extents[1, row] = -(1 << 30)
    point_count, straight_count, radius_sum, top, bottom = 0, 0, 0.0, extents.shape[1], 0
    for superpixel in members:
        for half_edge in range(contours.half_edge_offsets[superpixel], contours.half_edge_offsets[superpixel + 1]):
            neighbour = contours.neighbours[half_edge]
            if is_member[neighbour]:
                continue
            column = 0 if superpixel < neighbour else 2
            for pair in range(contours.spans[half_edge, 0], contours.spans[half_edge, 1]):
                x, y = np.int64(pairs[pair, column]), np.int64(pairs[pair, column + 1])
                outer_x, outer_y = pairs[pair, 2 - column], pairs[pair, 3 - column]
                step_x, step_y = y - outer_y, outer_x - x
                next_inner = is_member[labels[np.uint32(y + step_y), np.uint32(x + step_x)]]
                next_outer = is_member[labels[np.uint32(outer_y + step_y), np.uint32(outer_x + step_x)]]
                straight_count += next_inner > next_outer
                point_count += 1
                x, y = x + outer_x, y + outer_y
                radius_sum += math.sqrt((x / 2 - center_x) ** 2 + (y / 2 - center_y) ** 2)
                extents[0, np.uint32(y)] = max(extents[0, np.uint32(y)], -x)
                extents[1, np.uint32(y)] = max(extents[1, np.uint32(y)], x)
                top, bottom = min(top, y), max(bottom, y)
    return straight_count + (point_count - straight_count) * math.sqrt(0.5), radius_sum / point_count, top, bottom


@noalloc_subroutine
def _measure_convex_hull(extents: Array, top: int, bottom: int, hull: Array) -> tuple[float, float]:
    """Return the area and perimeter of the convex hull, using Andrew's monotone chain on each side."""
    area, perimeter = 0.0, float(extents[0, top] + extents[1, top] + extents[0, bottom] + extents[1, bottom])
    for side in range(2):
        x = extents[side]
        # Only locally convex points can be vertices. Selecting them needs no branch, unlike the scan below.
        hull[0], point_count = top, 1
        for y in range(top + 1, bottom):
            hull[np.uint32(point_count)] = y
            point_count += 2 * x[np.uint32(y)] > x[np.uint32(y - 1)] + x[np.uint32(y + 1)]
        hull[point_count], vertex_count = bottom, 0
        for point in range(point_count + 1):
            y = hull[point]
            while vertex_count >= 2:
                a, b = hull[vertex_count - 2], hull[vertex_count - 1]
                if (x[b] - x[a]) * (y - a) > (x[y] - x[a]) * (b - a):
                    break
                vertex_count -= 1
            hull[vertex_count] = y
            vertex_count += 1
        for vertex in range(1, vertex_count):
            a, b = hull[vertex - 1], hull[vertex]
            area += (x[a] + x[b]) * (b - a) / 2
            perimeter += math.sqrt((x[b] - x[a]) ** 2 + (b - a) ** 2)
    return area / 4, perimeter / 2


@noalloc_subroutine
def _measure_symmetry(
    is_member: Array, labels: Array, extents: Array, top: int, bottom: int, stride: int, center_x: float,
    center_y: float, angle: float,
) -> tuple[float, float]:  # fmt: skip
    """Return the fractions of the mask that overlap its reflections about the major and the minor axis."""
    cos, sin = math.cos(2 * angle), math.sin(2 * angle)
    # Reflected coordinates advance in fixed point, which avoids a float conversion per sample.
    step_x, step_y = np.int64(cos * stride * _FIXED_ONE), np.int64(sin * stride * _FIXED_ONE)
    origin_x, origin_y = np.int64((center_x + 0.5) * _FIXED_ONE), np.int64((center_y + 0.5) * _FIXED_ONE)
    sample_count = major_count = minor_count = 0
    for y in range((top + 1) // 2, (bottom + 1) // 2, stride):
        x, stop = (1 - extents[0, 2 * y]) // 2 + y // stride % stride, (extents[1, 2 * y] + 1) // 2
        dx = np.int64((cos * (x - center_x) + sin * (y - center_y)) * _FIXED_ONE)
        dy = np.int64((sin * (x - center_x) - cos * (y - center_y)) * _FIXED_ONE)
        while x < stop:
            is_inside = is_member[labels[np.uint32(y), np.uint32(x)]]
            sample_count += is_inside
            major_count += is_inside & is_member[_get_label(labels, origin_x + dx, origin_y + dy)]
            minor_count += is_inside & is_member[_get_label(labels, origin_x - dx, origin_y - dy)]
            x, dx, dy = x + stride, dx + step_x, dy + step_y
    return major_count / max(sample_count, 1), minor_count / max(sample_count, 1)


@noalloc_subroutine
def _get_label(labels: Array, fixed_x: Scalar, fixed_y: Scalar) -> np.uint16:
    """Return the label at fixed-point coordinates. Negative ones wrap around, so all outliers clamp to the padding."""
    row, column = np.uint64(fixed_y >> _FIXED_BITS), np.uint64(fixed_x >> _FIXED_BITS)
    return labels[min(row, np.uint64(labels.shape[0] - 1)), min(column, np.uint64(labels.shape[1] - 1))]
