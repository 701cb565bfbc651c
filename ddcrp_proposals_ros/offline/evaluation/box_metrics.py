"""The accuracy of 3D boxes on generated boxes and cylinders of known size."""

import numpy as np

from ...core.geometry.boxes import Box3D
from ..scenes import CYLINDER, Camera, Rendering, Scene, Solid, on_table, standing

_POSITIONS = (-0.24, 0.0), (0.0, 0.04), (0.24, 0.0)  # metres; no solid occludes another
_MIN_DEPTH_COVERAGE = 0.7
_COLOURS = (200, 40, 40), (40, 70, 190), (40, 150, 60), (230, 200, 30), (120, 40, 150)


def create_spaced_solids_scene(seed: int) -> Scene:
    """Return three boxes or cylinders of 4 to 18 cm, seen from 0.7 to 1.1 m at a pitch of 30 to 70 degrees."""
    rng = np.random.default_rng(seed)
    solids = []
    for position, colour in zip(_POSITIONS, rng.permutation(_COLOURS)):
        length, width, height = rng.uniform((0.08, 0.04, 0.04), (0.15, 0.09, 0.18))
        if rng.random() < 0.5:
            solids.append(standing((length, width, height), position, colour, yaw=rng.uniform(0, np.pi)))
        else:
            solids.append(standing((width, width, height), position, colour, radii=CYLINDER))
    distance, pitch, roll = rng.uniform((0.7, np.radians(30), -0.1), (1.1, np.radians(70), 0.1))
    return on_table(solids, Camera.looking_at((0, 0, 0.05), distance, pitch, roll=roll))


def find_measurable_labels(rendering: Rendering) -> list[int]:
    """Return the labels that have depth on most of their pixels; the simulated sensor drops some solids."""
    labels = np.unique(rendering.labels)[1:].tolist()
    has_depth = rendering.depth > 0
    return [label for label in labels if has_depth[rendering.labels == label].mean() > _MIN_DEPTH_COVERAGE]


def compute_box_errors(box: Box3D, solid: Solid, camera: Camera) -> tuple[float, float]:
    """Return the centre error and the largest side error, in metres, of a `box` in the optical frame of `camera`.

    The longer horizontal side of `solid` must be its x side.
    """
    center = camera.rotation @ box.center + camera.position
    return float(np.linalg.norm(center - solid.center)), float(np.abs(box.size - solid.size).max())
