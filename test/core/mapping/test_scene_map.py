"""The scene map on generated scenes, with proposals made from their labels."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.labelled_proposals import create_labelled_proposals

from ddcrp_proposals_ros import CameraModel, SceneMap
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.mapping.transforms import create_yaw_transform, transform_points
from ddcrp_proposals_ros.offline.scenes import CYLINDER, Camera, on_table, orbit_camera, sample_table_solids, standing

SIZE = 160, 120
SOLIDS = sample_table_solids(0)
CAMERAS = orbit_camera(40, SIZE)
FRONT = CAMERAS[0]
RED, BLUE, GREY = (200, 40, 40), (40, 70, 190), (90, 90, 90)
PAIR = [standing((0.08, 0.08, 0.1), (-0.04, 0), RED), standing((0.08, 0.08, 0.14), (0.04, 0), BLUE)]
SEPARATE = {"objects": {(1,): 0.8, (2,): 0.8}, "alternatives": {(1, 2): 0.1}}
MERGED = {"objects": {(1, 2): 0.8}, "alternatives": {(1,): 0.1, (2,): 0.1}}
IDENTITY = np.eye(4)


def observe(scene_map, solids, cameras, pose_error=IDENTITY, **options):
    """Update `scene_map` from each camera, and return each frame's ids by label group. None omits a solid."""
    history = []
    for camera in cameras:
        scene = replace(on_table([], camera), objects=[[solid] if solid else [] for solid in solids])
        proposals = create_labelled_proposals(scene, **options)
        ids = scene_map.update(proposals, pose_error @ camera.pose).tolist()
        history.append({proposals.groups[index]: object_id for index, object_id in zip(proposals.objects, ids)})
    return history


def create_map(solids=SOLIDS, cameras=CAMERAS[:8], **options):
    scene_map = SceneMap()
    return scene_map, observe(scene_map, solids, cameras, **options)[-1]


def create_offset(x, y, yaw=0.0, z=0.0):
    return create_yaw_transform(yaw, np.zeros(3), np.array([x, y, z]))


def get_boxes(scene_map):
    return {item.id: item.box for item in scene_map.objects}


def assert_map_matches(scene_map, ids, solids, transform=IDENTITY, tolerance=0.012):
    """Assert that the map holds exactly `solids`, under `ids` and moved by `transform`."""
    boxes = get_boxes(scene_map)
    expected = {ids[(label,)]: solid for label, solid in enumerate(solids, 1) if solid}
    assert set(boxes) == set(expected)
    for object_id, solid in expected.items():
        center = transform_points(transform, np.array(solid.center))
        assert np.linalg.norm(boxes[object_id].center - center) < tolerance


def test_orbit_maps_each_object_once_with_constant_id_and_true_size():
    scene_map = SceneMap()
    history = observe(scene_map, SOLIDS, CAMERAS)
    assert all(ids == history[0] for ids in history)
    assert_map_matches(scene_map, history[0], SOLIDS, tolerance=0.005)
    for label, solid in enumerate(SOLIDS, 1):
        box = get_boxes(scene_map)[history[0][(label,)]]
        np.testing.assert_allclose(box.size, solid.size, atol=0.008)
        np.testing.assert_allclose(box.rotation[:, 2], (0, 0, 1), atol=1e-9)


def test_object_reports_points_colours_stamps_and_best_view():
    scene_map = SceneMap()
    for index, camera in enumerate(CAMERAS[:4]):
        assert bool(scene_map.objects) == (index == 3)
        scene_map.update(create_labelled_proposals(on_table(PAIR[:1], camera)), camera.pose, stamp=f"t{index}")
    (item,) = scene_map.objects
    assert (item.first_stamp, item.last_stamp, item.observation_count) == ("t0", "t3", 4)
    assert (np.abs(item.points - PAIR[0].center) < np.divide(PAIR[0].size, 2) + 0.005).all()
    assert item.colours.shape == item.points.shape and (item.colours == RED).all()
    assert item.best_view.mask.any() and (item.best_view.rgb[item.best_view.mask] == RED).all()


def test_objects_are_sorted_snapshots():
    scene_map, _ = create_map(PAIR, objects={(1,): 0.6, (2,): 0.9})
    first, second = scene_map.objects
    points = first.points.copy()
    observe(scene_map, PAIR, CAMERAS[8:12], create_offset(0.5, 0))
    assert first.score > second.score
    np.testing.assert_array_equal(first.points, points)


