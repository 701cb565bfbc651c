"""Square RGB uint8 textures of `side` pixels: procedural, or cropped from scikit-image's sample photos."""

import colorsys
import string
from functools import cache
from typing import Any

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from ...core.arrays import Array
from .sampling import choose_option, sample_colour, sample_log_uniform, sample_smooth_noise

Rectangle = tuple[int, int, int, int]  # x, y, width, height

_COLOUR_PHOTOS = ("astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry")
_GRAIN_PHOTOS = ("brick", "grass", "gravel")


def generate_plain_texture(rng: Generator, colour: Array, side: int = 64) -> Array:
    """Return `colour` with slight brightness noise."""
    noise = _sum_noise_octaves(rng, side, (4, 14, side // 2))
    return _modulate_colour(colour, sample_log_uniform(rng, 0.003, 0.028) * noise)


def generate_wood_texture(rng: Generator, side: int = 512) -> Array:
    """Return wood grain, sometimes divided into planks."""
    size = side, side
    hue, value = rng.normal(0.08, 0.015), rng.uniform(0.35, 0.9)
    colour = 255 * np.array(colorsys.hsv_to_rgb(hue, rng.uniform(0.15, 0.5) + 0.4 * (0.9 - value), value))
    rings = np.sin(rng.uniform(3, 14) * sample_smooth_noise(rng, size, 3, 9))
    grain = 0.5 * rings + sample_smooth_noise(rng, size, 8, side // 3)
    grain = (grain + 0.6 * sample_smooth_noise(rng, size, 40, side // 2)) * sample_log_uniform(rng, 0.012, 0.08)
    if rng.random() < 0.4:
        planks = rng.standard_normal((rng.integers(3, 14), rng.integers(1, 4)), np.float32)
        grain += 0.07 * cv2.resize(planks, size, interpolation=cv2.INTER_NEAREST)
        grain[:: side // len(planks)] -= rng.uniform(0, 0.4)
    return _modulate_colour(colour, grain)


def generate_rough_texture(rng: Generator, colour: Array, side: int = 512) -> Array:
    """Return `colour` with coarse grain, as of carpet, stone, fur or food."""
    if rng.random() < 0.5:
        grain = (_crop_photo(rng, choose_option(rng, _GRAIN_PHOTOS), side) - np.float32(120)) / 35
    else:
        grain = _sum_noise_octaves(rng, side, (side // 2, side // 5, 12))
    return _modulate_colour(colour, sample_log_uniform(rng, 0.03, 0.18) * grain)


def generate_creased_texture(rng: Generator, colour: Array, side: int = 128) -> Array:
    """Return `colour` with folds, as of clothes or upholstery."""
    size = side, side
    folds = np.abs(sample_smooth_noise(rng, size, 9, 4)) + 0.5 * np.abs(sample_smooth_noise(rng, size, 7, 16))
    return _modulate_colour(colour, sample_log_uniform(rng, 0.04, 0.25) * (folds.clip(0, 1.5) - 1))


def generate_food_texture(rng: Generator, side: int = 96) -> Array:
    """Return blotches of two colours, as on a crust or a salad."""
    base = 255 * np.array(colorsys.hsv_to_rgb(abs(rng.normal(0.08, 0.07)), *rng.uniform((0.25, 0.45), 0.9)))
    accent = choose_option(rng, (base * rng.uniform(0.4, 0.8), sample_colour(rng, 0.6)))
    blotches = _sum_noise_octaves(rng, side, (int(rng.integers(4, 12)), 30))
    alpha = np.clip(blotches * rng.uniform(0.2, 1) - rng.uniform(0, 0.5), 0, 1)
    return cv2.blendLinear(
        generate_rough_texture(rng, base, side), generate_rough_texture(rng, accent, side), 1 - alpha, alpha
    )


def generate_cloth_texture(rng: Generator, side: int = 512) -> Array:
    """Return stripes or plaid, with folds."""
    size = side, side
    palette = np.array([sample_colour(rng, 0.35) for _ in range(3)], np.float32)
    stripes = palette[np.resize(np.repeat(rng.integers(0, 3, 6), rng.integers(2, 25, 6)), side)]
    alpha = choose_option(rng, (0, 0.5))
    weave = (1 - alpha) * stripes[:, None] + alpha * stripes[None]
    folds = 0.05 * sample_smooth_noise(rng, size, 5, 12) + 0.03 * sample_smooth_noise(rng, size, side // 2, side // 2)
    return cv2.convertScaleAbs(weave * (1 + folds[..., None]))


def generate_tiles_texture(rng: Generator, side: int = 512) -> Array:
    """Return tiles with grout, a chequerboard, or keys."""
    tile_count, colour = int(rng.integers(4, 18)), sample_colour(rng, 0.15)
    cells = colour * rng.normal(1, 0.04, (tile_count, tile_count, 1))
    if rng.random() < 0.3:
        cells[np.indices((tile_count, tile_count)).sum(axis=0) % 2 == 0] = sample_colour(rng, 0.2)
    texture = cv2.resize(cv2.convertScaleAbs(cells), (side, side), interpolation=cv2.INTER_NEAREST)
    is_grout = np.arange(side) * tile_count % side < tile_count * rng.integers(1, 5)
    texture[is_grout] = texture[:, is_grout] = (colour * rng.uniform(0.3, 1.3)).clip(0, 255)
    return texture


def generate_markers_texture(rng: Generator, side: int = 512) -> Array:
    """Return a board of fiducial markers, sometimes with a blank or printed centre."""
    marker_count, pitch = int(rng.integers(6, 15)), rng.integers(8, 11)
    cells: Array = np.ones((marker_count, pitch, marker_count, pitch), np.uint8)
    cells[:, 1:8, :, 1:8] = 0
    cells[:, 2:7, :, 2:7] = rng.integers(0, 2, (marker_count, 5, marker_count, 5))
    cells = cv2.resize(cells.reshape(marker_count * pitch, -1), (side, side), interpolation=cv2.INTER_NEAREST)
    texture = cv2.cvtColor(cells * np.uint8(rng.integers(150, 195)) + np.uint8(45), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.5:
        margin = side * int(rng.integers(1, 3)) // marker_count
        centers = generate_print_texture(rng, side - 2 * margin), sample_colour(rng, 0.1)
        texture[margin:-margin, margin:-margin] = choose_option(rng, centers)
    return texture


def generate_photo_texture(rng: Generator, side: int = 512) -> Array:
    """Return a crop of a colour photo, sometimes with its channels permuted."""
    crop = _crop_photo(rng, choose_option(rng, _COLOUR_PHOTOS), side)
    return np.ascontiguousarray(crop[..., rng.permutation(3)] if rng.random() < 0.25 else crop)


def generate_print_texture(rng: Generator, side: int = 192, density: int = 1, background: Array | None = None) -> Array:
    """Return packaging or a page: panels, photos, logos and text. `density` multiplies the number of elements."""
    palette = [sample_colour(rng, 0.75).tolist() for _ in range(3)] + [[235, 232, 225], [35, 32, 35]]
    palette[0] = palette[0] if background is None else background.clip(0, 255).tolist()
    gradient = np.array([[palette[0]], [palette[choose_option(rng, (0, 0, 0, 1, 3))]]], np.uint8)
    texture = cv2.resize(gradient, (side, side))
    element_counts = rng.integers(0, [2, 3, 3, 3, 4], endpoint=True) * density + [0, 0, 0, 0, 2 * density]
    for draw_element, count in zip((_draw_blob, _draw_panel, _draw_photo, _draw_logo, _draw_text), element_counts):
        for _ in range(count):
            x, y = (rng.uniform(0.05, 0.9, 2) * side).astype(int).tolist()
            width, height = (rng.uniform(0.1, 0.5, 2) * side / np.sqrt(density)).astype(int).tolist()
            draw_element(rng, texture, (x, y, width, height), choose_option(rng, palette))
    return texture


def generate_small_print_texture(rng: Generator, colour: Array, side: int = 192) -> Array:
    """Return paragraphs of unreadably small text on `colour`."""
    texture, line_pitch = generate_plain_texture(rng, colour, side), int(rng.integers(4, 10))
    text_colour = choose_option(rng, (sample_colour(rng), np.full(3, 235 if colour.mean() < 128 else 40)))
    line_count = side // line_pitch
    word_noise = sample_smooth_noise(rng, (side, line_count), side // 3, line_count)
    is_word = cv2.resize(word_noise, (side, side), interpolation=cv2.INTER_NEAREST) > -0.3
    is_paragraph = sample_smooth_noise(rng, (side, side), 2, 6) > -0.6
    texture[is_word & is_paragraph & (np.arange(side) % line_pitch < line_pitch // 2)[:, None]] = text_colour
    return texture


def _draw_blob(rng: Generator, texture: Array, _: Rectangle, colour: Any) -> None:
    noise = sample_smooth_noise(rng, (len(texture), len(texture)), *rng.integers(2, 6, 2).tolist())
    alpha = np.clip((noise - rng.uniform(0.2, 1)) * choose_option(rng, (1, 20, 20)), 0, 1)
    texture[:] = cv2.blendLinear(texture, np.full_like(texture, colour), 1 - alpha, alpha)


def _draw_panel(rng: Generator, texture: Array, rectangle: Rectangle, colour: Any) -> None:
    x, y, width, height = rectangle
    if rng.random() < 0.6:
        width = len(texture)
    shear = choose_option(rng, (0, 0, height))
    corners = [(x - width, y), (x + width, y - shear), (x + width, y + height - shear), (x - width, y + height)]
    cv2.fillConvexPoly(texture, np.array(corners, np.int32), colour, cv2.LINE_AA)


def _draw_photo(rng: Generator, texture: Array, rectangle: Rectangle, _: Any) -> None:
    x, y, width, height = rectangle
    region = texture[max(0, y - height // 2) : y + height, max(0, x - width // 2) : x + width]
    size = region.shape[1], region.shape[0]
    mask = np.full(region.shape[:2], rng.random() < 0.4, np.uint8)
    cv2.ellipse(mask, ((size[0] / 2, size[1] / 2), size, 0), (1,), -1)
    np.copyto(region, cv2.resize(generate_photo_texture(rng, 96), size), where=mask[..., None] > 0)


def _draw_logo(rng: Generator, texture: Array, rectangle: Rectangle, colour: Any) -> None:
    x, y, width, height = rectangle
    angle, thickness = choose_option(rng, (0, 0, 25)), choose_option(rng, (-1, -1, 3))
    cv2.ellipse(texture, ((x, y), (width, height), angle), colour, thickness)


def _draw_text(rng: Generator, texture: Array, rectangle: Rectangle, colour: Any) -> None:
    x, y, width, height = rectangle
    scale, font = sample_log_uniform(rng, 0.25, 1.5), choose_option(rng, (0, 2, 3, 4, 7, 18))
    alphabet = choose_option(rng, (string.ascii_uppercase, string.ascii_lowercase)) + "    "
    outline_colour = sample_colour(rng, 0.3).tolist() if scale > 0.7 and rng.random() < 0.4 else None
    strokes = ((outline_colour, 3), (colour, 0)) if outline_colour else ((colour, 0),)
    for line_offset in range(0, height, int(30 * scale) + 1):
        text = "".join(alphabet[index] for index in rng.integers(len(alphabet), size=3 + int(width / 12 / scale)))
        for stroke_colour, extra_thickness in strokes:
            origin, thickness = (x - width // 2, y + line_offset), 1 + int(2.5 * scale) + extra_thickness
            cv2.putText(texture, text, origin, font, scale, stroke_colour, thickness, cv2.LINE_AA)


def _sum_noise_octaves(rng: Generator, side: int, grid_sides: tuple[int, ...]) -> Array:
    return np.asarray(sum(sample_smooth_noise(rng, (side, side), grid_side, grid_side) for grid_side in grid_sides))


def _modulate_colour(colour: Array, modulation: Array) -> Array:
    """Return the image `colour * (1 + modulation)`."""
    return cv2.merge([cv2.convertScaleAbs(modulation, alpha=channel, beta=channel) for channel in colour])


@cache
def _load_photo(name: str) -> Array:
    return np.asarray(getattr(skimage.data, name)())


def _crop_photo(rng: Generator, name: str, side: int) -> Array:
    photo = _load_photo(name)
    crop_side = int(min(photo.shape[:2]) * rng.uniform(0.3, 1))
    top, left = (rng.integers(length - crop_side + 1) for length in photo.shape[:2])
    crop = photo[top : top + crop_side, left : left + crop_side]
    return cv2.resize(np.rot90(crop, int(rng.integers(4))), (side, side))
