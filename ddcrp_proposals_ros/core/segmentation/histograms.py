"""Colour and texton histograms of superpixels."""

import math

import cv2
import numpy as np

from ..arrays import Array
from ..images import resize_nearest
from ..kernels import kernel

HSV_BIN_COUNTS = 10, 4, 3
TEXTON_COUNT = 128

# The likelihood's sharpness grows with the pixel count, so every image is resampled to the size used for tuning.
_REFERENCE_PIXEL_COUNT = 481 * 321
_BIN_SHIFT_STEP = np.array([0.819, 0.671, 0.550])  # in bins: the R3 low-discrepancy sequence
_FILTER_SIGMAS = 0.7, 1.4  # pixels
_MIN_RESPONSE = 0.5  # grey levels; weaker responses would surround each edge with a wide band of distinct textons
_KMEANS_SAMPLE_COUNT = 4096
_KMEANS_ITERATION_COUNT = 4
_BLOCK_SIZE = 256  # pixels whose responses fit in the L1 cache


class Histograms:
    """Pixel counts for the S superpixels in `labels` (H x W uint16) of the image `rgb` (H x W x 3 uint8)."""

    def __init__(self, rgb: Array, labels: Array, superpixel_count: int) -> None:
        scale = math.sqrt(_REFERENCE_PIXEL_COUNT / labels.size)
        size = max(1, round(labels.shape[1] * scale)), max(1, round(labels.shape[0] * scale))
        rgb = cv2.resize(rgb, size) if labels.size > 1 else resize_nearest(rgb, size)  # OpenCV 4.5 fails on one pixel
        self._labels, self._superpixel_count = resize_nearest(labels, size).ravel(), superpixel_count
        self._hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
        textons = _assign_textons(rgb).astype(np.uint8)
        self.texton_counts = _count_bins(self._labels, superpixel_count, textons, TEXTON_COUNT)  # S x 128

    def count_colours(self, shift_index: int) -> Array:
        """Return S x 120 HSV counts. `shift_index` offsets the bin edges, so that chains quantise differently."""
        hue_bins, saturation_bins, value_bins = HSV_BIN_COUNTS
        shifts = (shift_index * _BIN_SHIFT_STEP + 0.5) % 1 - 0.5
        hue, saturation, value = np.floor(np.arange(256)[:, None] / 256 * HSV_BIN_COUNTS + shifts).astype(int).T
        bins = np.dstack([hue % hue_bins, saturation.clip(0, saturation_bins - 1), value.clip(0, value_bins - 1)])
        lookup_table = (bins * (saturation_bins * value_bins, value_bins, 1)).astype(np.uint8)
        hue, saturation, value = cv2.split(cv2.LUT(self._hsv, lookup_table))
        pixel_bins = (hue + saturation + value).ravel()
        return _count_bins(self._labels, self._superpixel_count, pixel_bins, math.prod(HSV_BIN_COUNTS))


def _assign_textons(rgb: Array) -> Array:
    """Return each pixel's cluster under k-means over this image's filter responses, with a fixed seed."""
    responses = _compute_filter_responses(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32))
    samples = responses.take(np.random.default_rng(0).integers(responses.shape[1], size=_KMEANS_SAMPLE_COUNT), axis=1)
    centers = samples[:, :TEXTON_COUNT].copy()
    for _ in range(_KMEANS_ITERATION_COUNT):
        clusters = _find_nearest_centers(samples, centers)
        sizes = np.bincount(clusters, minlength=TEXTON_COUNT)
        np.divide([np.bincount(clusters, row, TEXTON_COUNT) for row in samples], sizes, out=centers, where=sizes > 0)
    return _find_nearest_centers(responses, centers)


def _compute_filter_responses(grey: Array) -> Array:
    """Return F x pixels magnitudes of first and second Gaussian derivatives."""
    responses = []
    for sigma in _FILTER_SIGMAS:
        blurred = cv2.GaussianBlur(grey, (0, 0), sigma)
        for dx, dy in (1, 0), (0, 1), (2, 0), (1, 1), (0, 2):
            responses.append(cv2.Sobel(blurred, -1, dx, dy, scale=(2 * sigma) ** (dx + dy) / 16).ravel())
    return np.sqrt(np.maximum(np.abs(responses), _MIN_RESPONSE))  # without the root, strong edges dominate k-means


@kernel
def _find_nearest_centers(points: Array, centers: Array) -> Array:
    """Both arrays have one point per column."""
    nearest = np.zeros(points.shape[1], np.int32)
    min_distances, distances = np.empty(_BLOCK_SIZE, np.float32), np.empty(_BLOCK_SIZE, np.float32)
    for start in range(0, len(nearest), _BLOCK_SIZE):
        block = nearest[start : start + _BLOCK_SIZE]
        for point in range(len(block)):
            min_distances[point] = np.inf
        for center in range(centers.shape[1]):
            for point in range(len(block)):
                distances[point] = 0
            for axis in range(len(points)):
                coordinates, center_coordinate = points[axis, start : start + _BLOCK_SIZE], centers[axis, center]
                for point in range(len(block)):
                    distances[point] += (coordinates[point] - center_coordinate) ** 2
            for point in range(len(block)):
                previous, min_distance = block[point], min_distances[point]
                block[point] = center if distances[point] < min_distance else previous
                min_distances[point] = distances[point] if distances[point] < min_distance else min_distance
    return nearest


@kernel
def _count_bins(labels: Array, label_count: int, pixel_bins: Array, bin_count: int) -> Array:
    """Unlike `np.bincount`, this releases the GIL, so that chains run in parallel."""
    counts = np.zeros((label_count, bin_count), np.uint32)
    for pixel in range(len(labels)):
        counts[labels[pixel], pixel_bins[pixel]] += 1
    return counts
