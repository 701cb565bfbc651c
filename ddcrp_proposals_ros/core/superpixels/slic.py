"""SLIC (Achanta et al. 2012): k-means over colour and position, with nine candidate centres per pixel."""

import math

import cv2
import numpy as np

from ..arrays import Array
from ..kernels import kernel, noalloc_subroutine
from ..threads import ThreadPool

_ITERATION_COUNT = 3
_LIGHTNESS_SCALE = 100 / 255  # OpenCV scales L to the range of uint8


def blur_image(image: Array, sigma: float) -> Array:
    """Apply a Gaussian blur of `sigma` pixels. 0 returns `image` itself."""
    return cv2.GaussianBlur(image, (0, 0) if sigma > 1 else (3, 3), sigma) if sigma else image


def convert_to_lab(rgb: Array, blur: float, thread_pool: ThreadPool) -> Array:
    """Blur H x W x 3 uint8 RGB with sigma `blur`, and return 3 x H x W uint8 CIE Lab, whose rows vectorise."""
    rgb = blur_image(rgb, blur)
    lab = np.empty((3, *rgb.shape[:2]), np.uint8)
    thread_pool.map(
        lambda rows: cv2.split(cv2.cvtColor(rgb[rows], cv2.COLOR_RGB2Lab), list(lab[:, rows])), _split_rows(len(rgb))
    )
    return lab


def _split_rows(height: int) -> list[slice]:
    return [slice(0, height // 2), slice(height // 2, height)] if height > 1 else [slice(0, 1)]


def compute_slic_clusters(
    lab: Array, assignment_lab: Array, cluster_count: int, compactness: float, thread_pool: ThreadPool
) -> Array:
    """Cluster the pixels.

    Args:
        lab: 3 x H x W uint8 image to which the centres are fitted.
        assignment_lab: 3 x H x W uint8 image whose pixels are assigned to the final centres.
        cluster_count: The approximate number of clusters.
        compactness: The weight of spatial distance relative to colour distance.
        thread_pool: Runs the two halves of the image.

    Returns:
        H x W int32 cluster indices. A cluster may be disconnected.
    """
    height, width = lab.shape[1:]
    spacing = max(1.0, math.sqrt(height * width / cluster_count))
    rows, columns = (min(cluster_count, max(1, round(side / spacing))) for side in (height, width))
    y, x = np.meshgrid(
        (np.arange(rows) + 0.5) * height / rows, (np.arange(columns) + 0.5) * width / columns, indexing="ij"
    )
    centers = np.array([*lab[:, y.astype(int), x.astype(int)], x - 0.5, y - 0.5], np.float32)
    spatial_weight = (compactness / spacing) ** 2

    def assign_image(image: Array, stride: int) -> Array:
        clusters = np.empty(image.shape[1:], np.int32)
        thread_pool.map(
            lambda rows: _assign_rows(image, rows.start, rows.stop, stride, centers, spatial_weight, clusters),
            _split_rows(len(clusters)),
        )
        return clusters

    # A few dozen pixels per cluster locate the centres as well as all pixels do.
    stride = max(1, min(int(spacing / 4.5), height, width))
    subsampled = np.ascontiguousarray(lab[:, ::stride, ::stride])
    for _ in range(_ITERATION_COUNT):
        _update_centers(subsampled, stride, assign_image(subsampled, stride), centers.reshape(5, -1))
    return assign_image(assignment_lab, 1)


@kernel
def _assign_rows(
    lab: Array, top: int, bottom: int, stride: int, centers: Array, spatial_weight: float, clusters: Array
) -> None:
    height, width = clusters.shape
    grid_height = centers.shape[1]
    # The nine candidate centres of each pixel in a row, expanded so that the inner loop reads contiguous memory.
    candidates = np.empty((3, 3, 5, width), np.float32)
    candidate_indices = np.empty((3, 3, width), np.int32)
    min_distances = np.empty(width, np.float32)
    last_expanded_row = -1
    for y in range(top, bottom):
        for x in range(width):
            min_distances[x] = np.inf
        for grid_row in range(max(y * grid_height // height - 1, 0), min(y * grid_height // height + 2, grid_height)):
            for shift in range(3):
                candidate, indices = candidates[grid_row % 3, shift], candidate_indices[grid_row % 3, shift]
                if grid_row > last_expanded_row:
                    _expand_centers(centers, grid_row, shift - 1, stride, candidate, indices)
                _update_nearest(
                    lab, y, stride, candidate, indices, np.float32(spatial_weight), min_distances, clusters[y]
                )
            last_expanded_row = max(last_expanded_row, grid_row)


@noalloc_subroutine
def _expand_centers(centers: Array, grid_row: int, shift: int, stride: int, candidate: Array, indices: Array) -> None:
    """For each pixel column, store the centre `shift` grid cells to its right: L, a, b, x offset, y, and its index."""
    grid_width, width = centers.shape[2], len(indices)
    start = 0
    for cell in range(grid_width):
        column = min(max(cell + shift, 0), grid_width - 1)
        stop = ((cell + 1) * width + grid_width - 1) // grid_width
        lightness, a, b = centers[0, grid_row, column], centers[1, grid_row, column], centers[2, grid_row, column]
        x, y = centers[3, grid_row, column], centers[4, grid_row, column]
        for offset in range(stop - start):
            pixel = np.uint32(start + offset)
            candidate[0, pixel], candidate[1, pixel], candidate[2, pixel] = lightness, a, b
            candidate[3, pixel], candidate[4, pixel] = x - np.float32(pixel * stride), y
            indices[pixel] = grid_row * grid_width + column
        start = stop


@noalloc_subroutine
def _update_nearest(
    lab: Array, y: int, stride: int, candidate: Array, indices: Array, spatial_weight: np.float32,
    min_distances: Array, clusters: Array,
) -> None:  # fmt: skip
    for x in range(len(min_distances)):
        delta_l = (np.float32(lab[0, y, x]) - candidate[0, x]) * np.float32(_LIGHTNESS_SCALE)
        delta_a = np.float32(lab[1, y, x]) - candidate[1, x]
        delta_b = np.float32(lab[2, y, x]) - candidate[2, x]
        delta_x, delta_y = candidate[3, x], candidate[4, x] - np.float32(y * stride)
        distance = delta_l * delta_l + delta_a * delta_a + delta_b * delta_b
        distance += spatial_weight * (delta_x * delta_x + delta_y * delta_y)
        min_distance, old_cluster, new_cluster = min_distances[x], clusters[x], indices[x]
        clusters[x] = new_cluster if distance < min_distance else old_cluster
        min_distances[x] = distance if distance < min_distance else min_distance


@kernel
def _update_centers(lab: Array, stride: int, clusters: Array, centers: Array) -> None:
    sums = np.zeros((centers.shape[1], 6), np.int64)
    for y in range(clusters.shape[0]):
        for x in range(clusters.shape[1]):
            cluster = np.uint32(clusters[y, x])
            for channel in range(3):
                sums[cluster, channel] += lab[channel, y, x]
            sums[cluster, 3] += x * stride
            sums[cluster, 4] += y * stride
            sums[cluster, 5] += 1
    for center in range(len(sums)):
        if sums[center, 5]:
            for channel in range(5):
                centers[channel, center] = sums[center, channel] / sums[center, 5]
