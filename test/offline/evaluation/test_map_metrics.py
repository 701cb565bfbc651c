"""The map metrics against a map with known faults, and the default model's map against the metrics."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.geometry import DATA_DIRECTORY, requires_data
from support.labelled_proposals import create_labelled_proposals

from ddcrp_proposals_ros import Proposer, SceneMap
from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.evaluation.map_metrics import score_scene_map, summarise_map_scores
from ddcrp_proposals_ros.offline.scenes import generate_sequence, on_table, orbit_camera, sample_table_solids


def test_metrics_count_duplicates_omissions_and_id_switches():
    frames = []
    for camera in orbit_camera(12, (320, 240), arc=0.5):
        proposals = create_labelled_proposals(on_table(sample_table_solids(), camera))
        frames.append((proposals, camera.pose, proposals.labels))
    scene_map = SceneMap()
    assert score_scene_map(frames, scene_map).unique_count == 5

    duplicated, displaced, partial, *correct = scene_map.objects
    objects = [
        duplicated,
        replace(duplicated, id=99),
        replace(displaced, points=displaced.points + 0.05),
        replace(partial, points=partial.points[:3]),
        *correct,
    ]
    id_rows = iter([[0, 2, 3, 4, 9]] * 3 + [[0, 2, 3, 4, 5]] * 9)
    faulty_map = SimpleNamespace(objects=objects, update=lambda *_: np.array(next(id_rows)))
    expected = {"objects": 5, "once": 2, "duplicates": 1, "unmatched": 1, "id_consistency": 45 / 60}
    summary = summarise_map_scores([score_scene_map(frames, faulty_map)])
    assert summary == pytest.approx(expected | {"center_change": 0, "side_change": 0})


def test_default_model_maps_generated_sequence():
    proposer = Proposer()
    frames = (
        (proposer.propose(frame.rgb, frame.depth, frame.intrinsics), frame.camera_pose, frame.labels)
        for frame in generate_sequence(16, size=(320, 240))
    )
    summary = summarise_map_scores([score_scene_map(frames, SceneMap())])
    assert (summary["objects"], summary["once"], summary["duplicates"]) == (5, 5, 0)
    assert summary["id_consistency"] >= 0.97
    assert max(summary["center_change"], summary["side_change"]) <= 0.005


@requires_data
def test_ids_and_boxes_are_stable_in_real_sequence():
    proposer = Proposer()
    frames = (
        (proposer.propose(*frame.read_inputs()), frame.camera_pose, frame.read_labels())
        for frame in read_dataset(DATA_DIRECTORY / "sequences/ycbv_bop_0052")
    )
    summary = summarise_map_scores([score_scene_map(frames, SceneMap())])
    assert summary["id_consistency"] >= 0.97
    assert max(summary["center_change"], summary["side_change"]) <= 0.005
