"""Objects that leave their position: removal by free space, and re-identification where they reappear."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .association import Association
from .hypothesis import Hypothesis
from .point_kernels import DepthGrid, count_sample_states
from .registration import measure_agreement, refine_pose
from .table import SAMPLE_COUNT, HypothesisTable
from .transforms import project_to_yaw, transform_points

FREE_FRAMES_TO_REMOVE = 4

_MIN_FREE_FRACTION = 0.08  # of a hypothesis's points
_MIN_FREE_RATIO = 1.0  # of the free points to the visible ones
_MAX_SHIFT_SEARCHES = 3  # per frame
_MAX_SHIFT = 0.06  # metres
_MAX_DEPARTURES = 16
_RECENT_FRAME_COUNT = 4
_ADJACENT_RADII, _CLOSE_DISSIMILARITY = 3.0, 0.5
_REIDENTIFICATION_FRAMES = 100
_MAX_COLOUR_DISTANCE = 35.0  # between two observations of one object
_MIN_RADIUS_RATIO, _MAX_RADIUS_RATIO = 0.6, 1.35  # of the new observation, which may be partial, to the old
_DUPLICATE_RADIUS_RATIO = 2.2  # either may be a partial view
_MIN_SEPARATION = 0.9  # of their radius: the centres of two similar objects cannot be closer


class _Departure(NamedTuple):
    hypothesis: Hypothesis
    center: Array
    colour: Array
    radius: float
    frame_index: int


class ChangeDetector:
    """Removes the hypotheses in whose position depth shows free space, and lets a moved object keep its identity."""

    def __init__(self, table: HypothesisTable) -> None:
        self._table = table
        self._departures: deque[_Departure] = deque(maxlen=_MAX_DEPARTURES)
        self._recent_frames: deque[tuple[DepthGrid, Array]] = deque(maxlen=_RECENT_FRAME_COUNT)

    def remove_departed(self, association: Association, to_camera: Array) -> None:
        """Exclude displaced hypotheses from `association`, and remove them after `FREE_FRAMES_TO_REMOVE` frames."""
        table, free, visible = self._table, association.free_fractions, association.visible_fractions
        is_displaced = (free > _MIN_FREE_FRACTION) & (free > _MIN_FREE_RATIO * visible)
        self._recent_frames.append((association.observation.grid, to_camera))
        search_count = 0
        for row, (hypothesis, displaced) in enumerate(zip(association.hypotheses, is_displaced.tolist())):
            if not displaced:
                if hypothesis.free_frame_count and visible[row] > _MIN_FREE_FRACTION:
                    hypothesis.free_frame_count = 0
                    self._discard_departure(hypothesis)
                continue
            hypothesis.free_frame_count += 1
            if hypothesis.is_confirmed and search_count < _MAX_SHIFT_SEARCHES:
                search_count += 1
                if (shift := self._find_shift(hypothesis, association, to_camera)) is not None:
                    # One frame's shift may be a pose error. A repeated one is a small move.
                    association.render_shifted(row, to_camera @ shift @ table.poses[hypothesis.slot])
                    if hypothesis.free_frame_count > 1:
                        table.move_hypotheses(np.array([hypothesis.slot]), shift)
                    hypothesis.free_frame_count = 1
                    continue
            association.exclude_row(row)
            if hypothesis.is_confirmed and free[row] > 2 * visible[row]:
                self._discard_departure(hypothesis)
                center, colour = table.centers[hypothesis.slot].copy(), table.colours[hypothesis.slot].copy()
                radius, frame_index = table.radii[hypothesis.slot], association.observation.frame_index
                self._departures.append(_Departure(hypothesis, center, colour, radius, frame_index))
            if hypothesis.free_frame_count >= (FREE_FRAMES_TO_REMOVE if hypothesis.is_confirmed else 2):
                table.remove_hypothesis(hypothesis)

    def reidentify(self, hypothesis: Hypothesis, frame_index: int) -> Hypothesis | None:
        """If a new `hypothesis` resembles an object that has just left its position, replace and return that one.

        A moving camera finds new objects all the time, so a loose resemblance suffices only if this one has appeared
        in free space or next to the old position.
        """
        table, slot, costs = self._table, hypothesis.slot, {}
        for departure in self._departures:
            cost = self._compute_dissimilarity(hypothesis, departure.colour, departure.radius)
            if cost < 1 and frame_index - departure.frame_index < _REIDENTIFICATION_FRAMES:
                is_adjacent = math.dist(departure.center, table.centers[slot]) < _ADJACENT_RADII * departure.radius
                is_close_match = cost < _CLOSE_DISSIMILARITY and departure.hypothesis not in table
                if is_adjacent or is_close_match or self._has_appeared(slot):
                    costs[departure.hypothesis] = cost
        previous = min(costs, key=costs.__getitem__, default=None)
        if previous is not None:
            self._replace(previous, hypothesis)
        return previous

    def replace_stale_duplicate(self, hypothesis: Hypothesis, frame_index: int) -> None:
        """If a newly confirmed `hypothesis` interpenetrates a similar object that is no longer observed, replace it.

        An object that has moved towards the camera hides its old position, so no free space shows there.
        """
        table, slot = self._table, hypothesis.slot
        if hypothesis not in table:
            return
        slots = table.find_near(table.centers[slot], _MIN_SEPARATION * table.radii[slot] + 0.02)
        slots = slots[table.last_frames[slots] < frame_index - 1]
        is_verified = measure_agreement(*self._recent_frames[-1], table, slots).is_verified
        for other_slot in slots[~is_verified].tolist():
            other, radius_ratio = table.hypotheses[other_slot], table.radii[slot] / (table.radii[other_slot] + 1e-4)
            has_same_colour = math.dist(table.colours[slot], table.colours[other_slot]) < _MAX_COLOUR_DISTANCE
            if (
                other.is_confirmed
                and has_same_colour
                and 1 / _DUPLICATE_RADIUS_RATIO < radius_ratio < _DUPLICATE_RADIUS_RATIO
            ):
                self._replace(other, hypothesis)
                return

    def _find_shift(self, hypothesis: Hypothesis, association: Association, to_camera: Array) -> Array | None:
        """Return the small yaw transform under which the frame shows `hypothesis`, if there is one."""
        table, grid, slots = self._table, association.observation.grid, np.array([hypothesis.slot])
        refined = refine_pose(grid, to_camera, table, slots, coarse=True)
        center = table.centers[hypothesis.slot]
        shift = project_to_yaw(np.linalg.inv(to_camera) @ refined, center)
        is_small = math.dist(transform_points(shift, center), center) < _MAX_SHIFT
        return shift if is_small and measure_agreement(grid, to_camera @ shift, table, slots).is_verified[0] else None

    def _has_appeared(self, slot: int) -> bool:
        """Return whether a recent frame showed free space where a hypothesis is now."""
        samples, slots = self._table.samples, np.array([slot])
        return any(
            count_sample_states(*frame, samples, slots)[0, 1] > SAMPLE_COUNT / 2 for frame in self._recent_frames
        )

    def _compute_dissimilarity(self, hypothesis: Hypothesis, colour: Array, radius: float) -> float:
        """Return a value below 1 if `hypothesis` may be the object with the mean `colour` and `radius`."""
        radius_ratio = (self._table.radii[hypothesis.slot] + 1e-4) / (radius + 1e-4)
        colour_distance = math.dist(colour, self._table.colours[hypothesis.slot])
        ratio_limit = _MAX_RADIUS_RATIO if radius_ratio > 1 else _MIN_RADIUS_RATIO
        return max(math.log(radius_ratio, ratio_limit), colour_distance / _MAX_COLOUR_DISTANCE)

    def _replace(self, previous: Hypothesis, hypothesis: Hypothesis) -> None:
        self._discard_departure(previous)
        self._table.remove_hypothesis(previous)
        self._table.reclaim_id(hypothesis, previous.id)
        hypothesis.first_stamp, hypothesis.is_established = previous.first_stamp, previous.is_established
        hypothesis.evidence, hypothesis.weight = previous.evidence, previous.weight
        hypothesis.observation_count += previous.observation_count

    def _discard_departure(self, hypothesis: Hypothesis) -> None:
        remaining = (departure for departure in self._departures if departure.hypothesis is not hypothesis)
        self._departures = deque(remaining, _MAX_DEPARTURES)
