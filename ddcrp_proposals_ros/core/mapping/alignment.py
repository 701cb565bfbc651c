"""Keeps the map aligned with a fixed frame that drifts and jumps."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .observation import Observation
from .point_kernels import DepthGrid, count_sample_states
from .registration import (
    Agreement,
    find_constellation_transforms,
    measure_agreement,
    measure_frame_overlap,
    refine_pose,
)
from .table import HypothesisTable
from .transforms import create_yaw_transform, get_yaw, project_to_yaw, transform_points

MAX_LOOP_CLOSURE = 1.0  # metres of drift that a revisit corrects

_MAX_ANCHORS = 24
_MAX_REFINED_CANDIDATES = 2
_RECENT_FRAME_COUNT = 5
_MAX_SINGLE_ANCHOR_DROP = 0.01  # metres
_MIN_FRAME_OVERLAP = 0.6  # with the previous frame, for a jump that fewer than three objects support
_MAX_UNRELIABLE_FRAMES = 4  # in a row; after them, the scene has changed rather than the pose failed
_ERROR_WINDOW = 5  # frames; the median of their pose errors is drift, the rest is noise
_DRIFT_RADIUS = 2.0  # metres around the anchors, within which the map shares their drift
_DRIFT_DEAD_BAND = 0.003  # metres
_DRIFT_GAIN = 0.2  # per frame
_MAX_DRIFT_LAG = 0.008  # metres
_NOISE_GAIN = 0.15  # per frame
_MIN_POSE_NOISE, _MARGIN_PER_NOISE, _MAX_MARGIN = 0.005, 3.5, 0.015  # metres; the tolerance covers the minimum
_YAW_LEVER = 0.2  # metres; converts a yaw error to a distance
_MIN_PERSISTENT_JUMP, _MIN_IMMEDIATE_JUMP = 0.08, 0.25  # metres; a fast turn with a late pose gives errors in between
_LARGE_JUMP = 2.0  # metres; a larger one needs continuous video, or it may be a different room that looks the same
_MAX_CONTINUOUS_MOTION = 0.15  # metres per frame


class Alignment(NamedTuple):
    """A frame's registration to the map."""

    to_camera: Array  # the refined transform from the fixed frame to the optical frame
    slots: Array  # the hypotheses in view
    is_reliable: bool  # False if many objects seem displaced at once, as when the pose lags in a fast turn


class _Registration(NamedTuple):
    to_camera: Array
    slots: Array  # the hypotheses in view
    anchors: Array  # the selected ones among them
    agreement: Agreement  # of the anchors