@pytest.mark.parametrize("minority_index", [0, 4, 9])
@pytest.mark.parametrize(("majority", "minority"), [(SEPARATE, MERGED), (MERGED, SEPARATE)], ids=["split", "merge"])
def test_majority_of_views_decides_split_or_merge(majority, minority, minority_index):
    scene_map = SceneMap()
    for index, camera in enumerate(orbit_camera(10, SIZE, arc=0.8)):
        observe(scene_map, PAIR, [camera], **(minority if index == minority_index else majority))
    widths = [item.box.size[0] for item in scene_map.objects]
    assert widths == pytest.approx([0.08, 0.08] if majority is SEPARATE else [0.16], abs=0.012)


def test_proposals_outside_objects_accumulate_evidence():
    scene_map, _ = create_map(PAIR[:1], objects={}, alternatives={(1,): 0.5})
    assert len(scene_map.objects) == 1


def test_spurious_object_of_one_frame_is_not_confirmed():
    scene_map, _ = create_map(PAIR[:1], CAMERAS[:1])
    observe(scene_map, PAIR[:1], CAMERAS[1:8], objects={})
    assert not scene_map.objects


def test_parked_camera_does_not_outvote_earlier_views():
    cameras = orbit_camera(12, SIZE, arc=1.0)
    scene_map, ids = create_map(PAIR, cameras, **SEPARATE)
    merged = create_labelled_proposals(on_table(PAIR, cameras[-1]), **MERGED)
    for _ in range(200):
        scene_map.update(merged, cameras[-1].pose)
    assert_map_matches(scene_map, ids, PAIR)


def test_object_divided_by_occluder_stays_one_object():
    halves = [standing((0.12, 0.06, 0.12), (x, 0.1), RED) for x in (-0.06, 0.06)]
    pole = standing((0.05, 0.05, 0.4), (0, -0.05), BLUE, radii=CYLINDER)
    scene_map, ids = create_map(halves, CAMERAS[:3], objects={(1, 2): 0.8})
    observe(scene_map, [*halves, pole], orbit_camera(20, SIZE, arc=0.25))
    assert len(scene_map.objects) == 2
    assert get_boxes(scene_map)[ids[1, 2]].size[0] == pytest.approx(0.24, abs=0.015)


@pytest.mark.parametrize("cameras", [CAMERAS[8:18], [CAMERAS[7]] * 10], ids=["moving", "parked"])
@pytest.mark.parametrize("removed", [{0}, {1, 3}, {0, 1, 2, 3, 4}], ids=["one", "two", "all"])
def test_removed_objects_leave_within_ten_frames(removed, cameras):
    scene_map, ids = create_map()
    remaining = [None if index in removed else solid for index, solid in enumerate(SOLIDS)]
    observe(scene_map, remaining, cameras)
    assert_map_matches(scene_map, ids, remaining)


@pytest.mark.parametrize("size", [(0.15, 0.07, 0.012), (0.03, 0.03, 0.03)], ids=["phone", "cube"])
def test_removed_small_object_leaves_within_ten_frames(size):
    scene_map, _ = create_map([standing(size, (0, 0), BLUE)])
    assert len(scene_map.objects) == 1
    observe(scene_map, [], [CAMERAS[7]] * 10)
    assert not scene_map.objects


@pytest.mark.parametrize(
    "occluder",
    [standing((0.9, 0.02, 0.45), (0, -0.33), GREY), standing((0.18, 0.18, 0.2), SOLIDS[1].center[:2], GREY)],
    ids=["screen", "cover"],
)
def test_hidden_objects_stay(occluder):
    cameras = orbit_camera(30, SIZE, arc=0.3)
    scene_map, ids = create_map(cameras=cameras[:8])
    history = observe(scene_map, [*SOLIDS, occluder], cameras)
    assert (2,) not in history[-1]
    assert set(ids.values()) <= set(get_boxes(scene_map))
    assert observe(scene_map, SOLIDS, cameras[:10])[-1] == ids
    assert_map_matches(scene_map, ids, SOLIDS)


