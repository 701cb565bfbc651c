"""Colour statistics of superpixels, and the distances between them."""

import numpy as np

from ..arrays import Array
from ..kernels import kernel


def compute_appearance(rgb: Array, labels: Array, areas: Array, bin_count: int) -> tuple[Array, Array]:
    """Describe each superpixel's colour.

    Args:
        rgb: H x W x 3 uint8.
        labels: H x W uint16 superpixel indices.
        areas: S areas in pixels.
        bin_count: Bins per histogram.

    Returns:
        S x 3 mean RGB, and S x 3 x `bin_count` normalised histograms of intensity, R - G and B - (R + G) / 2.
    """
    # Each quantity is a small integer after scaling, so a lookup table gives its bin.
    values = np.arange(1021)
    bin_table = np.minimum([values * bin_count // span for span in (765, 510, 1020)], bin_count - 1).astype(np.uint8)
    sums, counts = _accumulate_colours(rgb.reshape(-1, 3), labels.ravel(), len(areas), bin_table, bin_count)
    return sums / areas[:, None], counts / areas[:, None, None].astype(np.float32)


def compute_distances(histograms: Array, edges: Array, weights: tuple[float, float, float]) -> Array:
    """Return, for each of the E x 2 `edges`, the weighted sum of the three total variation distances."""
    differences = np.abs(histograms.take(edges[:, 0], axis=0) - histograms.take(edges[:, 1], axis=0))
    return np.einsum("ehb,h->e", differences, 0.5 * np.array(weights))


@kernel
def _accumulate_colours(
    rgb: Array, labels: Array, superpixel_count: int, bin_table: Array, bin_count: int
) -> tuple[Array, Array]:
    sums = np.zeros((superpixel_count, 3), np.int64)
    counts = np.zeros((superpixel_count, 3, bin_count), np.uint32)
    for pixel in range(len(labels)):
        label = labels[pixel]
        red, green, blue = np.int64(rgb[pixel, 0]), np.int64(rgb[pixel, 1]), np.int64(rgb[pixel, 2])
        sums[label, 0] += red
        sums[label, 1] += green
        sums[label, 2] += blue
        counts[label, 0, bin_table[0, np.uint32(red + green + blue)]] += 1
        counts[label, 1, bin_table[1, np.uint32(red - green + 255)]] += 1
        counts[label, 2, bin_table[2, np.uint32(2 * blue - red - green + 510)]] += 1
    return sums, counts