class MapAligner:
    """Registers each frame to the selected hypotheses in view, and moves the map with the fixed frame."""

    def __init__(self, table: HypothesisTable) -> None:
        self._table = table
        self._previous_to_camera = np.eye(4)
        self._previous_grid: DepthGrid | None = None
        self._unreliable_frame_count = 0
        self._pose_noise = _MIN_POSE_NOISE  # metres at the anchors
        self._pending_drift = np.eye(4)  # the part of the drift that the map has yet to follow
        # The transforms from the map to the fixed frame that the latest frames measured.
        self._errors: deque[Array] = deque([np.eye(4)] * _ERROR_WINDOW, _ERROR_WINDOW)

    @property
    def margin(self) -> float:
        """The metres by which a registered object may still be off. Noisy poses come with blur and late depth."""
        return min(max(_MARGIN_PER_NOISE * (self._pose_noise - _MIN_POSE_NOISE), 0.0), _MAX_MARGIN)

    def align_frame(self, observation: Observation, camera_pose: Array) -> Alignment:
        """Refine `camera_pose` against the map, and move the map if the fixed frame has moved."""
        reported = np.linalg.inv(camera_pose)
        registration = self._register(observation, reported @ self._pending_drift)
        if not registration.agreement.is_consistent:
            corrected = self._search_jump(observation, reported, registration)
            if corrected is None:
                corrected = self._search_loop_closure(observation, reported, registration)
            if corrected is not None:
                registration = self._register(observation, corrected)
        to_camera, slots, anchors, agreement = registration
        self._unreliable_frame_count = self._unreliable_frame_count + 1 if agreement.is_misaligned else 0
        if agreement.is_verified.any() and not agreement.is_misaligned:
            self._errors.append(camera_pose @ to_camera)
            to_camera = to_camera @ np.linalg.inv(self._follow_drift(anchors[agreement.is_verified], slots))
        self._previous_to_camera, self._previous_grid = to_camera, observation.grid
        return Alignment(to_camera, slots, not 0 < self._unreliable_frame_count <= _MAX_UNRELIABLE_FRAMES)

    def _register(self, observation: Observation, initial: Array) -> _Registration:
        """Refine the `initial` transform to the camera against the hypotheses that are in view under it."""
        table, grid = self._table, observation.grid
        (fx, fy, cx, cy), (height, width) = grid.intrinsics, grid.depth.shape
        slots = table.find_in_frustum(initial, (-cx / fx, -cy / fy, (width - cx) / fx, (height - cy) / fy), fx)
        anchors = self._select_anchors(self._drop_occluded(observation, initial, slots))
        to_camera = refine_pose(grid, initial, table, anchors)
        if len(anchors) == 1:
            # ICP would lower a single flat object that has been removed onto the table.
            center = table.centers[anchors[0]]
            if transform_points(np.linalg.inv(initial) @ to_camera, center)[2] < center[2] - _MAX_SINGLE_ANCHOR_DROP:
                to_camera = initial
        agreement = measure_agreement(grid, to_camera, table, anchors)
        if agreement.is_misaligned:
            coarse = refine_pose(grid, to_camera, table, anchors, coarse=True)
            if (coarse_agreement := measure_agreement(grid, coarse, table, anchors)).margin > agreement.margin:
                to_camera, agreement = coarse, coarse_agreement
        return _Registration(to_camera, self._drop_occluded(observation, to_camera, slots), anchors, agreement)

    def _drop_occluded(self, observation: Observation, to_camera: Array, slots: Array) -> Array:
        return slots[count_sample_states(observation.grid, to_camera, self._table.samples, slots).any(axis=1)]

    def _select_anchors(self, slots: Array) -> Array:
        hypotheses = self._table.hypotheses
        anchors = [slot for slot in slots.tolist() if hypotheses[slot].is_selected]
        anchors.sort(key=lambda slot: not hypotheses[slot].is_confirmed)
        return np.array(anchors[:_MAX_ANCHORS], np.int64)

    def _search_jump(self, observation: Observation, reported: Array, current: _Registration) -> Array | None:
        """Look for the objects of the previous frames, in case the `reported` pose has jumped away from them.

        Returns the corrected transform to the camera, or None. A large jump moves the whole map at once.
        """
        table, previous = self._table, self._previous_to_camera
        recent = np.flatnonzero(self._find_recent(observation))
        recent = self._select_anchors(recent[np.argsort(-table.last_frames[recent], kind="stable")])
        if self._previous_grid is None or not len(recent):
            return None
        min_margin = max(1, 2 * current.agreement.is_verified.sum(), min(len(recent), observation.object_count) // 2)
        result = self._search_pose(observation, reported, recent, min_margin, previous)
        if result is None:
            return None
        to_camera, center, transform, distance = result
        if measure_agreement(observation.grid, to_camera, table, recent).is_verified.sum() < 3:
            overlap = measure_frame_overlap(self._previous_grid, observation.grid, to_camera @ np.linalg.inv(previous))
            if overlap < _MIN_FRAME_OVERLAP:
                return None
        reported_motion = math.dist(transform_points(reported, center), transform_points(previous, center))
        true_motion = math.dist(np.linalg.inv(to_camera)[:3, 3], np.linalg.inv(previous)[:3, 3])
        if distance < _MIN_IMMEDIATE_JUMP:
            was_displaced = math.dist(transform_points(self._errors[-1], center), center) > distance / 2
            return to_camera if was_displaced or reported_motion >= distance / 2 else None
        # Without a jump of the reported pose, the objects have moved together, as on a tray.
        if reported_motion < distance / 2 or (distance >= _LARGE_JUMP and true_motion > _MAX_CONTINUOUS_MOTION):
            return None
        table.move_hypotheses(np.flatnonzero(table.is_used), transform)
        self._errors.extend([np.eye(4)] * _ERROR_WINDOW)
        self._pending_drift = np.eye(4)
        return to_camera @ np.linalg.inv(transform)

    def _search_loop_closure(self, observation: Observation, reported: Array, current: _Registration) -> Array | None:
        """Look for the objects of an earlier visit, displaced by the drift since then, and move them.

        Returns the corrected transform to the camera, or None.
        """
        table = self._table
        if not current.agreement.is_contradicted.any():
            return None
        nearby = table.find_near(table.centers[current.anchors].mean(axis=0), _DRIFT_RADIUS)
        nearby = nearby[~self._find_recent(observation)[nearby]]
        earlier = self._select_anchors(nearby[np.argsort(~np.isin(nearby, current.anchors), kind="stable")])
        result = self._search_pose(observation, reported, earlier, max(3, 2 * current.agreement.is_verified.sum()))
        if result is None:
            return None
        to_camera, _, transform, distance = result
        if distance >= MAX_LOOP_CLOSURE:
            return None
        table.move_hypotheses(nearby, transform)
        return to_camera @ np.linalg.inv(transform)

    def _find_recent(self, observation: Observation) -> Array:
        return self._table.is_used & (self._table.last_frames >= observation.frame_index - _RECENT_FRAME_COUNT)

    def _search_pose(
        self, observation: Observation, reported: Array, slots: Array, min_margin: int, *candidates: Array
    ) -> tuple[Array, Array, Array, float] | None:
        """Search for a transform to the camera under which the frame verifies the hypotheses `slots`.

        Returns:
            None if none reaches `min_margin`. Otherwise the transform, the centre of the verified hypotheses, the
            yaw transform that moves them into the fixed frame, and how far it moves that centre.
        """
        table, camera_pose, result = self._table, np.linalg.inv(reported), None
        if len(slots) < min_margin:
            return None
        transforms = find_constellation_transforms(observation, camera_pose, table, slots)

        def score_candidate(to_camera: Array) -> int:
            _, free_count, matching_count = count_sample_states(observation.grid, to_camera, table.samples, slots).sum(
                0
            )
            return int(matching_count - free_count)

        ranked = sorted((reported @ transform for transform in transforms), key=score_candidate, reverse=True)
        for candidate in (*candidates, *ranked[:_MAX_REFINED_CANDIDATES]):
            to_camera = refine_pose(observation.grid, candidate, table, slots, coarse=True)
            agreement = measure_agreement(observation.grid, to_camera, table, slots)
            if agreement.margin >= min_margin:
                center = table.centers[slots[agreement.is_verified]].mean(axis=0)
                transform = project_to_yaw(camera_pose @ to_camera, center)
                result = to_camera, center, transform, math.dist(transform_points(transform, center), center)
                min_margin = agreement.margin + 1
        return result

    def _follow_drift(self, anchors: Array, slots: Array) -> Array:
        """Move the map by the part of the pose error that persists, and return the transform applied."""
        table, errors = self._table, np.array(self._errors)
        self._pending_drift = np.eye(4)
        center = table.centers[anchors].mean(axis=0)
        offsets = errors[:, :3, :3] @ center + errors[:, :3, 3] - center
        *offset, yaw = np.sort(np.column_stack([offsets, list(map(get_yaw, errors))]), axis=0)[_ERROR_WINDOW // 2]
        self._pose_noise += _NOISE_GAIN * (np.median(np.linalg.norm(offsets - offset, axis=1)) - self._pose_noise)
        distance = math.hypot(*offset) + _YAW_LEVER * abs(yaw)
        if distance < _DRIFT_DEAD_BAND:
            return np.eye(4)
        is_jump = distance > _MIN_PERSISTENT_JUMP
        gain = 1.0 if is_jump else max(_DRIFT_GAIN, 1 - _MAX_DRIFT_LAG / distance)
        transform = create_yaw_transform(gain * yaw, center, center + gain * np.array(offset))
        self._pending_drift = create_yaw_transform(yaw, center, center + offset) @ np.linalg.inv(transform)
        # One or two anchors may be moving themselves, which says nothing about the objects out of view.
        if is_jump or len(anchors) >= 3:
            slots = np.union1d(slots, table.find_near(center, math.inf if is_jump else _DRIFT_RADIUS))
        table.move_hypotheses(slots, transform)
        self._errors.extend(errors @ np.linalg.inv(transform))
        return transform
