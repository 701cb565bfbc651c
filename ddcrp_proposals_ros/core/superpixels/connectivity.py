"""Connected-component labelling of SLIC clusters, by union-find over horizontal runs."""

import numpy as np

from ..arrays import Array
from ..kernels import kernel, noalloc_subroutine


def enforce_connectivity(clusters: Array, lab: Array, min_area: int) -> Array:
    """Split clusters into 4-connected components, and merge each small one into the neighbour nearest in colour.

    Args:
        clusters: H x W int32, non-negative.
        lab: 3 x H x W uint8.
        min_area: Components with fewer pixels are merged, if they have a neighbour.

    Returns:
        H x W uint16 labels, consecutive from 0.
    """
    run_starts, row_offsets = _find_runs(clusters)
    return _label_runs(clusters.ravel(), lab.reshape(3, -1), run_starts, row_offsets, min_area).reshape(clusters.shape)


@kernel
def _find_runs(clusters: Array) -> tuple[Array, Array]:
    """Run-length encode the rows. Return the first pixel of each run, and the first run of each row."""
    height, width = clusters.shape
    run_starts = np.empty(clusters.size + 1, np.uint32)
    row_offsets = np.empty(height + 1, np.uint32)
    run_count = 0
    for y in range(height):
        row_offsets[y] = run_count
        previous = -1
        for x in range(width):
            run_starts[np.uint32(run_count)] = y * width + x
            run_count += clusters[y, x] != previous  # a branch would be mispredicted at every boundary
            previous = clusters[y, x]
    row_offsets[height] = run_count
    run_starts[run_count] = clusters.size
    return run_starts, row_offsets


@kernel
def _label_runs(clusters: Array, lab: Array, run_starts: Array, row_offsets: Array, min_area: int) -> Array:
    run_count = row_offsets[-1]
    parents = np.empty(run_count, np.uint32)
    for run in range(run_count):
        parents[run] = run
    edges = np.empty((3 * run_count, 2), np.uint32)
    edge_count = _merge_runs(clusters, run_starts, row_offsets, parents, edges)

    run_components = np.empty(run_count, np.uint32)
    component_count = _label_sets(parents, run_components)
    sums = np.zeros((component_count, 4), np.float32)  # L, a and b (sampled at each run's midpoint), and the area
    for run in range(run_count):
        length = np.float32(run_starts[run + 1] - run_starts[run])
        for channel in range(3):
            sums[run_components[run], channel] += length * lab[channel, (run_starts[run] + run_starts[run + 1]) // 2]
        sums[run_components[run], 3] += length
    for edge in range(edge_count):
        edges[edge, 0], edges[edge, 1] = run_components[edges[edge, 0]], run_components[edges[edge, 1]]
    for component in range(component_count):
        parents[component] = component
    nearest, distances = np.empty(component_count, np.uint32), np.empty(component_count, np.float32)
    while edge_count:
        edge_count = _merge_small_components(edges[:edge_count], sums, min_area, parents, nearest, distances)

    component_labels = np.empty(component_count, np.uint32)
    _label_sets(parents, component_labels)
    labels = np.empty(len(clusters), np.uint16)
    for run in range(run_count):
        label = component_labels[run_components[run]]
        for pixel in range(run_starts[run], run_starts[run + 1]):
            labels[np.uint32(pixel)] = label
    return labels


@noalloc_subroutine
def _find_root(parents: Array, item: np.uint32) -> np.uint32:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@noalloc_subroutine
def _label_sets(parents: Array, labels: Array) -> int:
    """Label the disjoint sets from 0, and return their count. Requires `parents[i] <= i`."""
    set_count = 0
    for item in range(len(labels)):
        labels[item] = set_count
        set_count += parents[item] == item
        labels[item] = labels[parents[item]]
    return set_count


@noalloc_subroutine
def _merge_runs(clusters: Array, run_starts: Array, row_offsets: Array, parents: Array, edges: Array) -> int:
    """Union adjacent runs of the same cluster. Write all other adjacent pairs to `edges`, and return their count."""
    width = len(clusters) // (len(row_offsets) - 1)
    edge_count = 0
    for y in range(len(row_offsets) - 1):
        for run in range(row_offsets[y] + 1, row_offsets[y + 1]):
            edges[edge_count, 0], edges[edge_count, 1] = run - 1, run
            edge_count += 1
        if y == 0:
            continue
        upper_run, lower_run = row_offsets[y - 1], row_offsets[y]
        while lower_run < row_offsets[y + 1]:
            if clusters[run_starts[upper_run]] == clusters[run_starts[lower_run]]:
                first, second = _find_root(parents, upper_run), _find_root(parents, lower_run)
                parents[max(first, second)] = min(first, second)
            else:
                edges[edge_count, 0], edges[edge_count, 1] = upper_run, lower_run
                edge_count += 1
            upper_end, lower_end = run_starts[upper_run + 1] + width, run_starts[lower_run + 1]
            upper_run, lower_run = (
                np.uint32(upper_run + (upper_end <= lower_end)),
                np.uint32(lower_run + (lower_end <= upper_end)),
            )
    return edge_count


@noalloc_subroutine
def _merge_small_components(
    edges: Array, sums: Array, min_area: int, parents: Array, nearest: Array, distances: Array
) -> int:
    """Run one round of merging. Move the edges that need another round to the front, and return their count."""
    for component in range(len(sums)):
        distances[component] = np.inf
    remaining_count = 0
    for edge in range(len(edges)):
        first, second = _find_root(parents, edges[edge, 0]), _find_root(parents, edges[edge, 1])
        if first == second or min(sums[first, 3], sums[second, 3]) >= min_area:
            continue
        edges[remaining_count, 0], edges[remaining_count, 1] = first, second
        remaining_count += 1
        distance = np.float32(0)
        for channel in range(3):
            distance += abs(sums[first, channel] / sums[first, 3] - sums[second, channel] / sums[second, 3])
        if distance < distances[first]:
            distances[first], nearest[first] = distance, second
        if distance < distances[second]:
            distances[second], nearest[second] = distance, first
    for component in range(len(sums)):
        first = _find_root(parents, np.uint32(component))
        if distances[component] < np.inf and sums[first, 3] < min_area:
            second = _find_root(parents, nearest[component])
            if first != second:
                parents[max(first, second)] = min(first, second)
                for column in range(4):
                    sums[min(first, second), column] += sums[max(first, second), column]
    return remaining_count
