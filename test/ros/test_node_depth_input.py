"""Depth input over real DDS: encodings, synchronisation, calibration and registration."""

import time

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, RegionOfInterest
from support import image_messages
from support.ros_graph import LATCHED, NodeProcess, create_camera_info, create_header

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.projection import compute_point_cloud
from ddcrp_proposals_ros.ros.decoding.timestamps import to_nanoseconds

DEPTH, INFO, DEPTH_INFO = "aligned/image_raw", "color/camera_info", "aligned/camera_info"
MILLISECOND = 10**6


@pytest.fixture
def recorder(node, record_outputs):
    node.restart(use_depth=True)
    return record_outputs("detections", "points")


def assert_cloud(frame, rendering, depth, tolerance=1e-5):
    cloud = np.frombuffer(frame["points"].data, np.float32).reshape(*rendering.depth.shape, -1)[..., :3]
    np.testing.assert_allclose(
        cloud, compute_point_cloud(Frame.from_arrays(rendering.rgb, depth, rendering.intrinsics)), atol=tolerance
    )


def publish_with_depth(camera, rendering, message, topic=DEPTH):
    camera.publish_info(rendering)
    return camera.publish_color(rendering.rgb, camera.publish_restamped(topic, message))


def assert_color_only(node, recorder, publish_frame, cause):
    node.wait_for_status(cause, publish_frame)
    assert cause in node.log
    recorder.wait_for_frame(publish_frame, topics=["detections"])
    node.peer.spin_for(0.1)
    assert not any("points" in frame for frame in recorder.frames.values())


def test_all_depth_encodings_and_resolutions_give_equal_points(camera, recorder, rendering):
    depth = rendering.depth.copy()
    depth[:40] = 0
    metres = image_messages.convert_to_meters(depth)
    metres[:10], metres[10:20], metres[20:30] = 0, np.inf, -np.inf
    for message in (
        image_messages.create_raw_message(depth, "16UC1"),
        image_messages.create_raw_message(depth, "mono16", padding=3, big_endian=True),
        image_messages.create_raw_message(metres, "32FC1", padding=8),
        image_messages.create_raw_message(depth.repeat(2, axis=0).repeat(2, axis=1), "16UC1"),
    ):
        assert_cloud(recorder.wait_for_frame(publish_with_depth, camera, rendering, message), rendering, depth)
    half = depth[::2, ::2]
    assert_cloud(
        recorder.wait_for_frame(
            publish_with_depth, camera, rendering, image_messages.create_raw_message(half, "16UC1")
        ),
        rendering,
        half,
    )


def test_compressed_depth_gives_equal_points(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, depth_image_transport="compressedDepth")
    recorder, depth = record_outputs("points"), rendering.depth * (rendering.depth < 2000)
    for message in map(
        image_messages.create_compressed_depth_message, (depth, image_messages.convert_to_meters(depth))
    ):
        frame = recorder.wait_for_frame(publish_with_depth, camera, rendering, message, f"{DEPTH}/compressedDepth")
        assert_cloud(frame, rendering, depth, tolerance=1e-3)


@pytest.mark.parametrize("order", [("colour", "depth"), ("depth", "colour")])
def test_streams_pair_in_either_order_within_tolerance(node, camera, recorder, rendering, order):
    recorder.wait_for_frame(camera.publish_rgbd, rendering)
    stamp = time.time_ns()
    publish_frame = {
        "colour": lambda: camera.publish_color(rendering.rgb, stamp),
        "depth": lambda: camera.publish_depth(rendering.depth, stamp + 7 * MILLISECOND),
    }
    for stream in order:
        publish_frame[stream]()
        node.peer.spin_for(0.2)
    assert node.peer.wait_until(lambda: "points" in recorder.frames[stamp])


