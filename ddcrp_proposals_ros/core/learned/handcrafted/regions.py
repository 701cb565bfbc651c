"""A region adjacency graph with additive statistics, so that merging regions needs no pixel access.

Lengths are in units of sqrt(image area), so areas are fractions of the image.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ...arrays import Array
from ...kernels import kernel
from ...superpixels.boundaries import compute_hash_table_size, insert_pair
from . import columns as col


class RegionGraph(NamedTuple):
    sums: Array  # N x col.COLOUR_SUM_COUNT or col.DEPTH_SUM_COUNT float32
    maxima: Array  # N x col.MAXIMA_COUNT float32
    embeddings: Array  # N x D float32: the backbone's and the pixel network's mean embeddings, times the area
    hashes: Array  # N uint64, as in `Segments`
    edges: Array  # E x 2 int32, the lower index first
    edge_sums: Array  # E x col.COLOUR_EDGE_SUM_COUNT or col.DEPTH_EDGE_SUM_COUNT float32


@register_jitable
def has_depth(regions: RegionGraph) -> bool:
    return regions.sums.shape[1] > col.COLOUR_SUM_COUNT


@kernel
def merge_regions(regions: RegionGraph, assignments: Array, logits: Array) -> RegionGraph:
    """Contract the graph by `assignments` (tables consecutive from 0), which were sampled with the edge `logits`."""
    table_count = 0
    for table in assignments:
        table_count = max(table_count, table + 1)
    sums = np.zeros((table_count, regions.sums.shape[1]), np.float32)
    maxima = np.full((table_count, col.MAXIMA_COUNT), col.INITIAL_MAXIMUM, np.float32)
    embeddings = np.zeros((table_count, regions.embeddings.shape[1]), np.float32)
    hashes = np.zeros(table_count, np.uint64)
    for region in range(len(assignments)):
        table = assignments[region]
        for column in range(sums.shape[1]):
            sums[table, column] += regions.sums[region, column]
        for column in range(col.MAXIMA_COUNT):
            maxima[table, column] = max(maxima[table, column], regions.maxima[region, column])
        for column in range(embeddings.shape[1]):
            embeddings[table, column] += regions.embeddings[region, column]
        hashes[table] += regions.hashes[region]

    old_sums, column_count = regions.edge_sums, regions.edge_sums.shape[1]
    max_edge_count = min(len(old_sums), 3 * table_count)
    edges, edge_sums = np.empty((max_edge_count, 2), np.int32), np.zeros((max_edge_count, column_count), np.float32)
    keys = np.zeros(compute_hash_table_size(max_edge_count), np.uint32)
    slot_edges = np.zeros(len(keys), np.uint32)  # edge index + 1
    signs = np.ones((2, column_count), np.float32)
    for column in range(col.SIGNED_RANGE[0], min(col.SIGNED_RANGE[1], column_count)):
        signs[1, column] = -1
    merged_edges = np.zeros((table_count, 2), np.float32)  # per table: length and length-weighted logit
    edge_count = 0
    for edge in range(len(old_sums)):
        first, second = assignments[regions.edges[edge, 0]], assignments[regions.edges[edge, 1]]
        if first == second:
            merged_edges[first, 0] += old_sums[edge, col.LENGTH]
            merged_edges[first, 1] += old_sums[edge, col.LENGTH] * logits[edge]
            sums[first, col.INNER_LENGTH] += old_sums[edge, col.LENGTH]
            sums[first, col.INNER_BOUNDARY] += old_sums[edge, col.BOUNDARY]
            sums[first, col.INNER_GRADIENT] += (
                old_sums[edge, col.LIGHTNESS_GRADIENT + 1] + old_sums[edge, col.CHROMA_GRADIENT + 1]
            )
            if column_count == col.DEPTH_EDGE_SUM_COUNT:
                sums[first, col.INNER_DEPTH_LENGTH] += old_sums[edge, col.DEPTH_LENGTH]
                sums[first, col.INNER_DEPTH_JUMP] += old_sums[edge, col.DEPTH_JUMP]
                sums[first, col.INNER_CONCAVITY] += old_sums[edge, col.CONCAVITY]
            continue
        slot = insert_pair(keys, np.int64(min(first, second)), np.int64(max(first, second)))
        if not slot_edges[slot]:
            edges[edge_count, 0], edges[edge_count, 1] = min(first, second), max(first, second)
            edge_count += 1
            slot_edges[slot] = edge_count
        new_edge, flipped = np.uint32(slot_edges[slot] - 1), np.uint32(first > second)
        for column in range(column_count):
            edge_sums[new_edge, column] += signs[flipped, column] * old_sums[edge, column]
    for table in range(table_count):
        if merged_edges[table, 0]:
            maxima[table, col.MAX_MERGE_COST] = max(
                maxima[table, col.MAX_MERGE_COST], -merged_edges[table, 1] / merged_edges[table, 0]
            )
    return RegionGraph(sums, maxima, embeddings, hashes, edges[:edge_count], edge_sums[:edge_count])
