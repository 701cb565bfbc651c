"""Superpixels that follow the pixel network's instance boundaries, with outlines refined to the pixel."""

import numpy as np

from ..arrays import Array
from ..frame import Frame
from ..kernels import Scalar, kernel, noalloc_kernel, noalloc_subroutine
from ..threads import ThreadPool
from .channels import BOUNDARY, EMBEDDING_SIZE, OBJECTNESS

# Costs are squared distances from a cell to a cluster's seed, in units of the distance at which it starts another one.
_MAX_MERGE_COST = 0.43  # of a cell to two seeds together
_EMBEDDING_WEIGHT = 1 / 420  # per requested superpixel
_COLOUR_WEIGHT = 3.5e-5  # of a squared RGB distance, relative to a squared embedding distance
_BACKGROUND_WEIGHT, _OBJECTNESS_WEIGHT = 0.2, 1.5  # the background needs fewer superpixels
_UNIFORM_FRACTION = 0.055  # of the requested superpixels, which position alone gives
_DEPTH_WEIGHT, _MAX_DEPTH_COST = 25.0, 1.5  # per unit of log depth
_PIXEL_COLOUR_WEIGHT = 0.004  # squared embedding distance per L1 RGB distance
_PIXEL_DEPTH_WEIGHT, _MAX_PIXEL_DEPTH_COST = 3000.0, 150.0  # L1 RGB distance per relative depth difference
_MEAN_SIZE = EMBEDDING_SIZE + 4  # a cluster's mean embedding and colour, and its weight
_MAX_LABEL = 65_000


def label_pixels(
    frame: Frame, cells: Array, colours: Array, inverse_depth: Array, superpixel_count: int, thread_pool: ThreadPool
) -> Array:
    """Cluster the cells, and assign each pixel to a cluster.

    Args:
        frame: The H x W frame.
        cells: The h x w x CHANNEL_COUNT network output.
        colours: h x w x 3 float32.
        inverse_depth: h x w float32, NaN without a reading.
        superpixel_count: About how many superpixels a cluttered room gets. Simpler scenes get fewer.
        thread_pool: Shares the pixel assignment.

    Returns:
        H x W uint16 labels. A label may be absent, if the image has fewer pixels than cells.
    """
    levels = np.empty(cells.shape[:2], np.uint8)
    _fill_flooding_levels(cells, levels)
    order = np.argsort(levels.ravel(), kind="stable")
    weights = (
        np.float32(_EMBEDDING_WEIGHT * superpixel_count),
        np.float32(_UNIFORM_FRACTION * superpixel_count / levels.size),
    )
    seed_indices = np.full(np.add(levels.shape, 2), -1, np.int32)  # with a border, so that every cell has 4 neighbours
    parents = np.empty(levels.size, np.uint32)
    _flood_cells(cells, colours, np.log(inverse_depth), levels, order, *weights, parents, seed_indices)
    cell_labels, means = np.empty(levels.shape, np.uint32), np.zeros((levels.size, _MEAN_SIZE), np.float32)
    _average_clusters(cells, colours, levels, parents, np.full(levels.size, -1, np.int32), cell_labels, means)

    labels, middle = np.empty(frame.shape, np.uint16), len(cells) // 2
    rows, columns = (_locate_pixels(*sides) for sides in zip(frame.shape, levels.shape))
    depth = np.empty((0, 0), np.float32) if frame.depth is None else frame.depth
    arrays = frame.rgb, depth, cells, inverse_depth, cell_labels, means, *rows, *columns
    thread_pool.map(lambda span: _assign_pixels(*arrays, *span, labels), ((-1, middle), (middle, len(cells))))
    return labels


def _locate_pixels(pixel_count: int, cell_count: int) -> tuple[Array, Array]:
    """Return the first pixel past each cell centre from -1 on, and each pixel's fraction of the way to the next."""
    positions = (np.arange(pixel_count) + 0.5) * (cell_count / pixel_count) - 0.5
    starts = np.searchsorted(positions, np.arange(-1, cell_count + 1))
    return starts.astype(np.uint32), (positions % 1).astype(np.float32)


