"""Normalisation of colour, depth and calibration."""

import cv2
import numpy as np
import pytest
from support.geometry import INTRINSICS, create_geometry

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.camera import CameraModel
from ddcrp_proposals_ros.core.geometry.projection import compute_point_cloud

MILLIMETRES = np.tile(np.linspace(600, 900, 640).round(), (480, 1)).astype(np.uint16)
MILLIMETRES[200:300, 200:300] = 0
METRES = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan)


@pytest.mark.parametrize(
    "depth",
    [
        *(MILLIMETRES.astype(dtype) for dtype in (">u2", np.int16, np.int32, np.int64, np.float32, np.float16)),
        np.where(MILLIMETRES > 0, MILLIMETRES, 65535).astype(np.uint16),
        np.ma.masked_array(np.nan_to_num(METRES, nan=9), MILLIMETRES == 0),
        np.nan_to_num(METRES, nan=np.inf),
        np.nan_to_num(METRES, nan=-1e300),
    ],
)
def test_depth_units_and_invalid_values_are_normalised(depth):
    np.testing.assert_allclose(create_geometry(depth).frame.depth, METRES, rtol=1e-6)


def test_far_clipping_distance_does_not_change_the_unit():
    depth = np.full((480, 640), 300.0)
    depth[200:240, 300:340] = np.linspace(0.6, 0.7, 40)
    assert np.nanmin(create_geometry(depth).frame.depth) == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("depth", "intrinsics", "cause"),
    [
        (METRES * 100, INTRINSICS, "units of depth"),
        (METRES / 1000, INTRINSICS, "units of depth"),
        (METRES * 1e5, INTRINSICS, "units of depth"),
        (MILLIMETRES // 300, INTRINSICS, "units of depth"),
        (MILLIMETRES * 5, INTRINSICS, "1/5000 m"),
        (MILLIMETRES * np.float32(10), INTRINSICS, "0.1 mm"),
        (np.tile(np.linspace(6000, 9000, 640), (480, 1)).astype(np.uint16), INTRINSICS, "0.1 mm"),
        (MILLIMETRES * 0, INTRINSICS, "no valid pixel"),
        (METRES, (525, 525, 960, 540), "principal point"),
        (METRES, (1, 1, 0, 0), "focal length"),
        (METRES, (262, 262, 160, 120), "another resolution"),
        (METRES[:240, :320], INTRINSICS, "another resolution"),
        (METRES[:450, :600], (170, 170, 100, 75), "another resolution"),
        (METRES, CameraModel.from_intrinsics((900, 900, 640, 360), (1280, 720)), "does not scale"),
    ],
)
def test_implausible_input_gives_no_depth_and_a_cause(depth, intrinsics, cause):
    frame = create_geometry(depth, intrinsics).frame
    assert frame.depth is None
    assert cause in frame.depth_error


@pytest.mark.parametrize(
    "row",
    [
        np.linspace(3000, 9000, 640),
        np.linspace(500, 9000, 640).round(-1),
        40_000 / (np.linspace(4, 8, 640) * 32).round() * 32,
    ],
    ids=["room", "centimetre_steps", "distant_stereo"],
)
def test_far_or_coarse_millimetres_are_accepted(row):
    depth = np.tile(row, (480, 1)).astype(np.uint16)
    np.testing.assert_allclose(create_geometry(depth).frame.depth, depth / 1000, rtol=1e-6)


@pytest.mark.parametrize(
    ("left", "top", "right", "bottom"),
    [(200, 150, 640, 480), (0, 0, 400, 300), (240, 180, 560, 420), (0, 0, 640, 300), (300, 0, 640, 480)],
)
def test_off_center_crop_keeps_its_rays(left, top, right, bottom):
    (fx, fy, cx, cy), crop = INTRINSICS, np.s_[top:bottom, left:right]
    actual = compute_point_cloud(create_geometry(METRES[crop], (fx, fy, cx - left, cy - top)).frame)
    np.testing.assert_allclose(actual, compute_point_cloud(create_geometry(METRES).frame)[crop], atol=1e-6)


def test_camera_model_is_scaled_to_the_image():
    camera = CameraModel.from_intrinsics((262.5, 262.5, 159.5, 119.5), (320, 240))
    assert create_geometry(METRES, camera).frame.intrinsics == INTRINSICS


@pytest.mark.parametrize("steps", [(2, 2), (1, 2), (3, 3), (5, 5), (1.4, 1.4)])
@pytest.mark.parametrize("working_pixels", [640 * 480, 320 * 240])
def test_sparse_registered_depth_is_filled(steps, working_pixels):
    kept = np.ix_(*(np.arange(0, side, step).astype(int) for side, step in zip((480, 640), steps)))
    sparse = np.zeros_like(MILLIMETRES)
    sparse[kept] = MILLIMETRES[kept]
    actual, expected = (
        create_geometry(depth, working_pixels=working_pixels).frame.depth for depth in (sparse, MILLIMETRES)
    )
    assert np.mean(np.isnan(actual) == np.isnan(expected)) > 0.97
    assert np.nanmax(np.abs(actual - expected)) < 0.003


@pytest.mark.parametrize("first_row", range(0, 16, 3))
def test_lidar_scan_lines_are_filled(first_row):
    sparse = np.zeros((480, 640), np.uint16)
    sparse[first_row::16] = MILLIMETRES[0]
    np.testing.assert_allclose(create_geometry(sparse).frame.depth[16:-16], METRES[[0] * 448], atol=0.006)


@pytest.mark.parametrize("bit_depth", [8, 10, 12, 14, 16])
def test_16_bit_colour_is_scaled_by_its_bit_depth(bit_depth):
    rgb = cv2.merge([(MILLIMETRES // 4).astype(np.uint8)] * 3)
    assert np.array_equal(Frame.from_arrays(rgb.astype(np.uint16) << (bit_depth - 8)).rgb, rgb)


@pytest.mark.parametrize("up", [(0, 0, 0), (0, 1), (np.nan, 0, 1)])
def test_invalid_up_vector_raises(up):
    with pytest.raises(ValueError, match="up must be"):
        create_geometry(METRES, up=up)
