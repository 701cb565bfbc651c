"""Adding one frame's evidence and points to the hypotheses, and starting new ones."""

import numpy as np

from ..arrays import Array
from .association import FRONT_FRACTION, Association
from .hypothesis import Hypothesis
from .observation import MIN_CELL_COUNT
from .point_kernels import vote_on_points
from .table import HypothesisTable
from .transforms import remove_translation

_MIN_FUSION_IOU = 0.5
_MIN_FUSION_WEIGHT = 0.5  # of the matching views since the last fusion
_MAX_FUSIONS = 6  # per frame
_MIN_NEGATIVE_AREA = 0.35  # of an object's largest view; a smaller view without a proposal is no evidence against it
_MAX_NEW_IOU = 0.7  # with an existing hypothesis
_MIN_ALTERNATIVE_SCORE = 0.25  # of a proposal that is not among `objects`
_MAX_NEW_ALTERNATIVES = 2  # per frame
_MAX_INHERITED_WEIGHT = 8.0


def fuse_matches(table: HypothesisTable, association: Association, to_camera: Array) -> list[Hypothesis]:
    """Add the frame's evidence to the hypotheses in view, and its points to the matched ones that need them most.

    `to_camera` is H x 4 x 4, from each hypothesis's local frame. Returns the hypotheses that received points.
    """
    observation, grid = association.observation, association.observation.grid
    camera_positions = -(to_camera[:, None, :3, 3] @ to_camera[:, :3, :3])[:, 0]
    distances = np.linalg.norm(camera_positions, axis=1).clip(1e-6)
    directions = (camera_positions / distances[:, None]).tolist()
    mask_areas = np.append(observation.areas, 0)[association.mask_indices]
    columns = association.areas, association.visible_fractions, association.evidence, association.match_ious, mask_areas
    priorities = {}
    for row, (area, visible_fraction, evidence, iou, mask_area) in enumerate(np.column_stack(columns).tolist()):
        if area < MIN_CELL_COUNT / 2:
            continue
        hypothesis = association.hypotheses[row]
        weight = hypothesis.register_view(directions[row], mask_area)
        # A partial or distant view is weak evidence.
        hypothesis.max_area = max(hypothesis.max_area, area)
        relative_area = area / hypothesis.max_area
        if evidence or not hypothesis.is_confirmed or relative_area > _MIN_NEGATIVE_AREA:
            hypothesis.add_evidence(evidence, weight * min(1, visible_fraction / FRONT_FRACTION, 2.5 * relative_area))
        if iou >= _MIN_FUSION_IOU and evidence >= 0.3 * hypothesis.score:
            table.record_observation(hypothesis, observation.stamp, observation.frame_index)
            hypothesis.unfused_weight += weight
            if hypothesis.unfused_weight >= _MIN_FUSION_WEIGHT and not hypothesis.free_frame_count:
                urgency = (1 + 3 / hypothesis.fusion_count) * (1 if hypothesis.is_selected else 0.3)
                priorities[row] = hypothesis.unfused_weight * hypothesis.score * urgency

    fused, rows = [], sorted(priorities, key=priorities.__getitem__, reverse=True)[:_MAX_FUSIONS]
    is_contained = association.find_contained_objects()
    for row, to_local in zip(rows, np.linalg.inv(to_camera[rows])):
        hypothesis, mask_index = association.hypotheses[row], association.mask_indices[row]
        members = observation.membership[mask_index]
        weight = min(hypothesis.unfused_weight, 1.0)
        vote_on_points(grid, to_camera[row], hypothesis.cloud, members, weight)
        merged_rows = [other for other in is_contained[:, mask_index].nonzero()[0].tolist() if other != row]
        if hypothesis.is_confirmed and merged_rows:
            # A mask that merges two objects supports a hypothesis of its own, and must not grow either of them.
            members = members & (association.coverage[merged_rows].sum(axis=0) <= association.coverage[row])
        cloud = observation.extract_cloud(members, to_local, weight)
        hypothesis.fuse_cloud(cloud, distances[row] / grid.intrinsics[0])
        if len(hypothesis.cloud):
            fused.append(hypothesis)
        else:
            table.remove_hypothesis(hypothesis)
            association.exclude_row(row)
    return fused


def create_hypotheses(
    table: HypothesisTable, association: Association, camera_pose: Array, min_area: float
) -> list[Hypothesis]:
    """Start a hypothesis for each object, and for the best other proposals, that no hypothesis matches.

    Masks of fewer than `min_area` cells are skipped.
    """
    observation = association.observation
    count, object_count = len(observation.proposal_indices), observation.object_count
    is_new = np.ones(len(observation.scores) + 1, bool)
    is_new[association.mask_indices[association.match_ious >= _MIN_FUSION_IOU]] = False
    is_new = (is_new[:count] | (association.find_contained_objects()[:, :count].sum(axis=0) > 1)) & (
        observation.areas[:count] >= min_area
    )
    is_new[object_count:] &= observation.scores[object_count:count] >= _MIN_ALTERNATIVE_SCORE
    is_new &= association.ious[association.areas > 0, :count].max(axis=0, initial=0) < _MAX_NEW_IOU
    indices = np.flatnonzero(is_new)[: np.count_nonzero(is_new[:object_count]) + _MAX_NEW_ALTERNATIVES]

    weights = np.array([hypothesis.weight for hypothesis in association.hypotheses])
    rotation, created = remove_translation(camera_pose), {}
    for index in indices.tolist():
        cloud, area = (
            observation.extract_cloud(observation.membership[index], rotation),
            float(observation.areas[index]),
        )
        if not len(cloud):
            continue
        offset = np.ones(len(cloud), np.float32) @ cloud[:, :3] / len(cloud)
        cloud[:, :3] -= offset
        distance = float(np.linalg.norm(offset))
        # The earlier views of this surface did not propose the mask, which is evidence against it.
        earlier_weight = weights[association.intersections[:, index] > 0.4 * area].max(initial=0)
        hypothesis = table.add_hypothesis(observation.stamp, 0.5 + 0.5 * min(_MAX_INHERITED_WEIGHT, earlier_weight))
        table.poses[hypothesis.slot] = np.eye(4)
        table.poses[hypothesis.slot, :3, 3] = camera_pose[:3, 3] + offset
        table.record_observation(hypothesis, observation.stamp, observation.frame_index)
        hypothesis.fuse_cloud(cloud, distance / observation.grid.intrinsics[0])
        hypothesis.max_area = area
        weight = hypothesis.register_view((-offset / distance).tolist(), area)
        hypothesis.add_evidence(float(observation.scores[index]), weight)
        created[index] = hypothesis
    if created:
        association.add_hypotheses(list(created.values()), list(created))
    return list(created.values())
