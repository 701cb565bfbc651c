"""Point and box prompts, over real DDS."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from support.ros_graph import LATCHED, OPTICAL_FRAME, create_header
from vision_msgs.msg import Detection2D, Detection2DArray

from ddcrp_proposals_ros.ros.client import SelectionClient
from ddcrp_proposals_ros.ros.decoding.raw import image_to_array
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp
from ddcrp_proposals_ros.ros.encoding.detections import create_result, set_box_2d

SECOND = 10**9
BOXES, POINT = "ddcrp_proposals/select_boxes", "ddcrp_proposals/select_point"
SELECTION_TOPICS = "selections", "selection_labels", "selections_3d"


def get_box(mask):
    rows, columns = np.nonzero(mask)
    return [int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1]


def get_center(mask):
    return np.argwhere(mask).mean(axis=0)[::-1].round().tolist()


def compute_iou(first_mask, second_mask):
    return np.count_nonzero(first_mask & second_mask) / np.count_nonzero(first_mask | second_mask)


def create_boxes(boxes, stamp):
    detections = [Detection2D(id=f"d{i}", results=[create_result(f"class{i}", 0.5)]) for i in range(len(boxes))]
    for detection, box in zip(detections, boxes):
        set_box_2d(detection, box)
    return Detection2DArray(header=create_header(stamp), detections=detections)


def create_point(position, stamp=0, frame_id=OPTICAL_FRAME):
    return PointStamped(header=create_header(stamp, frame_id), point=Point(**dict(zip("xyz", map(float, position)))))


@pytest.mark.parametrize("max_rate", [0.0, 0.01], ids=["processed", "skipped"])
def test_late_boxes_are_answered_on_the_frame_that_they_describe(node, camera, record_outputs, rendering, max_rate):
    """The later frames are black, so masks from any other frame would be wrong."""
    node.restart(use_depth=True, max_rate=max_rate)
    record_outputs("objects").wait_for_frame(camera.publish_rgbd, rendering)
    recorder = record_outputs(*SELECTION_TOPICS)
    masks = [rendering.labels == solid for solid in (3, 1, 2)]

    def publish_late_boxes():
        stamp, start_time = camera.publish_rgbd(rendering), time.monotonic()
        while time.monotonic() - start_time < 1.5:
            node.peer.spin_for(1 / 30)
            camera.publish_color(np.zeros_like(rendering.rgb), camera.publish_depth(np.zeros_like(rendering.depth)))
        return camera.publish(BOXES, create_boxes([get_box(mask) for mask in masks], stamp))

    frame = recorder.wait_for_frame(publish_late_boxes)
    labels = image_to_array(frame["selection_labels"])
    assert min(compute_iou(labels == index + 1, mask) for index, mask in enumerate(masks)) > 0.8
    for topic in ("selections", "selections_3d"):
        assert frame[topic].header.frame_id == OPTICAL_FRAME
        assert [(entry.id, entry.results[0].hypothesis.class_id) for entry in frame[topic].detections] == [
            (f"d{index}", f"class{index}") for index in range(3)
        ]
    assert frame["selections_3d"].detections[1].bbox.size.x == pytest.approx(0.16, abs=0.025)


def test_burst_of_prompts_is_answered_in_order(node, camera, rendering):
    node.restart()
    responses = []
    client = SelectionClient(node.peer.node, responses.append, node.name)
    masks = [rendering.labels == 1 + index % 3 for index in range(20)]

    def publish_probe():
        camera.publish_color(rendering.rgb)
        client.select_by_boxes([])

    node.peer.wait_until(lambda: responses, publish_probe, period=0.5)
    for mask in masks:
        client.select_by_point(get_center(mask))
    node.peer.wait_until(lambda: sum(map(len, responses)) == len(masks))
    client.close()
    assert all(compute_iou(response.mask(0), mask) > 0.8 for response, mask in zip(filter(len, responses), masks))


def test_boxes_of_a_detector_faster_than_the_node_are_dropped(node, camera, record_outputs, rendering):
    node.restart(preset="paper", burn_in=2000)
    recorder, stamps = record_outputs("selections"), []

    def publish_boxes():
        stamp = camera.publish_color(rendering.rgb)
        stamps.append(camera.publish(BOXES, create_boxes([get_box(rendering.labels == 1)], stamp)))

    node.status = None
    node.peer.wait_until(lambda: node.status and "select_boxes ignored" in node.status.message, publish_boxes, 0.02)
    node.peer.wait_until(lambda: stamps[-1] in recorder.frames)
    assert len(recorder.frames) < len(stamps)


def test_boxes_that_arrive_before_their_image_are_answered(node, camera, record_outputs, rendering):
    node.restart()
    recorder = record_outputs("selection_labels")

    def publish_early_boxes():
        stamp = camera.publish(BOXES, create_boxes([get_box(rendering.labels == 1)], time.time_ns()))
        node.peer.spin_for(0.2)
        return camera.publish_color(rendering.rgb, stamp)

    labels = image_to_array(recorder.wait_for_frame(publish_early_boxes)["selection_labels"])
    assert compute_iou(labels == 1, rendering.labels == 1) > 0.8


def test_pixel_and_3d_points_select_the_object_on_mask(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    selections, masks = record_outputs("selection_labels"), record_outputs("mask")
    camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, is_static=True)
    prompts = {
        2: lambda: create_point([*get_center(rendering.labels == 2), 0]),
        3: lambda: create_point([0.19, 0.04, 0.12], time.time_ns(), "world"),  # as RViz stamps a click
        1: lambda: create_point((np.linalg.inv(rendering.camera_pose) @ [-0.17, 0.02, 0.08, 1])[:3]),
    }
    for solid, create_prompt in prompts.items():

        def is_selected(solid=solid):
            images = [image_to_array(frame["selection_labels"]) for frame in selections.frames.values()]
            return any(compute_iou(labels == 1, rendering.labels == solid) > 0.8 for labels in images)

        def publish_prompt(create_prompt=create_prompt):
            masks.wait_for_frame(camera.publish_rgbd, rendering)
            camera.publish(POINT, create_prompt())

        node.peer.wait_until(is_selected, publish_prompt, period=1)
        mask = image_to_array(masks.wait_for_frame(camera.publish_rgbd, rendering)["mask"])
        assert compute_iou(mask > 0, rendering.labels == solid) > 0.8


def test_click_is_answered_while_transforms_lag_behind_the_images(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    recorder, stamps = record_outputs("selection_labels"), []

    def publish_inputs():
        stamps.append(camera.publish_rgbd(rendering))
        camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, stamps[-1] - SECOND // 4)
        if len(stamps) % 15 == 0:
            camera.publish(POINT, create_point([0.19, 0.04, 0.12], 0, "world"))

    def get_overlaps():
        images = [image_to_array(frame["selection_labels"]) for frame in recorder.frames.values()]
        return [compute_iou(labels == 1, rendering.labels == 3) for labels in images if labels.any()]

    assert min(node.peer.wait_until(get_overlaps, publish_inputs, period=0.05)) > 0.8


def test_selected_object_stays_on_mask_when_it_is_not_among_objects(node, camera, record_outputs, rendering):
    node.restart(min_score=1)
    selections, masks = record_outputs("selections"), record_outputs("mask")

    def publish_prompt():
        stamp = get_stamp(masks.wait_for_frame(camera.publish_color, rendering.rgb)["mask"])
        return camera.publish(POINT, create_point([*get_center(rendering.labels == 2), 0], stamp))

    assert len(selections.wait_for_frame(publish_prompt)["selections"].detections) == 1
    for _ in range(3):
        mask = image_to_array(masks.wait_for_frame(camera.publish_color, rendering.rgb)["mask"])
        assert compute_iou(mask > 0, rendering.labels == 2) > 0.8
    assert not image_to_array(masks.wait_for_frame(camera.publish_color, rendering.rgb[:100])["mask"]).any()


def test_failed_prompts_name_their_cause(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    recorder, box = record_outputs("selections"), get_box(rendering.labels == 1)
    camera.publish_transform("world", OPTICAL_FRAME, rendering.camera_pose, is_static=True)
    behind_red_box = 2 * (np.linalg.inv(rendering.camera_pose) @ [-0.17, 0.02, 0.08, 1])[:3]
    too_many_boxes = create_boxes([box] * 1001, 0)
    prompts = {
        "320x240 image": (POINT, lambda stamp: create_point([5000, 10, 0], stamp)),
        "occluded": (POINT, lambda stamp: create_point(behind_red_box, stamp)),
        "behind the camera": (POINT, lambda stamp: create_point([0, 0, -1], stamp)),
        "from 'unknown' to 'camera_optical'": (POINT, lambda stamp: create_point([0, 0, 1], stamp, "unknown")),
        "empty": (BOXES, lambda stamp: create_boxes([[10, 10, 10, 40]], stamp)),
        "too old": (BOXES, lambda stamp: create_boxes([box], stamp - 30 * SECOND)),
        "no received image has its stamp": (BOXES, lambda stamp: create_boxes([box], stamp + 1000 * SECOND)),
        "exceed the limit": (BOXES, lambda stamp: too_many_boxes),
        "max_size": (BOXES, lambda stamp: create_boxes([box], stamp)),
    }
    for cause, (topic, create_prompt) in prompts.items():
        if cause == "max_size":
            assert node.set_parameters(max_size=0.05).successful
        node.wait_for_status(
            cause,
            lambda topic=topic, create=create_prompt: camera.publish(topic, create(camera.publish_rgbd(rendering))),
        )
    assert recorder.frames
    assert not any(frame["selections"].detections for frame in recorder.frames.values())


def test_client_selects_on_the_triggered_frame_at_any_age(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, continuous=False, trigger_timeout=60)
    responses, recorder = [], record_outputs("objects", qos=LATCHED)
    client = SelectionClient(node.peer.node, responses.append, node.name, depth=True)
    assert node.peer.wait_until(
        node.call_async("trigger", Trigger).result, lambda: camera.publish_rgbd(rendering)
    ).success
    (stamp,) = node.peer.wait_until(lambda: list(recorder.frames))
    for offset in range(5):
        camera.publish_color(np.zeros_like(rendering.rgb), stamp + (60 + offset) * SECOND)

    masks = [rendering.labels == solid for solid in (1, 2)]
    node.peer.wait_until(lambda: client.is_connected)
    boxes = [get_box(masks[0]), [0, 0, 0, 0], get_box(masks[1])]
    node.peer.wait_until(lambda: responses, lambda: client.select_by_boxes(boxes, create_header(stamp)), period=2)
    assert [detection.id for detection in responses[0].detections.detections] == ["0", "2"]
    assert compute_iou(responses[0].mask(1), masks[1]) > 0.8
    assert responses[0].box_3d(1).size.y == pytest.approx(0.05, abs=0.02)

    client.select_by_point(get_center(masks[0]))
    node.peer.wait_until(lambda: len(responses[-1]) == 1)
    client.close()
    assert get_stamp(responses[-1]) == stamp
    assert compute_iou(responses[-1].mask(0), masks[0]) > 0.8


def test_first_prompt_may_describe_a_frame_from_before_its_publisher_existed(node, camera, record_outputs, rendering):
    node.restart()
    recorder, objects = record_outputs("selection_labels"), record_outputs("objects")
    stamp = get_stamp(objects.wait_for_frame(camera.publish_color, rendering.rgb)["objects"])
    for _ in range(10):
        camera.publish_color(np.zeros_like(rendering.rgb))
        node.peer.spin_for(0.05)

    boxes = create_boxes([get_box(rendering.labels == 1)], stamp)
    labels = image_to_array(recorder.wait_for_frame(camera.publish, BOXES, boxes)["selection_labels"])
    assert compute_iou(labels == 1, rendering.labels == 1) > 0.8


def test_point_is_not_displaced_by_pending_boxes(node, camera, record_outputs, rendering):
    node.restart()
    recorder = record_outputs("selections")
    for topic, message_type in ((BOXES, Detection2DArray), (POINT, PointStamped)):
        node.peer.wait_until(camera.get_publisher(topic, message_type, QoSProfile(depth=50)).get_subscription_count)
    node.peer.wait_until(camera.get_publisher("color/image_raw").get_subscription_count)
    camera.publish(POINT, create_point([*get_center(rendering.labels == 1), 0]))
    for _ in range(40):
        camera.publish(BOXES, create_boxes([], 42))
        node.peer.spin_for(0.005)
    node.wait_for_log("prompts are pending")
    stamp = camera.publish_color(rendering.rgb)
    assert len(node.peer.wait_until(lambda: recorder.frames[stamp], timeout=10)["selections"].detections) == 1


def test_3d_point_without_depth_names_use_depth(node, camera, rendering):
    node.restart()
    node.wait_for_status(
        "a 3D point needs use_depth",
        lambda: camera.publish(POINT, create_point([0, 0, 1], camera.publish_color(rendering.rgb), "world")),
    )


def test_empty_boxes_get_an_empty_answer_on_every_topic(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    frame = record_outputs(*SELECTION_TOPICS).wait_for_frame(
        lambda: camera.publish(BOXES, create_boxes([], camera.publish_rgbd(rendering)))
    )
    assert not frame["selections"].detections
    assert not frame["selections_3d"].detections
    assert np.array_equal(image_to_array(frame["selection_labels"]), np.zeros_like(rendering.labels))


def test_boxes_of_a_slow_detector_are_not_superseded_by_a_fast_one(node, camera, record_outputs, rendering):
    """Both prompts are pending until the first camera_info arrives."""
    node.restart(use_depth=True)
    recorder, box = record_outputs("selections"), get_box(rendering.labels == 1)
    topics = {BOXES: Detection2DArray, "color/camera_info": CameraInfo, "color/image_raw": Image}
    for topic, message_type in (topics | {"aligned/image_raw": Image}).items():
        node.peer.wait_until(camera.get_publisher(topic, message_type).get_subscription_count)
    node.read_diagnostics()

    stamps = [camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))]
    node.peer.spin_for(0.4)
    camera.publish(BOXES, create_boxes([box], stamps[0]))
    node.peer.spin_for(0.55)
    stamps.append(camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth)))
    camera.publish(BOXES, create_boxes([box], stamps[1]))
    node.peer.spin_for(0.05)
    camera.publish_info(rendering)
    node.peer.wait_until(lambda: all(recorder.frames[stamp] for stamp in stamps), timeout=10)
