"""Random values that the scene generators share."""

import colorsys
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from ...core.arrays import Array

Option = TypeVar("Option")

_COMMON_HUES = (0, 0, 0.98, 0.04, 0.08, 0.12, 0.14, 0.25, 0.36, 0.55, 0.6, 0.63, 0.85)


def choose_option(rng: Generator, options: Sequence[Option]) -> Option:
    """Return one of `options` with uniform probability. Unlike `rng.choice`, this accepts ragged options."""
    return options[int(rng.integers(len(options)))]


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a value in [`low`, `high`) whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_colour(rng: Generator, saturated_probability: float = 0.5) -> Array:
    """Return an RGB colour (0 to 255): saturated with `saturated_probability`, otherwise neutral, beige or brown."""
    if rng.random() < saturated_probability:
        hue = choose_option(rng, _COMMON_HUES) + rng.normal(0, 0.015)
        saturation, value = rng.beta(3, 1.8) * 0.9, 0.2 + 0.75 * rng.beta(2.5, 1.4)
    elif rng.random() < 0.3:
        hue, saturation, value = rng.normal(0.09, 0.02), rng.uniform(0.1, 0.55), rng.uniform(0.3, 0.9)
    else:
        hue, saturation = choose_option(rng, (0.1, 0.6)), rng.uniform(0, 0.1)
        value = rng.uniform(*choose_option(rng, ((0.1, 0.25), (0.3, 0.75), (0.78, 0.95), (0.78, 0.95))))
    return 255 * np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value))


def sample_smooth_noise(rng: Generator, size: tuple[int, int], column_count: int, row_count: int) -> Array:
    """Return a `row_count` x `column_count` grid of standard normal values, interpolated to `size` (width, height)."""
    grid = rng.standard_normal((row_count, column_count), np.float32)
    return cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)
