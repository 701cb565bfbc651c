"""Shape measures of the union of two regions, from their support functions and moments."""

import math

import numpy as np

from ....arrays import Array
from ....kernels import Scalar, noalloc_subroutine
from .. import columns as col
from ..numerics import EPSILON, ONE

_ANGLE_STEP = 2 * math.pi / col.DIRECTION_COUNT
_COS, _SIN = np.float32(math.cos(_ANGLE_STEP)), np.float32(math.sin(_ANGLE_STEP))


@noalloc_subroutine
def measure_hull(maxima: Array, first: Scalar, second: Scalar) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Return the union's convex hull area and perimeter, minimum bounding rectangle area, and width / length."""
    first_support, second_support = maxima[first], maxima[second]
    area = perimeter = np.float32(0)
    previous = max(first_support[col.DIRECTION_COUNT - 2], second_support[col.DIRECTION_COUNT - 2])
    current = max(first_support[col.DIRECTION_COUNT - 1], second_support[col.DIRECTION_COUNT - 1])
    for direction in range(col.DIRECTION_COUNT):
        following = max(first_support[direction], second_support[direction])
        side = previous + following - np.float32(2) * _COS * current
        area, perimeter, previous, current = area + current * side, perimeter + side, current, following
    rectangle_area, aspect_ratio, quarter = np.float32(np.inf), ONE, col.DIRECTION_COUNT // 4
    for direction in range(quarter):
        width = max(first_support[direction], second_support[direction])
        width += max(first_support[direction + 2 * quarter], second_support[direction + 2 * quarter])
        length = max(first_support[direction + quarter], second_support[direction + quarter])
        length += max(first_support[direction + 3 * quarter], second_support[direction + 3 * quarter])
        rectangle_area = min(rectangle_area, width * length)
        aspect_ratio = min(aspect_ratio, min(width, length) / max(width, length))
    return max(area / (np.float32(2) * _SIN), EPSILON), perimeter / _SIN, rectangle_area, aspect_ratio


@noalloc_subroutine
def compute_moments(first: Array, second: Array) -> tuple[Scalar, ...]:
    """Return the union's centroid, three central second moments and equivalent ellipse area, from rows of sums."""
    inverse_area = 1.0 / (first[col.AREA] + second[col.AREA])
    x, y = (first[col.X] + second[col.X]) * inverse_area, (first[col.Y] + second[col.Y]) * inverse_area
    xx = abs((first[col.XX] + second[col.XX]) * inverse_area - x * x)
    yy = abs((first[col.YY] + second[col.YY]) * inverse_area - y * y)
    xy = (first[col.XY] + second[col.XY]) * inverse_area - x * y
    return x, y, xx, xy, yy, 4 * math.pi * math.sqrt(abs(xx * yy - xy * xy)) + EPSILON
