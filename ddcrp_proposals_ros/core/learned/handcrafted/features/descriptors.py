"""Descriptors of each region and its contour. All values are of order one."""

import math
from typing import NamedTuple

import numpy as np

from ....arrays import Array
from ....kernels import Scalar, kernel, noalloc_subroutine
from .. import columns as col
from ..numerics import EPSILON, ONE, softsign
from ..regions import RegionGraph, has_depth
from . import descriptor_columns as desc
from .shapes import compute_moments, measure_hull
from .similarity import compute_colour_distance

# Columns of the sums along a region's contour.
_LENGTH, _BOUNDARY, _GRADIENT, _NEIGHBOUR_SIZE, _LIGHTNESS_DELTA, _VALLEY, _VALLEY_BELOW, _DELTA_BELOW = range(8)
_BACKGROUND_AREA, _ON_BACKGROUND, _BACKGROUND_BELOW, _DEPTH_LENGTH, _DEPTH_DELTA, _DEPTH_JUMP, _CONCAVITY = range(8, 15)
_CONTOUR_SUM_COUNT = 15


class Descriptors(NamedTuple):
    values: Array  # one row per region; see `descriptor_columns`
    perimeters: Array
    hull_areas: Array
    backgrounds: Array  # each region's largest neighbour


@kernel
def compute_descriptors(regions: RegionGraph) -> Descriptors:
    sums, region_count = regions.sums, len(regions.sums)
    values = np.zeros((region_count, desc.COLOUR_COUNT + has_depth(regions) * desc.DEPTH_COUNT), np.float32)
    descriptors = Descriptors(
        values,
        np.empty(region_count, np.float32),
        np.empty(region_count, np.float32),
        np.empty(region_count, np.uint32),
    )
    for region in range(region_count):
        _describe_appearance(sums[region], values[region])
        descriptors.backgrounds[region] = region
    contour_sums = np.zeros((region_count, _CONTOUR_SUM_COUNT), np.float32)
    _accumulate_contours(regions, descriptors, contour_sums)
    for region in range(region_count):
        _describe_shape(regions, descriptors, contour_sums[region], region)
        _describe_shading(sums[region], values[region])
        if has_depth(regions) and sums[region, col.DEPTH_AREA]:
            _describe_surface(sums[region], regions.maxima[region], contour_sums[region], values[region])
    return descriptors


@noalloc_subroutine
def _describe_appearance(sums: Array, value: Array) -> None:
    inverse_area = ONE / sums[col.AREA]
    lightness, a, b = sums[col.LIGHTNESS] * inverse_area, sums[col.LAB_A] * inverse_area, sums[col.LAB_B] * inverse_area
    value[desc.LIGHTNESS] = lightness / np.float32(2) + sums[col.LOG_LIGHTNESS] * inverse_area
    value[desc.LAB_A] = a
    value[desc.LAB_B] = b
    value[desc.CHROMATICITY_A] = sums[col.CHROMATICITY_A] * inverse_area
    value[desc.CHROMATICITY_B] = sums[col.CHROMATICITY_B] * inverse_area
    value[desc.LIGHTNESS_SPREAD] = np.sqrt(
        np.sqrt(abs(sums[col.LIGHTNESS_SQUARED] * inverse_area - lightness * lightness))
    )
    value[desc.CHROMA_SPREAD] = np.sqrt(np.sqrt(abs(sums[col.CHROMA_SQUARED] * inverse_area - a * a - b * b)))
    for column in range(col.CONTRAST + 1 - col.TEXTURE):
        value[desc.TEXTURE + column] = sums[col.TEXTURE + column] * inverse_area
    value[desc.SIZE] = np.log(sums[col.AREA]) / np.float32(4) + np.float32(1.5)
    purity = np.float32(0)
    for colour in range(col.PALETTE_SIZE):
        purity += sums[col.PALETTE + colour] * sums[col.PALETTE + colour]
    value[desc.PURITY], value[desc.SATURATION] = purity * inverse_area * inverse_area, np.sqrt(a * a + b * b)