@noalloc_kernel
def _fill_flooding_levels(cells: Array, levels: Array) -> None:
    """Levels rise towards boundaries, and where an embedding lies between those of two neighbours."""
    height, width = cells.shape[:2]
    for y in range(height):
        above, below = np.uint32(max(y - 1, 0)), np.uint32(min(y + 1, height - 1))
        for x in range(width):
            left, right = np.uint32(max(x - 1, 0)), np.uint32(min(x + 1, width - 1))
            horizontal = vertical = boundary = np.float32(0)
            for channel in range(EMBEDDING_SIZE):
                value = cells[y, x, channel]
                horizontal += (value - cells[y, left, channel]) * (cells[y, right, channel] - value)
                vertical += (value - cells[above, x, channel]) * (cells[below, x, channel] - value)
            for channel in range(BOUNDARY, BOUNDARY + 4):
                boundary += cells[y, x, channel]
            transition = max(horizontal, vertical, np.float32(0))
            levels[y, x] = min(int(2 * boundary + 12 * np.sqrt(transition)), 255)


@noalloc_subroutine
def _find_seed(parents: Array, index: Scalar) -> Scalar:
    seed = np.uint32(index)
    while parents[seed] != seed:
        parents[seed] = parents[parents[seed]]
        seed = parents[seed]
    return seed


