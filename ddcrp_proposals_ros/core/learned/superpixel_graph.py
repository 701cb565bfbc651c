"""The region graph of a frame's superpixels."""

import numpy as np

from ..arrays import Array
from ..images import resize_nearest
from ..kernels import noalloc_kernel
from ..sampler.segments import hash_superpixels
from ..superpixels.extraction import Superpixels
from ..threads import ThreadPool
from . import channels, columns
from .depth_cells import DepthCells, fill_pair_features
from .regions import RegionGraph, merge_regions

_COLOUR_STEP_SCALE = 60  # the L1 RGB distance that gives a feature of 0.5


def build_superpixel_graph(
    cells: Array, colours: Array, depth: DepthCells, superpixels: Superpixels, thread_pool: ThreadPool
) -> RegionGraph:
    """Pool the h x w x C network output and the depth features over superpixels and their boundaries."""
    height, width = cells.shape[:2]
    labels = resize_nearest(superpixels.labels, (width, height))
    pair_count = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    sums = np.zeros((len(superpixels), columns.COLUMN_COUNT), np.float32)
    pairs, pair_sums = (
        np.empty((pair_count, 2), np.int32),
        np.zeros((pair_count, columns.EDGE_COLUMN_COUNT), np.float32),
    )
    kept_count, _ = thread_pool.run(
        lambda: _find_cell_pairs(cells, colours, depth, labels, superpixels.ignored_label, pairs, pair_sums),
        lambda: _pool_cells(cells, colours, depth.features, labels, sums),
    )
    sums[:, columns.PIXEL_FRACTION] = superpixels.areas / superpixels.labels.size
    if superpixels.ignored_label >= 0:
        sums[superpixels.ignored_label, channels.OBJECTNESS] = 0  # which excludes it from distant edges
    scale = np.array([width, height]) / superpixels.labels.shape[::-1]
    extents = (superpixels.boxes * np.concatenate([-scale, scale])).astype(np.float32)
    graph = RegionGraph(sums, extents, hash_superpixels(len(superpixels)), pairs[:kept_count], pair_sums[:kept_count])
    return merge_regions(graph, np.arange(len(superpixels), dtype=np.uint16))  # which joins the pairs into edges


@noalloc_kernel
def _pool_cells(cells: Array, colours: Array, depth_features: Array, cell_labels: Array, sums: Array) -> None:
    """Add each cell of the network output, its colour and its `DepthCells.features`, to its row of `sums`."""
    height, width = cell_labels.shape
    for y in range(height):
        for x in range(width):
            row, centre = cell_labels[y, x], (np.float32(x + 0.5), np.float32(y + 0.5))
            squared_norm = np.float32(0)
            for channel in range(channels.EMBEDDING_SIZE):
                sums[row, channel] += cells[y, x, channel]
                squared_norm += cells[y, x, channel] * cells[y, x, channel]
            sums[row, columns.EMBEDDING_SQUARED] += squared_norm
            weight = cells[y, x, channels.BOX_QUALITY] * cells[y, x, channels.BOX_QUALITY] + np.float32(1e-4)
            for side in range(4):
                distance = cells[y, x, channels.BOX + side]
                corner = centre[side & 1] + (distance if side & 2 else -distance)
                sums[row, channels.BOX + side] += weight * corner
                sums[row, columns.BOX_SQUARED] += weight * corner * corner
                sums[row, channels.BOX_QUALITY + side] += cells[y, x, channels.BOX_QUALITY + side]
                sums[row, columns.INTERIOR_BOUNDARY] += np.float32(0.25) * cells[y, x, channels.BOUNDARY + side]
            for channel in range(3):
                colour = colours[y, x, channel] * np.float32(1 / 128)
                sums[row, columns.COLOUR + channel] += colour
                sums[row, columns.COLOUR_SQUARED] += colour * colour
            sums[row, columns.AREA] += np.float32(1)
            sums[row, columns.BOX_WEIGHT] += weight
            sums[row, columns.X] += centre[0]
            sums[row, columns.Y] += centre[1]
            for moment in range(3):
                sums[row, columns.XX + moment] += centre[moment >> 1] * centre[(moment + 1) >> 1]
            sums[row, columns.FRAME_LENGTH] += np.float32((x == 0) | (y == 0) | (x == width - 1) | (y == height - 1))
            for feature in range(depth_features.shape[2]):
                sums[row, columns.DEPTH_AREA + feature] += depth_features[y, x, feature]


@noalloc_kernel
def _find_cell_pairs(
    cells: Array, colours: Array, depth: DepthCells, labels: Array, ignored_label: int, pairs: Array, sums: Array
) -> int:
    """Write the labels and features of the adjacent cells that lie in different superpixels, and return their count."""
    (height, width), count = labels.shape, 0
    for step_y in range(2):
        step_x = 1 - step_y
        for y in range(height - step_y):
            for x in range(width - step_x):
                other_y, other_x, row = np.uint32(y + step_y), np.uint32(x + step_x), np.uint32(count)
                first, second = labels[y, x], labels[other_y, other_x]
                if first == second or first == ignored_label or second == ignored_label:  # noqa: SIM109
                    continue
                # The boundary runs through the quadrants on the right and left, or at the bottom and top, of the two.
                start = max(cells[y, x, channels.BOUNDARY + 1 + step_y], cells[other_y, other_x, channels.BOUNDARY])
                end = max(cells[y, x, channels.BOUNDARY + 3], cells[other_y, other_x, channels.BOUNDARY + 1 + step_x])
                squared_distance = np.float32(0)
                for channel in range(channels.EMBEDDING_SIZE):
                    difference = cells[y, x, channel] - cells[other_y, other_x, channel]
                    squared_distance += difference * difference
                colour_step = np.float32(0)
                for channel in range(3):
                    colour_step += abs(colours[y, x, channel] - colours[other_y, other_x, channel])
                sums[row, columns.COLOUR_STEP] = colour_step / (colour_step + np.float32(_COLOUR_STEP_SCALE))
                pairs[row, 0], pairs[row, 1], sums[row, columns.LENGTH] = first, second, 1
                sums[row, columns.EDGE_BOUNDARY] = (start + end) / 2
                sums[row, columns.EMBEDDING_STEP] = np.sqrt(squared_distance)
                fill_pair_features(depth, y, x, step_y, step_x, sums, row)
                count += 1
    return count
