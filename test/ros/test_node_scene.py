"""target_frame, fixed_frame and the scene topics, over real DDS."""

import time

import numpy as np
import pytest
from std_srvs.srv import Trigger
from support.ros_graph import LATCHED, OPTICAL_FRAME, create_header

from ddcrp_proposals_ros.ros.client import ProposalsClient, SelectionClient
from ddcrp_proposals_ros.ros.decoding.raw import image_to_array
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp
from ddcrp_proposals_ros.ros.encoding.images import create_mask_message

SOLID_CENTERS = np.array([[-0.17, 0.02, 0.04], [0.02, -0.06, 0.045], [0.19, 0.04, 0.06]])


def find_ids_of_solids(message, offset=0.0):
    """Return the id of the detection at the centre of each solid, or None."""
    ids = []
    for expected in SOLID_CENTERS + offset:
        centers = {entry.id: entry.bbox.center.position for entry in message.detections}
        ids.append(next((key for key, p in centers.items() if np.abs(expected - (p.x, p.y, p.z)).max() < 0.025), None))
    return ids


def test_boxes_are_in_target_frame_at_image_stamp_when_transform_arrives_late(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, target_frame="/base_link")
    recorder = record_outputs("objects_3d", "support_plane", "markers", "points")
    camera.publish_transform("mount", OPTICAL_FRAME, rendering.camera_pose, is_static=True)

    def publish_frame():
        stamp = camera.publish_rgbd(rendering)
        node.peer.spin_for(0.2)
        for offset, x in ((-(10**6), 0.0), (10**6, 2.0)):  # interpolated to x = 1
            pose = np.eye(4)
            pose[0, 3] = x
            camera.publish_transform("base_link", "mount", pose, stamp + offset)
        return stamp

    frame = recorder.wait_for_frame(publish_frame)
    assert all(find_ids_of_solids(frame["objects_3d"], offset=np.array([1, 0, 0])))
    assert frame["support_plane"].bbox.center.position.z == pytest.approx(0, abs=0.02)
    stamped = [frame["objects_3d"], *frame["objects_3d"].detections, frame["support_plane"], *frame["markers"].markers]
    assert {message.header.frame_id for message in stamped} == {"base_link"}
    assert frame["points"].header.frame_id == OPTICAL_FRAME
    assert all(marker.pose.position.z > 0.08 for marker in frame["markers"].markers if marker.ns == "captions")


def test_missing_transform_is_reported_and_only_2d_topics_are_published(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, target_frame="base_link", fixed_frame="odom")
    recorder = record_outputs("objects", "objects_3d", "support_plane", "markers", "scene")
    recorder.wait_for_frame(camera.publish_rgbd, rendering, topics=["objects"])
    status = node.wait_for_status("from 'camera_optical' to 'odom'", lambda: camera.publish_rgbd(rendering))
    assert "from 'camera_optical' to 'base_link'" in status.message
    assert {topic for frame in recorder.frames.values() for topic in frame} == {"objects"}