@noalloc_subroutine
def _accumulate_contours(regions: RegionGraph, descriptors: Descriptors, contour_sums: Array) -> None:
    values = descriptors.values
    for edge in range(len(regions.edges)):
        edge_sum = regions.edge_sums[edge]
        for side in range(2):
            region, other = np.uint32(regions.edges[edge, side]), np.uint32(regions.edges[edge, 1 - side])
            contour, sign = contour_sums[region], np.float32(1 - 2 * side)
            contour[_LENGTH] += edge_sum[col.LENGTH]
            contour[_BOUNDARY] += edge_sum[col.BOUNDARY]
            contour[_GRADIENT] += edge_sum[col.LIGHTNESS_GRADIENT + 1] + edge_sum[col.CHROMA_GRADIENT + 1]
            contour[_NEIGHBOUR_SIZE] += edge_sum[col.LENGTH] * values[other, desc.SIZE]
            contour[_LIGHTNESS_DELTA] += sign * edge_sum[col.WIDE_LIGHTNESS_DELTA]
            contour[_VALLEY] += edge_sum[col.VALLEY]
            contour[_VALLEY_BELOW] += sign * edge_sum[col.NORMAL_Y] * edge_sum[col.VALLEY] / edge_sum[col.LENGTH]
            contour[_DELTA_BELOW] += edge_sum[col.NORMAL_Y] * edge_sum[col.WIDE_LIGHTNESS_DELTA] / edge_sum[col.LENGTH]
            is_larger = regions.sums[other, col.AREA] > contour[_BACKGROUND_AREA]
            contour[_BACKGROUND_AREA] = regions.sums[other, col.AREA] if is_larger else contour[_BACKGROUND_AREA]
            contour[_ON_BACKGROUND] = edge_sum[col.LENGTH] if is_larger else contour[_ON_BACKGROUND]
            contour[_BACKGROUND_BELOW] = sign * edge_sum[col.NORMAL_Y] if is_larger else contour[_BACKGROUND_BELOW]
            descriptors.backgrounds[region] = other if is_larger else descriptors.backgrounds[region]
            if has_depth(regions):
                contour[_DEPTH_LENGTH] += edge_sum[col.DEPTH_LENGTH]
                contour[_DEPTH_DELTA] += sign * edge_sum[col.DEPTH_DELTA]
                contour[_DEPTH_JUMP] += edge_sum[col.DEPTH_JUMP]
                contour[_CONCAVITY] += edge_sum[col.CONCAVITY]


@noalloc_subroutine
def _describe_shape(regions: RegionGraph, descriptors: Descriptors, contour: Array, region: Scalar) -> None:
    sums, value = regions.sums[region], descriptors.values[region]
    perimeter = contour[_LENGTH] + sums[col.IMAGE_BORDER_LENGTH] + EPSILON
    hull_area, hull_perimeter, rectangle_area, aspect_ratio = measure_hull(regions.maxima, region, region)
    descriptors.perimeters[region], descriptors.hull_areas[region] = perimeter, hull_area
    inverse_inner, inverse_contour = ONE / (sums[col.INNER_LENGTH] + EPSILON), ONE / (contour[_LENGTH] + EPSILON)
    value[desc.ON_IMAGE_BORDER] = sums[col.IMAGE_BORDER_LENGTH] / perimeter
    value[desc.SMOOTHNESS] = min(hull_perimeter / perimeter, np.float32(2))
    value[desc.SOLIDITY] = min(sums[col.AREA] / hull_area, np.float32(2))
    value[desc.RECTANGULARITY] = min(sums[col.AREA] / rectangle_area, np.float32(2))
    value[desc.ASPECT_RATIO] = aspect_ratio
    value[desc.INNER_BOUNDARY] = sums[col.INNER_BOUNDARY] * inverse_inner
    value[desc.INNER_GRADIENT] = sums[col.INNER_GRADIENT] * inverse_inner
    value[desc.BOUNDARY] = contour[_BOUNDARY] * inverse_contour
    value[desc.GRADIENT] = contour[_GRADIENT] * inverse_contour
    value[desc.NEIGHBOUR_SIZE] = contour[_NEIGHBOUR_SIZE] * inverse_contour
    value[desc.LIGHTNESS_DELTA] = contour[_LIGHTNESS_DELTA] * inverse_contour
    value[desc.VALLEY] = contour[_VALLEY] * inverse_contour
    value[desc.ON_BACKGROUND] = contour[_ON_BACKGROUND] * inverse_contour
    value[desc.BACKGROUND_BELOW] = contour[_BACKGROUND_BELOW] * inverse_contour
    value[desc.BACKGROUND_DISTANCE] = np.sqrt(
        compute_colour_distance(descriptors.values, region, np.int64(descriptors.backgrounds[region]))
    )
    value[desc.VALLEY_BELOW] = contour[_VALLEY_BELOW] * inverse_contour
    value[desc.LIGHTNESS_DELTA_BELOW] = contour[_DELTA_BELOW] * inverse_contour


