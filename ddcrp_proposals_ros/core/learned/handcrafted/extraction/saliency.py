"""Colour saliency: each superpixel's colour relative to the rest of the image."""

import math

import numpy as np

from ....arrays import Array
from ....kernels import kernel, noalloc_subroutine
from .. import columns as col

_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2
_REFERENCE_COUNT = 192  # superpixels sampled to estimate the image's colour distribution


@kernel
def add_saliency(means: Array) -> None:
    """Write each superpixel's colour rarity, scatter and contrast, and its soft assignment to the image's palette."""
    count = len(means)
    points = np.empty((5, count), np.float32)
    for label in range(count):
        points[0, label], points[1, label] = np.float32(0.6) * means[label, col.LIGHTNESS], means[label, col.LAB_A]
        points[2, label] = means[label, col.LAB_B]
        points[3, label] = means[label, col.X]
        points[4, label] = means[label, col.Y]
    totals = np.zeros((5, count), np.float32)
    distances = np.empty(count, np.float32)
    one = np.float32(1)
    for reference_index in range(_REFERENCE_COUNT):
        reference = int(reference_index * _GOLDEN_RATIO_CONJUGATE % 1 * count)  # avoids aliasing with the SLIC grid
        _compute_colour_distances(points, reference, distances)
        x, y = points[3, reference], points[4, reference]
        is_peripheral = np.float32(max(abs(x), abs(y) * 4 / 3) > 0.48)
        for label in range(count):
            spatial_distance = (points[3, label] - x) * (points[3, label] - x) + (points[4, label] - y) * (
                points[4, label] - y
            )
            similarity = one / (one + np.float32(100) * distances[label])
            proximity = one / (one + np.float32(60) * spatial_distance)
            similarity, proximity = similarity * similarity, proximity * proximity
            totals[0, label] += similarity
            totals[1, label] += similarity * spatial_distance
            totals[2, label] += similarity * is_peripheral
            totals[3, label] += proximity
            totals[4, label] += proximity * similarity
    for label in range(count):
        means[label, col.RARITY] = 1 - math.sqrt(totals[0, label] / _REFERENCE_COUNT)
        means[label, col.COLOUR_SCATTER] = math.sqrt(totals[1, label] / totals[0, label])
        means[label, col.PERIPHERY] = math.sqrt(totals[2, label] * 4 / _REFERENCE_COUNT)
        means[label, col.CONTRAST] = 1 - math.sqrt(totals[4, label] / totals[3, label])

    # Choose the palette by k-means++ seeding.
    weights = np.empty((col.PALETTE_SIZE, count), np.float32)
    min_distances = np.ones(count, np.float32)
    for colour in range(col.PALETTE_SIZE):
        remaining = np.float32(0)
        for label in range(count):
            remaining += min_distances[label]
        remaining *= np.float32((colour + 1) * _GOLDEN_RATIO_CONJUGATE % 1)
        reference = 0
        while remaining > min_distances[reference] and reference < count - 1:
            remaining -= min_distances[reference]
            reference += 1
        _compute_colour_distances(points, reference, distances)
        for label in range(count):
            min_distances[label] = min(min_distances[label], distances[label])
            inverse_distance = one / (np.float32(0.004) + distances[label])
            weights[colour, label] = inverse_distance * inverse_distance
    for label in range(count):
        total = np.float32(0)
        for colour in range(col.PALETTE_SIZE):
            total += weights[colour, label]
        for colour in range(col.PALETTE_SIZE):
            means[label, col.PALETTE + colour] = weights[colour, label] / total


@noalloc_subroutine
def _compute_colour_distances(points: Array, reference: int, distances: Array) -> None:
    lightness, a, b = points[0, reference], points[1, reference], points[2, reference]
    for label in range(len(distances)):
        delta_l, delta_a, delta_b = points[0, label] - lightness, points[1, label] - a, points[2, label] - b
        distances[label] = delta_l * delta_l + delta_a * delta_a + delta_b * delta_b
