"""Random models of furniture, plants and people, upright at the origin."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from . import textures
from .object_models import build_tube
from .primitives import BALL, CYLINDER, Material, ObjectModel, Solid, euler_to_matrix
from .sampling import choose_option, sample_colour


def build_random_furniture(rng: Generator) -> ObjectModel:
    """Return a chair, a sofa, an appliance, a plant or a person."""
    builders = _build_chair, _build_chair, _build_sofa, _build_appliance, _build_plant, _build_person, _build_person
    return choose_option(rng, builders)(rng)


def _sample_fabric(rng: Generator, saturated_probability: float = 0.3) -> Material:
    colour = sample_colour(rng, saturated_probability)
    creased = textures.generate_creased_texture(rng, colour)
    options = (
        creased,
        creased,
        creased,
        textures.generate_rough_texture(rng, colour, 128),
        textures.generate_cloth_texture(rng, 128),
    )
    return Material(choose_option(rng, options), 0, 0.1, 0.04)


def _build_chair(rng: Generator) -> ObjectModel:
    frame_textures = (
        textures.generate_wood_texture(rng, 96),
        textures.generate_plain_texture(rng, sample_colour(rng, 0.1)),
    )
    frame = Material(choose_option(rng, frame_textures), 0, 0.4)
    cover = choose_option(rng, (frame, _sample_fabric(rng)))
    side, back_height = rng.uniform(0.38, 0.55), rng.uniform(0.35, 0.6)
    panel_height = back_height * rng.uniform(0.3, 1)
    panel_center = 0, side / 2, 0.45 + back_height - panel_height / 2
    parts = [
        Solid((side, side, rng.uniform(0.03, 0.1)), (0, 0, 0.45), cover),
        Solid((side, rng.uniform(0.03, 0.08), panel_height), panel_center, cover),
    ]
    for x, y in np.ndindex(2, 2):
        height = 0.45 + y * back_height
        parts.append(Solid((0.04, 0.04, height), ((x - 0.5) * side, (y - 0.5) * side, height / 2), frame))
    return parts


def _build_sofa(rng: Generator) -> ObjectModel:
    cover, seat_count = _sample_fabric(rng), int(rng.integers(1, 4))
    parts = [Solid((0.2, 0.85, 0.6), (sign * (0.3 * seat_count + 0.1), 0, 0.3), cover) for sign in (-1, 1)]
    for x in 0.6 * (np.arange(seat_count) - (seat_count - 1) / 2):
        parts += [Solid((0.59, 0.8, 0.42), (x, 0, 0.21), cover), Solid((0.59, 0.25, 0.9), (x, 0.33, 0.45), cover)]
    return parts


def _build_appliance(rng: Generator) -> ObjectModel:
    """Return a fridge, an oven or a washing machine."""
    case, trim = (
        Material(textures.generate_plain_texture(rng, sample_colour(rng, 0.03)), 0, 0.6, 0.015) for _ in range(2)
    )
    width, height = rng.uniform(0.5, 0.8), choose_option(rng, (0.9, 0.9, 1.7))
    door_height = rng.uniform(0.6, 0.85) * height
    door = choose_option(rng, (case, case, replace(case, texture=textures.generate_print_texture(rng))))
    return [
        Solid((width, 0.6, height), (0, 0, height / 2), case),
        Solid((width, 0.04, door_height), (0, -0.32, door_height / 2), door),
        Solid((0.7 * width, 0.01, rng.uniform(0.03, 0.35)), (0, -0.345, height / 2), trim),
        Solid((0.7 * width, 0.03, 0.025), (0, -0.37, door_height - 0.05), choose_option(rng, (case, trim))),
    ]


def _build_plant(rng: Generator) -> ObjectModel:
    size, leaf_colour = rng.uniform(0.18, 0.35), np.array([70, 110, 55]) * rng.uniform(0.5, 1.4)
    leaf = Material(textures.generate_rough_texture(rng, leaf_colour, 64), 0, 0.4)
    pot = Material(textures.generate_plain_texture(rng, sample_colour(rng)))
    parts = [Solid((size, size, size), (0, 0, size / 2), pot, (0.7, 0.85, 1))]
    for position in rng.normal((0, 0, 1.9), (0.45, 0.45, 0.45), (rng.integers(15, 40), 3)):
        rotation = euler_to_matrix("zyz", *rng.uniform(0, 7, 3))
        parts.append(Solid(size * np.array([0.35, 0.1, 0.9]), size * position, leaf, BALL, rotation=rotation))
    return parts


def _build_person(rng: Generator) -> ObjectModel:
    skin_colour = np.array([225, 170, 140]) * rng.uniform(0.4, 1)
    hair_colour = skin_colour * rng.uniform(0.1, 0.6)
    skin, hair = (
        Material(textures.generate_creased_texture(rng, colour), 0, 0.2) for colour in (skin_colour, hair_colour)
    )
    shirt, trousers = _sample_fabric(rng, 0.5), _sample_fabric(rng, 0.15)
    parts = [
        Solid((rng.uniform(0.36, 0.48), 0.27, 0.62), (0, 0, 1.17), shirt, (0.9, 1, 0.75)),
        Solid((0.17, 0.19, 0.25), (0, 0, 1.58), skin, BALL),
        Solid((0.19, 0.2, 0.22), (0, 0.03, 1.63), hair, BALL),
        Solid((0.1, 0.1, 0.1), (0, 0, 1.48), skin, CYLINDER),
    ]
    forearm = choose_option(rng, (shirt, skin))
    for sign in (-1, 1):
        arm = np.cumsum([(sign * 0.2, 0, 1.38), *rng.normal((sign * 0.05, -0.08, -0.2), 0.08, (2, 3))], axis=0)
        leg = np.cumsum([(sign * 0.09, 0, 0.88), *rng.normal((0, 0, -0.38), (0.03, 0.07, 0), (2, 3))], axis=0)
        parts += build_tube(arm[:2], [0.12], shirt) + build_tube(arm[1:], [0.09], forearm)
        parts += build_tube(leg, [0.19, 0.15], trousers)
    return parts
