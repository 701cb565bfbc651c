"""Rigid transforms, as 4 x 4 float64 matrices."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array


def validate_pose(camera_pose: ArrayLike) -> Array:
    """Return a float64 copy of `camera_pose`. Raises ValueError unless it is a finite 4 x 4 rigid transform."""
    pose = np.array(camera_pose, float, order="C")
    if pose.shape != (4, 4):
        raise ValueError(f"camera_pose has shape {pose.shape}, expected (4, 4)")
    rotation = pose[:3, :3]
    if not np.isfinite(pose).all():
        raise ValueError(f"camera_pose must be finite, got {pose.tolist()}")
    is_rotation = np.abs(rotation @ rotation.T - np.eye(3)).max() < 0.01 and np.linalg.det(rotation) > 0
    if not is_rotation or np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise ValueError(f"camera_pose must be a rotation and a translation above (0, 0, 0, 1), got {pose.tolist()}")
    return pose


def transform_points(transform: Array, points: Array) -> Array:
    """Apply `transform` to ... x 3 points."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def remove_translation(transform: Array) -> Array:
    """Return the rotation of `transform`, as a 4 x 4 matrix."""
    rotation = transform.copy()
    rotation[:3, 3] = 0
    return rotation


def create_yaw_transform(yaw: float, source: Array, target: Array) -> Array:
    """Return the transform that rotates by `yaw` radians about z, and maps the point `source` to `target`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    transform = np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    transform[:3, 3] = target - transform[:3, :3] @ source
    return transform


def get_yaw(transform: Array) -> float:
    """Return the angle, in radians, of the rotation about z that is closest to `transform`."""
    return math.atan2(transform[1, 0] - transform[0, 1], transform[0, 0] + transform[1, 1])


def project_to_yaw(transform: Array, center: Array) -> Array:
    """Return the rotation about z and translation that agree with `transform` at `center`."""
    return create_yaw_transform(get_yaw(transform), center, transform_points(transform, center))
