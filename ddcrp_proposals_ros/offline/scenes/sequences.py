"""Posed RGB-D sequences of a table-top scene."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from .fixtures import on_table, standing
from .primitives import CYLINDER, Camera, Scene, Solid
from .rendering import Rendering, render

_POSITIONS = (-0.24, -0.1), (0.0, -0.16), (0.23, -0.06), (0.13, 0.17), (-0.13, 0.15)  # metres
_COLOURS = (200, 40, 40), (40, 70, 190), (40, 150, 60), (230, 200, 30), (120, 40, 150)


def orbit_camera(
    frame_count: int,
    size: tuple[int, int] = (640, 480),
    distance: float = 0.9,
    pitch: float = 0.75,
    arc: float = np.pi,
) -> list[Camera]:
    """Return cameras that circle the table's centre.

    Args:
        frame_count: The number of cameras.
        size: The image's (width, height). The field of view is the same at every size.
        distance: From the table's centre, in metres.
        pitch: The angle below the horizon, in radians.
        arc: The change of yaw over the sequence, in radians. 0 gives a static camera.
    """
    yaws = np.linspace(0, arc, frame_count, endpoint=False)
    focal = 525 * size[0] / 640
    return [Camera.looking_at((0, 0, 0.04), distance, pitch, yaw, focal=focal, size=size) for yaw in yaws]


def sample_table_solids(seed: int = 0) -> list[Solid]:
    """Return five separate boxes and cylinders of 6 to 16 cm, in distinct colours."""
    rng = np.random.default_rng(seed)
    solids = []
    for index, (position, colour) in enumerate(zip(_POSITIONS, rng.permutation(_COLOURS))):
        length, width, height = rng.uniform((0.1, 0.06, 0.07), (0.14, 0.08, 0.16))
        if index % 2:
            solids.append(standing((width, width, height), position, colour, radii=CYLINDER))
        else:
            solids.append(standing((length, width, height), position, colour, yaw=rng.uniform(0, np.pi)))
    return solids


def generate_sequence(frame_count: int = 30, seed: int = 0, size: tuple[int, int] = (640, 480)) -> Iterator[Rendering]:
    """Render half an orbit around `sample_table_solids(seed)`, at `size` (width, height)."""
    solids = sample_table_solids(seed)
    return render_sequence((on_table(solids, camera) for camera in orbit_camera(frame_count, size)), seed)


def render_sequence(scenes: Iterable[Scene], seed: int = 0) -> Iterator[Rendering]:
    """Render consecutive frames with the same lights and sensor parameters, and no solid without depth.

    To remove, move or hide an object, change the scenes' objects from one frame to the next. An empty list in
    `Scene.objects` keeps the labels of the other objects.
    """
    return (render(scene, seed, drop_solids=False) for scene in scenes)


def write_sequence(directory: Path, renderings: Iterable[Rendering]) -> None:
    """Write `renderings` into `directory` as rgb/, depth/, label/, camera.json and poses.txt."""
    pose_lines = []
    for index, rendering in enumerate(renderings):
        name, pose = f"{index:06d}", rendering.camera_pose
        rendering.save(directory, name)
        values = *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()
        pose_lines.append(" ".join([name, *(f"{value:.9f}" for value in values)]) + "\n")
    (directory / "poses.txt").write_text("".join(pose_lines))
