"""Oriented bounding boxes."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel, noalloc_subroutine

SUPPORT_THICKNESS = 0.01  # metres
_MIN_SIDE = 0.002  # metres; planners and RViz reject a box without volume
_OUTLIER_FRACTION = 0.003  # of the points, allowed beyond each face

_YAWS = np.radians(np.arange(-45, 45))
_DIRECTIONS = np.array([np.cos(_YAWS), np.sin(_YAWS)], np.float32) * np.float32(1e6)  # metres to micrometres
_YAW_PENALTY = 1 + 0.03 * np.abs(np.sin(_YAWS))  # stabilises the yaw of round objects against noise
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True, eq=False)
class Box3D:
    """An oriented box in metres. z points up from the support, and x is the longer horizontal side."""

    center: Array  # 3
    rotation: Array  # 3 x 3; the columns are the box's axes
    size: Array  # 3, along those axes

    @property
    def quaternion(self) -> Array:
        """The rotation as (x, y, z, w)."""
        # Each row is the quaternion times one of its components. SciPy takes over ten times as long for one matrix.
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = self.rotation.tolist()
        rows = (
            (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
            (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
            (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
            (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
        )
        largest = rows[max(range(4), key=lambda component: rows[component][component])]
        return np.array(largest) / math.hypot(*largest)

    @property
    def corners(self) -> Array:
        """8 x 3. Two corners share an edge if their indices differ in one bit."""
        return self.center + (_CORNERS * self.size) @ self.rotation.T

    def align_to(self, previous: "Box3D") -> "Box3D":
        """Return the same box, rotated by 180 degrees about z if that brings its axes closer to `previous`'s."""
        if self.rotation[:, 0] @ previous.rotation[:, 0] >= 0:
            return self
        return Box3D(self.center, self.rotation * (-1, -1, 1), self.size)

    def transform(self, pose: Array) -> "Box3D":
        """Return the box after the 4 x 4 rigid transform `pose`."""
        return Box3D(pose[:3, :3] @ self.center + pose[:3, 3], pose[:3, :3] @ self.rotation, self.size)


class Bounds(NamedTuple):
    """The range of a point set along three orthogonal axes."""

    axes: Array  # 3 x 3; the columns are the axes, the last of which points up
    low: Array
    high: Array

    def to_box(self) -> Box3D:
        """Return the box, with x along its longer horizontal side."""
        size = np.maximum(self.high - self.low, _MIN_SIDE)
        center = self.axes @ (self.low + size / 2)
        if size[0] >= size[1]:
            return Box3D(center, self.axes, size)
        return Box3D(center, self.axes[:, [1, 0, 2]] * (1, -1, 1), size[[1, 0, 2]])


def fit_bounds(points: Array, up: Array, outlier_fraction: float = _OUTLIER_FRACTION) -> Bounds:
    """Return the bounds of M x 3 float32 `points` in the axes about `up` that minimise the footprint's perimeter.

    Minimum area is ambiguous for a box of which only two sides are visible: its diagonal gives the same area.
    """
    axes = build_axes(up)
    coordinates = axes.T.astype(np.float32) @ points.T
    yaw = _YAWS[_find_best_yaw(coordinates, _DIRECTIONS, _YAW_PENALTY)]
    cos, sin = math.cos(yaw), math.sin(yaw)
    axes = axes @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    coordinates, outlier_count = axes.T.astype(np.float32) @ points.T, int(outlier_fraction * len(points))
    coordinates.sort()
    return Bounds(axes, coordinates[:, outlier_count].astype(float), coordinates[:, -1 - outlier_count].astype(float))


@noalloc_kernel
def _find_best_yaw(coordinates: Array, directions: Array, penalties: Array) -> int:
    """Return the index of the direction that minimises `penalties` times the perimeter of 3 x M `coordinates`."""
    best_index, best_cost = 0, np.inf
    for index in range(len(penalties)):
        cos, sin = directions[0, index], directions[1, index]
        min_u = max_u = min_v = max_v = np.int32(0)  # integers, because LLVM does not vectorise a float minimum
        for point in range(coordinates.shape[1]):
            x, y = coordinates[0, point] - coordinates[0, 0], coordinates[1, point] - coordinates[1, 0]
            u, v = np.int32(cos * x + sin * y), np.int32(cos * y - sin * x)
            min_u, max_u, min_v, max_v = min(min_u, u), max(max_u, u), min(min_v, v), max(max_v, v)
        cost = (max_u - min_u + max_v - min_v) * penalties[index]
        if cost < best_cost:
            best_index, best_cost = index, cost
    return best_index


@noalloc_subroutine
def project_point(points: Array, index: int, direction: Array) -> float:
    """Return the dot product of row `index` of M x 3 `points` with `direction`."""
    return points[index, 0] * direction[0] + points[index, 1] * direction[1] + points[index, 2] * direction[2]


def build_axes(up: Array) -> Array:
    """Return a rotation whose last column is `up` and whose first column points to the right of the image."""
    x, y, z = up.tolist()
    length = math.hypot(y, z)
    if length < 1e-6:
        return np.array([[0, 0, x], [1, 0, 0], [0, x, 0]], dtype=float)
    return np.array([[length, 0, x], [-x * y / length, z / length, y], [-x * z / length, -y / length, z]])
