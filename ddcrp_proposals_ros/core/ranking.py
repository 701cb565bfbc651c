"""Ranking of scored candidates, and the choice of the non-overlapping objects among them."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .config import Config
from .sampler.segments import Segments
from .suppression import suppress_sparse_masks
from .timing import timed_stage


class ScoredCandidates(NamedTuple):
    segments: Segments
    scores: Array
    priorities: Array  # the order of non-maximum suppression, highest first


class RankedCandidates(NamedTuple):
    """Candidates by descending score."""

    segments: Segments
    scores: Array
    is_object: Array  # whether each is in the non-overlapping instance segmentation


def argsort_descending(values: Array) -> Array:
    """Return the indices that sort `values` in descending order. Ties keep their order."""
    return np.argsort(-values, kind="stable")


def suppress_segments(segments: Segments, order: Array, superpixel_areas: Array, max_iou: float) -> Array:
    """Return the indices in `order` that non-maximum suppression keeps. `max_iou` 0 keeps disjoint segments."""
    return order[suppress_sparse_masks(segments.spans[order], segments.members, superpixel_areas, max_iou)]


@timed_stage("selection")
def rank_candidates(candidates: ScoredCandidates, superpixel_areas: Array, config: Config) -> RankedCandidates:
    """Apply non-maximum suppression, mark the non-overlapping objects, and sort by descending score."""
    segments, scores, priorities = candidates
    indices = argsort_descending(priorities)
    if config.suppress:
        indices = suppress_segments(segments, indices, superpixel_areas, config.suppression_iou)
    is_object = np.zeros(len(scores), bool)
    is_object[suppress_segments(segments, indices[scores[indices] >= config.object_score], superpixel_areas, 0)] = True
    indices = indices[argsort_descending(scores[indices])]
    return RankedCandidates(segments[indices], scores[indices], is_object[indices])
