"""Colour input over real DDS: QoS, encodings, malformed frames and diagnostics."""

import itertools

import cv2
import numpy as np
import pytest
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image
from support import image_messages
from support.ros_graph import BEST_EFFORT, RELIABLE, CameraPublisher, NodeProcess, OutputRecorder

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.ros.decoding.images import decode_rgb
from ddcrp_proposals_ros.ros.decoding.raw import image_to_array

IMAGE = "color/image_raw"


@pytest.fixture(scope="module")
def rgb(rendering):
    return rendering.rgb[::2, ::2].copy()


def get_scores(frame):
    return [detection.results[0].hypothesis.score for detection in frame["detections"].detections]


def get_subscription_reliabilities(node):
    endpoints = node.peer.node.get_subscriptions_info_by_topic(f"{node.namespace}/{IMAGE}")
    return [endpoint.qos_profile.reliability for endpoint in endpoints]


def test_subscription_adapts_when_camera_restarts_with_different_qos(node, record_outputs, rgb):
    node.restart()
    recorder = record_outputs("detections")
    for qos in (BEST_EFFORT, RELIABLE, BEST_EFFORT):
        with CameraPublisher(node, qos) as camera:
            assert get_scores(recorder.wait_for_frame(camera.publish_color, rgb))
            node.peer.wait_until(lambda qos=qos: get_subscription_reliabilities(node) == [qos.reliability])


def test_mixed_reliability_publishers_are_all_received(node, camera, record_outputs, rgb):
    node.restart()
    recorder = record_outputs("detections")
    with CameraPublisher(node, BEST_EFFORT) as other:
        for source in (camera, other, camera):
            assert get_scores(recorder.wait_for_frame(source.publish_color, rgb))


def test_qos_override_takes_precedence_over_adaptation(peer, rgb):
    override = {f"qos_overrides./override/{topic}.subscription.reliability": "best_effort" for topic in (IMAGE, "typo")}
    with (
        NodeProcess(peer, "override", **override) as node,
        CameraPublisher(node) as camera,
        OutputRecorder(node, "detections") as recorder,
    ):
        node.wait_until_active()
        recorder.wait_for_frame(camera.publish_color, rgb)
        peer.spin_for(0.5)
        assert get_subscription_reliabilities(node) == [ReliabilityPolicy.BEST_EFFORT]
        assert node.log.count("ignored") == node.log.count("ignored: qos_overrides./override/typo") == 1


def test_resolution_can_change_between_frames(node, camera, record_outputs, rgb):
    node.restart()
    recorder = record_outputs("detections", "labels", "debug_image")
    for width, height in ((160, 120), (1280, 720), (90, 160)):
        frame = recorder.wait_for_frame(camera.publish_color, cv2.resize(rgb, (width, height)))
        assert image_to_array(frame["labels"]).shape == (height, width)
        assert get_scores(frame)


def test_all_encodings_match_rgb8_result(node, camera, record_outputs, rgb):
    node.restart()
    recorder, proposer = record_outputs("detections"), Proposer()
    layouts = itertools.cycle([(0, False), (5, True), (8, False)])
    for encoding in (
        image_messages.LOSSLESS_ENCODINGS
        + image_messages.MONO_ENCODINGS
        + image_messages.BAYER_ENCODINGS
        + image_messages.YUV_ENCODINGS
    ):
        message = image_messages.create_raw_message(
            image_messages.convert_to_encoding(rgb, encoding), encoding, *next(layouts)
        )
        expected_rgb = rgb[..., [1, 1, 1]] if encoding in image_messages.MONO_ENCODINGS else rgb
        if encoding in image_messages.BAYER_ENCODINGS + image_messages.YUV_ENCODINGS:  # chroma is subsampled
            assert np.abs(decode_rgb(message).astype(int) - rgb).mean() < 5, encoding
            expected_rgb = decode_rgb(message)
        frame = recorder.wait_for_frame(camera.publish_restamped, IMAGE, message)
        assert get_scores(frame) == proposer.propose(expected_rgb).scores.tolist(), encoding


def test_compressed_transport_accepts_any_format_string(node, camera, record_outputs, rgb):
    node.restart(image_transport="compressed")
    recorder, proposer = record_outputs("detections"), Proposer()
    spellings = {".jpg": ["jpeg", "jpg", "JPEG", "rgb8; jpeg compressed bgr8", ""], ".png": ["png", "image/png"]}
    for suffix, formats in spellings.items():
        for format_field in formats:
            message = image_messages.create_compressed_message(rgb[..., ::-1], suffix, format_field)
            expected_rgb = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
            frame = recorder.wait_for_frame(camera.publish_restamped, f"{IMAGE}/compressed", message)
            assert get_scores(frame) == proposer.propose(expected_rgb).scores.tolist(), format_field


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": bytes(10)}, "too short: 10 bytes"),
        ({"step": 3}, "step is 3"),
        ({"encoding": "h264"}, "unsupported encoding 'h264'"),
        ({"height": 10_000, "width": 10_000}, "not 10000x10000"),
    ],
)
def test_malformed_frame_is_logged_once_and_next_frame_is_processed(node, camera, record_outputs, rgb, fields, cause):
    node.restart()
    recorder = record_outputs("detections")
    malformed = Image(**{"height": 4, "width": 4, "step": 12, "encoding": "rgb8"} | fields)
    node.wait_for_status(cause, lambda: camera.publish(IMAGE, malformed))
    assert node.log.count(cause) == 1
    assert get_scores(recorder.wait_for_frame(camera.publish_color, rgb))


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (120, 160)])
def test_tiny_or_blank_frame_gives_empty_outputs(node, camera, record_outputs, shape):
    node.restart()
    frame = record_outputs("objects", "labels", "mask", "debug_image").wait_for_frame(
        camera.publish_color, np.zeros((*shape, 3), "u1")
    )
    assert not frame["objects"].detections
    assert image_to_array(frame["labels"]).shape == shape


def test_missing_publisher_diagnostic_lists_available_topics(node, camera, rgb):
    node.restart()
    camera.get_publisher("elsewhere/image_raw")
    status = node.wait_for_status("/shared/elsewhere/image_raw")
    assert f"no publisher of sensor_msgs/msg/Image on /shared/{IMAGE}" in status.message
    assert "no publisher" in node.log
    node.peer.wait_until(lambda: node.status.level == status.ERROR)

    camera.get_publisher(IMAGE)
    assert "fastdds_large_images.xml" in node.wait_for_status("though it has a publisher").message


def test_large_best_effort_frames_are_received_or_reported_as_lost(node, record_outputs):
    node.restart(working_pixels=10_000)
    record_outputs("detections")
    large = np.zeros((3000, 4000, 3), np.uint8)  # more than the camera's shared memory
    with CameraPublisher(node, BEST_EFFORT) as camera:
        node.peer.wait_until(camera.get_publisher(IMAGE).get_subscription_count)
        published_stamps = []

        def is_received_or_reported():
            statistics = node.read_diagnostics(lambda: published_stamps.append(camera.publish_color(large)))
            return (
                int(statistics["frames received"]) > 0.7 * len(published_stamps)
                or "large frames" in node.status.message
            )

        assert node.peer.wait_until(is_received_or_reported)
