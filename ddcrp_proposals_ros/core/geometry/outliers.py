"""Extraction of an object's points from its mask, without background outliers."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from .boxes import build_axes
from .mask_kernels import HOLE, OUTSIDE, sample_surface
from .masked_depth import MaskedDepth
from .patches import TOLERANCE_CONSTANT, TOLERANCE_QUADRATIC, compute_depth_tolerance
from .planes import Plane
from .support_surface import SceneLayout
from .surface_kernels import (
    MAX_GRID_SIDE,
    gather_connected_points,
    mark_depth_layers,
    rasterize_footprint,
    remove_support,
)

_MAX_SLOPE = 6.0  # maximum depth change per pixel, in pixel widths: a slant of 80 degrees
_MIN_POINTS, _MIN_COVERAGE = 10, 0.1
_MAX_LAYER_SAMPLES = 1000
_MIN_CLUSTER_FRACTION = 0.03
_MAX_HOLE_RAYS, _MIN_HOLE_FRACTION = 48, 0.06


class ObjectSurface(NamedTuple):
    """The visible surface of one object."""

    smoothed: Array  # M x 3 float32, each point averaged with its neighbours on the surface
    samples: Array  # from `sample_surface`
    sample_indices: Array  # M
    support: Plane | None  # the horizontal plane under it
    hole_rays: Array  # K x 3: (x/z, y/z, 1) of a sample of the mask's pixels without depth

    def compute_measured_points(self) -> Array:
        """Return the M x 3 float32 points without smoothing."""
        ray_x, ray_y, _, depths = self.samples.take(self.sample_indices, axis=1)
        return np.column_stack([ray_x * depths, ray_y * depths, depths])


def extract_object_surface(view: MaskedDepth, layout: SceneLayout, max_points: int) -> ObjectSurface | None:
    """Return about `max_points` or fewer points of the object. None if too little of its mask has depth."""
    (height, width), focal_length = view.mask.shape, view.camera.intrinsics.fx
    step = max(1.0, cv2.countNonZero(view.mask) / max_points)
    states, indices, samples = _sample_mask(view, step)
    points, kept = np.empty((len(states), 3), np.float32), np.empty(len(states), np.intp)
    count = gather_connected_points(states, samples, points, kept)
    if count < max(_MIN_POINTS, _MIN_COVERAGE * np.count_nonzero(states)):
        return None

    median_depth, support = _estimate_median(points[:count, 2]), None
    tolerance, pixel_width = compute_depth_tolerance(median_depth), median_depth / focal_length
    for plane in layout.horizontal_planes:
        if (remaining_count := remove_support(points[:count], kept, plane.normal, plane.offset, tolerance)) >= 0:
            support, count = plane, remaining_count
            break
    if count < _MIN_POINTS:
        return None

    points, kept, mask_extent = points[:count], kept[:count], (height + width - 4) * pixel_width
    depths = points[:, 2].copy()
    is_inlier = _select_depth_layers(depths, tolerance, mask_extent / 2)
    if layout.up is not None:
        _reject_small_clusters(points, is_inlier, layout.up, max(1.5 * tolerance, 3 * pixel_width * step**0.5))
    if len(kept) - np.count_nonzero(is_inlier) > _MIN_POINTS:
        is_inlier |= _select_separate_parts(view.mask, indices[kept], depths, is_inlier, median_depth, mask_extent)
    if np.count_nonzero(is_inlier) < _MIN_POINTS:
        return None
    return ObjectSurface(
        points.compress(is_inlier, axis=0), samples, kept[is_inlier], support, _get_hole_rays(states, samples)
    )


def _sample_mask(view: MaskedDepth, step: float) -> tuple[Array, Array, Array]:
    """Return the outputs of `sample_surface`."""
    count, distances = int(view.mask.size / step), cv2.distanceTransform(view.mask, cv2.DIST_L2, 3).reshape(-1)
    outputs = np.full(count, OUTSIDE, np.uint8), np.empty(count, np.intp), np.empty((4, count), np.float32)
    jump_coefficients = TOLERANCE_CONSTANT, _MAX_SLOPE / view.camera.intrinsics.fx, TOLERANCE_QUADRATIC
    origin = view.top * view.depth.shape[1] + view.left
    sample_surface(*view.get_frame_arrays(), distances, view.mask.shape[1], origin, step, jump_coefficients, *outputs)
    return outputs


def _estimate_median(values: Array) -> float:
    subsample = values[:: len(values) // 256 + 1].copy()
    subsample.sort()
    return float(subsample[len(subsample) // 2])


def _select_depth_layers(depths: Array, tolerance: float, max_separation: float) -> Array:
    """Return which points are in the median's depth layer, or in a large layer within `max_separation` of it."""
    ordered, is_selected = depths[:: len(depths) // _MAX_LAYER_SAMPLES + 1].copy(), np.zeros(len(depths), bool)
    ordered.sort()
    mark_depth_layers(ordered, depths, tolerance, max_separation, is_selected)
    return is_selected


def _reject_small_clusters(points: Array, is_inlier: Array, up: Array, cell_size: float) -> None:
    """Clear `is_inlier` outside the large clusters of the footprint. An occluder's pixels would distort the yaw."""
    cells = np.zeros(len(points), np.intp)
    occupancy = np.zeros(MAX_GRID_SIDE**2, np.uint8)
    height, width = rasterize_footprint(points, is_inlier, build_axes(up).T.copy() / cell_size, cells, occupancy)
    label_count, labels = cv2.connectedComponents(occupancy[: height * width].reshape(height, width))
    if label_count > 2:
        clusters: Array = labels.take(cells)
        sizes = np.bincount(clusters, is_inlier)
        is_inlier &= (sizes >= _MIN_CLUSTER_FRACTION * sizes.max())[clusters]


def _select_separate_parts(
    mask: Array, indices: Array, depths: Array, is_inlier: Array, median_depth: float, max_separation: float
) -> Array:
    """Return which points form the mask's rejected connected components within `max_separation` of `median_depth`.

    An occluder splits an object into parts at different depths. `indices` are the points' flat indices into `mask`.
    """
    components: Array = cv2.connectedComponents(mask)[1].take(indices)
    sizes = np.bincount(components)
    is_selected = np.zeros(len(depths), bool)
    for component in np.flatnonzero((np.bincount(components, is_inlier) < sizes / 2) & (sizes >= _MIN_POINTS)):
        is_member = components == component
        part_depth = _estimate_median(depths[is_member])
        if abs(part_depth - median_depth) < max_separation:
            is_selected[is_member] |= _select_depth_layers(
                depths[is_member], compute_depth_tolerance(part_depth), max_separation / 2
            )
    return is_selected


def _get_hole_rays(states: Array, samples: Array) -> Array:
    holes = (states == HOLE).nonzero()[0]
    if len(holes) < _MIN_HOLE_FRACTION * np.count_nonzero(states):
        return np.empty((0, 3), np.float32)
    rays = samples[:3].take(holes[:: len(holes) // _MAX_HOLE_RAYS + 1], axis=1)
    rays[2] = 1
    return rays.T.copy()
