"""Least-squares planes, fitted in inverse depth.

A plane q . p = 1 is linear in the ray: 1/z = qx x/z + qy y/z + qz. Depth noise lies along the ray and is about uniform
in 1/z, so this regression is unbiased, whereas a principal component fit tilts noisy patches away from the camera.

Measurements are the columns of a float32 array with the rows below. Unsigned indices let the loops vectorise.
"""

from typing import Any

import numpy as np

from ....arrays import Array
from ....kernels import subroutine

RAY_X, RAY_Y, INVERSE_DEPTH, WEIGHT = range(4)  # x/z, y/z, 1/z, and the weight in the fit

Vector = tuple[Any, Any, Any]  # of floats; unlike an array, a tuple needs no allocation in a kernel

_RIDGE = 1e-6  # regularises the fit of collinear measurements


@subroutine
def fit_plane(measurements: Array, start: np.uint64, stop: np.uint64) -> tuple[Vector, Vector]:
    """Return q and the weighted mean of the columns `start` to `stop`. Both are NaN if all weights are 0."""
    total_weight = mean_x = mean_y = mean_w = np.float32(0)
    for index in range(start, stop):
        weight = measurements[WEIGHT, index]
        total_weight += weight
        mean_x += weight * measurements[RAY_X, index]
        mean_y += weight * measurements[RAY_Y, index]
        mean_w += weight * measurements[INVERSE_DEPTH, index]
    mean_x, mean_y, mean_w = mean_x / total_weight, mean_y / total_weight, mean_w / total_weight

    xx = xy = yy = xw = yw = np.float32(0)
    for index in range(start, stop):
        x, y = measurements[RAY_X, index] - mean_x, measurements[RAY_Y, index] - mean_y
        weight, inverse_depth = measurements[WEIGHT, index], measurements[INVERSE_DEPTH, index] - mean_w
        xx += weight * x * x
        xy += weight * x * y
        yy += weight * y * y
        xw += weight * x * inverse_depth
        yw += weight * y * inverse_depth

    ridge = _RIDGE * (xx + yy) + 1e-12
    determinant = (xx + ridge) * (yy + ridge) - xy * xy
    qx = ((yy + ridge) * xw - xy * yw) / determinant
    qy = ((xx + ridge) * yw - xy * xw) / determinant
    return (qx, qy, mean_w - qx * mean_x - qy * mean_y), (float(mean_x), float(mean_y), float(mean_w))
