"""What an object rests on, from depth probes in the space below its visible surface."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .boxes import Bounds
from .mask_kernels import measure_probes
from .masked_depth import MaskedDepth
from .patches import compute_depth_tolerance
from .planes import Plane
from .support_surface import MAX_OCCLUDED_HEIGHT, MAX_UNVERIFIED_HEIGHT

_CONTACT_DISTANCE = 0.012  # metres beyond the depth tolerance; a smaller gap is contact
_PROBE_SPACING, _MAX_PROBE_LEVELS = 0.005, 16  # metres, and per column
_MIN_PROBES = 4
_MIN_SELF_OCCLUDED_FRACTION, _MIN_BLOCKED_FRACTION, _MIN_OUTSIDE_FRACTION = 0.6, 0.3, 0.1  # of the probes
_MIN_COVERED_FRACTION = 0.9  # of the probes at one level
_MAX_MISSED_FRACTION = 0.5  # of the visible height
# Positions in the footprint, as fractions of its sides. A round object leaves the outer columns free.
_COLUMNS = np.array(list(product(np.linspace(0, 1, 5), repeat=2)))
_IS_INNER_COLUMN = ((_COLUMNS > 0) & (_COLUMNS < 1)).all(axis=1)
_SIDE_DIRECTIONS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
# The values of `supported` where the base is not visible.
_INFERRED_CONTACT_SCORE, _HIDDEN_BASE_SCORE, _NO_SUPPORT_SCORE = 0.8, 0.6, 0.2
# A logistic regression on the features of `_estimate_partial_support`, fitted to generated scenes that
# benchmarks/attributes.py does not use.
_SUPPORT_WEIGHTS, _SUPPORT_BIAS = (1.04, -8.7, 5.04, 0.95), 4.58


class Contact(NamedTuple):
    base_level: float  # the coordinate of the object's base along the last axis of its bounds
    supported: float  # from 0 (free space below it) to 1 (visible contact)


class _ProbeMeasurements(NamedTuple):
    """What the camera measures on the ray through each probe."""

    points: Array  # NaN without depth, and on the object
    clearances: Array  # the measured depth beyond each probe
    is_on_object: Array
    is_outside: Array  # of the image


def estimate_contact(
    view: MaskedDepth, bounds: Bounds, plane: Plane | None, walls: list[Plane], has_gravity: bool
) -> Contact:
    """Return where an object ends below. It rests on `plane` unless free space or another object is seen between.

    Args:
        view: The depth image and the object's mask.
        bounds: Of the object's visible surface.
        plane: The horizontal plane below it, if any.
        walls: Planes that support nothing.
        has_gravity: Whether `plane` is known to be horizontal.
    """
    axes, low, high = bounds
    center, half_sides, visible_base = (low + high) / 2, (high - low)[:2] / 2, float(low[2])
    contact = _CONTACT_DISTANCE + compute_depth_tolerance(float(axes[2] @ center))
    gap = math.inf
    if plane:
        gap = float(plane.compute_heights(axes @ (*center[:2], visible_base)) / (plane.normal @ axes[:, 2]))
    if abs(gap) <= contact:
        return Contact(visible_base - gap, 1.0)

    reach = min(gap - contact, MAX_OCCLUDED_HEIGHT) if 0 < gap < math.inf else 3 * contact
    probes = np.empty((min(math.ceil(reach / _PROBE_SPACING) + 1, _MAX_PROBE_LEVELS), len(_COLUMNS), 3))
    probes[..., :2] = low[:2] + _COLUMNS * 2 * half_sides
    fractions = np.arange(len(probes))[:, None] / (len(probes) - 1)
    probes[..., 2] = visible_base - reach * fractions**1.5  # densest at the base
    points, clearances, is_on_object, is_outside = _cast_rays(view, probes @ axes.T)
    x, y, levels = axes.T @ points.reshape(-1, 3).T
    min_level, max_level = visible_base - reach, max(high[2] - _CONTACT_DISTANCE, low[2] + 0.003)
    is_carrier = (np.abs(x - center[0]) < half_sides[0] + contact) & (np.abs(y - center[1]) < half_sides[1] + contact)
    is_carrier &= (levels > min_level) & (levels < max_level)
    carriers = points.reshape(-1, 3)[is_carrier]
    for wall in walls if len(carriers) else ():
        carriers = carriers[np.abs(wall.compute_heights(carriers)) > 2 * compute_depth_tolerance(carriers[:, 2])]
    carrier_levels = carriers @ axes[:, 2]

    is_free = clearances > contact
    if np.count_nonzero(is_free[:, _IS_INNER_COLUMN]) >= _MIN_PROBES:
        supported = _estimate_partial_support(is_free, len(carrier_levels), float(half_sides.max()))
        # A shelf seen edge-on covers a whole level of probes between the object and the free space.
        is_covered = ((clearances <= contact) & ~is_on_object)[: is_free.any(axis=1).argmax()]
        if (is_covered.mean(axis=1) > _MIN_COVERED_FRACTION).any():
            supported = max(supported, _HIDDEN_BASE_SCORE)
        return Contact(visible_base, supported)
    if len(carrier_levels) >= _MIN_PROBES:
        # A low surface that continues the object's sides without a ledge is more likely a part that the mask misses.
        is_flush = np.ptp(carrier_levels) > reach / 2 and 0 < gap < _MAX_MISSED_FRACTION * (high[2] - visible_base)
        return Contact(visible_base - gap if is_flush else min(visible_base, float(carrier_levels.max())), 1.0)

    is_self_occluded = is_on_object.mean() > _MIN_SELF_OCCLUDED_FRACTION
    if is_self_occluded:
        # From above, an object occludes everything below it, but a wider support is visible on every side.
        side_probes = np.column_stack([center[:2] + _SIDE_DIRECTIONS * (half_sides + contact), np.full(4, high[2])])
        levels = _cast_rays(view, side_probes @ axes.T).points @ axes[:, 2]
        if np.ptp(levels) < contact and min_level < levels.min() < high[2] - _CONTACT_DISTANCE:
            return Contact(min(visible_base, float(levels.min())), _INFERRED_CONTACT_SCORE)
    if 0 < gap <= (MAX_UNVERIFIED_HEIGHT if is_self_occluded and not has_gravity else MAX_OCCLUDED_HEIGHT):
        return Contact(visible_base - gap, _INFERRED_CONTACT_SCORE)
    is_blocked = (clearances < -contact) & ~is_on_object
    is_hidden = is_blocked.mean() > _MIN_BLOCKED_FRACTION or is_outside[0].mean() > _MIN_OUTSIDE_FRACTION
    return Contact(visible_base, _HIDDEN_BASE_SCORE if is_hidden else _NO_SUPPORT_SCORE)


def _estimate_partial_support(is_free: Array, carrier_count: int, half_length: float) -> float:
    """Return the probability that an object is supported although free space is visible under part of it.

    Bowls, chairs and leaning objects leave some columns occupied, or have another surface in their footprint.

    Args:
        is_free: Levels x columns: whether the camera sees through each probe.
        carrier_count: The number of probes whose rays end on another surface inside the footprint.
        half_length: Half of the footprint's longer side, in metres.
    """
    features = (
        math.log1p(carrier_count),
        is_free.any(axis=0).mean(),
        math.sqrt(is_free[:, _IS_INNER_COLUMN].mean()),
        math.log(half_length + 0.01),
    )
    return 1 / (1 + math.exp(-_SUPPORT_BIAS - float(np.dot(_SUPPORT_WEIGHTS, features))))


def _cast_rays(view: MaskedDepth, probes: Array) -> _ProbeMeasurements:
    shape = probes.shape[:-1]
    outputs = _ProbeMeasurements(np.empty_like(probes), np.empty(shape), np.empty(shape, bool), np.empty(shape, bool))
    pixels = view.camera.project(probes).ravel()
    measure_probes(view.depth, view.mask, view.left, view.top, probes.ravel(), pixels, *map(np.ravel, outputs))
    return outputs
