"""Generated scenes with the exact `truncated`, `occluded` and `supported` of each object."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import nnls

from ...core.arrays import Array
from ..scenes import Rendering, Scene, render
from ..scenes.layout import sample_scene
from ..scenes.raycast import SolidArrays, cast_rays

_LIFT_PROBABILITY = 0.5
_LIFT_RANGE = 0.05, 0.15  # metres
_ISOLATION_MARGIN = 0.01  # metres
_MAX_CONTACT_GAP = 0.03  # metres; the scene layout piles objects only approximately


class TrueAttributes(NamedTuple):
    """One value per object of a scene; index k - 1 for label k."""

    truncated: Array  # bool
    occluded: Array  # the fraction of the visible outline that adjoins a hidden part of the object
    supported: Array  # bool


def generate_attribute_scene(seed: int) -> tuple[Rendering, TrueAttributes]:
    """Render a random cluttered scene in which some isolated objects float above the table."""
    rng = np.random.default_rng(seed)
    scene = _lift_isolated_objects(sample_scene(rng, (640, 480)), rng)
    rendering = render(scene, seed)
    masks = [rendering.labels == label for label in range(1, len(scene.objects) + 1)]
    truncated = [mask[[0, -1]].any() or mask[:, [0, -1]].any() for mask in masks]
    occluded = [
        _measure_occlusion(mask, cast_rays(SolidArrays.from_solids(parts), scene.camera)[1] >= 0) if mask.any() else 1.0
        for mask, parts in zip(masks, scene.objects)
    ]
    return rendering, TrueAttributes(np.array(truncated), np.array(occluded), _find_supported_objects(scene))


def _lift_isolated_objects(scene: Scene, rng: np.random.Generator) -> Scene:
    hulls = _get_hulls(scene)
    low, high = (np.array([bound(hull, axis=0) for hull in hulls]) for bound in (np.min, np.max))
    is_before = (low[:, None, :2] < high[:, :2] + _ISOLATION_MARGIN).all(axis=2)
    is_isolated = (is_before & is_before.T).sum(axis=1) == 1
    is_lifted = is_isolated & (np.abs(low[:, 2]) < 0.005) & (rng.random(len(hulls)) < _LIFT_PROBABILITY)
    lifts = is_lifted * rng.uniform(*_LIFT_RANGE, len(hulls))
    objects = [[part.transform(np.eye(3), (0, 0, lift)) for part in parts] for parts, lift in zip(scene.objects, lifts)]
    return replace(scene, objects=objects)


def _get_hulls(scene: Scene) -> list[Array]:
    return [np.concatenate([part.get_hull_points() for part in parts]) for parts in scene.objects]


def _find_supported_objects(scene: Scene) -> Array:
    """Return which objects reach down to the table top, or touch an object whose base is lower."""
    hulls = _get_hulls(scene)
    bases = [hull[:, 2].min() for hull in hulls]
    return np.array(
        [
            base < _MAX_CONTACT_GAP
            or any(_compute_hull_distance(hull, other) < _MAX_CONTACT_GAP for other, z in zip(hulls, bases) if z < base)
            for hull, base in zip(hulls, bases)
        ]
    )


def _compute_hull_distance(first: Array, second: Array) -> float:
    """Minimise the distance between convex combinations; two heavily weighted rows make each set's weights sum to 1."""
    is_first = np.arange(len(first) + len(second)) < len(first)
    matrix = np.vstack([np.concatenate([first, -second]).T, 100 * is_first, 100 * ~is_first])
    return float(nnls(matrix, np.array([0.0, 0, 0, 100, 100]))[1])


def _measure_occlusion(visible_mask: Array, amodal_mask: Array) -> float:
    contours, _ = cv2.findContours(visible_mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    columns, rows = np.concatenate(contours)[:, 0].T
    adjoins_hidden = cv2.dilate((amodal_mask & ~visible_mask).view(np.uint8), np.ones((3, 3), np.uint8))
    return float(adjoins_hidden[rows, columns].mean())
