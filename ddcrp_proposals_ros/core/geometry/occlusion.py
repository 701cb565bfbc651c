"""The occluded fraction of an object's outline, from depth on both sides of it."""

import cv2
import numpy as np

from ..arrays import Array
from .mask_kernels import sample_contour_sides
from .masked_depth import MaskedDepth
from .patches import compute_depth_tolerance
from .planes import Plane

_MAX_CONTOUR_POINTS = 128
_MIN_STEP = 0.25  # in depth tolerances


def compute_occluded_fraction(view: MaskedDepth, horizontal_planes: list[Plane]) -> float:
    """Return the fraction of the mask's outline where a nearer surface adjoins it. NaN if the mask has no depth.

    The support in front of an object's base is nearer than the object, but does not cover it.
    """
    points, is_on_border = _sample_outline(view)
    has_depth = points[:, 0, 2] > 0
    if not has_depth.any():
        return float("nan")
    # A contour point without depth inside takes that of the previous one.
    points[:, 0] = points[has_depth.nonzero()[0][has_depth.cumsum() - 1], 0]
    inner_depths, outer_depths = points[..., 2].T
    tolerances = compute_depth_tolerance(inner_depths)
    is_occluded = inner_depths - outer_depths > _MIN_STEP * tolerances
    for plane in horizontal_planes:
        inner_heights, outer_heights = plane.compute_heights(points.reshape(-1, 3)).reshape(-1, 2).T / tolerances
        is_occluded &= (inner_heights < -2) | (np.abs(outer_heights) > 1)
    # Sensors lose depth beside an occluder, so a point without depth outside is interpolated from its neighbours.
    indices = ((outer_depths > 0) | is_on_border).nonzero()[0]
    if not len(indices):
        return 0.0
    return float(np.interp(np.arange(len(points)), indices, is_occluded[indices]).mean())


def _sample_outline(view: MaskedDepth) -> tuple[Array, Array]:
    """Return M x 2 x 3 points inside and outside the outline, NaN without depth, and which are at the image border."""
    contours, _ = cv2.findContours(view.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    length = sum(map(len, contours))
    points = np.full((min(length, _MAX_CONTOUR_POINTS), 2, 3), np.nan, np.float32)
    pixels = np.empty((len(points), 2), np.intp)
    frame_arrays, start = view.get_frame_arrays(), 0
    for contour in (contour.reshape(-1, 2) for contour in contours):
        samples = slice(start * len(points) // length, (start + len(contour)) * len(points) // length)
        sample_contour_sides(*frame_arrays, view.mask, view.left, view.top, contour, points[samples])
        sample_count = samples.stop - samples.start
        pixels[samples] = contour[np.arange(sample_count) * len(contour) // max(sample_count, 1)]
        start += len(contour)
    pixels += view.left, view.top
    return points, ((pixels == 0) | (pixels + 1 == view.camera.size)).any(axis=1)