def test_objects_stay_while_camera_looks_elsewhere_or_has_no_depth():
    scene_map, ids = create_map()
    observe(scene_map, SOLIDS, [Camera.looking_at((0, -3, 0), 1, 0.5, np.pi, focal=131, size=SIZE)] * 20)
    proposals = create_labelled_proposals(on_table(SOLIDS, FRONT))
    proposals.frame = Frame.from_arrays(proposals.frame.rgb)
    assert scene_map.update(proposals, FRONT.pose).tolist() == [0] * 5
    assert_map_matches(scene_map, ids, SOLIDS)


@pytest.mark.parametrize(("distance", "has_occluder"), [(0.9, False), (0.9, True), (2.0, False)])
def test_visible_objects_stay_while_no_proposal_matches(distance, has_occluder):
    scene_map, ids = create_map()
    solids = [*SOLIDS, standing((0.9, 0.02, 0.25), (0, -0.3), GREY) if has_occluder else None]
    observe(scene_map, solids, orbit_camera(12, SIZE, distance, arc=1.0) * 5, objects={})
    assert_map_matches(scene_map, ids, SOLIDS)


def test_small_attached_mask_needs_high_score():
    solids = [standing((0.12, 0.12, 0.2), (0, 0), RED), standing((0.05, 0.04, 0.06), (0.085, 0), RED)]
    for score, expected_count in (0.5, 1), (0.9, 2):
        scene_map, _ = create_map(solids, objects={(1,): 0.9, (2,): score})
        assert len(scene_map.objects) == expected_count


def test_object_keeps_id_when_seen_from_opposite_side():
    scene_map, ids = create_map(cameras=CAMERAS[:4])
    opposite = orbit_camera(40, SIZE, arc=2 * np.pi)[20:26]
    assert observe(scene_map, SOLIDS, opposite)[0] == ids
    assert_map_matches(scene_map, ids, SOLIDS)


@pytest.mark.parametrize(
    "offset", [(0.02, 0, 0), (0.04, 0, 0), (0, -0.04, 0), (0, 0.05, 0), (0, 0.15, 0), (0.3, -0.1, 0)]
)
def test_moved_object_keeps_id_at_new_position(offset):
    scene_map, ids = create_map()
    moved = [solid.transform(np.eye(3), offset) if index == 1 else solid for index, solid in enumerate(SOLIDS)]
    assert observe(scene_map, moved, CAMERAS[8:18])[-1] == ids
    assert_map_matches(scene_map, ids, moved)


def test_replacement_object_gets_new_id():
    scene_map, ids = create_map(PAIR[:1])
    replacement = [standing((0.06, 0.06, 0.05), (-0.04, 0), BLUE, radii=CYLINDER)]
    new_ids = observe(scene_map, replacement, CAMERAS[8:18])[-1]
    assert new_ids != ids
    assert_map_matches(scene_map, new_ids, replacement)


def test_objects_moved_together_do_not_move_rest_of_map():
    distant = standing((0.1, 0.08, 0.1), (0.7, 0.5), GREY)
    scene_map, distant_ids = create_map(
        [distant], [Camera.looking_at((0.7, 0.5, 0), 0.4, 1.0, focal=200, size=SIZE)] * 4
    )
    camera = Camera.looking_at((-0.3, -0.2, 0), 0.7, 1.0, focal=131, size=SIZE)
    for x in -0.45, -0.15:
        observe(scene_map, [solid.transform(np.eye(3), (x, -0.2, 0)) for solid in SOLIDS], [camera] * 10)
    assert len(scene_map.objects) == 6
    np.testing.assert_allclose(get_boxes(scene_map)[distant_ids[(1,)]].center, distant.center, atol=0.012)


@pytest.mark.parametrize("solid_count", [1, 2, 5])
@pytest.mark.parametrize("jump", [(0.05, 0), (0.1, 0.1, 0.1), (0.5, 0), (-1, 0.7, 0.8, 0.1), (20, -30, 3)])
def test_map_follows_jump_of_fixed_frame(jump, solid_count):
    solids, offset = SOLIDS[:solid_count], create_offset(*jump)
    scene_map, ids = create_map(solids)
    assert observe(scene_map, solids, CAMERAS[8:22], offset) == [ids] * 14
    assert_map_matches(scene_map, ids, solids, offset)