def test_scene_is_latched_shares_ids_with_all_topics_and_can_be_reset(node, camera, record_outputs, rendering):
    def publish_frame():
        stamp = time.time_ns()
        camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, stamp)
        return camera.publish_rgbd(rendering, stamp)

    node.restart(use_depth=True, fixed_frame="world")
    node.peer.wait_until(lambda: int(node.read_diagnostics(publish_frame)["frames processed"]) >= 8)  # no subscriber
    client = ProposalsClient(node.peer.node, lambda _: None, node.name, scene=True)
    node.peer.wait_until(lambda: client.scene and all(find_ids_of_solids(client.scene)))
    scene_ids = find_ids_of_solids(client.scene)
    assert client.scene.header.frame_id == "world"

    recorder = record_outputs("labels", "objects_3d", "scene_points")
    frame = recorder.wait_for_frame(publish_frame)
    labels = image_to_array(frame["labels"])
    assert [str(int(np.median(labels[rendering.labels == solid]))) for solid in (1, 2, 3)] == scene_ids
    assert set(scene_ids) <= {detection.id for detection in frame["objects_3d"].detections}
    points = np.frombuffer(frame["scene_points"].data, [("xyz", "<f4", 3), ("bgra", "u1", 4), ("label", "<u4")])
    red_box = points[points["label"] == int(scene_ids[0])]
    assert np.median(red_box["xyz"], axis=0) == pytest.approx(SOLID_CENTERS[0], abs=0.06)
    assert np.median(red_box["bgra"], axis=0)[:3].argmax() == 2

    # Without a transform the objects keep the map's ids, and the map is unchanged.
    frame = recorder.wait_for_frame(camera.publish_rgbd, rendering, topics=["labels"])
    assert np.array_equal(image_to_array(frame["labels"]), labels)
    assert get_stamp(client.scene) < get_stamp(frame["labels"])
    assert node.change_state("deactivate")
    assert find_ids_of_solids(client.scene) == scene_ids

    assert node.call("reset_scene", Trigger).success
    node.peer.wait_until(lambda: not client.scene.detections)
    client.close()
    late_recorder = record_outputs("scene_points", qos=LATCHED)
    (messages,) = node.peer.wait_until(lambda: list(late_recorder.frames.values()))
    assert messages["scene_points"].width == 0


def test_reset_scene_without_fixed_frame_fails(node):
    node.restart()
    response = node.call("reset_scene", Trigger)
    assert not response.success
    assert "fixed_frame" in response.message


def test_map_waits_for_its_late_transform_while_target_frame_is_missing(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, target_frame="misspelt", fixed_frame="world")
    recorder, stamps = record_outputs("scene"), []

    def publish_frame():
        stamps.append(camera.publish_rgbd(rendering))
        if len(stamps) > 5:
            camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, stamps[-6])

    node.peer.wait_until(lambda: len(recorder.frames) > 10, publish_frame, timeout=30)


def test_mask_does_not_move_to_another_object_when_ids_become_the_maps(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, is_static=True)
    recorder, responses = record_outputs("mask"), []
    client = SelectionClient(node.peer.node, responses.append, node.name)
    only_cylinder = rendering._replace(
        rgb=np.where(rendering.labels[..., None] == 3, rendering.rgb, 128).astype(np.uint8),
        depth=np.where(rendering.labels == 3, rendering.depth, 0).astype(rendering.depth.dtype),
    )

    def publish_prompt():
        recorder.wait_for_frame(camera.publish_rgbd, only_cylinder)
        client.select_by_point(np.argwhere(rendering.labels == 3).mean(axis=0)[::-1])

    node.peer.wait_until(lambda: responses, publish_prompt, period=1)
    client.close()
    assert node.set_parameters(fixed_frame="world").successful
    without_cylinder = create_mask_message(rendering.labels == 3, create_header())
    camera.publish("ignore_mask", without_cylinder, LATCHED)
    node.peer.wait_until(camera.get_publisher("ignore_mask").get_subscription_count)
    node.peer.spin_for(0.5)
    assert not image_to_array(recorder.wait_for_frame(camera.publish_rgbd, rendering)["mask"]).any()


def test_new_fixed_frame_empties_the_scene_without_another_frame(node, camera, rendering):
    node.restart(use_depth=True, fixed_frame="world")
    camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, is_static=True)
    client = ProposalsClient(node.peer.node, lambda _: None, node.name, scene=True)
    node.peer.wait_until(lambda: client.scene and client.scene.detections, lambda: camera.publish_rgbd(rendering))
    node.read_diagnostics()
    assert node.set_parameters(fixed_frame="odom").successful
    node.peer.wait_until(lambda: client.scene.header.frame_id == "odom", timeout=10)
    client.close()
    assert not client.scene.detections
