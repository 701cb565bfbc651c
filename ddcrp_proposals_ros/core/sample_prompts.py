"""Inference from prompts by votes of the samples and candidates, for models without MLPs for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array
from .mlp import sigmoid
from .prompts import Box, BoxPieces, InferredMask, compute_box_overlaps
from .ranking import ScoredCandidates
from .superpixels.extraction import Superpixels

_MIN_POINT_SCORE = 0.02  # a point whose candidates all score less is on the background
_MAX_SAMPLE_COUNT = 22  # more change a box's mask little
_MIN_CONTAINMENT = 0.8  # of a segment's area, for it to count as inside a box
_MIN_PART_FRACTION = 0.15  # of a mask's area; a smaller second segment is boundary noise

# A logistic regression of whether a pixel in an object's box is on the object, fitted to generated scenes,
# model-labelled photos, OSD and HOTS.
_INTERCEPT, _CONTAINMENT_WEIGHT, _SAMPLE_WEIGHT, _CANDIDATE_WEIGHT, _RADIUS_WEIGHT = 0.35, 0.68, 2.32, 3.77, -0.69


@dataclass(frozen=True)
class SamplePromptModel:
    """Implements `prompts.PromptModel`."""

    superpixels: Superpixels
    partitions: Array  # K x S segment labels
    candidates: ScoredCandidates
    scores_are_probabilities: bool

    def infer_from_point(self, superpixel: int) -> InferredMask | None:
        """Return the score-weighted majority of the candidates that contain `superpixel`, or None for background."""
        indices = np.flatnonzero(self._membership[:, superpixel])
        scores = self.candidates.scores[indices]
        if scores.max(initial=0) <= _MIN_POINT_SCORE * self.scores_are_probabilities:
            return None
        members = np.einsum("n,ns->s", scores, self._membership[indices]) > scores.sum() / 2
        return InferredMask.from_members(members, self.superpixels, float(scores.max()))

    def infer_from_box(self, box: Box) -> InferredMask | None:
        """The score is the mask's expected IoU with the object."""
        pieces = BoxPieces.from_box(self.superpixels, box)
        if not len(pieces.values):
            return None
        indices, inside_areas, rows = pieces.group_by_superpixel()
        corners = np.array(box)
        logits = self._score_by_samples(indices, inside_areas, corners)
        logits += _CANDIDATE_WEIGHT * self._score_by_candidates(indices, corners)
        return pieces.infer_mask(sigmoid(_INTERCEPT + logits[rows] + _RADIUS_WEIGHT * pieces.squared_radii))

    def predict_split(self, membership: Array) -> Array:
        """Return the fraction of the samples that divide each mask into at least two large parts."""
        probabilities = np.empty(len(membership))
        sample_count, superpixel_count = self.partitions.shape
        offsets = np.arange(sample_count)[:, None] * superpixel_count
        for index, members in enumerate(map(np.flatnonzero, membership)):
            areas = self.superpixels.areas[members]
            labels = (self.partitions[:, members] + offsets).ravel()
            part_areas = np.bincount(labels, np.tile(areas, sample_count), self.partitions.size)
            is_large = part_areas.reshape(sample_count, -1) >= _MIN_PART_FRACTION * areas.sum()
            probabilities[index] = np.mean(np.count_nonzero(is_large, axis=1) > 1)
        return probabilities

    def _score_by_samples(self, indices: Array, inside_areas: Array, corners: Array) -> Array:
        """In each sample, the object is the union of the segments inside the box. Return logit terms for `indices`."""
        all_labels, segment_areas = self._sampled_segments
        labels = all_labels[:, indices]
        containment = np.bincount(labels.ravel(), np.tile(inside_areas, len(labels)))[labels] / segment_areas[labels]
        votes = (containment > _MIN_CONTAINMENT) & (inside_areas > self.superpixels.areas[indices] / 2)
        signs = np.array([-1, -1, 1, 1], np.int32)  # with these, the box of a union is a maximum
        sides = np.where(votes[:, None], (self.superpixels.boxes[indices] * signs).T, np.int32(-(1 << 20)))
        ious = compute_box_overlaps((sides.max(axis=2) * signs).astype(float), corners)[0]
        mean_containment = containment.mean(axis=0)
        mean_containment -= np.average(mean_containment, weights=inside_areas)
        return _CONTAINMENT_WEIGHT * mean_containment + _SAMPLE_WEIGHT * _pool_votes(votes, ious**8, ious)

    def _score_by_candidates(self, indices: Array, corners: Array) -> Array:
        ious = compute_box_overlaps(self._candidate_boxes, corners)[0]
        rows = np.flatnonzero(ious >= 0.6 * ious.max(initial=0))  # the others have negligible weight
        weights = ious[rows] ** 12 * (self.candidates.scores[rows] + 0.02)
        return _pool_votes(self._membership[rows][:, indices], weights, ious)

    @cached_property
    def _membership(self) -> Array:
        return self.candidates.segments.compute_membership(len(self.superpixels))

    @cached_property
    def _candidate_boxes(self) -> Array:
        return self.candidates.segments.compute_boxes(self.superpixels.boxes)

    @cached_property
    def _sampled_segments(self) -> tuple[Array, Array]:
        """K x S segment labels that differ between samples, and each label's area."""
        partitions = self.partitions[:: -(-len(self.partitions) // _MAX_SAMPLE_COUNT)]
        labels = partitions + np.arange(len(partitions))[:, None] * partitions.shape[1]
        return labels, np.bincount(labels.ravel(), np.tile(self.superpixels.areas, len(labels)))


def _pool_votes(votes: Array, weights: Array, box_ious: Array) -> Array:
    """Return the weighted mean of N x S votes, from -0.5 to 0.5, and nearer 0 the worse the best box fits."""
    return (np.einsum("n,ns->s", weights, votes) / (weights.sum() + 1e-30) - 0.5) * box_ious.max(initial=0) ** 4