def test_output_rate_follows_slower_depth_stream(node, camera, recorder, rendering):
    recorder.wait_for_frame(camera.publish_rgbd, rendering)
    node.peer.spin_for(0.3)
    recorder.frames.clear()
    paired = []
    for frame_index in range(12):
        stamp = camera.publish_color(rendering.rgb)
        if frame_index % 3 == 2:
            paired.append(camera.publish_depth(rendering.depth, stamp - 3 * MILLISECOND) + 3 * MILLISECOND)
        node.peer.spin_for(0.04)
    node.peer.wait_until(lambda: "points" in recorder.frames.get(paired[-1], {}))
    assert set(recorder.frames) <= set(paired)


def test_falls_back_to_color_until_depth_resumes(node, camera, recorder, rendering):
    recorder.wait_for_frame(camera.publish_rgbd, rendering)
    assert_color_only(node, recorder, lambda: camera.publish_color(rendering.rgb), "no matching depth")

    def publish_late_depth():
        stamp = camera.publish_color(rendering.rgb)
        node.peer.spin_for(0.2)
        return camera.publish_depth(rendering.depth, stamp)

    assert recorder.wait_for_frame(publish_late_depth)


def test_all_invalid_depth_publishes_no_3d_topics(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    recorder = record_outputs()
    recorder.wait_for_frame(camera.publish_rgbd, rendering)
    empty = image_messages.create_raw_message(np.zeros_like(rendering.depth), "16UC1")
    frame = recorder.wait_for_frame(publish_with_depth, camera, rendering, empty, topics=["detections", "debug_image"])
    node.peer.spin_for(0.1)
    assert not {"objects_3d", "points", "support_plane", "markers"} & set(frame)
    assert "no valid pixel" in node.log


def test_latched_camera_info_supports_scaling_binning_and_roi(node, camera, record_outputs, rendering):
    height, width = rendering.depth.shape
    double = rendering.intrinsics.scale(2, 2)
    region = RegionOfInterest(x_offset=64, y_offset=32, width=2 * width, height=2 * height)
    shifted = double._replace(cx=double.cx + 64, cy=double.cy + 32)
    recorder = record_outputs("points")
    for info in (
        create_camera_info(double, (2 * height, 2 * width)),
        create_camera_info(double, (2 * height, 2 * width), binning_x=2, binning_y=2),
        create_camera_info(shifted, (1000, 1000), binning_x=2, binning_y=2, roi=region),
    ):
        info.header = create_header(0)
        camera.publish(INFO, info, LATCHED)
        node.restart(use_depth=True)
        assert_cloud(
            recorder.wait_for_frame(lambda: camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))),
            rendering,
            rendering.depth,
        )


def test_missing_or_zero_camera_info_is_reported(node, camera, recorder, rendering):
    def publish_frame():
        return camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))

    assert_color_only(node, recorder, publish_frame, f"no camera_info on /shared/{INFO}")
    camera.publish(INFO, CameraInfo(), LATCHED)
    assert_color_only(node, recorder, publish_frame, "no focal length")


def test_depth_with_different_frame_id_is_rejected(node, camera, recorder, rendering):
    def publish_frame():
        camera.publish_info(rendering)
        return camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth, frame_id="depth_optical"))

    assert_color_only(node, recorder, publish_frame, "its frame_id is 'depth_optical'")
    assert "align_depth.enable:=true" in node.status.message
    assert "depth_image_proc" in node.status.message


def test_unregistered_depth_is_rejected_when_its_camera_info_arrives_last(node, camera, recorder, rendering):
    wide = create_camera_info(rendering.intrinsics._replace(fx=185, fy=185), rendering.depth.shape)
    node.peer.wait_until(camera.get_publisher(DEPTH_INFO, CameraInfo).get_subscription_count)

    def publish_frame():
        stamp = camera.publish_rgbd(rendering)
        node.peer.spin_for(0.1)
        camera.publish(DEPTH_INFO, wide)
        return stamp

    node.wait_for_status("its camera_info has fx=185", publish_frame)
    node.peer.wait_until(lambda: recorder.frames, publish_frame)
    assert not any("points" in frame for frame in recorder.frames.values())


