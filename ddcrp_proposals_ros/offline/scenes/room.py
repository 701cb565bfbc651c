"""The unlabelled background of a random scene: table, floor, walls and cabinets."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ...core.arrays import Array
from . import textures
from .primitives import CYLINDER, Camera, Material, Solid, euler_to_matrix
from .sampling import choose_option, sample_colour, sample_log_uniform

_SURFACE_TEXTURES: tuple[Callable[[Generator], Array], ...] = (
    *[textures.generate_wood_texture] * 5,
    *[textures.generate_markers_texture, textures.generate_tiles_texture] * 2,
    textures.generate_cloth_texture,
    textures.generate_photo_texture,
    *[lambda rng: textures.generate_rough_texture(rng, sample_colour(rng, 0.2))] * 2,
    *[lambda rng: textures.generate_print_texture(rng, 640, density=int(rng.integers(2, 10)))] * 2,
)


def build_room(rng: Generator, table_size: Array, table_height: float, camera: Camera) -> list[Solid]:
    """Return the background solids. The first three are the table top, the floor and the back wall.

    Args:
        rng: The scene's random generator.
        table_size: The table's sides along x and y, in metres.
        table_height: The distance from the table top down to the floor, in metres.
        camera: The side wall is placed so that the camera is inside the room.
    """
    (width, depth), top = table_size, _sample_surface_material(rng, 0.25)
    wall, door, trim = (_sample_surface_material(rng, plain_probability) for plain_probability in (0.75, 0.6, 1))
    back_y = depth / 2 + choose_option(rng, (0, 0.05, rng.uniform(0.2, 2)))
    is_round = rng.random() < 0.1
    scale = 1.42 if is_round else 1  # a round table circumscribes the rectangle
    solids = [
        Solid((width * scale, depth * scale, 0.035), (0, 0, -0.0175), top, CYLINDER if is_round else None),
        Solid((30, 30, 0.1), (0, 0, -table_height - 0.05), _sample_surface_material(rng, 0.2)),
        Solid((30, 0.1, 12), (0, back_y + 0.35, 0), wall),
        Solid((30, 0.02, 0.1), (0, back_y + 0.29, 0.05 - table_height), trim),
        Solid((0.1, 30, 12), (_sample_side_wall_x(rng, camera), 0, 0), wall),
    ]
    if rng.random() < 0.35:  # a mat or a sheet of paper
        mat_size = (*rng.uniform(0.3, 0.9, 2) * (width, depth), 0.001)
        rotation = euler_to_matrix("z", rng.normal(0, 0.1))
        solids.append(Solid(mat_size, (0, 0, 0), _sample_surface_material(rng, 0.3), rotation=rotation))
    if rng.random() < 0.5:
        solids += _build_cabinets(rng, (0, -depth / 2 + 0.04, -table_height), width, table_height - 0.035, door, trim)
    else:
        leg_positions = [(x * (width / 2 - 0.05), y * (depth / 2 - 0.05)) for x in (-1, 1) for y in (-1, 1)]
        solids += [Solid((0.05, 0.05, table_height), (x, y, -table_height / 2 - 0.02), trim) for x, y in leg_positions]
    if rng.random() < 0.5:
        base_z = choose_option(rng, (-table_height, -table_height, 0.4))
        solids += _build_cabinets(rng, (rng.normal(0, 0.6), back_y, base_z), 2, rng.uniform(0.6, 1.6), door, trim)
    for _ in range(rng.integers(0, 6)):  # shelves, frames and furniture along the wall
        size = rng.permutation([sample_log_uniform(rng, 0.02, 0.3), rng.uniform(0.25, 0.5), rng.uniform(0.6, 2)])
        center = rng.uniform(-2, 2), back_y + size[1] / 2 + rng.uniform(0, 0.25), rng.uniform(-table_height, 0.6)
        solids.append(Solid(size, center, choose_option(rng, (door, trim, wall, top))))
    return solids


def _sample_surface_material(rng: Generator, plain_probability: float) -> Material:
    if rng.random() < plain_probability:
        texture = textures.generate_plain_texture(rng, sample_colour(rng, 0.12), 256)
    else:
        texture = choose_option(rng, _SURFACE_TEXTURES)(rng)
    return Material(texture, rng.uniform(0.5, 1.3), 0.7 * rng.beta(1.2, 2), 0.004)


def _sample_side_wall_x(rng: Generator, camera: Camera) -> float:
    sign = choose_option(rng, (-1, 1))
    return float(sign * max(rng.uniform(2.2, 3), sign * camera.position[0] + 0.3))


def _build_cabinets(
    rng: Generator, origin: tuple[float, ...], width: float, height: float, door: Material, handle: Material
) -> list[Solid]:
    """Return a grid of doors with handles. `origin` is the bottom centre of its front face."""
    x, y, z = origin
    column_count, row_count = max(1, round(width / rng.uniform(0.35, 0.6))), rng.integers(1, 4)
    door_width, door_height = width / column_count, height / row_count
    solids = [Solid((width, 0.25, height), (x, y + 0.135, z + height / 2), Material(door.texture[:2, :2] // 2))]
    for column, row in np.ndindex(column_count, row_count):
        door_x, door_z = x - width / 2 + (column + 0.5) * door_width, z + (row + 0.5) * door_height
        handle_z = min(door_z + 0.3 * door_height, z + height - 0.01)
        solids.append(Solid((0.985 * door_width, 0.02, 0.98 * door_height), (door_x, y, door_z), door))
        solids.append(Solid((0.1, 0.02, 0.012), (door_x, y - 0.02, handle_z), handle))
    return solids
