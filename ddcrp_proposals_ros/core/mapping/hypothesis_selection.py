"""Choosing the map's objects among overlapping hypotheses, by their accumulated evidence."""

import numpy as np

from ..arrays import Array
from ..tracking.matching import match_greedily
from .association import Association
from .hypothesis import Hypothesis
from .table import HypothesisTable

CONFIRM_OBSERVATION_COUNT = 3

_CONFIRM_SCORE, _RETAIN_SCORE, _DELETE_SCORE = 0.35, 0.2, 0.08
_ATTACHED_SCORE = 0.65  # a small mask that touches a larger object is more often its handle or label than an object
_ATTACHMENT_AREA_RATIO, _MIN_ATTACHMENT, _MIN_ATTACHMENT_GAIN = 2.5, 0.4, 0.15
_ESTABLISHED_SCORE, _ESTABLISHED_WEIGHT = 0.5, 3.0
_MAX_FLAT_HEIGHT = 0.01  # metres, beyond the margin
_DELETE_AFTER_FRAMES = 5  # without a matching proposal
_MAX_CONTAINMENT = 0.4  # of the smaller hypothesis in the larger; above this they exclude each other
_HYSTERESIS = 0.05
_UNCOVERED_SCORE = 0.5  # what a whole must beat where no part covers it
_DUPLICATE_IOU = 0.7
_MIN_TRANSFER_IOU = 0.3


def select_objects(table: HypothesisTable, association: Association) -> list[Hypothesis]:
    """Resolve the overlaps in view, transfer ids to newly selected hypotheses, and confirm or delete hypotheses.

    Returns the newly confirmed hypotheses.
    """
    hypotheses, areas, overlaps = association.hypotheses, association.areas, association.compute_overlaps()
    is_visible = association.find_well_visible()
    was_selected = np.array([hypothesis.is_selected for hypothesis in hypotheses], bool)
    scores = np.array([hypothesis.score for hypothesis in hypotheses]) + _HYSTERESIS * was_selected
    is_selected = _suppress_overlaps(scores, overlaps, areas, is_visible, is_visible | (was_selected & (areas > 0)))

    ious = overlaps / (areas[:, None] + areas - overlaps).clip(1)
    transfer_ious = ious * (is_selected & ~was_selected)[:, None] * (was_selected & ~is_selected)
    for successor, predecessor in match_greedily(transfer_ious - _MIN_TRANSFER_IOU):
        _transfer_identity(hypotheses[successor], hypotheses[predecessor])

    ranks = scores + is_selected
    is_duplicate = ((ious > _DUPLICATE_IOU) & is_visible & (ranks[:, None] < ranks)).any(axis=1) & ~is_selected
    is_attached = _find_attached(table, association, overlaps, is_selected & (scores > _CONFIRM_SCORE)).tolist()
    max_flat_height = _MAX_FLAT_HEIGHT + association.observation.grid.margin
    frame_index, newly_confirmed = association.observation.frame_index, []
    for row in np.flatnonzero(is_visible).tolist():
        hypothesis = hypotheses[row]
        hypothesis.is_selected = bool(is_selected[row])
        gain = max(_MIN_ATTACHMENT_GAIN, 1 / hypothesis.observation_count)
        hypothesis.attachment += gain * (is_attached[row] - hypothesis.attachment)
        has_view = hypothesis.best_view is not None or association.get_proposal_index(row) is not None
        is_confirmed = hypothesis.is_selected and has_view and _has_enough_evidence(hypothesis, max_flat_height)
        is_stale = frame_index - table.last_frames[hypothesis.slot] >= _DELETE_AFTER_FRAMES
        if is_duplicate[row] or (not is_confirmed and is_stale and hypothesis.score < _DELETE_SCORE):
            table.remove_hypothesis(hypothesis)
            association.exclude_row(row)
            continue
        if is_confirmed and not hypothesis.is_confirmed:
            newly_confirmed.append(hypothesis)
        table.set_confirmed(hypothesis, is_confirmed)
    return newly_confirmed


