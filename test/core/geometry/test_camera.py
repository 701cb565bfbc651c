"""The camera model, against OpenCV's projection."""

import cv2
import numpy as np
import pytest
from support.geometry import create_geometry

from ddcrp_proposals_ros.core.geometry.camera import CalibrationError, CameraModel
from ddcrp_proposals_ros.core.geometry.projection import compute_point_cloud

SIZE = 640, 480
K = np.array([[525, 0, 322.0], [0, 520, 236], [0, 0, 1]])
P = np.array([[500, 0, 318.0, 0], [0, 500, 242, 0], [0, 0, 1, 0]])
K_INTRINSICS, P_INTRINSICS = (525, 520, 322, 236), (500, 500, 318, 242)


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [-0.25, 0, 0, 0, 0]),
        ("plumb_bob", [0.26, -0.95, -0.005, 0.003, 1.16]),
        ("rational_polynomial", [0.6, -2.7, 0.0005, -0.0002, 1.5, 0.48, -2.5, 1.43]),
        ("equidistant", [-0.01, 0.04, -0.04, 0.007]),
        ("equidistant", [0, 0, 0, 0]),
    ],
)
def test_distorted_cloud_projects_onto_its_pixels(model, d):
    camera = CameraModel.from_calibration(K, d, P, size=SIZE, distortion_model=model)
    cloud = compute_point_cloud(create_geometry(np.ones((480, 640)), camera).frame)[::7, ::7].reshape(-1, 3)
    pixels = np.stack(np.meshgrid(np.arange(0, 640, 7), np.arange(0, 480, 7)), axis=-1).reshape(-1, 2)
    is_valid = np.isfinite(cloud[:, 2])
    assert is_valid.mean() > 0.995
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(cloud[is_valid, None].astype(float), np.zeros(3), np.zeros(3), K, np.array(d, float))[0][:, 0]
    assert np.abs(expected - pixels[is_valid]).max() < 0.3  # 0.6 mm at 1 m
    assert camera.project(cloud[is_valid]) == pytest.approx(expected, abs=1e-6)


def test_projection_is_nan_behind_camera_and_where_distortion_folds():
    camera = CameraModel.from_calibration(K, [-0.25], size=SIZE)
    assert np.isnan(camera.project([(0, 0, -1), (2, 0, 1)])).all()


@pytest.mark.parametrize(
    ("k", "d", "p", "rectified", "expected"),
    [
        (np.eye(3), [0] * 5, P, False, P_INTRINSICS),
        (np.zeros(9), [], P, False, P_INTRINSICS),
        (K, [0] * 5, P, False, K_INTRINSICS),
        (K, [-0.2, 0.1], P, True, P_INTRINSICS),
        (K, [], np.zeros(12), True, K_INTRINSICS),
    ],
)
def test_calibration_selects_the_matrix_that_describes_the_image(k, d, p, rectified, expected):
    camera = CameraModel.from_calibration(k, d, p, size=SIZE, rectified=rectified)
    assert (camera.intrinsics, camera.distortion) == (expected, ())


def test_roi_binning_and_resolution_keep_rays():
    full = CameraModel.from_calibration(K, [-0.1], size=SIZE)
    camera = CameraModel.from_calibration(K, [-0.1], size=SIZE, roi=(400, 300, 200, 100), binning=(2, 2))
    assert camera.size == (100, 50)
    assert camera.back_project((10, 20), 1) == pytest.approx(full.back_project((420.5, 340.5), 1))
    assert camera.resize((200, 100)).back_project((20, 40), 1) == pytest.approx(full.back_project((420, 340), 1))
    assert create_geometry(np.ones((50, 100)), camera).frame.depth_error is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"k": np.zeros(9)}, "no focal length"),
        ({"k": K * np.nan}, "no focal length"),
        ({"k": np.eye(3)}, "implausible in pixels"),
        ({"k": np.eye(3), "p": P, "d": [-0.2]}, "implausible in pixels"),
        ({"size": (300, 200)}, "outside the 300x200 image"),
        ({"size": (1280, 720)}, "another resolution"),
        ({"d": [0.1], "distortion_model": "double_sphere"}, "not 'double_sphere'"),
        ({"d": [np.nan]}, "finite"),
        ({"d": [-50]}, "not invertible"),
        ({"roi": (600, 0, 100, 100)}, "roi"),
    ],
)
def test_implausible_calibration_raises_with_cause(arguments, cause):
    with pytest.raises(CalibrationError, match=cause):
        CameraModel.from_calibration(**{"k": K, "size": SIZE, **arguments})


def test_cloud_at_input_size_lies_on_input_pixel_rays():
    depth = np.full((960, 1280), 2000, np.uint16)
    depth[:10] = 0
    frame = create_geometry(depth, (1000, 900, 600, 500), working_pixels=640 * 480).frame
    cloud = compute_point_cloud(frame, frame.input_shape)
    assert np.isnan(cloud[:10]).all()
    assert cloud[950, 100] == pytest.approx((-1, 1, 2), abs=1e-5)
