"""The node's output topics, compared with the library's result."""

import time
from dataclasses import replace

import numpy as np
import pytest
from support.ros_graph import LATCHED, OPTICAL_FRAME, CameraPublisher, create_header

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline import scenes
from ddcrp_proposals_ros.ros.decoding.raw import image_to_array
from ddcrp_proposals_ros.ros.encoding.images import create_mask_message


def get_ids_of_solids(frame, rendering):
    """Return the median id over the ground-truth mask of each solid."""
    labels = image_to_array(frame["labels"])
    return [int(np.median(labels[rendering.labels == solid])) for solid in (1, 2, 3)]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_topics_match_library_result(node, camera, record_outputs, rendering, preset):
    node.restart(preset=preset)
    frame = record_outputs("detections", "superpixels", "membership").wait_for_frame(
        camera.publish_color, rendering.rgb
    )
    proposals = Proposer(preset).propose(rendering.rgb)

    superpixels = np.frombuffer(frame["superpixels"].data, "<u2").reshape(rendering.labels.shape)
    membership = np.frombuffer(frame["membership"].data, np.uint8).reshape(frame["membership"].height, -1)
    assert (frame["superpixels"].encoding, frame["membership"].encoding) == ("16UC1", "mono8")
    assert len(frame["detections"].detections) == len(proposals) > 3
    for index, detection in enumerate(frame["detections"].detections):
        box, center = detection.bbox, detection.bbox.center.position
        corners = [
            center.x - box.size_x / 2,
            center.y - box.size_y / 2,
            center.x + box.size_x / 2,
            center.y + box.size_y / 2,
        ]
        assert corners == proposals.boxes[index].tolist()
        assert np.array_equal(membership[index][superpixels] != 0, proposals.mask(index))
        assert [(result.hypothesis.class_id, result.hypothesis.score) for result in detection.results] == [
            ("object", proposals.scores[index]),
            ("likelihood", proposals.likelihoods[index]),
        ]
        assert bool(detection.id) == (index in proposals.objects)


