"""Lens distortion in normalised image coordinates (x/z, y/z), for the models of sensor_msgs/CameraInfo."""

from typing import Any

import cv2
import numpy as np

from ..arrays import Array

COEFFICIENT_COUNTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4}
_CRITERIA = cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 200, 1e-7  # OpenCV's default of 5 iterations is too few
_MAX_ROUND_TRIP_ERROR = 5e-4
_MAX_FISHEYE_ANGLE = np.radians(88)
_MAX_RADIUS = np.tan(_MAX_FISHEYE_ANGLE)


def distort_points(points: Array, model: str, coefficients: tuple[float, ...]) -> Array:
    """Return the distorted positions of ... x 2 points. NaN beyond the radius at which the polynomial folds back."""
    x, y = points[..., 0], points[..., 1]
    squared_radius = x * x + y * y
    factor = _compute_radial_factor(squared_radius, model, coefficients)
    radii = np.tan(np.linspace(0, _MAX_FISHEYE_ANGLE, 256))
    is_folded = np.diff(radii * _compute_radial_factor(radii**2, model, coefficients)) <= 0
    max_radius = radii[is_folded.argmax()] if is_folded.any() else _MAX_RADIUS
    factor = np.where(squared_radius <= max_radius**2, factor, np.nan)
    p1, p2 = (0.0, 0.0) if model == "equidistant" else coefficients[2:4]
    return np.stack(
        [
            x * factor + 2 * p1 * x * y + p2 * (squared_radius + 2 * x * x),
            y * factor + p1 * (squared_radius + 2 * y * y) + 2 * p2 * x * y,
        ],
        axis=-1,
    )


def undistort_points(points: Array, model: str, coefficients: tuple[float, ...]) -> Array:
    """Invert `distort_points`. NaN where no ray maps to the point."""
    if not points.size:
        return points
    flat_points = np.ascontiguousarray(points, float).reshape(-1, 1, 2)
    if model == "equidistant":
        undistorted = cv2.fisheye.undistortPoints(flat_points, np.eye(3), np.array(coefficients))
    else:
        undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merges the two
        undistorted = undistort(flat_points, np.eye(3), np.array(coefficients), R=None, P=None, criteria=_CRITERIA)
    undistorted = undistorted.reshape(points.shape)
    errors = np.abs(distort_points(undistorted, model, coefficients) - points).sum(axis=-1, keepdims=True)
    return np.where(errors < _MAX_ROUND_TRIP_ERROR, undistorted, np.nan)


def _compute_radial_factor(squared_radius: Array, model: str, coefficients: tuple[float, ...]) -> Array:
    if model == "equidistant":
        radius = np.maximum(np.sqrt(squared_radius), 1e-12)
        angle = np.arctan(radius)
        return angle / radius * np.polyval((*coefficients[::-1], 1), angle * angle)
    k1, k2, _, _, k3, k4, k5, k6 = coefficients
    return np.polyval((k3, k2, k1, 1), squared_radius) / np.polyval((k6, k5, k4, 1), squared_radius)