def test_jump_between_distant_views_also_moves_objects_out_of_view():
    solids, offset = [*SOLIDS, standing((0.1, 0.08, 0.1), (0.7, -0.5), GREY)], create_offset(0.4, -0.3, 0.3)
    scene_map, ids = create_map(solids, [Camera.looking_at((0.7, -0.5, 0), 0.4, 1.0, focal=200, size=SIZE)] * 4)
    ids |= observe(scene_map, solids, CAMERAS[:6])[-1]
    assert (6,) not in observe(scene_map, solids, CAMERAS[16:17], offset)[0]
    assert_map_matches(scene_map, ids, solids, offset, tolerance=0.02)


@pytest.mark.parametrize("error", [(0.12, 0), (0.5, 0.2, 0.3)])
def test_single_wrong_pose_leaves_map_in_place(error):
    scene_map, ids = create_map()
    assert observe(scene_map, SOLIDS, CAMERAS[8:9], create_offset(*error)) == [ids]
    assert observe(scene_map, SOLIDS, CAMERAS[9:11]) == [ids] * 2
    assert_map_matches(scene_map, ids, SOLIDS)


def test_map_follows_drift_without_smearing():
    scene_map, history = SceneMap(), []
    for index, camera in enumerate(CAMERAS):
        drift = create_offset(0.003 * index, -0.002 * index, 0.003 * index)
        history += observe(scene_map, SOLIDS, [camera], drift)
    assert all(ids == history[0] for ids in history)
    assert_map_matches(scene_map, history[0], SOLIDS, drift, tolerance=0.03)  # of 0.17 m in all
    np.testing.assert_allclose(get_boxes(scene_map)[history[0][(1,)]].size, SOLIDS[0].size, atol=0.01)


def test_revisit_after_drift_keeps_ids():
    scene_map, ids = create_map()
    observe(scene_map, SOLIDS, [Camera.looking_at((0, -3, 0), 1, 0.5, np.pi, focal=131, size=SIZE)] * 20)
    drift = create_offset(0.25, -0.2, 0.15)
    assert observe(scene_map, SOLIDS, CAMERAS[15:20], drift) == [ids] * 5
    assert_map_matches(scene_map, ids, SOLIDS, drift)


def test_boxes_are_stable_under_pose_noise():
    scene_map, rng, changes, previous_boxes = SceneMap(), np.random.default_rng(0), [], {}
    for index, camera in enumerate(CAMERAS):
        observe(scene_map, SOLIDS, [camera], create_offset(*rng.normal(0, 0.005, 4)))
        boxes = get_boxes(scene_map)
        for object_id, previous in previous_boxes.items() if index >= 10 else ():
            box = boxes[object_id]
            changes.append(max(np.linalg.norm(box.center - previous.center), np.abs(box.size - previous.size).max()))
        previous_boxes = boxes
    assert len(changes) == 150 and np.percentile(changes, 90) < 0.005


def test_objects_survive_errors_that_registration_leaves_and_can_still_be_removed():
    """Besides the pose error, each solid is displaced on its own, as by a rolling shutter or a poor calibration."""
    solids = [*SOLIDS, standing((0.2, 0.01, 0.15), (0, 0.33), GREY), standing((0.04, 0.04, 0.04), (0, -0.3), RED)]
    counts = []
    for rng in map(np.random.default_rng, range(4)):
        scene_map = SceneMap()
        for index, camera in enumerate([*CAMERAS, *CAMERAS[:10]]):
            shifted = [solid.transform(np.eye(3), (*rng.normal(0, 0.012, 2), 0)) for solid in solids]
            shifted[0] = shifted[0] if index < len(CAMERAS) else None
            observe(scene_map, shifted, [camera], create_offset(*rng.normal(0, 0.015, 2)))
            centers = np.reshape([item.box.center for item in scene_map.objects], (-1, 1, 3))
            counts.append((np.linalg.norm(centers - [solid.center for solid in solids], axis=2) < 0.06).sum(axis=0))
    counts = np.reshape(counts, (4, -1, len(solids)))
    assert (counts[:, 10 : len(CAMERAS)] == 1).mean() > 0.96
    assert not counts[:, -1, 0].any()


