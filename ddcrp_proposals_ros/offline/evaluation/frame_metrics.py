"""Comparison of one frame's proposals with its ground truth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...core.arrays import Array
from ..datasets import GroundTruth, MaskSet
from .selection_metrics import score_selections

if TYPE_CHECKING:
    from ...core.proposals import Proposals

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Candidates:
    """Ranked proposals of any method, best first. Use `Candidates(boxes)` for a method without masks."""

    boxes: Array  # N x 4: x0, y0, x1, y1, the last two exclusive
    masks: MaskSet | None = None
    scores: Array | None = None  # N, only if they are probabilities of a match
    objects: Array | None = None  # indices of the masks that form a non-overlapping instance segmentation

    @classmethod
    def from_masks(cls, masks: Array, scores: Array | None = None) -> "Candidates":
        """Create candidates from N x H x W `masks`, and optionally their N probabilities."""
        regions = MaskSet.from_masks(masks, masks.shape[1:])
        return cls(regions.compute_boxes(), regions, scores)

    @classmethod
    def from_proposals(cls, proposals: "Proposals") -> "Candidates":
        """Create candidates from the result of `Proposer.propose`."""
        scores = proposals.scores if proposals.scores_are_probabilities else None
        return cls(proposals.boxes, MaskSet(proposals.superpixels, proposals.membership), scores, proposals.objects)


@dataclass(frozen=True)
class FrameScore:
    """The overlaps of N proposals with a frame's K objects."""

    object_ids: Array  # K
    box_ious: Array  # N x K
    mask_ious: Array | None  # N x K, excluding ignored pixels
    is_evaluated: Array  # N bool: false for a proposal that lies mostly on ignored pixels
    scores: Array | None  # N
    overlap: tuple[float, float, float] | None  # precision, recall and F-measure of the instance segmentation
    objects: Array | None = None  # the indices of the instance segmentation's masks
    selection_ious: Array | None = None  # K x 2: of each object's selection by point and by box


def score_frame(
    proposals: "Proposals | Candidates", ground_truth: GroundTruth, with_selection: bool = True
) -> FrameScore:
    """Compare `proposals` with `ground_truth`, in one pass over the pixels.

    With `with_selection`, each object also prompts a selection, unless `proposals` are mere `Candidates`.

    Raises:
        ValueError: If the masks and the ground truth differ in size.
    """
    candidates = proposals if isinstance(proposals, Candidates) else Candidates.from_proposals(proposals)
    box_ious = compute_box_ious(np.reshape(candidates.boxes, (-1, 4)), ground_truth.boxes)
    if candidates.masks is None:
        return FrameScore(ground_truth.ids, box_ious, None, np.ones(len(box_ious), bool), candidates.scores, None)
    region_overlaps = candidates.masks.compute_region_overlaps(ground_truth.objects)
    intersections = region_overlaps @ ground_truth.objects.membership.T
    areas = region_overlaps @ ~ground_truth.ignored
    mask_ious = intersections / (areas[:, None] + ground_truth.areas - intersections)
    is_evaluated = 2 * areas >= region_overlaps.sum(axis=1)
    overlap = None
    if (objects := candidates.objects) is not None:
        overlap = _compute_overlap_metrics(intersections[objects], areas[objects], ground_truth.areas)
    selection_ious = None
    if with_selection and not isinstance(proposals, Candidates):
        selection_ious = score_selections(proposals, ground_truth)
    return FrameScore(
        ground_truth.ids, box_ious, mask_ious, is_evaluated, candidates.scores, overlap, objects, selection_ious
    )


def compute_box_ious(first: Array, second: Array) -> Array:
    """Return the N x K IoUs of N x 4 and K x 4 boxes (x0, y0, x1, y1)."""
    first, second = first[:, None].astype(float), second[None].astype(float)
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    intersections = sides.clip(0).prod(axis=2)
    area_sums = sum((boxes[..., 2:] - boxes[..., :2]).prod(axis=2) for boxes in (first, second))
    return intersections / (area_sums - intersections)


def _compute_overlap_metrics(intersections: Array, areas: Array, true_areas: Array) -> tuple[float, float, float]:
    """Dave, Tokmakov and Ramanan 2019: match masks one to one by F-measure, then count the matched pixels."""
    pairs = linear_sum_assignment(2 * intersections / (areas[:, None] + true_areas), maximize=True)
    matched_area, predicted_area, true_area = intersections[pairs].sum(), areas.sum(), true_areas.sum()
    return (
        matched_area / predicted_area if predicted_area else 1.0,
        matched_area / true_area if true_area else 1.0,
        2 * matched_area / (predicted_area + true_area) if predicted_area + true_area else 1.0,
    )
