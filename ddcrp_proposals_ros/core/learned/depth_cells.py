"""Depth features on the pixel network's grid of cells."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.frame_geometry import FrameGeometry
from ..geometry.patches import compute_depth_tolerance
from ..geometry.projection import compute_point_cloud
from ..kernels import Scalar, noalloc_kernel, noalloc_subroutine
from . import columns

_MAX_HEIGHT = 0.4  # metres
_JUMP_SCALE = 0.03  # the relative depth difference that gives a jump feature of 0.5
_FEATURE_COUNT = columns.UPWARD + 1 - columns.DEPTH_AREA


class DepthCells(NamedTuple):
    """Depth on an h x w grid."""

    inverse_depth: Array  # h x w float32, NaN without a reading
    focal_length: float  # in cells
    features: Array  # h x w x the columns from `columns.DEPTH_AREA` to `columns.UPWARD`; 0 without a reading

    @classmethod
    def from_geometry(cls, geometry: FrameGeometry, shape: tuple[int, int]) -> "DepthCells":
        """Sample a frame. Without depth, there are no feature columns."""
        frame = geometry.frame
        if frame.depth is None or frame.camera is None:
            return cls(np.full(shape, np.nan, np.float32), 0.0, np.empty((*shape, 0), np.float32))
        points = np.ascontiguousarray(compute_point_cloud(frame, shape), np.float32)
        depth_cells = cls(
            1 / points[..., 2],
            float(frame.camera.intrinsics.fx * shape[1] / frame.shape[1]),
            np.zeros((*shape, _FEATURE_COUNT), np.float32),
        )
        planes = np.array([(*plane.normal, plane.offset) for plane in geometry.planes], np.float32).reshape(-1, 4)
        support = next((index for index, plane in enumerate(geometry.planes) if plane is geometry.support), -1)
        tolerances = compute_depth_tolerance(points[..., 2]).astype(np.float32)
        _fill_features(depth_cells, points, tolerances, planes, support)
        return depth_cells

    @property
    def has_depth(self) -> bool:
        return self.features.shape[2] > 0


@noalloc_kernel
def _fill_features(depth: DepthCells, points: Array, tolerances: Array, planes: Array, support: int) -> None:
    """`planes` has a normal and an offset per row, and `support` is a row index or -1."""
    values, features, scale = depth.inverse_depth, depth.features, np.float32(depth.focal_length / 8)
    height, width = values.shape
    for y in range(height):
        top, bottom = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            if np.isnan(values[y, x]):
                continue
            # The inverse depth of a plane is linear in the image, with the plane's normal as coefficients.
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            falling, rising = values[bottom, right] - values[top, left], values[top, right] - values[bottom, left]
            slope_x = scale * (falling + rising + np.float32(2) * (values[y, right] - values[y, left]))
            slope_y = scale * (falling - rising + np.float32(2) * (values[bottom, x] - values[top, x]))
            slope_z = values[y, x] * (np.float32(1) - slope_x * points[y, x, 0] - slope_y * points[y, x, 1])
            factor = np.float32(-1) / np.sqrt(slope_x * slope_x + slope_y * slope_y + slope_z * slope_z)
            features[y, x, 0] = 1
            for axis, slope in enumerate((slope_x, slope_y, slope_z)):
                features[y, x, columns.POINT - columns.DEPTH_AREA + axis] = points[y, x, axis]
                if not np.isnan(factor):
                    features[y, x, columns.NORMAL - columns.DEPTH_AREA + axis] = slope * factor
            for plane in range(len(planes)):
                distance, cosine = planes[plane, 3], np.float32(0)
                for axis in range(3):
                    distance += planes[plane, axis] * points[y, x, axis]
                    cosine += planes[plane, axis] * features[y, x, columns.NORMAL - columns.DEPTH_AREA + axis]
                is_on_plane = abs(distance) < tolerances[y, x]
                if is_on_plane:
                    features[y, x, columns.ON_PLANE - columns.DEPTH_AREA] = 1
                if plane == support:
                    features[y, x, columns.HEIGHT - columns.DEPTH_AREA] = min(
                        max(distance, -_MAX_HEIGHT / 4), _MAX_HEIGHT
                    )
                    features[y, x, columns.ON_SUPPORT - columns.DEPTH_AREA] = is_on_plane
                    features[y, x, columns.UPWARD - columns.DEPTH_AREA] = cosine


@noalloc_subroutine
def fill_pair_features(depth: DepthCells, y: int, x: int, step_y: int, step_x: int, sums: Array, row: Scalar) -> None:
    """Write the columns from `columns.DEPTH_LENGTH` on, for the cell (y, x) and its neighbour one step on."""
    values, (height, width) = depth.inverse_depth, depth.inverse_depth.shape
    first, second = values[y, x], values[y + step_y, x + step_x]
    if np.isnan(first + second):
        return
    slope_before = first - values[max(y - step_y, 0), max(x - step_x, 0)]
    slope_after = values[min(y + 2 * step_y, height - 1), min(x + 2 * step_x, width - 1)] - second
    jump, mean_depth = first - second, 2 / (first + second)
    if slope_before * slope_after > 0:  # a slanted surface is no jump: subtract the slope that both sides share
        jump += min(max(second - first, min(slope_before, slope_after)), max(slope_before, slope_after))
    jump *= mean_depth / _JUMP_SCALE
    concavity = (slope_after - slope_before) * mean_depth * depth.focal_length
    jump, concavity = jump / (1 + abs(jump)), 0.0 if np.isnan(concavity) else concavity / (1 + abs(concavity))
    sums[row, columns.DEPTH_LENGTH], sums[row, columns.DEPTH_JUMP], sums[row, columns.FARTHER] = 1, abs(jump), jump
    sums[row, columns.CREASE], sums[row, columns.CONCAVITY] = abs(concavity), concavity
