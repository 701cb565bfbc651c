"""Scenes with explicit dimensions, as ground truth for tests."""

from typing import Any

import numpy as np

from .primitives import Camera, Material, Radii, Scene, Solid, euler_to_matrix


def standing(
    size: tuple[float, float, float], at: tuple[float, float], colour: Any, yaw: float = 0.0, radii: Radii | None = None
) -> Solid:
    """Return a uniformly coloured solid that stands on the table.

    Args:
        size: The sides along x, y and z, in metres.
        at: The (x, y) of its centre, in metres.
        colour: RGB, from 0 to 255.
        yaw: The rotation about z, in radians.
        radii: None for a box, or a profile such as `CYLINDER` or `BALL`.
    """
    return Solid(size, (*at, size[2] / 2), _create_uniform_material(colour), radii, rotation=euler_to_matrix("z", yaw))


def on_table(solids: list[Solid], camera: Camera | None = None, table: tuple[float, float] = (1.6, 1.2)) -> Scene:
    """Return a scene with each of `solids` as one object on a plain table.

    Args:
        solids: The objects, labelled 1, 2, ... in this order.
        camera: By default, 0.8 m from the table's centre and pitched down by 45 degrees.
        table: The table's sides along x and y, in metres.
    """
    top = Solid((*table, 0.03), (0, 0, -0.015), _create_uniform_material((205, 190, 165)))
    floor = Solid((30, 30, 0.1), (0, 0, -0.8), _create_uniform_material((110, 110, 115)))
    return Scene([[solid] for solid in solids], [top, floor], camera or Camera.looking_at((0, 0, 0), 0.8, np.pi / 4))


def _create_uniform_material(colour: Any) -> Material:
    return Material(np.full((1, 1, 3), colour, np.uint8))
