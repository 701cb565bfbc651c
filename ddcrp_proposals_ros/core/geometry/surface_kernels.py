"""The kernels of outlier removal. On the few points of one object, NumPy's time would be call overhead.

`points` are M x 3 float32 metres.
"""

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel
from .boxes import project_point
from .mask_kernels import CONNECTED
from .support_surface import MAX_OCCLUDED_HEIGHT

MAX_GRID_SIDE = 257  # cells
_MIN_HEIGHT = 2.5  # in depth tolerances; a lower object cannot be separated from its support by height
_MAX_FRACTION_BELOW, _MIN_FLAT_FRACTION = 0.2, 0.95  # of an object's points
_LAYER_GAP = 3.5  # in depth tolerances; the empty range that separates two depth layers
_MIN_LAYER_FRACTION = 0.2


@noalloc_kernel
def gather_connected_points(states: Array, samples: Array, points: Array, sample_indices: Array) -> int:
    """Write the smoothed point and the index of each connected sample of `sample_surface`, and return their count."""
    count = 0
    for sample in range(len(states)):
        if states[sample] == CONNECTED:
            z, sample_indices[count] = samples[2, sample], sample
            points[count, 0], points[count, 1], points[count, 2] = samples[0, sample] * z, samples[1, sample] * z, z
            count += 1
    return count


@noalloc_kernel
def remove_support(points: Array, sample_indices: Array, normal: Array, offset: float, tolerance: float) -> int:
    """Move the points that are not part of a plane to the front, with their `sample_indices`.

    Returns:
        Their count, which for a flat object is that of all points; or -1 if the plane is not within reach below them.
    """
    below_count = low_count = near_count = 0
    for index in range(len(points)):
        height = project_point(points, index, normal) + offset
        below_count += height <= -2 * tolerance
        low_count += height <= _MIN_HEIGHT * tolerance
        near_count += height < MAX_OCCLUDED_HEIGHT
    if below_count > _MAX_FRACTION_BELOW * len(points) or not near_count:
        return -1
    if low_count > _MIN_FLAT_FRACTION * len(points):
        return len(points)
    count = 0
    for index in range(len(points)):
        if project_point(points, index, normal) + offset > tolerance:
            sample_indices[count] = sample_indices[index]
            for axis in range(3):
                points[count, axis] = points[index, axis]
            count += 1
    return count


@noalloc_kernel
def mark_depth_layers(ordered: Array, depths: Array, tolerance: float, max_separation: float, is_marked: Array) -> None:
    """Mark the `depths` in the median's layer and in large layers near it. `ordered` is a sorted sample of them."""
    median, start = ordered[len(ordered) // 2], 0
    for stop in range(1, len(ordered) + 1):
        if stop < len(ordered) and ordered[stop] - ordered[stop - 1] <= _LAYER_GAP * tolerance:
            continue
        near_depth, far_depth = ordered[start], ordered[stop - 1]
        separation = max(near_depth - median, median - far_depth)
        if separation <= 0 or (stop - start > _MIN_LAYER_FRACTION * len(ordered) and separation < max_separation):
            for index in range(len(depths)):
                is_marked[index] |= near_depth - tolerance < depths[index] < far_depth + tolerance
        start = stop


@noalloc_kernel
def rasterize_footprint(
    points: Array, is_inlier: Array, axes: Array, cells: Array, occupancy: Array
) -> tuple[int, int]:
    """Draw the inliers into a grid, and return its height and width.

    Args:
        axes: Its rows are the grid's x and y axes, in cells per metre.
        cells: Output: the flat index of each inlier's cell.
        occupancy: Output: the flattened grid. It must hold `MAX_GRID_SIDE` squared zeros.
    """
    min_x, min_y, max_x, max_y = np.inf, np.inf, -np.inf, -np.inf
    for index in range(len(points)):
        if is_inlier[index]:
            x, y = project_point(points, index, axes[0]), project_point(points, index, axes[1])
            min_x, min_y, max_x, max_y = min(min_x, x), min(min_y, y), max(max_x, x), max(max_y, y)
    height, width = min(int(max_y - min_y) + 1, MAX_GRID_SIDE), min(int(max_x - min_x) + 1, MAX_GRID_SIDE)
    for index in range(len(points)):
        if is_inlier[index]:
            column = min(int(project_point(points, index, axes[0]) - min_x), width - 1)
            cells[index] = min(int(project_point(points, index, axes[1]) - min_y), height - 1) * width + column
            occupancy[cells[index]] = 1
    return height, width
