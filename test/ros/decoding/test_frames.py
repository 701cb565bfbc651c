"""camera_info, and the checks that decide whether depth is used."""

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest
from support.image_messages import create_raw_message
from support.ros_graph import create_camera_info, create_header

from ddcrp_proposals_ros.ros.decoding.camera import (
    NotRegisteredError,
    decode_camera_info,
    is_rectified,
    is_rectified_depth,
)
from ddcrp_proposals_ros.ros.decoding.frames import CameraMessages, decode_frame

INTRINSICS = (600.0, 600.0, 319.5, 239.5)


def create_messages(**overrides):
    messages = {
        "image": create_raw_message(np.zeros((48, 64, 3), np.uint8), "rgb8"),
        "depth": create_raw_message(np.full((24, 32), 1000, np.uint16), "16UC1"),
        "camera_info": create_camera_info(INTRINSICS, (480, 640)),
    }
    return CameraMessages(**messages | overrides)


@pytest.mark.parametrize(
    ("fields", "shape", "expected"),
    [
        ({}, (240, 320), (300, 300, 159.5, 119.5)),
        ({"binning_x": 2, "binning_y": 1}, (480, 320), (300, 600, 159.5, 239.5)),
        (
            {"roi": RegionOfInterest(x_offset=40, y_offset=20, width=200, height=200)},
            (100, 100),
            (300, 300, 139.5, 109.5),
        ),
    ],
)
def test_intrinsics_follow_scale_binning_and_roi(fields, shape, expected):
    camera = decode_camera_info(create_camera_info(INTRINSICS, (480, 640), **fields), shape)
    assert camera.intrinsics == pytest.approx(expected)


@pytest.mark.parametrize("rectified", [False, True])
def test_identity_k_falls_back_to_p(rectified):
    info = create_camera_info(INTRINSICS, (480, 640), d=[0.0] * 5)
    info.k = np.eye(3).ravel()
    assert decode_camera_info(info, (480, 640), rectified).intrinsics == INTRINSICS


def test_raw_image_uses_k_and_d_and_rectified_image_uses_p():
    info = create_camera_info(INTRINSICS, (480, 640), d=[-0.25, 0.0, 0.0, 0.0, 0.0], distortion_model="plumb_bob")
    info.k[0] = info.k[4] = 650
    point = np.array([0.4, 0.3, 1.0])
    pixel = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), info.k.reshape(3, 3), np.array(info.d))[0].ravel()
    np.testing.assert_allclose(decode_camera_info(info, (480, 640)).back_project(pixel, 1.0), point, atol=1e-4)
    rectified = decode_camera_info(info, (480, 640), rectified=True)
    assert (rectified.intrinsics, rectified.distortion) == (INTRINSICS, ())


def test_rectification_follows_the_topic_name_unless_overridden():
    for topic in ("/rgb/image_rect_color", "/zed/rgb/color/rect/image", "/left_rectified", "/oak/imageRect"):
        assert is_rectified(topic) and not is_rectified(topic, "raw")
    for topic in ("/color/image_raw", "/direct_cam/image", "/color_corrected/image", "/image_unrectified"):
        assert not is_rectified(topic) and is_rectified(topic, "rectified")


def test_rectified_depth_is_resampled_for_a_raw_color_image():
    assert is_rectified_depth("/depth_registered/image_rect") and not is_rectified_depth("/depth/image_rect_raw")
    info = create_camera_info(INTRINSICS, (480, 640), d=[-0.2, 0.0, 0.0, 0.0, 0.0], distortion_model="plumb_bob")
    ray_x = np.tile((np.arange(640, dtype=np.float32) - 319.5) / 600, (480, 1))
    depth = create_raw_message(1 / (1 - 0.5 * ray_x), "32FC1")  # the plane z = 1 + x / 2
    frame = decode_frame(create_messages(depth=depth, camera_info=info, depth_info=info, depth_rectified=True))
    is_valid = frame.depth > 0
    x = frame.intrinsics.stretch((640, 480)).get_rays()[..., 0] * frame.depth
    assert 0.7 < is_valid.mean() < 1
    assert np.abs(frame.depth - 1 - x / 2)[is_valid].max() < 0.002


def test_principal_point_outside_the_image_disables_depth_with_the_cause():
    frame = decode_frame(create_messages(camera_info=create_camera_info((600, 600, 960, 540), (480, 640))))
    assert frame.depth is None and "principal point" in str(frame.problems[0])


def test_invalid_ignore_mask_rejects_the_frame():
    with pytest.raises(ValueError, match="ignore_mask"):
        decode_frame(create_messages(ignore_mask=create_raw_message(np.ones((48, 20), np.uint8), "mono8")))


@pytest.mark.parametrize(
    ("overrides", "error_type"),
    [
        ({"depth_info": create_camera_info((300, 300, 159.5, 119.5), (240, 320))}, None),
        ({"depth_info": CameraInfo()}, None),
        ({"depth_info": create_camera_info((390, 390, 319.5, 239.5), (480, 640))}, NotRegisteredError),
        ({"depth_info": create_camera_info((420, 420, 423.5, 239.5), (480, 848))}, NotRegisteredError),
        ({"depth": create_raw_message(np.ones((48, 85), np.uint16), "16UC1")}, NotRegisteredError),
        ({"depth": Image(header=create_header(), encoding="rgb8")}, ValueError),
        ({"camera_info": create_camera_info(INTRINSICS, (720, 1280))}, ValueError),
        ({"camera_info": CameraInfo()}, ValueError),
        ({"camera_info": None}, ValueError),
    ],
)
def test_depth_is_used_only_if_valid_and_registered(overrides, error_type):
    frame = decode_frame(create_messages(**overrides))
    assert [type(problem) for problem in frame.problems] == ([error_type] if error_type else [])
    assert (frame.depth is not None) == (error_type is None)