@noalloc_subroutine
def _describe_shading(sums: Array, value: Array) -> None:
    """Describe lightness gradients, which distinguish shaded 3D objects from printed patterns."""
    x, y, xx, xy, yy, ellipse_area = compute_moments(sums, sums)
    lightness, radius_squared = sums[col.LIGHTNESS] / sums[col.AREA], xx + yy + EPSILON
    gradient_x = sums[col.LIGHTNESS_X] / sums[col.AREA] - lightness * x
    gradient_y = sums[col.LIGHTNESS_Y] / sums[col.AREA] - lightness * y
    gradient_radial = (
        sums[col.LIGHTNESS_RR] / sums[col.AREA]
        - lightness * (radius_squared + x * x + y * y)
        - 2 * (x * gradient_x + y * gradient_y)
    )
    gain = 4 / (lightness + 0.32)
    value[desc.ELLIPTICITY] = min(sums[col.AREA] / ellipse_area, 1.0) ** 4
    value[desc.HORIZONTALITY] = (xx - yy) / radius_squared
    value[desc.DIAGONALITY] = min(2 * abs(xy) / radius_squared, 1.0)
    value[desc.SHADING_X] = softsign(gain * abs(gradient_x) / math.sqrt(radius_squared))
    value[desc.SHADING_Y] = softsign(gain * gradient_y / math.sqrt(radius_squared))
    value[desc.SHADING_RADIAL] = softsign(gain * gradient_radial / radius_squared)


@noalloc_subroutine
def _describe_surface(sums: Array, maxima: Array, contour: Array, value: Array) -> None:
    inverse_area = ONE / sums[col.DEPTH_AREA]
    spread, flatness = sums[col.POINT_SQUARED] * inverse_area, np.float32(0)
    for axis in range(3):
        spread -= (sums[col.POINT + axis] * inverse_area) ** 2
        flatness += (sums[col.NORMAL + axis] * inverse_area) ** 2
    # In metres: the side length of a fronto-parallel square of this area, and the points' standard deviation.
    side, spread = np.sqrt(sums[col.AREA]) * sums[col.POINT + 2] * inverse_area, np.sqrt(abs(spread))
    value[desc.COVERAGE] = sums[col.DEPTH_AREA] / sums[col.AREA]
    value[desc.METRIC_SIZE] = side / (side + np.float32(0.1))
    value[desc.POINT_SPREAD], value[desc.CURVATURE] = spread / (spread + np.float32(0.05)), np.sqrt(abs(ONE - flatness))
    value[desc.ROUGHNESS], value[desc.HEIGHT] = sums[col.ROUGHNESS] * inverse_area, sums[col.HEIGHT] * inverse_area
    value[desc.ON_SUPPORT] = sums[col.ON_SUPPORT] * inverse_area
    value[desc.ON_PLANE] = sums[col.ON_PLANE] * inverse_area
    value[desc.NORMAL_UP] = sums[col.NORMAL_UP] * inverse_area
    if maxima[col.MAX_HEIGHT] > col.INITIAL_MAXIMUM:
        value[desc.MAX_HEIGHT], value[desc.NEGATED_MIN_HEIGHT] = maxima[col.MAX_HEIGHT], maxima[col.NEGATED_MIN_HEIGHT]
    inverse_inner = ONE / (sums[col.INNER_DEPTH_LENGTH] + EPSILON)
    inverse_contour = ONE / (contour[_DEPTH_LENGTH] + EPSILON)
    value[desc.INNER_DEPTH_JUMP] = sums[col.INNER_DEPTH_JUMP] * inverse_inner
    value[desc.INNER_CONCAVITY] = sums[col.INNER_CONCAVITY] * inverse_inner
    value[desc.DEPTH_DELTA] = contour[_DEPTH_DELTA] * inverse_contour
    value[desc.DEPTH_JUMP] = contour[_DEPTH_JUMP] * inverse_contour
    value[desc.CONCAVITY] = contour[_CONCAVITY] * inverse_contour
