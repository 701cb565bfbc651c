"""The choice of the support surface among the detected planes, and its extent."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from .boxes import SUPPORT_THICKNESS, Box3D, build_axes, fit_bounds
from .patches import compute_depth_tolerance, compute_plane_tolerance
from .planes import Plane

MAX_OCCLUDED_HEIGHT = 0.35  # metres; the maximum extension of a box towards its support
MAX_UNVERIFIED_HEIGHT = 0.18  # metres; without gravity, a plane further behind an object may as well be a wall
_MIN_HORIZONTAL_COSINE = 0.95
_MIN_OBJECT_FRACTION = 0.001  # of the points, for a plane to count as carrying something
_MIN_UPRIGHT_COMPONENT = 0.35  # of an empty plane's normal along the image's up direction
_MIN_REGION_FRACTION = 0.1  # of the largest region of a support surface
_MIN_WALL_EXTENT = 0.7  # metres; a smaller vertical plane may be the face of an object
_MIN_STRUCTURE_EXTENT = 0.5  # metres; the points of a larger plane are not an object on another plane
_CONTACT_BAND = 0.03  # metres above the depth noise of a plane


class SceneLayout(NamedTuple):
    """The detected planes by their role."""

    up: Array | None  # gravity's if known, else the normal of the support surface; None without either
    horizontal_planes: list[Plane]  # the support surface first
    walls: list[Plane]


def classify_planes(planes: list[Plane], grid_cloud: Array, up: Array | None) -> SceneLayout:
    """Rank `planes` as support surfaces.

    Args:
        planes: From `detect_planes`.
        grid_cloud: The organised point cloud that they were detected in.
        up: The unit vector against gravity, if known. Otherwise the objects on a plane decide, so that the camera
            may have any roll; only an empty plane has to face up in the image.
    """
    points: Array = grid_cloud[::2, ::2].reshape(-1, 3)
    points = points.compress(points[:, 2] > 0, axis=0)
    tolerances, is_object = compute_depth_tolerance(points[:, 2]), np.ones(len(points), bool)
    for plane in planes:
        if _compute_extent(plane) > _MIN_STRUCTURE_EXTENT:
            is_object &= np.abs(plane.compute_heights(points)) > 1.5 * tolerances
    scores = np.array([_score_support(plane, points, is_object, up) for plane in planes])
    if up is None and scores.any():
        # Parallel planes, such as a table and the floor, vote for their direction together.
        normals = np.array([plane.normal for plane in planes])
        is_parallel = normals @ normals.T > _MIN_HORIZONTAL_COSINE
        up = normals[(scores * is_parallel[(is_parallel @ scores).argmax()]).argmax()]
    horizontal_planes, walls = [], []
    for plane in (planes[index] for index in np.argsort(-scores, kind="stable")):
        if up is not None and plane.normal @ up > _MIN_HORIZONTAL_COSINE:
            horizontal_planes.append(plane)
        elif _compute_extent(plane) > _MIN_WALL_EXTENT:
            walls.append(plane)
    return SceneLayout(up, horizontal_planes, walls)


def _compute_extent(plane: Plane) -> float:
    return float(np.ptp(plane.points.T.copy(), axis=1).max())


def _score_support(plane: Plane, points: Array, is_object: Array, up: Array | None) -> float:
    """Prefer a large, near plane with many points just above it. Return 0 if it cannot be the support.

    Objects stand in front of a wall or a shelf's back panel too, but their surfaces do not reach it.
    """
    if up is not None and plane.normal @ up <= _MIN_HORIZONTAL_COSINE:
        return 0.0
    indices, clearances = _find_points_above(plane, points)
    object_fraction = len(indices) / max(len(points), 1)
    contact_fraction = np.count_nonzero(is_object[indices] & (clearances < _CONTACT_BAND)) / max(len(points), 1)
    upright_component = -float(plane.normal[1]) if up is None else 1.0
    if object_fraction < _MIN_OBJECT_FRACTION and upright_component < _MIN_UPRIGHT_COMPONENT:
        return 0.0
    proximity = float((1 / plane.points[:, 2]).mean())
    upright_prior = math.exp(1.5 * min(max(upright_component, 0.0), 0.5))
    evidence = (object_fraction + 0.005) * (contact_fraction + 0.0005)
    return float(math.sqrt(len(plane.points)) * proximity**2 * evidence * upright_prior)


def _find_points_above(plane: Plane, points: Array) -> tuple[Array, Array]:
    """Return the indices of the points just above the convex hull of `plane`, and their heights above its noise."""
    heights, axes = plane.compute_heights(points), build_axes(plane.normal)[:, :2].astype(np.float32)
    clearances = heights - 2 * compute_depth_tolerance(points[:, 2])
    indices = ((clearances > 0) & (heights < MAX_UNVERIFIED_HEIGHT)).nonzero()[0]
    hull = cv2.convexHull(plane.points @ axes)[:, 0]
    inward_normals = (np.concatenate([hull[1:], hull[:1]]) - hull)[:, ::-1] * np.array((-1, 1), np.float32)
    margins = (inward_normals @ axes.T) @ points.take(indices, axis=0).T - (inward_normals * hull).sum(axis=1)[:, None]
    indices = indices[margins.min(axis=0) > 0]
    return indices, clearances[indices]


def fit_support_box(plane: Plane, grid_cloud: Array) -> Box3D:
    """Return the visible surface of `plane` as a thin box whose top face is the plane.

    The surface is the largest connected region on the plane, and the large regions that only objects separate from it.
    """
    heights, tolerances = plane.compute_heights(grid_cloud), compute_plane_tolerance(grid_cloud[..., 2])
    neighbourhood = np.ones((3, 3), np.uint8)
    # Opening removes the lines along which the plane intersects other surfaces.
    is_on_plane = cv2.morphologyEx((np.abs(heights) < tolerances).view(np.uint8), cv2.MORPH_OPEN, neighbourhood)
    regions: Array = cv2.connectedComponents(is_on_plane)[1]
    points = plane.points
    if regions.any():
        areas = np.bincount(regions.ravel())
        areas[0] = 0
        is_near_plane = ((heights > -tolerances) & (heights < MAX_OCCLUDED_HEIGHT)).view(np.uint8)
        groups = cv2.connectedComponents(cv2.dilate(is_near_plane, neighbourhood))[1]
        is_connected = groups == groups.flat[(regions == areas.argmax()).argmax()]
        points = grid_cloud[is_connected & (areas >= _MIN_REGION_FRACTION * areas.max())[regions]]
    bounds = fit_bounds(points, plane.normal, outlier_fraction=0)
    bounds.low[2], bounds.high[2] = -plane.offset - SUPPORT_THICKNESS, -plane.offset
    return bounds.to_box()