def test_zero_stamps_pair_and_depth_is_not_reused(node, camera, recorder, rendering):
    frame = recorder.wait_for_frame(camera.publish_rgbd, rendering, 0)
    assert to_nanoseconds(frame["points"].header.stamp) == 0
    node.wait_for_status("no matching depth", lambda: camera.publish_color(rendering.rgb, stamp=0))


def test_camera_info_can_be_remapped_to_its_default_name(peer):
    remappings = "-r", "camera_info:=/remapped/camera_info", "-r", "depth_camera_info:=/calibration"
    with NodeProcess(peer, "remapped", *remappings, use_depth=True) as node:
        node.wait_until_active()
        assert "reading /calibration, /remapped/aligned/image_raw, /remapped/camera_info," in node.log


@pytest.mark.parametrize("name", ["max_depth", "min_size"])
def test_metric_filter_passes_nothing_without_depth(node, camera, record_outputs, rendering, name):
    node.restart(**{name: 0.9})
    frame = record_outputs("detections").wait_for_frame(camera.publish_color, rendering.rgb)
    assert not frame["detections"].detections
    node.wait_for_status(name, lambda: camera.publish_color(rendering.rgb))


def test_depth_700_ms_behind_color_is_paired(node, camera, recorder, rendering):
    recorder.wait_for_frame(camera.publish_rgbd, rendering)
    stamps = []

    def publish_frame():
        stamps.append(camera.publish_color(rendering.rgb))
        while stamps[-1] - stamps[0] >= 700 * MILLISECOND:
            camera.publish_depth(rendering.depth, stamps.pop(0))

    def count_paired_frames():
        return sum("points" in frame for stamp, frame in recorder.frames.items() if stamp > start_time)

    start_time = time.time_ns()
    node.peer.wait_until(lambda: count_paired_frames() >= 10, publish_frame, period=1 / 30)


@pytest.mark.parametrize(
    ("intrinsics", "depth_scale", "cause"), [({"cx": 900}, 1, "principal point"), ({}, 1e-7, "depth")]
)
def test_implausible_geometry_is_reported(node, camera, recorder, rendering, intrinsics, depth_scale, cause):
    def publish_frame():
        camera.publish(INFO, create_camera_info(rendering.intrinsics._replace(**intrinsics), rendering.rgb.shape))
        depth = (rendering.depth * depth_scale / 1000).astype(np.float32)
        return camera.publish_color(rendering.rgb, camera.publish_depth(depth))

    assert_color_only(node, recorder, publish_frame, cause)


def test_image_geometry_selects_the_projection_matrix(node, camera, record_outputs, rendering):
    node.restart(use_depth=True, image_geometry="rectified")
    info = create_camera_info(rendering.intrinsics, rendering.rgb.shape, distortion_model="plumb_bob")
    info.k[[0, 4]], info.d = 1.2 * rendering.intrinsics.fx, [-0.25, 0.0, 0.0, 0.0, 0.0]
    camera.publish(INFO, info, LATCHED)
    frame = record_outputs("points").wait_for_frame(
        lambda: camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))
    )
    assert_cloud(frame, rendering, rendering.depth)


def test_changed_camera_info_applies_to_its_image_when_it_arrives_later(node, camera, recorder, rendering):
    def publish_frame(intrinsics):
        stamp = camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth))
        node.peer.spin_for(0.2)
        info = create_camera_info(intrinsics, rendering.rgb.shape)
        info.header = create_header(stamp)
        return camera.publish(INFO, info)

    for _ in range(3):
        recorder.wait_for_frame(publish_frame, rendering.intrinsics)
    zoomed = rendering._replace(intrinsics=rendering.intrinsics._replace(fx=400, fy=400))
    stamp = publish_frame(zoomed.intrinsics)
    node.peer.wait_until(lambda: "points" in recorder.frames[stamp])
    assert_cloud(recorder.frames[stamp], zoomed, rendering.depth)
