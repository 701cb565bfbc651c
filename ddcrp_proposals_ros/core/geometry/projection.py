"""Back-projection of depth images to organised point clouds."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..arrays import Array
from ..images import resize_nearest

if TYPE_CHECKING:
    from ..frame import Frame

_GRID_POINT_COUNT = 160 * 120


def compute_point_cloud(frame: "Frame", shape: tuple[int, int] | None = None) -> Array:
    """Return the H x W x 3 float32 organised point cloud at `shape` (default: the frame's), NaN without depth."""
    height, width = shape or frame.shape
    if frame.depth is None or frame.camera is None:
        return np.full((height, width, 3), np.nan, np.float32)
    camera = frame.camera if (height, width) == frame.shape else frame.camera.stretch((width, height))
    return _scale_rays(camera.get_rays(), resize_nearest(frame.depth, (width, height)))


def get_grid_slices(shape: tuple[int, int]) -> tuple[slice, slice]:
    """Return the slices that subsample an image of `shape` to about 160 x 120 pixels."""
    step = max(1, round(math.sqrt(shape[0] * shape[1] / _GRID_POINT_COUNT)))
    return slice(min(step, shape[0]) // 2, None, step), slice(min(step, shape[1]) // 2, None, step)


def compute_grid_cloud(frame: "Frame") -> Array:
    """Return the organised point cloud of the pixels that `get_grid_slices` selects."""
    grid = get_grid_slices(frame.shape)
    if frame.depth is None or frame.camera is None:
        return np.full(frame.rgb[grid].shape, np.nan, np.float32)
    return _scale_rays(frame.camera.get_rays()[grid], np.ascontiguousarray(frame.depth[grid]))


def _scale_rays(rays: Array, depth: Array) -> Array:
    return cv2.merge([rays[..., 0] * depth, rays[..., 1] * depth, depth])
