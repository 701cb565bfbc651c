"""Masks as small point sets, which are cheap to warp and to intersect with the next frame's proposals."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..arrays import Array

if TYPE_CHECKING:
    from ..proposals import Proposals

_POINT_COUNT = 48
_GRID_PIXEL_COUNT = 160 * 120  # approximate size of the grid that points are sampled from

# One appearance of a track's object: whole, partial, or merged with a neighbour.
TEMPLATE_DTYPE = np.dtype(
    [
        ("points", float, (_POINT_COUNT, 2)),  # x and y as fractions of the image's width and height
        ("area", float),  # as a fraction of the image
        ("colour", float, 3),  # mean RGB
        ("track_id", np.uint16),
        ("weight", float),  # exponentially decayed observation count
    ]
)


def create_templates(proposals: "Proposals", indices: Array) -> Array:
    """Return a `TEMPLATE_DTYPE` record for each of the proposals at `indices`, with zero `track_id` and `weight`."""
    templates = np.zeros(len(indices), TEMPLATE_DTYPE)
    if len(indices):
        superpixels = proposals.working_superpixels
        stride = max(1, math.isqrt(superpixels.size // _GRID_PIXEL_COUNT))
        templates["points"] = _sample_mask_points(superpixels, proposals.membership[indices], stride)
        templates["area"] = _get_area_fractions(proposals)[indices]
        templates["colour"] = compute_mean_colours(templates, proposals)
    return templates


def find_visible_points(templates: Array) -> Array:
    """Return T x P bool: whether each point of each template is inside the image."""
    is_inside = (templates["points"] >= 0) & (templates["points"] < 1)
    return is_inside[..., 0] & is_inside[..., 1]


def compute_mean_colours(templates: Array, proposals: "Proposals") -> Array:
    """Return T x 3: the mean RGB of the proposals' frame at each template's points."""
    return average_points(proposals.frame.rgb.reshape(-1, 3).take(_get_pixel_indices(templates, proposals), axis=0))


def average_points(values: Array) -> Array:
    """Return the T x C means of T x P x C `values`. `mean` is several times slower over a middle axis."""
    return np.full(_POINT_COUNT, 1 / _POINT_COUNT) @ values


def compute_ious(templates: Array, proposals: "Proposals") -> Array:
    """Return T x N: the IoU of each template, cropped to the image, with each proposal."""
    is_visible, areas = find_visible_points(templates), _get_area_fractions(proposals)
    superpixel_count = proposals.membership.shape[1]
    membership = np.zeros((superpixel_count + 1, len(areas)), np.uint8)  # the last row is for invisible points
    if len(areas):
        membership[:superpixel_count] = cv2.transpose(proposals.membership.view(np.uint8))  # faster than NumPy's
    superpixels = proposals.working_superpixels.take(_get_pixel_indices(templates, proposals))
    superpixels = np.where(is_visible, superpixels, superpixel_count)
    point_areas = templates["area"][:, None] / _POINT_COUNT
    intersections = np.minimum(membership.take(superpixels.T, axis=0).sum(axis=0, dtype=np.uint8) * point_areas, areas)
    return intersections / (is_visible.sum(axis=1, keepdims=True) * point_areas + areas - intersections)


def _get_area_fractions(proposals: "Proposals") -> Array:
    return proposals.areas / math.prod(proposals.frame.input_shape)


def _get_pixel_indices(templates: Array, proposals: "Proposals") -> Array:
    """Return T x P flat indices into the working frame. Points outside it are clamped to its border."""
    height, width = proposals.frame.shape
    x, y = templates["points"][..., 0] * width, templates["points"][..., 1] * height
    return y.clip(0, height - 1).astype(np.intp) * width + x.clip(0, width - 1).astype(np.intp)


def _sample_mask_points(superpixels: Array, membership: Array, stride: int) -> Array:
    """Return M x P x 2: for each mask, a systematic sample of its pixels on a grid with `stride`."""
    grid = superpixels[stride // 2 :: stride, stride // 2 :: stride]
    cell_counts = np.bincount(grid.ravel(), minlength=membership.shape[1])
    mask_indices, members = np.divmod(np.flatnonzero(membership), membership.shape[1])
    mask_sizes = np.bincount(mask_indices, cell_counts[members], len(membership))
    if stride > 1 and not mask_sizes.all():  # a mask contains no grid cell
        return _sample_mask_points(superpixels, membership, stride // 2)
    mask_starts = mask_sizes.cumsum() - mask_sizes
    positions = mask_starts[:, None] + mask_sizes[:, None] * (np.arange(_POINT_COUNT) + 0.5) / _POINT_COUNT
    ranks = positions.astype(np.intp)
    member_ends = cell_counts[members].cumsum()
    member_indices = np.searchsorted(member_ends, ranks, side="right")
    sorted_indices = cell_counts.cumsum()[members[member_indices]] - (member_ends[member_indices] - ranks)
    rows, columns = np.divmod(np.argsort(grid, axis=None, kind="stable")[sorted_indices], grid.shape[1])
    return (np.stack([columns, rows], axis=-1) * stride + stride // 2 + 0.5) / superpixels.shape[::-1]