def test_all_outputs_describe_the_same_objects(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    frame = record_outputs().wait_for_frame(camera.publish_rgbd, rendering)
    proposals = Proposer().propose(rendering.rgb, rendering.depth, rendering.intrinsics)
    objects, labels = frame["objects"].detections, image_to_array(frame["labels"])

    assert {message.header.frame_id for name, message in frame.items() if name != "markers"} == {OPTICAL_FRAME}
    assert objects == [frame["detections"].detections[index] for index in proposals.objects]
    for index, detection in zip(proposals.objects, objects):
        assert np.array_equal(labels == int(detection.id), proposals.mask(index))
    assert int(objects[0].id) in np.unique(labels[image_to_array(frame["mask"]) == 255])

    assert [(entry.id, entry.bbox) for entry in frame["attributes"].detections] == [
        (entry.id, entry.bbox) for entry in objects
    ]

    boxes_3d = {detection.id: detection for detection in frame["objects_3d"].detections}
    assert len(boxes_3d) >= 3
    for index, detection in zip(proposals.objects, objects):
        if (box := proposals.box_3d(index)) is not None:
            detection_3d = boxes_3d.pop(detection.id)
            center, size = detection_3d.bbox.center.position, detection_3d.bbox.size
            assert [center.x, center.y, center.z, size.x, size.y, size.z] == pytest.approx([*box.center, *box.size])
            assert [(entry.hypothesis.class_id, entry.pose.pose) for entry in detection_3d.results] == [
                ("object", detection_3d.bbox.center)
            ]
    assert not boxes_3d
    assert frame["support_plane"].bbox.size.z < 0.05 < frame["support_plane"].bbox.size.y
    assert len(frame["markers"].markers) == 2 + 2 * len(frame["objects_3d"].detections)
    assert image_to_array(frame["debug_image"]).shape == rendering.rgb.shape

    cloud = frame["points"]
    assert [(field.name, field.offset) for field in cloud.fields] == list(
        zip(["x", "y", "z", "rgb", "label"], range(0, 20, 4))
    )
    points = np.frombuffer(cloud.data, [("xyz", "<f4", 3), ("bgra", "u1", 4), ("label", "<u4")]).reshape(labels.shape)
    assert (cloud.height, cloud.width, cloud.is_dense) == (*labels.shape, False)
    np.testing.assert_array_equal(points["xyz"], proposals.cloud)
    assert np.array_equal(points["bgra"][..., 2::-1], rendering.rgb)
    assert np.array_equal(points["label"], labels)


def test_filter_applies_to_all_outputs_and_empty_result_is_published(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    assert node.set_parameters(min_score=1).successful
    frame = record_outputs().wait_for_frame(camera.publish_rgbd, rendering)
    assert [len(frame[name].detections) for name in ("detections", "objects", "objects_3d")] == [0, 0, 0]
    assert (frame["membership"].height, len(frame["membership"].data)) == (0, 0)
    assert frame["membership"].width == image_to_array(frame["superpixels"]).max() + 1
    assert not image_to_array(frame["labels"]).any()
    assert not image_to_array(frame["mask"]).any()


def test_ids_persist_under_camera_motion_and_reset_on_backward_time_jump(
    node, camera, record_outputs, scene, rendering
):
    node.restart(use_depth=True)
    recorder = record_outputs("labels")
    ids = get_ids_of_solids(recorder.wait_for_frame(camera.publish_rgbd, rendering), rendering)
    assert len(set(ids) - {0}) == 3
    moved = scenes.render(replace(scene, camera=replace(scene.camera, position=scene.camera.position + 0.015)), 0)
    assert get_ids_of_solids(recorder.wait_for_frame(camera.publish_rgbd, moved), moved) == ids
    assert not set(ids) & set(get_ids_of_solids(recorder.wait_for_frame(camera.publish_rgbd, moved, 5), moved))


def test_mask_shows_target_id_or_tracks_one_object_until_lost(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    recorder = record_outputs("labels", "mask")

    def get_mask_id():
        frame = recorder.wait_for_frame(camera.publish_rgbd, rendering)
        labels, mask = image_to_array(frame["labels"]), image_to_array(frame["mask"])
        object_id = int(labels[mask > 0].max(initial=0))
        assert np.array_equal(mask, 255 * ((labels == object_id) & (object_id > 0)))
        return object_id, get_ids_of_solids(frame, rendering)

    best, ids = get_mask_id()
    assert best in ids
    for target, expected in [(ids[0], ids[0]), (ids[2], ids[2]), (60_000, 0), (0, best)]:
        assert node.set_parameters(target_id=target).successful
        assert get_mask_id()[0] == expected

    assert node.set_parameters(**{"region_right": 0.4} if best != ids[0] else {"region_left": 0.6}).successful
    assert get_mask_id()[0] == 0
    other = node.peer.wait_until(lambda: get_mask_id()[0])
    assert other != best
    assert node.set_parameters(region_left=0, region_right=1).successful
    assert get_mask_id()[0] == other


def assert_excluded(frame, excluded):
    proposed = image_to_array(frame["membership"]).any(axis=0)[image_to_array(frame["superpixels"])]
    assert proposed.any()
    assert not proposed[excluded].any()


def create_ignore_mask(excluded, stamp=0):
    return create_mask_message(excluded, create_header(stamp))


def test_latched_ignore_mask_applies_from_the_first_frame(node, camera, record_outputs, rendering):
    camera.publish("ignore_mask", create_ignore_mask(rendering.labels == 1), LATCHED)
    node.restart()
    frame = record_outputs("superpixels", "membership").wait_for_frame(camera.publish_color, rendering.rgb)
    assert_excluded(frame, rendering.labels == 1)


def test_inputs_published_once_persist_until_cleanup(node, camera, record_outputs, rendering):
    def publish_frame():
        return camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))

    node.restart(use_depth=True)
    recorder = record_outputs("superpixels", "membership", "objects_3d")
    with CameraPublisher(node) as source:

        def publish_all():
            source.publish("ignore_mask", create_ignore_mask(rendering.labels == 1))
            source.publish_info(rendering)
            return publish_frame()

        node.peer.wait_until(source.get_publisher("ignore_mask").get_subscription_count)
        node.peer.wait_until(lambda: len(recorder.wait_for_frame(publish_all)["objects_3d"].detections) == 2)
    for changes in ({}, {"threads": 1}):  # a read-only parameter makes `activate` configure again
        assert node.change_state("deactivate")
        assert node.set_parameters(**changes).successful
        assert node.change_state("activate")
        assert_excluded(recorder.wait_for_frame(publish_frame), rendering.labels == 1)

    node.restart(use_depth=True)
    assert len(recorder.wait_for_frame(camera.publish_rgbd, rendering)["objects_3d"].detections) >= 3


@pytest.mark.parametrize(("period", "delay", "frame_count"), [(0.05, 0.7, 50), (1.4, 0.3, 4)])
def test_frame_waits_for_the_ignore_mask_with_its_stamp(
    node, camera, record_outputs, rendering, period, delay, frame_count
):
    node.restart()
    recorder, stamps = record_outputs("superpixels", "membership"), []
    node.peer.wait_until(camera.get_publisher("ignore_mask").get_subscription_count)
    camera.publish("ignore_mask", create_ignore_mask(rendering.labels == 1))
    recorder.wait_for_frame(camera.publish_color, rendering.rgb)

    start_time = time.monotonic()
    events = [(index * period + offset, offset, index) for index in range(frame_count) for offset in (0, delay)]
    for event_time, is_mask, index in sorted(events):
        node.peer.spin_for(start_time + event_time - time.monotonic())
        if is_mask:
            camera.publish("ignore_mask", create_ignore_mask(rendering.labels == 1 + index % 3, stamps[index]))
        else:
            stamps.append(camera.publish_color(rendering.rgb))
    node.peer.wait_until(lambda: len(recorder.frames[stamps[-1]]) == 2)
    for index in range(frame_count // 2, frame_count):
        if len(frame := recorder.frames[stamps[index]]) == 2:
            assert_excluded(frame, rendering.labels == 1 + index % 3)


def test_invalid_ignore_mask_blocks_all_output(node, camera, record_outputs, rendering):
    camera.publish("ignore_mask", create_ignore_mask(np.ones((10, 100), bool)), LATCHED)
    node.restart()
    recorder = record_outputs("detections")
    node.wait_for_status("ignore_mask", lambda: camera.publish_color(rendering.rgb))
    assert not recorder.frames


def test_only_unchanged_objects_keep_their_ids_over_a_pause(node, camera, record_outputs, scene, rendering):
    """During the pause, the red box is replaced by a similar one that overlaps its position."""
    replacement = scenes.standing((0.14, 0.10, 0.08), (-0.22, 0.10), (200, 50, 40), yaw=0.3)
    solids = [
        replacement,
        scenes.standing((0.12, 0.05, 0.09), (0.02, -0.06), (40, 70, 200), yaw=-0.4),
        scenes.standing((0.11, 0.11, 0.12), (0.19, 0.04), (40, 160, 60), radii=scenes.CYLINDER),
    ]
    changed = scenes.render(scenes.on_table(solids, scene.camera), 0)
    node.restart()
    recorder = record_outputs("labels")
    ids = get_ids_of_solids(recorder.wait_for_frame(camera.publish_color, rendering.rgb), rendering)
    frame = recorder.wait_for_frame(lambda: camera.publish_color(changed.rgb, time.time_ns() + 60 * 10**9))
    new_ids = get_ids_of_solids(frame, changed)
    assert new_ids[0] not in (0, *ids)
    assert new_ids[1:] == ids[1:]
