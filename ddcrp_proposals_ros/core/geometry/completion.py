"""Completion of an object's surface where its mask has no depth, as on a can's lid or a drill's black chuck."""

import math

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel, noalloc_subroutine
from .boxes import project_point
from .planes import Plane

_MIN_ELEVATION_SINE = 0.25  # at a more grazing view, one pixel of mask error moves a point too far
_MAX_ELEVATION_SINE = 0.95  # at a steeper view, the forward direction is undefined
_MAX_DEPTH_TO_WIDTH = 1.3
_MAX_EXCESS_FRACTION = 0.2
_REFERENCE_POINT_COUNT = 96


def complete_surface(points: Array, hole_rays: Array, up: Array, support: Plane | None) -> Array:
    """Return `points` (M x 3 float32), and an estimated point on those `hole_rays` (K x 3) that allow one."""
    levels = points @ up.astype(np.float32)
    levels.sort()
    top, axes = float(levels[-1 - len(points) // 100]), np.array([up, up, up], np.float32)
    normal, offset = (support.normal, support.offset) if support else (np.zeros(3), math.inf)
    depths = np.full((2, len(hole_rays)), np.nan, np.float32)
    _estimate_hole_depths(points, hole_rays, axes, top, normal, offset, depths)
    return np.concatenate([points, (hole_rays * depths[..., None])[~np.isnan(depths)]]) if depths.size else points


@noalloc_kernel
def _estimate_hole_depths(
    points: Array, hole_rays: Array, axes: Array, top: float, normal: Array, offset: float, depths: Array
) -> None:
    """Write 2 x K `depths`, on the side faces and on the top face at the level `top`.

    The last row of `axes` points up. The others are set to the lateral and the forward direction of the view.
    """
    middle = len(points) // 2
    distance = math.sqrt(project_point(points, middle, points[middle]))
    elevation_sine = -project_point(points, middle, axes[2]) / distance
    if abs(elevation_sine) >= _MAX_ELEVATION_SINE:
        return
    elevation_cosine = math.sqrt(1 - elevation_sine * elevation_sine)
    for axis in range(3):
        axes[1, axis] = (points[middle, axis] / distance + elevation_sine * axes[2, axis]) / elevation_cosine
    for axis in range(3):
        axes[0, axis] = axes[1, axis - 2] * axes[2, axis - 1] - axes[1, axis - 1] * axes[2, axis - 2]
    reference_points = points[:: len(points) // _REFERENCE_POINT_COUNT + 1]
    _complete_side_faces(reference_points, hole_rays, axes, top, normal, offset, depths[0])
    if elevation_sine > _MIN_ELEVATION_SINE:
        _complete_top_face(reference_points, hole_rays, axes, top, depths[1])


@noalloc_subroutine
def _complete_side_faces(
    points: Array, hole_rays: Array, axes: Array, top: float, normal: Array, offset: float, depths: Array
) -> None:
    """Write the `depths` that continue the surface vertically from the point nearest to each hole in the image.

    They lie between the level `top` and the support, which has this `normal` and `offset`.
    """
    for hole in range(len(hole_rays)):
        nearest, min_distance = 0, np.inf
        for index in range(len(points)):
            x = points[index, 0] / points[index, 2] - hole_rays[hole, 0]
            y = points[index, 1] / points[index, 2] - hole_rays[hole, 1]
            if x * x + y * y < min_distance:
                nearest, min_distance = index, x * x + y * y
        forward_component = project_point(hole_rays, hole, axes[1])
        support_depth = offset / max(-project_point(hole_rays, hole, normal), 1e-3)
        depth = min(project_point(points, nearest, axes[1]) / forward_component, support_depth)
        if forward_component > _MIN_ELEVATION_SINE and depth * project_point(hole_rays, hole, axes[2]) < top:
            depths[hole] = depth


@noalloc_subroutine
def _complete_top_face(points: Array, hole_rays: Array, axes: Array, top: float, depths: Array) -> None:
    """Write the `depths` at which `hole_rays` intersect the horizontal plane at the level `top`.

    None is valid if they would make the object much deeper than it is wide: such holes are a higher part.
    """
    min_x, max_x = np.inf, -np.inf
    for index in range(len(points)):
        x = project_point(points, index, axes[0])
        min_x, max_x = min(min_x, x), max(max_x, x)
    width, behind_count, excess_count = max_x - min_x, 0, 0
    for hole in range(len(hole_rays)):
        depth, front = top / min(project_point(hole_rays, hole, axes[2]), -1e-3), np.inf
        # A hole in a side face meets the plane in front of the nearest point at its lateral position.
        hole_x = depth * project_point(hole_rays, hole, axes[0])
        for index in range(len(points)):
            if abs(hole_x - project_point(points, index, axes[0])) < width / 16:
                front = min(front, project_point(points, index, axes[1]))
        distance = depth * project_point(hole_rays, hole, axes[1]) - front
        behind_count += distance > 0
        excess_count += distance > _MAX_DEPTH_TO_WIDTH * width
        if 0 < distance <= _MAX_DEPTH_TO_WIDTH * width:
            depths[hole] = depth
    if excess_count > _MAX_EXCESS_FRACTION * behind_count:
        for hole in range(len(depths)):
            depths[hole] = np.nan
