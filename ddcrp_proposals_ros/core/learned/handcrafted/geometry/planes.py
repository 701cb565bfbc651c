"""Detection of the dominant planes of a scene, ranked as support surfaces."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numba.extending import register_jitable

from ....arrays import Array
from ....kernels import kernel, subroutine
from .patches import SurfacePatches
from .plane_fitting import INVERSE_DEPTH, RAY_X, RAY_Y, WEIGHT, Vector, fit_plane

_NORMAL = WEIGHT + 1  # a patch is a measurement with three more rows for its normal

_MAX_PLANES = 3
_MAX_CANDIDATES = 4  # a wall, the floor and a box's face may each be larger than the table
_MIN_INLIER_FRACTION, _MIN_INLIERS = 0.025, 6  # of the smooth patches
_SEED_COUNT, _SUBSAMPLE_SIZE = 24, 256
_TOLERANCE_SCHEDULE = (6.0, 3.0, 1.5, 1.0)  # of successive fits; a seed's normal is a few degrees off
_MIN_NORMAL_COSINE = 0.8  # between the normals of a plane and of a patch on it
_TOLERANCE = 0.005, 0.003  # constant (m) and quadratic (1/m) coefficients
_OBJECT_HEIGHT_RANGE = 0.015, 0.35  # metres


class Plane(NamedTuple):
    """height = normal . p + offset, in metres, positive on the camera's side."""

    normal: Array
    offset: float
    hull: Array  # K x 3, the convex hull of the patches on the plane


def stack_plane_equations(planes: list[Plane]) -> Array:
    """Return a P x 4 float32 array of normals and offsets, for kernels."""
    return np.array([[*plane.normal.tolist(), plane.offset] for plane in planes], np.float32).reshape(-1, 4)


@register_jitable
def compute_depth_tolerance(z: Any) -> Any:
    """Return the expected error bound of a depth camera at depth `z`, in metres."""
    return _TOLERANCE[0] + _TOLERANCE[1] * z * z


def detect_planes(patches: SurfacePatches) -> list[Plane]:
    """Return up to three large planes by descending support score."""
    smooth_indices = np.flatnonzero(patches.roughness < 2 * compute_depth_tolerance(patches.centroid[:, 2]))
    points = patches.centroid.take(smooth_indices, axis=0)
    measurements: Array = np.empty((_NORMAL + 3, len(smooth_indices)), np.float32)
    measurements[INVERSE_DEPTH] = 1 / points[:, 2]
    measurements[:INVERSE_DEPTH] = points.T[:2] * measurements[INVERSE_DEPTH]
    measurements[_NORMAL:] = patches.normal.take(smooth_indices, axis=0).T

    min_inliers = max(_MIN_INLIERS, _MIN_INLIER_FRACTION * len(smooth_indices))
    candidates: list[tuple[float, Plane]] = []
    while len(candidates) < _MAX_CANDIDATES and measurements.shape[1] >= min_inliers:
        subsample = measurements[:, :: math.ceil(measurements.shape[1] / _SUBSAMPLE_SIZE)].copy()
        q = np.array(_fit_largest_plane(measurements, subsample))
        is_inlier = measurements[WEIGHT] > 0
        inlier_rays = measurements[:INVERSE_DEPTH].compress(is_inlier, axis=1).T
        if len(inlier_rays) < min_inliers:
            break
        rays = cv2.convertPointsToHomogeneous(cv2.convexHull(inlier_rays))[:, 0]
        offset = 1 / math.hypot(*q)
        plane = Plane(-q * offset, offset, rays / (rays @ q)[:, None])
        candidates.append(
            (_compute_support_score(plane, measurements[INVERSE_DEPTH].compress(is_inlier), points), plane)
        )
        measurements = measurements.compress(~is_inlier, axis=1)
    if not candidates:
        # Load the kernels anyway: with fine superpixels, the frame of `Proposer.warm_up` has no plane.
        _fit_largest_plane(measurements[:, :0].copy(), measurements[:, :0].copy())
        _count_supported_points(points[:0], np.zeros(3), 0.0, np.zeros((0, 3)))
    return [plane for _, plane in sorted(candidates, key=lambda scored: -scored[0])[:_MAX_PLANES]]