def _has_enough_evidence(hypothesis: Hypothesis, max_flat_height: float) -> bool:
    """Return whether a selected hypothesis is to be an object of the map."""
    score, box = hypothesis.score, hypothesis.box
    if hypothesis.attachment > _MIN_ATTACHMENT:
        min_score = _ATTACHED_SCORE - _HYSTERESIS * hypothesis.is_confirmed
    else:
        min_score = _RETAIN_SCORE if hypothesis.is_confirmed else _CONFIRM_SCORE
    hypothesis.is_established |= score >= _ESTABLISHED_SCORE and hypothesis.weight >= _ESTABLISHED_WEIGHT
    # Missing proposals never remove an established object, unless it is too flat for depth to show its removal.
    if hypothesis.is_confirmed and hypothesis.is_established and box is not None and box.size[2] > max_flat_height:
        return True
    return score >= min_score and hypothesis.observation_count >= CONFIRM_OBSERVATION_COUNT


def _find_attached(table: HypothesisTable, association: Association, overlaps: Array, is_object: Array) -> Array:
    """Return H bool: whether a hypothesis touches a much larger object, other than by standing on it."""
    areas, slots = association.areas, [hypothesis.slot for hypothesis in association.hypotheses]
    # Splats spill over a boundary only where depth is continuous, so any overlap is contact in 3D.
    is_touching = overlaps > np.maximum(1.0, 0.02 * areas[:, None])
    is_below_top = table.centers[slots, 2:] < table.samples[slots, :, 2].max(axis=1)
    return (is_touching & is_below_top & is_object & (areas > _ATTACHMENT_AREA_RATIO * areas[:, None])).any(axis=1)


def _suppress_overlaps(scores: Array, overlaps: Array, areas: Array, is_visible: Array, is_eligible: Array) -> Array:
    """Return H bool: the eligible hypotheses that survive. Only visible ones can be suppressed.

    After greedy suppression, a whole replaces its parts if it beats their area-weighted mean score: one distinct part
    must not break up an object.
    """
    # A poorly visible hypothesis suppresses only what it covers.
    reference_areas = np.minimum(np.where(is_visible, areas, np.inf)[:, None], areas)
    conflicts = (overlaps > _MAX_CONTAINMENT * reference_areas) & is_visible
    is_selected = _select_greedily(scores, conflicts, is_eligible)
    is_part = conflicts.T & is_selected
    part_overlaps = overlaps * is_part
    uncovered_areas = (areas - part_overlaps.sum(axis=1)).clip(0)
    part_scores = (part_overlaps @ scores + _UNCOVERED_SCORE * uncovered_areas) / areas.clip(1)
    is_better_whole = (
        is_visible & ~is_selected & (scores > part_scores) & ~(is_part & (areas[:, None] < areas)).any(axis=1)
    )
    return _select_greedily(scores + is_better_whole, conflicts, is_eligible) if is_better_whole.any() else is_selected


def _select_greedily(priorities: Array, conflicts: Array, is_eligible: Array) -> Array:
    is_selected, is_suppressed = np.zeros(len(priorities), bool), ~is_eligible
    for row in np.argsort(-priorities, kind="stable").tolist():
        if not is_suppressed[row]:
            is_selected[row] = True
            is_suppressed |= conflicts[row]
    return is_selected


def _transfer_identity(successor: Hypothesis, predecessor: Hypothesis) -> None:
    """Let `successor` continue the object that `predecessor` represented."""
    if predecessor.id:
        successor.id, predecessor.id = predecessor.id, successor.id
        successor.first_stamp, successor.is_confirmed = predecessor.first_stamp, predecessor.is_confirmed
        successor.best_view = successor.best_view or predecessor.best_view
        successor.observation_count = max(successor.observation_count, predecessor.observation_count)
        successor.snapshot = predecessor.snapshot = None
