"""A local plane fit for each superpixel."""

import math
from typing import NamedTuple

import numpy as np

from ....arrays import Array
from ....frame import Frame
from ....kernels import Scalar, kernel, subroutine
from .plane_fitting import INVERSE_DEPTH, RAY_X, RAY_Y, WEIGHT, Vector, fit_plane

_MEASUREMENTS_PER_PATCH = 24  # minimum; adjacent pixels have correlated noise, so more add little
_MIN_INLIERS_FOR_NORMAL = 5
# Candidates for the median, as fractions of the measurement list. Equal steps could alias to one image column.
_MEDIAN_CANDIDATES = 0.09, 0.24, 0.33, 0.47, 0.62, 0.71, 0.94
_INLIER_THRESHOLD = 2.5  # in mean absolute residuals: rejects up to 40% of outliers on another surface
_QUANTISATION_STEP = 0.004  # 1/metres; the minimum inlier threshold, above a Kinect's quantisation step


class SurfacePatches(NamedTuple):
    """float32 arrays with one row per superpixel. NaN where too few pixels have depth."""

    centroid: Array  # S x 3 metres
    normal: Array  # S x 3, of unit length and facing the camera
    roughness: Array  # S, RMS distance from the fitted plane in metres
    coverage: Array  # S, the fraction of pixels with depth


def fit_surface_patches(frame: Frame, superpixels: Array, count: int) -> SurfacePatches:
    """Fit a plane to the dominant surface in each of `count` superpixels (uint16 labels of the frame's shape)."""
    patches = SurfacePatches(
        np.full((count, 3), np.nan, np.float32),
        np.full((count, 3), np.nan, np.float32),
        np.full(count, np.nan, np.float32),
        np.zeros(count, np.float32),
    )
    if frame.depth is not None and frame.intrinsics is not None:
        step = max(1, math.isqrt(superpixels.size // (count * _MEASUREMENTS_PER_PATCH)))
        fx, fy, cx, cy = frame.intrinsics.scale(1.0, 1.0)[:4]  # rounds cx and cy as in training
        ray_x = (np.arange(frame.shape[1], dtype=np.float32) - cx) / fx
        ray_y = (np.arange(frame.shape[0], dtype=np.float32) - cy) / fy
        measurements = np.empty((4, superpixels[::step, ::step].size), np.float32)
        bounds = np.zeros((2, count), np.uint32)
        _group_measurements(frame.depth, superpixels, ray_x, ray_y, step, measurements, bounds, patches.coverage)
        _fit_patches(measurements, bounds, patches)
    return patches


@kernel
def _group_measurements(
    depth: Array, superpixels: Array, ray_x: Array, ray_y: Array, step: int, measurements: Array, bounds: Array,
    coverage: Array,
) -> None:  # fmt: skip
    """Sample every `step`-th row and column. Superpixel s gets the columns bounds[0, s] to bounds[1, s]."""
    height, width = depth.shape
    for row in range(0, height, step):
        for column in range(0, width, step):
            bounds[1, superpixels[row, np.uint64(column)]] += 1
    start = 0
    for patch in range(len(coverage)):
        coverage[patch] = 1 / max(bounds[1, patch], 1)
        bounds[0, patch], bounds[1, patch], start = start, start, start + bounds[1, patch]
    for row in range(0, height, step):
        for column in range(0, width, step):
            z = depth[row, np.uint64(column)]
            if z > 0:
                patch = superpixels[row, np.uint64(column)]
                column_index = bounds[1, patch]
                bounds[1, patch] = column_index + 1
                measurements[RAY_X, column_index] = ray_x[np.uint64(column)]
                measurements[RAY_Y, column_index] = ray_y[row]
                measurements[INVERSE_DEPTH, column_index] = np.float32(1) / z
    for patch in range(len(coverage)):
        coverage[patch] *= bounds[1, patch] - bounds[0, patch]


@kernel
def _fit_patches(measurements: Array, bounds: Array, patches: SurfacePatches) -> None:
    centroid, normal, roughness, _ = patches
    for patch in range(len(roughness)):
        start, stop = np.uint64(bounds[0, patch]), np.uint64(bounds[1, patch])
        if start == stop:
            continue
        q = (0.0, 0.0, _estimate_median_inverse_depth(measurements, start, stop))
        for _ in range(2):
            inlier_count, residual = _select_inliers(measurements, start, stop, q)
            q, (x, y, inverse_depth) = fit_plane(measurements, start, stop)
        centroid[patch, 0], centroid[patch, 1], centroid[patch, 2] = (
            x / inverse_depth,
            y / inverse_depth,
            1 / inverse_depth,
        )
        if inlier_count >= _MIN_INLIERS_FOR_NORMAL:
            offset = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2])
            normal[patch, 0], normal[patch, 1], normal[patch, 2] = -q[0] * offset, -q[1] * offset, -q[2] * offset
            roughness[patch] = residual * offset / inverse_depth


@subroutine
def _estimate_median_inverse_depth(measurements: Array, start: np.uint64, stop: np.uint64) -> float:
    """Return the candidate with the least L1 distance to all. It selects one side of a depth discontinuity."""
    median, min_distance = 0.0, np.float32(math.inf)
    for fraction in _MEDIAN_CANDIDATES:
        candidate, distance = start + np.uint64(fraction * (stop - start)), np.float32(0)
        for other in range(start, stop):
            distance += abs(measurements[INVERSE_DEPTH, candidate] - measurements[INVERSE_DEPTH, other])
        if distance < min_distance:
            median, min_distance = measurements[INVERSE_DEPTH, candidate], distance
    return median


@subroutine
def _select_inliers(measurements: Array, start: np.uint64, stop: np.uint64, q: Vector) -> tuple[float, float]:
    """Set weight 1 for the inliers of plane `q` and 0 for the rest. Return the inliers' count and RMS residual."""
    qx, qy, qz = np.float32(q[0]), np.float32(q[1]), np.float32(q[2])
    residual_sum = inlier_count = squared_sum = np.float32(0)
    for index in range(start, stop):
        residual_sum += abs(
            qx * measurements[RAY_X, index] + qy * measurements[RAY_Y, index] + qz - measurements[INVERSE_DEPTH, index]
        )
    scaled_residual: Scalar = _INLIER_THRESHOLD * residual_sum / (stop - start)
    threshold = np.float32(max(scaled_residual, _QUANTISATION_STEP))
    for index in range(start, stop):
        residual = (
            qx * measurements[RAY_X, index] + qy * measurements[RAY_Y, index] + qz - measurements[INVERSE_DEPTH, index]
        )
        weight = np.float32(abs(residual) <= threshold)
        measurements[WEIGHT, index] = weight
        inlier_count += weight
        squared_sum += weight * residual * residual
    return float(inlier_count), math.sqrt(squared_sum / inlier_count)
