"""Registration of a frame to the map: ICP against pose noise and drift, and a global search against jumps."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from .observation import MIN_CELL_COUNT, Observation
from .point_kernels import INSIDE, DepthGrid, build_icp_rows, count_sample_states
from .table import SAMPLE_COUNT, HypothesisTable
from .transforms import create_yaw_transform, remove_translation, transform_points

_ICP_DISTANCES = 0.04, 0.02, 0.012  # metres at a depth of 1 m: the outlier threshold of each iteration
_COARSE_ICP_DISTANCES = 0.07, 0.05, 0.05, *_ICP_DISTANCES
_MIN_ICP_POINTS = 20
_CONVERGED_STEP, _CONVERGENCE_LEVER = 0.001, 0.2  # metres; the lever converts a rotation to a distance
_OVERLAP_STRIDE = 8  # cells
# The prior on the given pose, in units of one correspondence. It fixes what the visible surfaces leave unconstrained.
_ICP_DAMPING = np.diag([0.1, 0.1, 0.1, 2.0, 2.0, 2.0])
_COARSE_DAMPING_FACTOR = 0.1  # for a poor initial pose, where several objects constrain the result
_MAX_DETECTIONS, _MAX_CORRESPONDENCES, _MAX_CONSTELLATIONS = 10, 32, 2
_YAW_OFFSETS = 0.0, -0.12, 0.12, -0.25, 0.25  # radians; the centroids of a compact group fix its yaw poorly
_MAX_COLOUR_DISTANCE = 50.0
_INLIER_DISTANCE = 0.05  # metres; the centroid of a visible surface depends on the viewpoint


class Agreement(NamedTuple):
    """How a depth image agrees with some hypotheses, under one camera pose."""

    is_verified: Array  # its surface is there, in its colours
    is_contradicted: Array  # there is free space in its position

    @property
    def margin(self) -> int:
        return int(self.is_verified.sum()) - int(self.is_contradicted.sum())

    @property
    def is_consistent(self) -> bool:
        """Whether the pose is confirmed, so that no search for another is needed."""
        return bool(self.is_verified.sum() > 2 * self.is_contradicted.sum())

    @property
    def is_misaligned(self) -> bool:
        """Whether so many hypotheses are contradicted that a wrong pose is the likelier cause."""
        return bool(self.is_contradicted.sum() >= max(3, 0.5 * self.is_verified.sum()))


def measure_agreement(grid: DepthGrid, to_camera: Array, table: HypothesisTable, slots: Array) -> Agreement:
    """Compare the samples of `slots`, transformed by `to_camera`, with `grid`."""
    visible_counts, free_counts, matching_counts = count_sample_states(grid, to_camera, table.samples, slots).T
    is_contradicted = (free_counts >= 0.1 * SAMPLE_COUNT) & (3 * free_counts > visible_counts)
    is_verified = (matching_counts >= 0.15 * SAMPLE_COUNT) & (2 * matching_counts > visible_counts)
    return Agreement(is_verified & ~is_contradicted, is_contradicted)


def measure_frame_overlap(source: DepthGrid, target: DepthGrid, transform: Array) -> float:
    """Return the fraction of the surface of `source` that `target` shows in the same colour, under `transform`."""
    fx, fy, cx, cy = source.intrinsics
    rows, columns = np.multiply(np.nonzero(source.depth[::_OVERLAP_STRIDE, ::_OVERLAP_STRIDE] > 0), _OVERLAP_STRIDE)
    z = source.depth[rows, columns]
    samples = np.column_stack([(columns - cx) / fx * z, (rows - cy) / fy * z, z, source.rgb[rows, columns]])
    counts = count_sample_states(target, transform, np.ascontiguousarray(samples[None], float), np.zeros(1, np.int64))
    return counts[0, 2] / max(len(z), 1)


def refine_pose(grid: DepthGrid, to_camera: Array, table: HypothesisTable, slots: Array, coarse: bool = False) -> Array:
    """Return `to_camera` (fixed frame to optical frame) refined so that the samples of `slots` lie on `grid`."""
    if not len(slots):
        return to_camera
    pivot = transform_points(to_camera, table.centers[slots].mean(axis=0))
    scale, total_step = max(1.0, float(pivot[2])), np.zeros(6)
    damping = _ICP_DAMPING * (_COARSE_DAMPING_FACTOR if coarse and len(slots) > 2 else 1)
    rows = np.empty((len(slots) * SAMPLE_COUNT, 7))
    for max_distance in _COARSE_ICP_DISTANCES if coarse else _ICP_DISTANCES:
        count = build_icp_rows(grid, to_camera, table.samples, slots, pivot, scale * max_distance, rows)
        if count < _MIN_ICP_POINTS:
            break
        system = rows[:count].T @ rows[:count]
        step = np.linalg.solve(system[:6, :6] + damping, system[:6, 6] - damping @ total_step)
        total_step += step
        update = np.eye(4)
        update[:3, :3] = cv2.Rodrigues(step[:3])[0]
        update[:3, 3] = pivot + step[3:] - update[:3, :3] @ pivot
        to_camera = update @ to_camera
        if math.hypot(*step[3:]) + _CONVERGENCE_LEVER * math.hypot(*step[:3]) < _CONVERGED_STEP:
            break
    return to_camera


def find_constellation_transforms(
    observation: Observation, camera_pose: Array, table: HypothesisTable, slots: Array
) -> list[Array]:
    """Return the most plausible yaw transforms that move the hypotheses `slots` onto the frame's objects.

    Every two correspondences of similar colour define a transform; those with the most inliers are returned.
    """
    indices = np.argsort(-observation.areas[: observation.object_count], kind="stable")[:_MAX_DETECTIONS].tolist()
    rotation = remove_translation(camera_pose)
    clouds = [observation.extract_cloud(observation.membership[index], rotation) for index in indices]
    means = np.array(
        [np.ones(len(cloud)) @ cloud[:, :INSIDE] / len(cloud) for cloud in clouds if len(cloud) >= MIN_CELL_COUNT]
    )
    if len(means) < 2 or len(slots) < 2:
        return []
    colour_distances = np.linalg.norm(table.colours[slots][:, None] - means[:, 3:], axis=2)
    order = np.argsort(colour_distances, axis=None, kind="stable")[:_MAX_CORRESPONDENCES]
    rows, columns = np.divmod(order[colour_distances.take(order) < _MAX_COLOUR_DISTANCE], len(means))
    sources, targets = table.centers[slots[rows]], means[columns, :3] + camera_pose[:3, 3]
    source_xy, target_xy = (points[:, 0] + 1j * points[:, 1] for points in (sources, targets))
    rises = targets[:, 2] - sources[:, 2]

    first, second = np.nonzero((rows[:, None] < rows) & (columns[:, None] != columns))
    rotations = np.exp(
        1j * np.angle((target_xy[second] - target_xy[first]) * (source_xy[second] - source_xy[first]).conj())
    )
    offsets = target_xy - rotations[:, None] * source_xy  # pairs x correspondences
    pair_indices = np.arange(len(first))
    mean_offsets = (offsets[pair_indices, first] + offsets[pair_indices, second]) / 2
    errors = np.hypot(np.abs(offsets - mean_offsets[:, None]), rises - (rises[first] + rises[second])[:, None] / 2)
    is_inlier = errors < _INLIER_DISTANCE
    qualities = (is_inlier * (1 - 0.5 * errors / _INLIER_DISTANCE)).sum(axis=1) * (is_inlier.sum(axis=1) >= 2)

    transforms: list[Array] = []
    while len(transforms) < _MAX_CONSTELLATIONS * len(_YAW_OFFSETS) and qualities.any():
        inliers = is_inlier[qualities.argmax()]
        source, target = source_xy[inliers], target_xy[inliers]
        yaw = float(np.angle((target - target.mean()) @ (source - source.mean()).conj()))
        centers = sources[inliers].mean(axis=0), targets[inliers].mean(axis=0)
        transforms += [create_yaw_transform(yaw + offset, *centers) for offset in _YAW_OFFSETS]
        qualities[(is_inlier & inliers).sum(axis=1) >= max(2, inliers.sum() - 1)] = 0
    return transforms
