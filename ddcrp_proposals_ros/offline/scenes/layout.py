"""Random scene layout: the camera, and the placement of objects on and around a table."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ...core.arrays import Array
from .furniture import build_random_furniture
from .object_models import ObjectBuilder
from .primitives import BALL, Camera, ObjectModel, Scene, euler_to_matrix
from .room import build_room
from .sampling import choose_option, sample_log_uniform

_CELL_SIZE = 0.008  # metres per cell of the height map
_CELL_COUNT = 500  # per side of the height map
_VIEW_WIDTH_RANGES = ((0.2, 0.5), (0.5, 1.5), (1.5, 2.8), (2.8, 4.5))  # metres: a meal, a table, furniture, a room
_VIEW_WIDTH_PROBABILITIES = (0.08, 0.76, 0.1, 0.06)
_DENSE_PROBABILITY = 0.5  # boundaries between touching printed objects are the hardest to learn
_STACK_PROBABILITY = 0.4  # without stacks, a model takes one can on another for a bottle
_MAX_TABLE_OBJECTS = 35
_CLEARANCE = 0.001  # metres; keeps the bottom of a hollow solid above the table and its mat


def sample_scene(rng: Generator, size: tuple[int, int]) -> Scene:
    """Return a random scene whose camera has an image of `size` (width, height)."""
    range_index = rng.choice(len(_VIEW_WIDTH_RANGES), p=_VIEW_WIDTH_PROBABILITIES)
    view_width = sample_log_uniform(rng, *_VIEW_WIDTH_RANGES[range_index])
    is_dense = 0.5 < view_width < 1.5 and rng.random() < _DENSE_PROBABILITY
    camera = _sample_camera(rng, view_width, size)
    max_table_size = (2.6, 1.4) if view_width < 2.8 else (1.6, 0.9)
    table_size = np.clip(view_width * rng.uniform((0.8, 0.6), (2.2, 1.6)), 0.5, max_table_size)
    table_height = 0.75 if view_width > 2.8 else choose_option(rng, (0.04, 0.45, 0.75, 0.75, 0.9))
    background = build_room(rng, table_size, table_height, camera)

    builder = ObjectBuilder(rng, background[0].material.texture.mean(axis=(0, 1)), prefer_packaging=is_dense)
    object_count = int(np.clip(rng.uniform(5, 32) * view_width**0.7, 3, _MAX_TABLE_OBJECTS))
    max_offset = np.minimum(table_size / 2 - 0.05, max(view_width, 0.5) * rng.uniform(0.2, 0.55))
    scale = rng.uniform(0.65 + 0.25 * is_dense, 1.35) * np.clip(view_width, 0.5, 1.5) ** 0.35
    models = [_scale_model(builder.build_random_object(), scale * rng.uniform(0.8, 1.2)) for _ in range(object_count)]
    meal = builder.build_meal() if view_width < 0.5 and rng.random() < 0.7 else []
    models = _place_on_table(rng, models, max_offset, reserve_center=bool(meal), is_dense=is_dense)
    models += [_transform_model(model, np.eye(3), (0, 0, meal[0][0].size[2] / 2 + _CLEARANCE)) for model in meal]
    if view_width > 1.5:
        models += _place_furniture(rng, table_size, -table_height, background[2].center[1], camera)
    elif not meal and rng.random() < _STACK_PROBABILITY:
        models += _stack_objects(rng, models, builder)[: _MAX_TABLE_OBJECTS - len(models)]
    return Scene(models, background, camera)


def _sample_camera(rng: Generator, view_width: float, size: tuple[int, int]) -> Camera:
    focal = sample_log_uniform(rng, 450, 1100 if view_width < 1.5 else 650) * max(size) / 640
    pitch = 0.15 + 1.42 * rng.beta(1.7, 2.2 if view_width < 1.5 else 5 if view_width < 2.8 else 12)
    target = np.array([0, 0, 0.05]) + rng.normal(0, 0.05 * view_width, 3) * [1, 1, 0.3]
    yaw, roll = rng.uniform(-0.9, 0.9), rng.normal(0, choose_option(rng, (0.02, 0.05, 0.25)))
    return Camera.looking_at(target, view_width * focal / max(size), pitch, yaw, roll, focal, size)


def _place_furniture(
    rng: Generator, table_size: Array, floor_z: float, wall_y: float, camera: Camera
) -> list[ObjectModel]:
    """Return furniture and people around the table, at least 0.8 m from each other and from the camera."""
    occupied_positions, models = [camera.position[:2]], []
    for position in rng.uniform((-2, -1.3), (2, wall_y - 0.4), (rng.integers(2, 14), 2)):
        is_beside_table = (np.abs(position) > table_size / 2 + 0.1).any()
        if is_beside_table and np.linalg.norm(position - occupied_positions, axis=1).min() > 0.8:
            rotation = euler_to_matrix("z", rng.normal(0, choose_option(rng, (0.1, 1.5))))
            models.append(_transform_model(build_random_furniture(rng), rotation, (*position, floor_z)))
            occupied_positions.append(position)
    return models


def _stack_objects(rng: Generator, models: list[ObjectModel], builder: ObjectBuilder) -> list[ObjectModel]:
    """Return additional objects, each centred on a flat-topped object of similar width."""
    bases = list(models)
    for base in bases:
        low, high = _get_bounds(_get_hull_points(base))
        body = base[0]
        is_level = abs(body.rotation[2, 2]) > 0.99 or (body.radii is None and abs(body.rotation[2]).max() > 0.99)
        has_flat_top = is_level and body.radii != BALL and high[2] - body.get_corners()[:, 2].max() < 0.012
        if not has_flat_top or high[2] > 0.3 or rng.random() < 0.5:
            continue
        round_builders = builder.build_can, builder.build_can, builder.build_mug, builder.build_dish
        similar_builders = round_builders if body.radii else (builder.build_box,) * 2
        model = choose_option(rng, (*similar_builders, builder.build_box, builder.build_can))()
        width_ratio = np.mean((high - low)[:2]) / np.ptp(_get_hull_points(model), axis=0)[:2].mean()
        model = _scale_model(model, np.clip(width_ratio * rng.uniform(0.6, 1.15), 0.6, 1.4))
        model = _transform_model(model, euler_to_matrix("z", rng.uniform(0, 7)))
        z = high[2] - _get_hull_points(model)[:, 2].min() + _CLEARANCE
        bases.append(_transform_model(model, np.eye(3), (*body.center[:2] + rng.normal(0, 0.004, 2), z)))
    return bases[len(models) :]


def _place_on_table(
    rng: Generator, models: list[ObjectModel], max_offset: Array, reserve_center: bool, is_dense: bool
) -> list[ObjectModel]:
    """Place each model on a height map, in free space or on other models. A model that fits nowhere is dropped.

    `reserve_center` keeps the table's centre free. With `is_dense`, positions nearest the centre are tried first.
    """
    height_map, placed_models, center_cell = np.zeros((_CELL_COUNT, _CELL_COUNT)), [], _CELL_COUNT // 2
    if reserve_center:
        height_map[center_cell - 12 : center_cell + 12, center_cell - 12 : center_cell + 12] = np.inf
    pile_probability = choose_option(rng, (0, 0.15, 0.4, 0.8))
    mean_yaw, yaw_deviation = rng.uniform(0, 7), choose_option(rng, (0.1, 3, 3, 3))
    for model in models:
        can_pile = rng.random() < pile_probability
        tilt = rng.uniform(0.2, 1) if can_pile and rng.random() < 0.4 else 0
        model = _transform_model(model, euler_to_matrix("xz", tilt, mean_yaw + rng.normal(0, yaw_deviation)))
        hull_points = _get_hull_points(model)
        low, high = _get_bounds(hull_points)
        center, height = (low + high) * [0.5, 0.5, 0], (high - low)[2]
        outline = cv2.convexHull((0.95 * (hull_points - center)[:, :2] / _CELL_SIZE).astype(np.int32))
        left, top, width, depth = cv2.boundingRect(outline)
        footprint = cv2.fillConvexPoly(np.zeros((depth, width), np.uint8), outline - (left, top), (1,)) > 0
        positions = rng.uniform(-max_offset, max_offset, (80 if is_dense else 12, 2))
        for x, y in positions[np.argsort(np.hypot(*positions.T))] if is_dense else positions:
            row, column = center_cell + top + int(y / _CELL_SIZE), center_cell + left + int(x / _CELL_SIZE)
            window = height_map[row : row + depth, column : column + width]
            base_z = float(window[footprint].max())
            if base_z == 0 or (can_pile and base_z < 0.15 and (tilt or (window[footprint] > 0).mean() > 0.4)):
                base_z = max(0, base_z - 0.5 * np.sin(tilt) * height)  # a tilted model rests on its side face
                window[footprint] = np.inf if tilt else base_z + height * (0.3 if model[0].hollow else 0.95)
                placed_models.append(_transform_model(model, np.eye(3), (x, y, base_z - low[2] + _CLEARANCE) - center))
                break
    return placed_models


def _get_hull_points(model: ObjectModel) -> Array:
    return np.concatenate([part.get_hull_points() for part in model])


def _get_bounds(points: Array) -> tuple[Array, Array]:
    return points.min(axis=0), points.max(axis=0)


def _scale_model(model: ObjectModel, scale: float) -> ObjectModel:
    return [replace(part, size=np.multiply(part.size, scale), center=np.multiply(part.center, scale)) for part in model]


def _transform_model(model: ObjectModel, rotation: Array, translation: ArrayLike = 0.0) -> ObjectModel:
    return [part.transform(rotation, translation) for part in model]
