"""The quality of a `SceneMap` on a posed sequence whose labels identify the same objects in every frame."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ...core.arrays import Array
from ...core.geometry.boxes import Box3D
from ...core.mapping import SceneMap, SceneObject
from ...core.mapping.transforms import transform_points
from ...core.proposals import Proposals
from .summary import Summary
from .tracking_metrics import match_labels_to_objects

REFERENCE_VOXEL_SIZE = 0.005  # metres
MIN_REFERENCE_FRAMES = 3  # in which a label must cover a voxel
MATCH_DISTANCE = 0.012  # metres between two points that match
MIN_PRECISION = 0.7  # of a map object's points must match a reference for it to belong to the reference
MIN_COVERAGE = 0.5  # of a reference's points must match the map object
MIN_BOX_OBSERVATIONS = 10  # box changes count after this many observations


@dataclass(frozen=True)
class MapScore:
    """The counts of one sequence."""

    object_count: int  # labelled objects with a reference cloud
    unique_count: int  # those to which exactly one map object belongs, and it covers them
    duplicate_count: int  # map objects that belong to a reference, beyond the first
    unmatched_count: int  # map objects that belong to no reference; unlabelled objects are among them
    detection_count: int  # (frame, label) pairs that an entry of `objects` matches
    modal_id_count: int  # those with the label's most frequent non-zero id
    center_changes: list[float]  # metres between consecutive frames, for the map objects that belong to a reference
    side_changes: list[float]  # the largest of the three


def score_scene_map(frames: Iterable[tuple[Proposals, Array, Array]], scene_map: SceneMap) -> MapScore:
    """Update `scene_map` with each (proposals, 4 x 4 camera pose, H x W labels), and compare it with the labels."""
    voxel_sets: dict[int, list[Array]] = defaultdict(list)
    id_counts: dict[int, Counter[int]] = defaultdict(Counter)
    box_changes: dict[int, list[tuple[float, float]]] = defaultdict(list)
    previous_boxes: dict[int, Box3D] = {}
    for proposals, camera_pose, labels in frames:
        ids = scene_map.update(proposals, camera_pose)
        for label, index in match_labels_to_objects(proposals, labels).items():
            id_counts[label][int(ids[index])] += 1
        for label, voxels in _voxelise_labels(proposals.cloud, camera_pose, labels).items():
            voxel_sets[label].append(voxels)
        objects = [
            scene_object for scene_object in scene_map.objects if scene_object.observation_count >= MIN_BOX_OBSERVATIONS
        ]
        for scene_object in objects:
            if previous := previous_boxes.get(scene_object.id):
                center_change = float(np.linalg.norm(scene_object.box.center - previous.center))
                box_changes[scene_object.id].append(
                    (center_change, float(np.abs(scene_object.box.size - previous.size).max()))
                )
        previous_boxes = {scene_object.id: scene_object.box for scene_object in objects}

    references = [points for points in map(_build_reference, voxel_sets.values()) if len(points)]
    members = [_find_members(reference, scene_map.objects) for reference in references]
    member_ids = {object_id for coverages in members for object_id in coverages}
    changes = [change for object_id in member_ids for change in box_changes[object_id]]
    return MapScore(
        object_count=len(references),
        unique_count=sum(len(coverages) == 1 and max(coverages.values()) >= MIN_COVERAGE for coverages in members),
        duplicate_count=sum(max(len(coverages) - 1, 0) for coverages in members),
        unmatched_count=len(scene_map.objects) - len(member_ids),
        detection_count=sum(counts.total() for counts in id_counts.values()),
        modal_id_count=sum(max(count * bool(key) for key, count in counts.items()) for counts in id_counts.values()),
        center_changes=[center_change for center_change, _ in changes],
        side_changes=[side_change for _, side_change in changes],
    )


def summarise_map_scores(scores: Sequence[MapScore]) -> Summary:
    """Pool the scores of sequences. Box changes are 90th percentiles in metres, and absent without such a box."""
    summary: Summary = {
        "objects": sum(score.object_count for score in scores),
        "once": sum(score.unique_count for score in scores),
        "duplicates": sum(score.duplicate_count for score in scores),
        "unmatched": sum(score.unmatched_count for score in scores),
    }
    if detection_count := sum(score.detection_count for score in scores):
        summary["id_consistency"] = sum(score.modal_id_count for score in scores) / detection_count
    if center_changes := [change for score in scores for change in score.center_changes]:
        summary["center_change"] = float(np.percentile(center_changes, 90))
        summary["side_change"] = float(np.percentile([change for score in scores for change in score.side_changes], 90))
    return summary


def _voxelise_labels(cloud: Array, camera_pose: Array, labels: Array) -> dict[int, Array]:
    """Return the distinct voxel indices (N x 3) that each label covers."""
    is_labelled = (labels > 0) & np.isfinite(cloud[..., 2])
    voxels = np.floor(transform_points(camera_pose, cloud[is_labelled]) / REFERENCE_VOXEL_SIZE).astype(np.int64)
    values = labels[is_labelled]
    return {label: _count_voxels(voxels[values == label])[0] for label in np.unique(values).tolist()}


def _count_voxels(voxels: Array) -> tuple[Array, Array]:
    """Return the distinct rows and their counts. `np.unique` is ten times as slow on rows as on flat indices."""
    offsets = voxels - voxels.min(axis=0)
    keys = np.ravel_multi_index(tuple(offsets.T), offsets.max(axis=0) + 1)
    _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return voxels[indices], counts


def _build_reference(voxel_sets: list[Array]) -> Array:
    voxels, frame_counts = _count_voxels(np.concatenate(voxel_sets))
    return (voxels[frame_counts >= MIN_REFERENCE_FRAMES] + 0.5) * REFERENCE_VOXEL_SIZE


def _find_members(reference: Array, objects: list[SceneObject]) -> dict[int, float]:
    """Return, by id, the fraction of `reference` that each map object belonging to it covers."""
    return {
        scene_object.id: _compute_match_fraction(reference, scene_object.points)
        for scene_object in objects
        if _compute_match_fraction(scene_object.points, reference) >= MIN_PRECISION
    }


def _compute_match_fraction(points: Array, targets: Array) -> float:
    return float(np.isfinite(cKDTree(targets).query(points, distance_upper_bound=MATCH_DISTANCE)[0]).mean())
