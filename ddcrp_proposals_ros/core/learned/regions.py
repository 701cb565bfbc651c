"""A graph of regions whose features are sums, so that merging regions needs no access to pixels."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from ..superpixels.boundaries import compute_hash_table_size, insert_pair
from . import columns


class RegionGraph(NamedTuple):
    sums: Array  # N x columns.COLUMN_COUNT float32
    extents: Array  # N x 4 float32: -x0, -y0, x1, y1 of the bounding box in cells, so that a union's is the maximum
    hashes: Array  # N uint64, as in `Segments`
    edges: Array  # E x 2 int32
    edge_sums: Array  # E x columns.EDGE_COLUMN_COUNT float32


@kernel
def merge_regions(graph: RegionGraph, labels: Array) -> RegionGraph:
    """Return the graph whose regions are the groups `labels` (uint16, consecutive from 0). Parallel edges merge too."""
    region_count = 0
    for label in labels:
        region_count = max(region_count, label + 1)
    sums, extents = np.zeros((region_count, columns.COLUMN_COUNT), np.float32), np.zeros((region_count, 4), np.float32)
    hashes = np.zeros(region_count, np.uint64)
    for region in range(len(labels)):
        label = labels[region]
        for column in range(columns.COLUMN_COUNT):
            sums[label, column] += graph.sums[region, column]
        for side in range(4):
            extent = graph.extents[region, side]
            extents[label, side] = max(extents[label, side], extent) if hashes[label] else extent
        hashes[label] += graph.hashes[region]

    capacity = min(len(graph.edges), region_count * region_count // 2)
    edges, edge_sums = np.zeros((capacity, 2), np.int32), np.zeros((capacity, columns.EDGE_COLUMN_COUNT), np.float32)
    keys = np.zeros(compute_hash_table_size(capacity), np.uint32)
    edge_numbers = np.zeros(len(keys), np.uint32)  # the index + 1
    edge_count = 0
    for edge in range(len(graph.edges)):
        first, second = labels[graph.edges[edge, 0]], labels[graph.edges[edge, 1]]
        if first == second:
            for column in range(columns.EDGE_COLUMN_COUNT):
                sums[first, columns.INNER_EDGES + column] += graph.edge_sums[edge, column]
            continue
        slot = insert_pair(keys, np.int64(min(first, second)), np.int64(max(first, second)))
        if not edge_numbers[slot]:
            edges[edge_count, 0], edges[edge_count, 1] = first, second
            edge_count += 1
            edge_numbers[slot] = edge_count
        merged = np.uint32(edge_numbers[slot] - 1)
        for column in range(columns.EDGE_COLUMN_COUNT):
            edge_sums[merged, column] += graph.edge_sums[edge, column]
        if edges[merged, 0] != first:
            edge_sums[merged, columns.FARTHER] -= 2 * graph.edge_sums[edge, columns.FARTHER]
    return RegionGraph(sums, extents, hashes, edges[:edge_count], edge_sums[:edge_count])
