"""Numba kernels that compare point clouds with a depth image, and fuse them.

A cloud is an N x `COLUMN_COUNT` float32 array. Transforms are 4 x 4 float64.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel, noalloc_subroutine

# Columns after x, y, z: RGB, and the weights of the views that put the point inside and outside its object's mask.
RED, INSIDE, OUTSIDE, COLUMN_COUNT = 3, 6, 7, 8
UNKNOWN, VISIBLE, FREE = range(3)  # what a depth image says of a point

_MAX_POINT_WEIGHT = 20.0  # bounds how many views it takes to revise a point
_SAME_COLOUR_DISTANCE, _OTHER_COLOUR_DISTANCE = 60.0, 110.0  # in RGB
_MIN_COMPONENT_FRACTION = 0.15

Vector = tuple[float, float, float]


class DepthGrid(NamedTuple):
    """A frame resampled to a small pinhole image."""

    depth: Array  # h x w float32 metres, NaN without a reading
    min_depth: Array  # h x w float32: the minimum over each 3 x 3 neighbourhood
    superpixels: Array  # h x w int32
    rgb: Array  # h x w x 3 uint8
    intrinsics: tuple[float, float, float, float]
    margin: float  # the metres by which a registered point may be off, beyond sensor noise
    free_depth: Array  # h x w float32: `min_depth`, widened by the margin across the line of sight


@noalloc_subroutine
def _get_tolerance(depth: float) -> float:
    """Return the depth error, in metres, that sensor noise and residual pose error explain."""
    return 0.005 + 0.006 * depth * depth


@noalloc_subroutine
def _transform_point(matrix: Array, x: float, y: float, z: float) -> Vector:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@noalloc_subroutine
def _back_project(grid: DepthGrid, row: int, column: int) -> Vector:
    fx, fy, cx, cy = grid.intrinsics
    z = grid.depth[row, column]
    return (column - cx) / fx * z, (row - cy) / fy * z, z * 1.0


@noalloc_subroutine
def _get_colour_distance(rgb: Array, row: int, column: int, cloud: Array, point: int) -> float:
    squared_distance = 0.0
    for channel in range(3):
        difference = rgb[row, column, channel] - cloud[point, RED + channel]
        squared_distance += difference * difference
    return math.sqrt(squared_distance)


@noalloc_subroutine
def _observe_point(grid: DepthGrid, x: float, y: float, z: float) -> tuple[int, int, int]:
    """Return the state, row and column of a point in the optical frame. The row is -1 outside the image."""
    fx, fy, cx, cy = grid.intrinsics
    u, v = x / z * fx + cx + 0.5, y / z * fy + cy + 0.5
    if not (z > 0 and 0 <= u < grid.depth.shape[1] and 0 <= v < grid.depth.shape[0]):
        return UNKNOWN, -1, -1
    row, column, tolerance = int(v), int(u), _get_tolerance(z) + grid.margin
    difference = grid.depth[row, column] - z
    if difference > 0 and grid.free_depth[row, column] - z > tolerance:
        return FREE, row, column
    return VISIBLE if abs(difference) < 2 * tolerance - grid.margin else UNKNOWN, row, column


def count_sample_states(grid: DepthGrid, to_camera: Array, samples: Array, slots: Array) -> Array:
    """Return len(slots) x 3: how many of `samples[slot]` are visible, free, and visible with their own colour."""
    counts = np.zeros((len(slots), 3), np.int64)
    _count_sample_states(grid, to_camera, samples, slots, counts)
    return counts


@noalloc_kernel
def _count_sample_states(grid: DepthGrid, to_camera: Array, samples: Array, slots: Array, counts: Array) -> None:
    for index in range(len(slots)):
        points = samples[slots[index]]
        for point in range(len(points)):
            x, y, z = _transform_point(to_camera, points[point, 0], points[point, 1], points[point, 2])
            state, row, column = _observe_point(grid, x, y, z)
            counts[index, 1] += state == FREE
            if state == VISIBLE:
                counts[index, 0] += 1
                counts[index, 2] += _get_colour_distance(grid.rgb, row, column, points, point) < _SAME_COLOUR_DISTANCE


@noalloc_kernel
def build_icp_rows(
    grid: DepthGrid, to_camera: Array, samples: Array, slots: Array, pivot: Array, max_distance: float, rows: Array
) -> int:
    """Write the Tukey-weighted rows [J r] of projective point-to-plane ICP into `rows` (N x 7); return their number.

    The six parameters are a rotation vector about `pivot` and a translation, in the optical frame.
    """
    count = 0
    height, width = grid.depth.shape
    for slot in slots:
        points = samples[slot]
        mean_x = mean_y = mean_z = 0.0
        for point in range(len(points)):
            mean_x, mean_y, mean_z = mean_x + points[point, 0], mean_y + points[point, 1], mean_z + points[point, 2]
        center = _transform_point(to_camera, mean_x / len(points), mean_y / len(points), mean_z / len(points))
        for point in range(len(points)):
            x, y, z = _transform_point(to_camera, points[point, 0], points[point, 1], points[point, 2])
            _, row, column = _observe_point(grid, x, y, z)
            if not (2 <= row < height - 2 and 2 <= column < width - 2):
                continue
            if _get_colour_distance(grid.rgb, row, column, points, point) > _OTHER_COLOUR_DISTANCE:
                continue
            target = _back_project(grid, row, column)
            left, right = _back_project(grid, row, column - 2), _back_project(grid, row, column + 2)
            top, bottom = _back_project(grid, row - 2, column), _back_project(grid, row + 2, column)
            curvature = abs(left[2] + right[2] - 2 * target[2]) + abs(top[2] + bottom[2] - 2 * target[2])
            if not (curvature < 2 * _get_tolerance(z) and abs(target[2] - z) < 2 * max_distance):
                continue
            ax, ay, az = bottom[0] - top[0], bottom[1] - top[1], bottom[2] - top[2]
            bx, by, bz = right[0] - left[0], right[1] - left[1], right[2] - left[2]
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx  # towards the camera
            scale = 1 / math.sqrt(nx * nx + ny * ny + nz * nz)
            nx, ny, nz = nx * scale, ny * scale, nz * scale
            residual = nx * (target[0] - x) + ny * (target[1] - y) + nz * (target[2] - z)
            is_back_face = nx * (x - center[0]) + ny * (y - center[1]) + nz * (z - center[2]) < -0.005
            if is_back_face or not abs(residual) < max_distance:
                continue
            x, y, z = x - pivot[0], y - pivot[1], z - pivot[2]
            weight = 1 - residual * residual / (max_distance * max_distance)
            nx, ny, nz = weight * nx, weight * ny, weight * nz
            rows[count, 0], rows[count, 1], rows[count, 2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            rows[count, 3], rows[count, 4], rows[count, 5], rows[count, 6] = nx, ny, nz, weight * residual
            count += 1
    return count


@noalloc_kernel
def render_coverage(
    grid: DepthGrid, to_camera: Array, cloud: Array, spacing: float, stamps: Array, stamp: int, coverage: Array
) -> tuple[float, float]:
    """Splat the inlier points of `cloud`, and add the cells that they explain to `coverage`, per superpixel.

    `stamps` (h x w) is scratch space that must not contain `stamp`. Returns the visible and the free fraction.
    """
    fx, fy, cx, cy = grid.intrinsics
    height, width = grid.depth.shape
    point_count = visible_count = free_count = 0
    for point in range(len(cloud)):
        if cloud[point, INSIDE] <= cloud[point, OUTSIDE]:
            continue
        x, y, z = _transform_point(to_camera, cloud[point, 0], cloud[point, 1], cloud[point, 2])
        state, row, column = _observe_point(grid, x, y, z)
        # Where a flat object was, the surface is only slightly farther, so its colour must differ too.
        is_farther = state == VISIBLE and grid.free_depth[row, column] - z > 0.4 * _get_tolerance(z) + grid.margin
        if is_farther and _get_colour_distance(grid.rgb, row, column, cloud, point) > _OTHER_COLOUR_DISTANCE:
            state = FREE
        point_count += 1
        free_count += state == FREE
        if state != VISIBLE:
            continue
        visible_count += 1
        u, v, radius = x / z * fx + cx + 0.5, y / z * fy + cy + 0.5, min(0.5 * spacing * fx / z, 8.0)
        max_difference = 2 * _get_tolerance(z) + grid.margin + 0.5 * spacing
        for row in range(max(int(v - radius), 0), min(int(v + radius) + 1, height)):
            for column in range(max(int(u - radius), 0), min(int(u + radius) + 1, width)):
                if stamps[row, column] != stamp and abs(grid.depth[row, column] - z) < max_difference:
                    stamps[row, column] = stamp
                    coverage[grid.superpixels[row, column]] += 1
    return visible_count / max(point_count, 1), free_count / max(point_count, 1)


def extract_mask_cloud(grid: DepthGrid, to_target: Array, cells: Array, weight: float) -> Array:
    """Return the cloud of a mask, given as flat `cells`, without the background that its boundary includes.

    Background is separated by depth discontinuities, so the small connected components are dropped. The supporting
    surface is connected, so the lowest slab is dropped too, unless the object is flat. `to_target` must be z-up.
    """
    cloud = np.empty((len(cells), COLUMN_COUNT), np.float32)
    is_pending = np.zeros(grid.depth.size, bool)
    return cloud[: _extract_mask_cloud(grid, to_target, cells, weight, is_pending, np.empty_like(cells), cloud)]


@noalloc_kernel
def _extract_mask_cloud(
    grid: DepthGrid, to_target: Array, cells: Array, weight: float, is_pending: Array, queue: Array, cloud: Array
) -> int:
    height, width = grid.depth.shape
    for cell in cells:
        row, column = cell // width, cell % width
        z = grid.depth[row, column]
        is_pending[cell] = z - grid.min_depth[row, column] < 0.01 + 4 * z / grid.intrinsics[0]
    end = 0
    for seed in cells:
        if not is_pending[seed]:
            continue
        start = position = end
        queue[end], is_pending[seed] = seed, False
        end += 1
        while position < end:
            row, column = queue[position] // width, queue[position] % width
            position += 1
            for next_row in range(max(row - 1, 0), min(row + 2, height)):
                for next_column in range(max(column - 1, 0), min(column + 2, width)):
                    if is_pending[next_row * width + next_column]:
                        queue[end], is_pending[next_row * width + next_column] = next_row * width + next_column, False
                        end += 1
        if end - start < _MIN_COMPONENT_FRACTION * len(cells):
            end = start
    lowest, highest = math.inf, -math.inf
    for point in range(end):
        row, column = queue[point] // width, queue[point] % width
        x, y, z = _back_project(grid, row, column)
        cloud[point, 0], cloud[point, 1], cloud[point, 2] = _transform_point(to_target, x, y, z)
        for channel in range(3):
            cloud[point, RED + channel] = grid.rgb[row, column, channel]
        cloud[point, INSIDE], cloud[point, OUTSIDE] = weight, 0.0
        lowest, highest = min(lowest, cloud[point, 2] * 1.0), max(highest, cloud[point, 2] * 1.0)
    slab_thickness = _get_tolerance(grid.depth[queue[0] // width, queue[0] % width] * 1.0) * 0.7 if end else 0.0
    if highest - lowest < 4 * slab_thickness:
        return end
    count = 0
    for point in range(end):
        for column in range(COLUMN_COUNT):
            cloud[count, column] = cloud[point, column]
        count += cloud[point, 2] > lowest + slab_thickness
    return count


@noalloc_kernel
def vote_on_points(grid: DepthGrid, to_camera: Array, cloud: Array, members: Array, weight: float) -> None:
    """Add `weight` to INSIDE for the visible points on the superpixels `members`, else to OUTSIDE."""
    for point in range(len(cloud)):
        x, y, z = _transform_point(to_camera, cloud[point, 0], cloud[point, 1], cloud[point, 2])
        state, row, column = _observe_point(grid, x, y, z)
        if state == UNKNOWN:
            continue
        is_inside = state == VISIBLE and members[grid.superpixels[row, column]]
        cloud[point, INSIDE if is_inside else OUTSIDE] += weight
        scale = min(1.0, _MAX_POINT_WEIGHT / (cloud[point, INSIDE] + cloud[point, OUTSIDE]))
        cloud[point, INSIDE] *= scale
        cloud[point, OUTSIDE] *= scale


def merge_voxels(cloud: Array, voxel_size: float) -> Array:
    """Return one point per voxel: the weighted mean position and colour, with the votes of the voxel's first point.

    Points with overwhelming OUTSIDE votes are dropped. Others stay, so that one more mask does not reinstate them.
    """
    table = np.zeros(2 << len(cloud).bit_length(), np.int32)  # open addressing; holds index + 1
    merged, keys, weights = np.empty_like(cloud), np.empty(len(cloud), np.int64), np.empty(len(cloud), np.float32)
    return merged[: _merge_voxels(cloud, voxel_size, table, keys, weights, merged)].copy()


@noalloc_kernel
def _merge_voxels(cloud: Array, voxel_size: float, table: Array, keys: Array, weights: Array, merged: Array) -> int:
    count, table_size = 0, len(table)
    for point in range(len(cloud)):
        if cloud[point, OUTSIDE] > 4 * cloud[point, INSIDE] + 4:
            continue
        key = 0
        for axis in range(3):
            key = key * 1048573 + math.floor(cloud[point, axis] / voxel_size)
        position = (key * 0x2545F4914F6CDD1D >> 32) & (table_size - 1)
        while table[position] and keys[table[position] - 1] != key:
            position = (position + 1) & (table_size - 1)
        if table[position]:
            index = table[position] - 1
            weights[index] += cloud[point, INSIDE]
            for column in range(INSIDE):
                difference = cloud[point, column] - merged[index, column]
                merged[index, column] += difference * cloud[point, INSIDE] / weights[index]
        else:
            table[position], keys[count], weights[count] = count + 1, key, cloud[point, INSIDE]
            for column in range(COLUMN_COUNT):
                merged[count, column] = cloud[point, column]
            count += 1
    return count


def multiply_sparse(sparse: Array, dense: Array) -> Array:
    """Return the float32 matrix product. It skips the zeros of `sparse`, and wakes no BLAS threads."""
    product = np.zeros((len(sparse), dense.shape[1]), np.float32)
    _multiply_sparse(sparse, dense, product)
    return product


@noalloc_kernel
def _multiply_sparse(sparse: Array, dense: Array, product: Array) -> None:
    for row in range(len(sparse)):
        for inner in range(len(dense)):
            factor = sparse[row, inner]
            if factor:
                for column in range(dense.shape[1]):
                    product[row, column] += factor * dense[inner, column]


def compile_kernels() -> None:
    """Compile this module's kernels, or load them from the cache."""
    depth, indices, transform = np.ones((1, 1), np.float32), np.zeros((1, 1), np.int32), np.eye(4)
    grid = DepthGrid(depth, depth, indices, np.zeros((1, 1, 3), np.uint8), (1.0, 1.0, 0.0, 0.0), 0.0, depth)
    samples, slots = np.ones((1, 1, INSIDE)), np.zeros(1, np.int64)
    multiply_sparse(depth, depth)
    count_sample_states(grid, transform, samples, slots)
    build_icp_rows(grid, transform, samples, slots, np.zeros(3), 1.0, np.zeros((1, 7)))
    cloud = merge_voxels(extract_mask_cloud(grid, transform, slots, 1.0), 1.0)
    render_coverage(grid, transform, cloud, 1.0, indices.copy(), 1, np.zeros(1, np.float32))
    vote_on_points(grid, transform, cloud, np.ones(1, bool), 1.0)