def test_box_seen_from_above_extends_to_table():
    solids = [standing((0.1, 0.08, 0.15), (0, 0), RED)]
    scene_map, _ = create_map(solids, orbit_camera(12, SIZE, pitch=np.pi / 2))
    np.testing.assert_allclose(scene_map.objects[0].box.size, solids[0].size, atol=0.012)


def test_lens_distortion_is_applied():
    camera_model = CameraModel.from_calibration(
        [[170, 0, 79.5], [0, 170, 59.5], [0, 0, 1]], [-0.3, 0.1, 0, 0, 0], size=SIZE
    )
    scene_map, ids = create_map(cameras=CAMERAS[::2], camera_model=camera_model)
    assert_map_matches(scene_map, ids, SOLIDS, tolerance=0.007)


def test_map_works_far_from_origin():
    offset = create_offset(4000, -7000, 1, 300)
    scene_map, ids = create_map(pose_error=offset)
    assert_map_matches(scene_map, ids, SOLIDS, offset)


def test_capacity_drops_least_recently_observed_objects():
    scene_map = SceneMap(max_objects=7)
    old_ids = observe(scene_map, SOLIDS, CAMERAS[:4])[-1]
    new_ids = observe(scene_map, sample_table_solids(1), CAMERAS[20:24], create_offset(10, 0))[-1]
    assert len(scene_map.objects) == 7
    assert set(new_ids.values()) < set(get_boxes(scene_map)) < {*new_ids.values(), *old_ids.values()}


def test_memory_is_flat_in_looped_sequence():
    cameras = orbit_camera(20, SIZE, arc=2 * np.pi)
    frames = [(create_labelled_proposals(on_table(SOLIDS, camera)), camera.pose) for camera in cameras]
    scene_map, sizes = SceneMap(), []
    scene_map.warm_up()
    tracemalloc.start()
    for _ in range(2):
        for proposals, pose in frames * 5:
            scene_map.update(proposals, pose)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(scene_map.objects) == 5 and sizes[1] < 1.1 * sizes[0]


def test_dense_scene_beyond_view_limit_has_no_duplicates(monkeypatch):
    monkeypatch.setattr("ddcrp_proposals_ros.core.mapping.scene_map.MAX_HYPOTHESES_IN_VIEW", 8)
    solids = [standing((0.07, 0.07, 0.04), (0.13 * x - 0.2, 0.13 * y - 0.1), RED) for x, y in np.ndindex(4, 3)]
    scene_map, _ = create_map(solids, CAMERAS[:20])
    centers = np.array([item.box.center for item in scene_map.objects])
    assert len(centers) >= 8
    assert np.sort(np.linalg.norm(centers[:, None] - centers, axis=2))[:, 1].min() > 0.1


def test_unconfirmed_hypotheses_expire_out_of_view_and_objects_do_not():
    camera = Camera.looking_at((0, -3, 0), 1, 0.5, np.pi, focal=131, size=SIZE)
    empty = create_labelled_proposals(on_table([], camera))
    scene_map, ids = create_map(PAIR, objects={(1,): 0.9})
    unconfirmed_id = observe(scene_map, PAIR, [FRONT])[0][(2,)]
    for _ in range(400):
        scene_map.update(empty, camera.pose)
    new_ids = observe(scene_map, PAIR, [FRONT])[0]
    assert new_ids[(1,)] == ids[(1,)] and new_ids[(2,)] != unconfirmed_id


def test_reset_empties_map_without_reusing_ids():
    scene_map, ids = create_map()
    spare_id = scene_map.allocate_id()
    scene_map.reset()
    assert not scene_map.objects
    assert min(observe(scene_map, SOLIDS, [FRONT])[0].values()) > spare_id > max(ids.values())


@pytest.mark.parametrize(
    "pose", [np.eye(3), np.full((4, 4), np.nan), np.diag([2, 2, 2, 1]), np.diag([1, 1, -1, 1]), FRONT.pose.T]
)
def test_invalid_pose_raises_and_leaves_map_unchanged(pose):
    scene_map, ids = create_map(cameras=CAMERAS[:3])
    with pytest.raises(ValueError, match="camera_pose"):
        scene_map.update(create_labelled_proposals(on_table(SOLIDS, FRONT)), pose)
    assert scene_map.frame_count == 3 and set(get_boxes(scene_map)) == set(ids.values())