@noalloc_kernel
def _flood_cells(
    cells: Array, colours: Array, log_depth: Array, levels: Array, order: Array, embedding_weight: Scalar,
    position_weight: Scalar, parents: Array, seeds: Array,
) -> None:  # fmt: skip
    """In `order`, each cell joins the neighbouring cluster with the nearest seed, or becomes a seed.

    Two clusters whose seeds are both near a cell merge. `parents` receives the union-find forest of the flat indices.
    """
    width = np.uint32(levels.shape[1])
    for index in order:
        y = np.uint32(index) // width
        x = np.uint32(index - y * width)
        best_seed, best_cost, previous = np.uint32(index), np.float32(np.inf), np.int32(-1)
        for neighbour in (seeds[y, x + 1], seeds[y + 1, x], seeds[y + 1, x + 2], seeds[y + 2, x + 1]):
            if neighbour < 0 or neighbour == previous:
                continue
            seed, previous = _find_seed(parents, neighbour), neighbour
            if seed == best_seed:
                continue
            seed_y = np.uint32(seed // width)
            seed_x = np.uint32(seed - seed_y * width)
            offset_y, offset_x = np.float32(y) - np.float32(seed_y), np.float32(x) - np.float32(seed_x)
            cost = np.float32(0)
            for channel in range(EMBEDDING_SIZE):
                difference = cells[y, x, channel] - cells[seed_y, seed_x, channel]
                cost += difference * difference
            for channel in range(3):
                difference = colours[y, x, channel] - colours[seed_y, seed_x, channel]
                cost += np.float32(_COLOUR_WEIGHT) * difference * difference
            objectness = max(cells[y, x, OBJECTNESS], cells[seed_y, seed_x, OBJECTNESS])
            cost *= embedding_weight * np.float32(min(_BACKGROUND_WEIGHT + _OBJECTNESS_WEIGHT * objectness, 1))
            cost += position_weight * (offset_y * offset_y + offset_x * offset_x)
            difference = np.float32(_DEPTH_WEIGHT) * (log_depth[y, x] - log_depth[seed_y, seed_x])
            if difference == difference:
                cost += min(difference * difference, np.float32(_MAX_DEPTH_COST))
            if cost + best_cost < _MAX_MERGE_COST:
                parents[seed] = best_seed
            elif cost < best_cost:
                best_seed, best_cost = seed, cost
        if best_cost > 1:
            best_seed = np.uint32(index)
        parents[index] = seeds[y + 1, x + 1] = best_seed


@noalloc_kernel
def _average_clusters(
    cells: Array, colours: Array, levels: Array, parents: Array, seed_labels: Array, labels: Array, means: Array
) -> None:
    """Number the clusters consecutively in `labels`, and write their `means`. `seed_labels` is initially -1."""
    (height, width), label_count = levels.shape, 0
    for y in range(height):
        for x in range(width):
            seed = _find_seed(parents, y * width + x)
            if seed_labels[seed] < 0:
                seed_labels[seed] = min(label_count, _MAX_LABEL)
                label_count += 1
            label = labels[y, x] = np.uint32(seed_labels[seed])
            weight = np.float32(1) / np.float32(1 + levels[y, x])
            means[label, _MEAN_SIZE - 1] += weight
            weight /= means[label, _MEAN_SIZE - 1]
            for channel in range(EMBEDDING_SIZE):
                means[label, channel] += weight * (cells[y, x, channel] - means[label, channel])
            for channel in range(3):
                column = EMBEDDING_SIZE + channel
                means[label, column] += weight * (colours[y, x, channel] - means[label, column])


@kernel
def _assign_pixels(
    rgb: Array, depth: Array, cells: Array, inverse_depth: Array, cell_labels: Array, means: Array, row_starts: Array,
    row_fractions: Array, column_starts: Array, column_fractions: Array, start: int, stop: int, labels: Array,
) -> None:  # fmt: skip
    """Between four cell centres, a pixel takes the label whose mean is nearest in embedding, colour and depth.

    Squared distances differ between labels by a linear function of the embedding, so they are interpolated, not it.
    """
    height, width = cell_labels.shape
    # Per distinct label of the four corners: the label; its four distances, mean colour and inverse depth.
    corner_labels, values = np.empty(4, np.uint32), np.empty((4, 8), np.float32)
    for cell_y in range(start, stop):
        top, bottom = np.uint32(max(cell_y, 0)), np.uint32(min(cell_y + 1, height - 1))
        first_row, last_row = row_starts[cell_y + 1], row_starts[cell_y + 2]
        for cell_x in range(-1, width):
            left, right = np.uint32(max(cell_x, 0)), np.uint32(min(cell_x + 1, width - 1))
            first_column, last_column = column_starts[cell_x + 1], column_starts[cell_x + 2]
            label_count = 0
            for corner in range(4):
                label, is_new = cell_labels[bottom if corner & 2 else top, right if corner & 1 else left], True
                for index in range(label_count):
                    is_new &= corner_labels[index] != label
                corner_labels[np.uint32(label_count)] = label
                label_count += is_new
            if label_count == 1:
                for y in range(first_row, last_row):
                    for x in range(first_column, last_column):
                        labels[y, x] = corner_labels[0]
                continue
            for index in range(label_count):
                label = corner_labels[index]
                for corner in range(4):
                    corner_y, corner_x = bottom if corner & 2 else top, right if corner & 1 else left
                    # The bonus decides between labels of one instance, whose distances differ by noise alone.
                    distance = np.float32(-0.1) * np.float32(cell_labels[corner_y, corner_x] == label)
                    for channel in range(EMBEDDING_SIZE):
                        difference = cells[corner_y, corner_x, channel] - means[label, channel]
                        distance += difference * difference
                    values[index, corner] = distance / np.float32(_PIXEL_COLOUR_WEIGHT)
                    if cell_labels[corner_y, corner_x] == label:
                        values[index, 7] = inverse_depth[corner_y, corner_x]
                for channel in range(3):
                    values[index, 4 + channel] = means[label, EMBEDDING_SIZE + channel]
            for y in range(first_row, last_row):
                v = row_fractions[y]
                for x in range(first_column, last_column):
                    red, green, blue = np.float32(rgb[y, x, 0]), np.float32(rgb[y, x, 1]), np.float32(rgb[y, x, 2])
                    # The rounded distance and the index in one integer, whose minimum needs no branch.
                    best, u = np.int32(1 << 30), column_fractions[x]
                    for index in range(label_count):
                        on_left = values[index, 0] + v * (values[index, 2] - values[index, 0])
                        on_right = values[index, 1] + v * (values[index, 3] - values[index, 1])
                        distance = on_left + u * (on_right - on_left) + abs(red - values[index, 4])
                        distance += abs(green - values[index, 5]) + abs(blue - values[index, 6])
                        if len(depth):
                            cost = abs(depth[y, x] * values[index, 7] - np.float32(1)) * np.float32(_PIXEL_DEPTH_WEIGHT)
                            limit = np.float32(_MAX_PIXEL_DEPTH_COST)
                            distance += min(cost, limit) if cost == cost else limit / np.float32(3)
                        best = min(best, np.int32(np.int32(distance) * 4 + index))
                    labels[y, x] = corner_labels[np.uint32(best & 3)]
