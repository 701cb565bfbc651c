"""The superpixel adjacency graph, and the pixels along each of its edges."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..arrays import Array
from ..kernels import Scalar, noalloc_kernel, noalloc_subroutine


class Boundaries(NamedTuple):
    """E pairs of adjacent superpixels, and the P pairs of 4-adjacent pixels that lie in different superpixels."""

    edges: Array  # E x 2 int32: the two superpixels, the lower index first
    pixel_pairs: Array  # P x 3 uint32: the flat pixel index in each of the two superpixels, then the edge index


def find_boundaries(labels: Array, superpixel_count: int, ignored_label: int = -1) -> Boundaries:
    """Return the boundaries in an H x W uint16 label image, except those of the superpixel `ignored_label`."""
    pair_count = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    flat_labels, pixel_pairs = labels.ravel(), np.empty((pair_count + 1, 3), np.uint32)  # the kernel writes one ahead
    pixel_pairs = pixel_pairs[: _find_pixel_pairs(flat_labels, labels.shape[1], pixel_pairs)]
    if ignored_label >= 0:
        pixel_pairs = pixel_pairs[(flat_labels[pixel_pairs[:, :2]] != ignored_label).all(axis=1)]
    # Connected superpixels form a planar graph with at most 3S edges. Disconnected ones can have more.
    max_edge_count = 4 * superpixel_count
    while True:
        keys, slot_edges = np.zeros((2, compute_hash_table_size(max_edge_count)), np.uint32)
        edges = np.empty((max_edge_count, 2), np.int32)
        edge_count = _index_edges(flat_labels, pixel_pairs, keys, slot_edges, edges)
        if edge_count >= 0:
            return Boundaries(edges[:edge_count], pixel_pairs)
        max_edge_count *= 4


@noalloc_subroutine
def insert_pair(keys: Array, low: Scalar, high: Scalar) -> np.uint64:
    """Insert 16-bit indices `low` < `high` into an open-addressing hash table, and return their slot.

    `keys` has a size from `compute_hash_table_size`, and 0 marks an empty slot.
    """
    key = np.uint32(low << 16 | high)
    mask = np.uint64(len(keys) - 1)
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    keys[slot] = key
    return slot


@register_jitable
def compute_hash_table_size(pair_count: int) -> int:
    """Return a power of two that keeps the load factor of `insert_pair` at or below 1/3."""
    size = 16
    while size < 3 * pair_count:
        size *= 2
    return size


@noalloc_kernel
def _find_pixel_pairs(labels: Array, width: int, pairs: Array) -> int:
    pair_count = 0
    for row_start in range(0, len(labels), width):
        for step, stop in ((1, row_start + width - 1), (width, min(row_start + width, len(labels) - width))):
            first_pair = pair_count
            for pixel in range(row_start, stop):
                pairs[np.uint32(pair_count), 0] = pixel
                pair_count += labels[np.uint32(pixel)] != labels[np.uint32(pixel + step)]
            for pair in range(first_pair, pair_count):
                first, second = pairs[pair, 0], np.uint32(pairs[pair, 0] + step)
                swap = labels[first] > labels[second]
                pairs[pair, 0], pairs[pair, 1] = (second if swap else first), (first if swap else second)
    return pair_count


@noalloc_kernel
def _index_edges(labels: Array, pixel_pairs: Array, keys: Array, slot_edges: Array, edges: Array) -> int:
    """Write the edges in order of first occurrence, and column 2 of `pixel_pairs`. Return their count, -1 on overflow.

    `slot_edges` holds the edge index + 1 for each slot of the hash table `keys`.
    """
    edge_count = 0
    for pair in range(len(pixel_pairs)):
        low, high = labels[pixel_pairs[pair, 0]], labels[pixel_pairs[pair, 1]]
        slot = insert_pair(keys, np.int64(low), np.int64(high))
        if not slot_edges[slot]:
            if edge_count == len(edges):
                return -1
            edges[edge_count, 0], edges[edge_count, 1] = low, high
            edge_count += 1
            slot_edges[slot] = edge_count
        pixel_pairs[pair, 2] = slot_edges[slot] - 1
    return edge_count
