"""The colour, texture and shape of each superpixel."""

import math

import numpy as np

from ....arrays import Array
from ....kernels import kernel
from ....superpixels.extraction import Superpixels
from .. import columns as col
from .saliency import add_saliency

_ANGLES = np.arange(col.DIRECTION_COUNT) * 2 * np.pi / col.DIRECTION_COUNT
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


def compute_region_sums(lab: Array, superpixels: Superpixels, column_count: int) -> tuple[Array, Array]:
    """Return `RegionGraph.sums` (S x `column_count`, with zero depth columns) and `RegionGraph.maxima`."""
    labels = superpixels.labels
    means = np.zeros((len(superpixels), column_count), np.float32)
    _compute_appearance(lab, labels, superpixels.boxes, means)
    maxima = _compute_shape(superpixels.moments, labels.shape[1], labels.shape[0], means)
    add_saliency(means)
    means *= (superpixels.areas / labels.size).astype(np.float32)[:, None]
    border_labels = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    means[:, col.IMAGE_BORDER_LENGTH] = np.bincount(border_labels, minlength=len(means)) / math.sqrt(labels.size)
    return means, maxima


@kernel
def _compute_appearance(lab: Array, labels: Array, boxes: Array, means: Array) -> None:
    """Write the colour and texture means, subsampling the pixels with stride 2."""
    height, width = labels.shape
    sums = np.zeros((len(means), 9), np.int64)
    for y in range(0, height, 2):
        next_y = min(y + 1, height - 1)
        for x in range(0, width, 2):
            label, next_x = labels[y, x], np.uint32(min(x + 1, width - 1))
            lightness, a, b = np.int64(lab[0, y, x]), np.int64(lab[1, y, x]) - 128, np.int64(lab[2, y, x]) - 128
            east = np.int64(lab[0, y, next_x])
            south = np.int64(lab[0, next_y, x])
            south_east = np.int64(lab[0, next_y, next_x])
            diagonal, antidiagonal = south_east - lightness, east - south
            gradient_x, gradient_y = abs(diagonal + antidiagonal), abs(diagonal - antidiagonal)
            sums[label, 0] += 1
            sums[label, 1] += lightness
            sums[label, 2] += a
            sums[label, 3] += b
            sums[label, 4] += lightness * lightness
            sums[label, 5] += a * a + b * b
            sums[label, 6] += gradient_x + gradient_y
            sums[label, 7] += gradient_x - gradient_y
            sums[label, 8] += abs(diagonal) - abs(antidiagonal)
    for label in range(len(means)):
        if not sums[label, 0]:  # the subsampling missed this thin superpixel
            x, y = (boxes[label, 0] + boxes[label, 2]) // 2, (boxes[label, 1] + boxes[label, 3]) // 2
            lightness, a, b = np.int64(lab[0, y, x]), np.int64(lab[1, y, x]) - 128, np.int64(lab[2, y, x]) - 128
            sums[label, 0], sums[label, 1], sums[label, 2], sums[label, 3] = 1, lightness, a, b
            sums[label, 4], sums[label, 5] = lightness * lightness, a * a + b * b
        scale = 1 / (64 * sums[label, 0])
        mean = means[label]
        mean[col.LIGHTNESS] = sums[label, 1] * scale / 2
        mean[col.LAB_A] = sums[label, 2] * scale
        mean[col.LAB_B] = sums[label, 3] * scale
        mean[col.LIGHTNESS_SQUARED] = sums[label, 4] * scale / 256
        mean[col.CHROMA_SQUARED] = sums[label, 5] * scale / 64
        # Shading scales L + 16, a and b alike, so their ratios are invariant to it.
        mean[col.CHROMATICITY_A] = mean[col.LAB_A] / (mean[col.LIGHTNESS] + 0.32)
        mean[col.CHROMATICITY_B] = mean[col.LAB_B] / (mean[col.LIGHTNESS] + 0.32)
        mean[col.LOG_LIGHTNESS] = math.log(mean[col.LIGHTNESS] + 0.15) / 2
        mean[col.TEXTURE] = math.sqrt(sums[label, 6] * scale)
        energy = sums[label, 6] + 2 * sums[label, 0]
        mean[col.AXIAL_ANISOTROPY] = sums[label, 7] / energy
        mean[col.DIAGONAL_ANISOTROPY] = 1.4 * sums[label, 8] / energy


@kernel
def _compute_shape(moments: Array, width: int, height: int, means: Array) -> Array:
    """Write the moments about the image centre. Return the support function of a rectangle with those moments."""
    maxima = np.full((len(means), col.MAXIMA_COUNT), col.INITIAL_MAXIMUM, np.float32)
    scale = 1 / math.sqrt(width * height)
    for label in range(len(means)):
        sums, mean = moments[label], means[label]
        x, y = sums[1] / sums[0], sums[2] / sums[0]
        xx = np.float32((sums[3] / sums[0] - x * x + 1 / 12) * scale**2)
        xy = np.float32((sums[4] / sums[0] - x * y) * scale**2)
        yy = np.float32((sums[5] / sums[0] - y * y + 1 / 12) * scale**2)
        x, y = (x + 0.5 - width / 2) * scale, (y + 0.5 - height / 2) * scale
        mean[col.AREA] = 1
        mean[col.X] = x
        mean[col.Y] = y
        mean[col.XX] = xx + x * x
        mean[col.XY] = xy + x * y
        mean[col.YY] = yy + y * y
        mean[col.LIGHTNESS_X] = mean[col.LIGHTNESS] * x
        mean[col.LIGHTNESS_Y] = mean[col.LIGHTNESS] * y
        mean[col.LIGHTNESS_RR] = mean[col.LIGHTNESS] * (mean[col.XX] + mean[col.YY])
        for direction in range(col.DIRECTION_COUNT):
            cos, sin = _COS[direction], _SIN[direction]
            variance = cos * cos * xx + np.float32(2) * cos * sin * xy + sin * sin * yy
            maxima[label, direction] = (
                cos * np.float32(x) + sin * np.float32(y) + np.sqrt(np.float32(3.3) * abs(variance))
            )
    return maxima
