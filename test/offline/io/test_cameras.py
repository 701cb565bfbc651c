"""Camera calibration files."""

import json

import pytest

from ddcrp_proposals_ros.offline.io.cameras import read_calibration

INTRINSICS = {"fx": 500, "fy": 501.5, "cx": 319.5, "cy": 239.5}
DISTORTION = (-0.25, 0.05, 0.001, 0.0, 0.0)
CALIBRATION_YAML = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [500., 0., 319.5, 0., 501.5, 239.5, 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.25, 0.05, 1e-03, 0, 0]}
projection_matrix: {rows: 3, cols: 4, data: [450, 0, 320, 0, 0, 460, 240, 0, 0, 0, 1, 0]}
"""
CAMERA_INFO_DUMP = """header: {stamp: {sec: 1, nanosec: 2}, frame_id: camera}
height: 480
width: 640
distortion_model: plumb_bob
D: [-0.25, 0.05, 0.001, 0.0, 0.0]
K: [500.0, 0.0, 319.5, 0.0, 501.5, 239.5, 0.0, 0.0, 1.0]
P: [450, 0, 320, 0, 0, 460, 240, 0, 0, 0, 1, 0]
binning_x: 0
binning_y: 0
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_in_any_unicode_encoding(tmp_path, encoding):
    (tmp_path / "camera.json").write_text(json.dumps(INTRINSICS | {"model": "pinhole"}), encoding)
    assert read_calibration(tmp_path / "camera.json").intrinsics == tuple(INTRINSICS.values())


@pytest.mark.parametrize("text", [CALIBRATION_YAML, CAMERA_INFO_DUMP])
def test_ros_yaml_describes_raw_and_rectified_images(tmp_path, text):
    (tmp_path / "ost.yaml").write_text(text)
    raw, rectified = (read_calibration(tmp_path / "ost.yaml", flag).model for flag in (False, True))
    assert (raw.intrinsics, raw.size, raw.distortion[:5]) == (tuple(INTRINSICS.values()), (640, 480), DISTORTION)
    assert (rectified.intrinsics, rectified.distortion) == ((450, 460, 320, 240), ())


@pytest.mark.parametrize("fields", [{"k1": -0.25, "k2": 0.05, "p1": 0.001}, {"distortion": DISTORTION}])
def test_json_distortion_is_used(tmp_path, fields):
    (tmp_path / "camera.json").write_text(json.dumps(INTRINSICS | fields))
    assert read_calibration(tmp_path / "camera.json").get_model((640, 480)).distortion[:5] == DISTORTION


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([1], "missing fx"),
        ({"fx": 500}, "missing fy, cx, cy"),
        (INTRINSICS | {"fx": 0}, "focal length"),
        (INTRINSICS | {"fx": "500,5"}, "fx must be numeric"),
        (INTRINSICS | {"fx": {}}, "fx must be numeric"),
        (INTRINSICS | {"width": 160, "height": 120}, "principal point"),
        (INTRINSICS | {"width": 640}, "width and height"),
        (INTRINSICS | {"k1": 0.1, "distortion_model": "double_sphere"}, "double_sphere"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, document, cause):
    (tmp_path / "camera.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=rf"camera\.json: .*{cause}"):
        read_calibration(tmp_path / "camera.json")
