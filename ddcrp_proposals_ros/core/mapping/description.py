"""The boxes and best views of the confirmed objects, refreshed within a fixed budget per frame."""

import math

import numpy as np

from ..arrays import Array
from .association import FRONT_FRACTION, Association
from .hypothesis import Hypothesis
from .observation import Observation
from .scene_object import crop_view
from .table import HypothesisTable
from .transforms import transform_points

_MAX_BOX_REFITS = 3  # per frame
_VIEW_IMPROVEMENT = 1.2  # by which a view's quality must exceed the stored one's
_TRUNCATED_VIEW_QUALITY = 0.3
_BASE_ESTIMATE_COUNT = 3
# A frame's first `box_3d` detects its planes, which costs as much as several boxes, so base levels come in batches.
_BASE_FRAME_INTERVAL, _MAX_BASE_ESTIMATES = 4, 3


def update_descriptions(table: HypothesisTable, association: Association, to_camera: Array) -> None:
    """Give each confirmed hypothesis in view a box and a best view, and improve those that are most out of date."""
    observation, confirmed, matches = association.observation, [], []
    for row, hypothesis in enumerate(association.hypotheses):
        if hypothesis.is_confirmed:
            confirmed.append(hypothesis)
            if (index := association.get_proposal_index(row)) is not None:
                visibility = min(1.0, association.visible_fractions[row] / FRONT_FRACTION)
                _update_view(hypothesis, observation, index, association.evidence[row] * visibility)
                matches.append((hypothesis, index))

    if observation.frame_index % _BASE_FRAME_INTERVAL == _BASE_FRAME_INTERVAL - 1:
        for hypothesis, index in sorted(matches, key=lambda match: len(match[0].base_levels))[:_MAX_BASE_ESTIMATES]:
            if len(hypothesis.base_levels) < _BASE_ESTIMATE_COUNT:
                to_local = np.linalg.inv(to_camera @ table.poses[hypothesis.slot])
                box, base_level = observation.proposals.box_3d(index), math.inf
                if box is not None:
                    base_level = transform_points(to_local, box.center - box.rotation[:, 2] * box.size[2] / 2)[2]
                hypothesis.base_levels.append(base_level)
                hypothesis.box_age += 1

    for rank, hypothesis in enumerate(sorted(confirmed, key=lambda item: -item.box_age)):
        if hypothesis.box is None or (hypothesis.box_age and rank < _MAX_BOX_REFITS):
            hypothesis.update_box()


def _update_view(hypothesis: Hypothesis, observation: Observation, index: int, evidence: float) -> None:
    proposals = observation.proposals
    (left, top, right, bottom), (height, width) = proposals.working_boxes[index].tolist(), proposals.frame.shape
    is_truncated = min(left, top, width - right, height - bottom) <= 0
    quality = evidence * math.sqrt(proposals.working_areas[index]) * (_TRUNCATED_VIEW_QUALITY if is_truncated else 1)
    if hypothesis.best_view is None or quality > _VIEW_IMPROVEMENT * hypothesis.view_quality:
        hypothesis.best_view, hypothesis.view_quality = crop_view(proposals, index, observation.stamp), quality
        hypothesis.snapshot = None