def _compute_support_score(plane: Plane, inverse_depth: Array, points: Array) -> float:
    """Prefer planes that are large and near, have points just above them, and face up in the image."""
    supported_count = _count_supported_points(points, plane.normal, plane.offset, plane.hull)
    upward = min(max(-plane.normal[1], -0.5), 0.5)
    return (
        math.sqrt(len(inverse_depth))
        * float(inverse_depth.mean()) ** 2
        * (supported_count + 0.02 * len(points))
        * math.exp(5 * upward)
    )


@kernel
def _count_supported_points(points: Array, normal: Array, offset: float, hull: Array) -> int:
    supported_count = 0
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        if _OBJECT_HEIGHT_RANGE[0] < normal[0] * x + normal[1] * y + normal[2] * z + offset < _OBJECT_HEIGHT_RANGE[1]:
            supported_count += _is_inside_hull((float(x), float(y), float(z)), normal, hull)
    return supported_count


@subroutine
def _is_inside_hull(point: Vector, normal: Array, hull: Array) -> bool:
    """Return whether the point's projection onto the plane lies inside `hull`."""
    for corner in range(len(hull)):
        ax, ay, az = hull[corner, 0] - point[0], hull[corner, 1] - point[1], hull[corner, 2] - point[2]
        bx = hull[corner - 1, 0] - point[0]
        by = hull[corner - 1, 1] - point[1]
        bz = hull[corner - 1, 2] - point[2]
        if normal[0] * (ay * bz - az * by) + normal[1] * (az * bx - ax * bz) + normal[2] * (ax * by - ay * bx) < 0:
            return False
    return True


@kernel
def _fit_largest_plane(measurements: Array, subsample: Array) -> Vector:
    """Fit a plane from each seed in `subsample` and refine the best. Its inliers keep a positive weight."""
    best_plane, best_weight = (0.0, 0.0, 0.0), 0.0
    for seed in range(0, subsample.shape[1], subsample.shape[1] // _SEED_COUNT + 1):
        x, y, z = (
            float(subsample[_NORMAL, seed]),
            float(subsample[_NORMAL + 1, seed]),
            float(subsample[_NORMAL + 2, seed]),
        )
        scale = subsample[INVERSE_DEPTH, seed] / (x * subsample[RAY_X, seed] + y * subsample[RAY_Y, seed] + z)
        q = _refine_plane(subsample, (x * scale, y * scale, z * scale), _TOLERANCE_SCHEDULE)
        inlier_weight = _update_weights(subsample, q, 1.0)
        if inlier_weight > best_weight:
            best_plane, best_weight = q, inlier_weight
    best_plane = _refine_plane(measurements, best_plane, (1.5, 1.0, 1.0, 1.0))
    _update_weights(measurements, best_plane, 2.0)
    return best_plane


@subroutine
def _refine_plane(measurements: Array, q: Vector, tolerances: tuple[float, ...]) -> Vector:
    for tolerance in tolerances:
        _update_weights(measurements, q, tolerance)
        q = fit_plane(measurements, np.uint64(0), np.uint64(measurements.shape[1]))[0]
    return q


@subroutine
def _update_weights(measurements: Array, q: Vector, tolerance: float) -> float:
    """Set Tukey biweights that reach 0 at `tolerance` depth tolerances from the plane. Return their sum."""
    length = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2])
    qx, qy, qz = np.float32(q[0]), np.float32(q[1]), np.float32(q[2])
    constant = np.float32(_TOLERANCE[0] * tolerance * length)
    quadratic = np.float32(_TOLERANCE[1] * tolerance * length)
    min_alignment, total_weight = np.float32(_MIN_NORMAL_COSINE * length), np.float32(0)
    for index in range(measurements.shape[1]):
        inverse_depth = measurements[INVERSE_DEPTH, index]
        residual = qx * measurements[RAY_X, index] + qy * measurements[RAY_Y, index] + qz - inverse_depth
        error = residual * inverse_depth / (constant * inverse_depth * inverse_depth + quadratic)
        alignment = (
            -qx * measurements[_NORMAL, index]
            - qy * measurements[_NORMAL + 1, index]
            - qz * measurements[_NORMAL + 2, index]
        )
        biweight_root = np.float32(1) - error * error
        weight = biweight_root * biweight_root if (biweight_root > 0) & (alignment > min_alignment) else np.float32(0)
        measurements[WEIGHT, index] = weight
        total_weight += weight
    return float(total_weight)
