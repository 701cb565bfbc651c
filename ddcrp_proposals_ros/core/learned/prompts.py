"""Inference of an object from a point or a box, and of whether a mask covers several objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..mlp import Mlp, predict_logits, sigmoid
from ..prompts import Box, BoxPieces, InferredMask, compute_box_overlaps, maximize_expected_iou
from ..sampler.segments import Segments
from ..superpixels.extraction import Superpixels
from . import channels, columns, features
from .scales import Scale

PROMPT_FEATURE_COUNT = 25
SPLIT_FEATURE_COUNT = 12

_BOX_SHARPNESS = 10.0  # the log likelihood of a box prompt per unit of IoU with a candidate's box
_MIN_OBJECTNESS, _MIN_POINT_SCORE = 0.2, 0.1  # a point below both is on the background
_SCORE_SLOPE, _SCORE_MIDPOINT = 10.0, 0.5  # a logistic fit, on COCO, OSD and HOTS
_DESCRIPTOR_INPUTS = [channels.OBJECTNESS, channels.ANNOTATED_CLASS, channels.MASK_QUALITY, columns.ON_SUPPORT]


def _calibrate_score(mask: InferredMask) -> InferredMask:
    """Convert the score from the expected IoU to the probability of IoU >= 0.5."""
    return mask._replace(score=float(sigmoid(np.array(_SCORE_SLOPE * (mask.score - _SCORE_MIDPOINT)))))


@dataclass(frozen=True)
class LearnedPromptModel:
    """Implements `prompts.PromptModel`."""

    superpixels: Superpixels
    finest_scale: Scale
    pixels_per_cell: tuple[float, float]
    partitions: Array
    candidates: Segments
    scores: Array
    qualities: Array
    point_mlp: Mlp
    box_mlp: Mlp
    split_mlp: Mlp

    def infer_from_point(self, superpixel: int) -> InferredMask | None:
        """Return the object that contains `superpixel`, or None if that is background or ignored."""
        objectness = self.finest_scale.descriptors[superpixel, channels.OBJECTNESS]
        best_score = (self.scores * self._membership[:, superpixel]).max(initial=0)
        if objectness < _MIN_OBJECTNESS and best_score < _MIN_POINT_SCORE:
            return None
        if superpixel == self.superpixels.ignored_label:
            return None
        indices, rows = self.compute_point_features(superpixel)
        probabilities = np.where(indices == superpixel, 1, sigmoid(predict_logits(self.point_mlp, rows)[:, 0]))
        selected, expected_iou = maximize_expected_iou(probabilities, self.superpixels.areas[indices])
        members = np.zeros(len(self.superpixels), bool)
        members[indices[selected]] = True
        return _calibrate_score(InferredMask.from_members(members, self.superpixels, expected_iou))

    def infer_from_box(self, box: Box) -> InferredMask | None:
        """Return the object whose bounding box is `box`, or None if all of that is ignored."""
        pieces = BoxPieces.from_box(self.superpixels, box)
        if not len(pieces.values):
            return None
        logits = predict_logits(self.box_mlp, self.compute_box_features(pieces))
        return _calibrate_score(pieces.infer_mask(sigmoid(logits[:, 0])))

    def predict_split(self, membership: Array) -> Array:
        """Return the probability that each mask (N x S bool) covers more than one object."""
        return sigmoid(predict_logits(self.split_mlp, self.compute_split_features(membership))[:, 0].astype(float))

    def compute_point_features(self, superpixel: int) -> tuple[Array, Array]:
        """Return the indices of the superpixels that may belong to the object, and their features."""
        box, embeddings = self._predicted_boxes[superpixel], self._embeddings
        likelihoods = self._membership[:, superpixel] * self.qualities
        inside_fractions = compute_box_overlaps(self.superpixels.boxes, box)[1]
        is_possible = (np.square(embeddings - embeddings[superpixel]).sum(axis=1) < 1) | (inside_fractions > 0)
        is_possible |= likelihoods @ self._membership > 0.05
        indices = np.flatnonzero(is_possible & (np.arange(len(embeddings)) != self.superpixels.ignored_label))
        return indices, self._compute_features(indices, inside_fractions[indices], box, likelihoods, superpixel)

    def compute_box_features(self, pieces: BoxPieces) -> Array:
        """Return a row per piece."""
        corners = np.array(pieces.box, np.float32)
        indices, inside_areas, rows = pieces.group_by_superpixel()
        inside_fractions = inside_areas / self.superpixels.areas[indices]
        likelihoods = np.exp(_BOX_SHARPNESS * (compute_box_overlaps(self._candidate_boxes, corners)[0] - 1))
        agreement = compute_box_overlaps(self._predicted_boxes[indices], corners)[0]
        reference = indices[((agreement + 0.01) ** 2 * inside_fractions * inside_areas**0.2).argmax()]
        piece_features = self._compute_features(indices, inside_fractions, corners, likelihoods, reference)[rows]
        piece_features[:, -1] = pieces.squared_radii / 2
        return piece_features

    def compute_split_features(self, membership: Array) -> Array:
        """Return a row per mask: its two best disjoint parts, how the samples divide it, and its homogeneity."""
        weighted = (membership * self.superpixels.areas).astype(np.float32)
        areas, rows = weighted.sum(axis=1, keepdims=True), np.arange(len(membership))
        # The appended empty candidate is the best part of a mask that has none.
        candidates, scores = np.pad(self._membership, ((0, 1), (0, 0))), np.append(self.scores, 0)
        candidate_areas = np.append(self.candidates.areas, 1)
        overlaps = weighted @ candidates.T
        shares, ious = overlaps / areas, overlaps / (areas + candidate_areas - overlaps)
        part_scores = scores * ((overlaps > 0.6 * candidate_areas) & (shares > 0.08) & (shares < 0.88))
        first = part_scores.argmax(axis=1)
        other_scores = part_scores * ((weighted * candidates[first]) @ candidates.T < 0.25 * overlaps)
        second = other_scores.argmax(axis=1)
        part_columns = [
            column
            for values, index in ((part_scores, first), (other_scores, second))
            for column in (values[rows, index], shares[rows, index] * (values[rows, index] > 0))
        ]

        fractions, descriptors = weighted / areas, self.finest_scale.descriptors
        embedding_variance = fractions @ np.square(self._embeddings).sum(axis=1)
        embedding_variance -= np.square(fractions @ self._embeddings).sum(axis=1)
        box_variance = (
            fractions @ np.square(self._predicted_boxes) - np.square(fractions @ self._predicted_boxes)
        ).sum(1)
        partitions = self.partitions[:: len(self.partitions) // 8 + 1]
        purity = [[np.square(np.bincount(labels, row)).sum() for labels in partitions] for row in fractions]
        return np.column_stack(
            [
                *part_columns,
                (scores * ious**4).max(axis=1),
                np.reshape(purity, (len(rows), len(partitions))).mean(axis=1),
                np.sqrt(embedding_variance.clip(0)),
                np.sqrt((box_variance / areas[:, 0]).clip(0, 4)),
                np.log(areas / self.superpixels.labels.size) / 4 + 1,
                fractions @ descriptors[:, [channels.OBJECTNESS, channels.MASK_QUALITY, columns.INTERIOR_BOUNDARY]],
            ]
        ).astype(np.float32)

    def _compute_features(
        self, indices: Array, inside_fractions: Array, box: Array, likelihoods: Array, reference: int
    ) -> Array:
        """`likelihoods` are those of the prompt under each candidate. The superpixel `reference` is on the object."""
        descriptors, embeddings = self.finest_scale.descriptors, self._embeddings[indices]
        areas, membership = self.superpixels.areas[indices], self._membership[:, indices]
        weights = likelihoods * (self.qualities + 0.02) * np.sqrt(self.candidates.support)
        sharp_weights = weights * likelihoods**2
        marginals = weights @ membership / (weights.sum() + 1e-9)
        sharp_marginals = sharp_weights @ membership / (sharp_weights.sum() + 1e-18)

        agreement, predicted_inside = compute_box_overlaps(self._predicted_boxes[indices], box)
        distances = np.linalg.norm(embeddings - self._embeddings[reference], axis=1)
        mean_weights = (
            areas * inside_fractions * (agreement**2 + 1e-3) * (sigmoid(4 - 6 * np.minimum(distances, 5)) + marginals)
        )
        mean_weights /= mean_weights.sum() + 1e-9
        size = np.maximum(box[2:] - box[:2], 1)
        centroids = self.superpixels.moments[indices, 1:3] / areas[:, None] + 0.5
        offsets = np.minimum(np.abs(2 * centroids - box[:2] - box[2:]) / size, 2)
        depths = descriptors[indices, columns.POINT + 2]
        mean_depth = mean_weights @ depths / (mean_weights @ (depths > 0) + 1e-9)
        depth_offsets = (depths - mean_depth) * (depths * mean_depth > 0) / (0.05 * mean_depth + 1e-9)

        rows = np.empty((PROMPT_FEATURE_COUNT, len(indices)), np.float32)
        rows[:4] = marginals, sharp_marginals, distances, np.linalg.norm(embeddings - mean_weights @ embeddings, axis=1)
        rows[4:8] = agreement, predicted_inside, inside_fractions, np.sqrt(np.minimum(areas / size.prod(), 4))
        rows[8:12] = (
            offsets.max(axis=1),
            np.linalg.norm(offsets, axis=1),
            agreement / (agreement.max() + 1e-6),
            depths > 0,
        )
        rows[12], rows[13:17] = (
            depth_offsets / (1 + np.abs(depth_offsets)),
            descriptors[indices][:, _DESCRIPTOR_INPUTS].T,
        )
        rows[17], rows[18] = descriptors[indices, features.EMBEDDING_SPREAD], likelihoods.max(initial=0) ** 0.25
        rows[19], rows[20] = np.log(size.prod() / self.superpixels.labels.size) / 4 + 1, agreement.max()
        rows[21], rows[22] = min(marginals @ areas / size.prod(), 2), descriptors[reference, channels.MASK_QUALITY]
        rows[23], rows[24] = size.min() / size.max(), 0  # the last is a piece's ring
        return np.ascontiguousarray(rows.T)

    @cached_property
    def _membership(self) -> Array:
        return self.candidates.compute_membership(len(self.superpixels)).astype(np.float32)

    @cached_property
    def _candidate_boxes(self) -> Array:
        return self.candidates.compute_boxes(self.superpixels.boxes)

    @cached_property
    def _embeddings(self) -> Array:
        return self.finest_scale.descriptors[:, : channels.EMBEDDING_SIZE].copy()

    @cached_property
    def _predicted_boxes(self) -> Array:
        """Each superpixel's estimate of its object's box."""
        x, y = self.pixels_per_cell
        return self.finest_scale.descriptors[:, channels.BOX : channels.BOX + 4] * np.array([-x, -y, x, y], np.float32)
