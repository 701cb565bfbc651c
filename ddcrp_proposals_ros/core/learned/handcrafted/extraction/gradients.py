"""Colour gradients across each superpixel boundary."""

import math

import numpy as np

from ....arrays import Array
from ....kernels import kernel
from ....superpixels.boundaries import Boundaries
from .. import columns as col
from ..numerics import clamp_index

_SQRT_TABLE = np.sqrt(np.arange(1024, dtype=np.float32) / 64)  # the square root emphasises weak gradients


def compute_edge_sums(lab: Array, boundaries: Boundaries, column_count: int) -> Array:
    """Return `RegionGraph.edge_sums` (E x `column_count`), with only the colour columns written."""
    sums = np.zeros((len(boundaries.edges), column_count), np.float32)
    _accumulate_gradients(lab.reshape(3, -1), boundaries.pixel_pairs, _SQRT_TABLE, sums)
    sums *= np.float32(1 / math.sqrt(lab[0].size))
    return sums


@kernel
def _accumulate_gradients(lab: Array, pixel_pairs: Array, sqrt_table: Array, sums: Array) -> None:
    """Lengths and normals use every pixel pair. Gradients use each edge's first pair, and every third pair."""
    max_index = lab.shape[1] - 1
    sample_counts = np.zeros(len(sums), np.float32)
    for pair in range(len(pixel_pairs)):
        step, edge = np.int64(pixel_pairs[pair, 1]) - np.int64(pixel_pairs[pair, 0]), pixel_pairs[pair, 2]
        sums[edge, col.LENGTH] += 1
        sums[edge, col.NORMAL_X] += int(step == 1) - int(step == -1)
        sums[edge, col.NORMAL_Y] += int(step > 1) - int(step < -1)
    for pair in range(len(pixel_pairs)):
        first_pixel = np.int64(pixel_pairs[pair, 0])
        second_pixel = np.int64(pixel_pairs[pair, 1])
        edge = pixel_pairs[pair, 2]
        if pair % 3 and sample_counts[edge]:
            continue
        step = second_pixel - first_pixel
        sample_counts[edge] += 1
        boundary_lightness = np.int64(lab[0, np.uint32(first_pixel)]) + lab[0, np.uint32(second_pixel)]
        for scale in range(3):
            offset = step * ((1 << scale) - 1)
            before, after = clamp_index(first_pixel - offset, max_index), clamp_index(second_pixel + offset, max_index)
            lightness, a = np.int64(lab[0, after]) - lab[0, before], np.int64(lab[1, after]) - lab[1, before]
            b = np.int64(lab[2, after]) - lab[2, before]
            sums[edge, col.LIGHTNESS_GRADIENT + scale] += sqrt_table[np.uint32(abs(lightness))]
            sums[edge, col.CHROMA_GRADIENT + scale] += sqrt_table[np.uint32(2 * (abs(a) + abs(b)))]
            if scale == 1:
                sums[edge, col.LIGHTNESS_DELTA] += np.float32(lightness) / 64
                sums[edge, col.CHROMA_DELTA] += np.float32(a + b) / 32
            if scale == 2:
                shading = np.float32(lightness) / np.float32(np.int64(lab[0, after]) + lab[0, before] + 82)
                a_residual = np.float32(a) - shading * np.float32(np.int64(lab[1, after]) + lab[1, before] - 256)
                b_residual = np.float32(b) - shading * np.float32(np.int64(lab[2, after]) + lab[2, before] - 256)
                sums[edge, col.CHROMATICITY_GRADIENT] += np.sqrt((abs(a_residual) + abs(b_residual)) / np.float32(32))
                sums[edge, col.WIDE_LIGHTNESS_DELTA] += np.float32(lightness) / 64
                sums[edge, col.VALLEY] += np.float32(np.int64(lab[0, after]) + lab[0, before] - boundary_lightness) / 64
    for edge in range(len(sums)):
        scale = sums[edge, col.LENGTH] / max(sample_counts[edge], np.float32(1))
        for column in range(col.LIGHTNESS_GRADIENT, col.VALLEY + 1):
            sums[edge, column] *= scale
        for column in range(col.LIGHTNESS_DELTA, col.CHROMA_DELTA + 1):
            sums[edge, column] *= scale
