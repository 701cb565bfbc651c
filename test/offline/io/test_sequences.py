"""Sequence directories: colour, depth, calibration and poses that agree with each other."""

import json

import numpy as np
import pytest
from PIL import Image
from support.commands import CAMERA, DEPTH, LABELS, RGB

from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.io.images import write_image
from ddcrp_proposals_ros.offline.io.orientation import Orientation
from ddcrp_proposals_ros.offline.io.sequences import get_output_names, list_frames


def write_frame(directory, camera=CAMERA, depth=DEPTH, labels=LABELS, exif_orientation=1):
    for name in ("rgb", "depth", "label"):
        (directory / name).mkdir(parents=True)
    exif = Image.Exif()
    exif[274] = exif_orientation
    Image.fromarray(RGB).save(directory / "rgb/1.png", exif=exif)
    write_image(directory / "depth/1.png", depth)
    write_image(directory / "label/1.png", labels)
    (directory / "camera.json").write_text(json.dumps(camera))
    (directory / "poses.txt").write_text("1 1 2 3 0.5 0.5 0.5 0.5")
    return list_frames(directory, use_depth=True)[0]


def compute_world_points(frame):
    _, depth, camera = frame.read_inputs()
    points = camera.back_project(np.dstack(np.indices(depth.shape)[::-1]), depth / 1000)
    return points @ frame.camera_pose[:3, :3].T + frame.camera_pose[:3, 3]


def test_equal_stems_get_distinct_output_names(tmp_path):
    for name in ("a.jpg", "a.png", "a.png.jpg", "b.jpg"):
        (tmp_path / name).touch()
    assert get_output_names(list_frames(tmp_path)) == ["a.jpg", "a.png", "a.png.jpg", "b"]


def test_depth_is_matched_by_stem_and_missing_depth_raises(tmp_path):
    write_frame(tmp_path)
    write_image(tmp_path / "rgb/2.png", RGB)
    assert list_frames(tmp_path)[0].read_depth() is None
    first, second = list_frames(tmp_path, use_depth=True)
    assert np.array_equal(first.read_depth(), DEPTH)
    with pytest.raises(ValueError, match=r"depth/2\.png: No such file"):
        second.read_depth()
    (tmp_path / "camera.json").unlink()
    with pytest.raises(ValueError, match="--camera"):
        list_frames(tmp_path, use_depth=True)


def test_intrinsics_are_scaled_to_image_size(tmp_path):
    camera = {"fx": 600, "fy": 600, "cx": 319.5, "cy": 239.5, "width": 640, "height": 480}
    assert write_frame(tmp_path, camera).get_camera_model((160, 120)).intrinsics == tuple(CAMERA.values())


@pytest.mark.parametrize("depth_scale", [0.0002, 0.2, 5000])
def test_depth_scale_conventions_give_metres(tmp_path, depth_scale):
    frame = write_frame(tmp_path, CAMERA | {"depth_scale": depth_scale}, DEPTH * 5)
    np.testing.assert_allclose(frame.read_depth(), DEPTH / 1000, rtol=1e-6)


@pytest.mark.parametrize("exif_orientation", [3, 6, 8])
def test_exif_rotation_keeps_world_points(tmp_path, exif_orientation):
    camera = {"fx": 150, "fy": 155, "cx": 75, "cy": 63, "k1": -0.1, "p1": 0.01, "p2": -0.02}
    expected = compute_world_points(write_frame(tmp_path / "plain", camera))
    rotated = compute_world_points(write_frame(tmp_path / "rotated", camera, exif_orientation=exif_orientation))
    np.testing.assert_allclose(rotated, Orientation.from_exif(exif_orientation).transform_image(expected), atol=1e-6)


@pytest.mark.parametrize("exif_orientation", range(2, 9))
@pytest.mark.parametrize("is_upright", [False, True])
def test_depth_and_labels_align_with_upright_colour(tmp_path, exif_orientation, is_upright):
    depth, labels = map(Orientation.from_exif(exif_orientation).transform_image, (DEPTH, LABELS))
    write_frame(tmp_path, CAMERA, *((depth, labels) if is_upright else (DEPTH, LABELS)), exif_orientation)
    (frame,) = read_dataset(tmp_path)
    assert np.array_equal(frame.read_depth(), depth)
    assert np.array_equal(frame.read_labels(), labels)


def test_malformed_poses_affect_only_camera_pose(tmp_path):
    frame = write_frame(tmp_path)
    (tmp_path / "poses.txt").write_text("1 0 0")
    assert np.array_equal(frame.read_inputs()[0], RGB)
    with pytest.raises(ValueError, match="line 1"):
        _ = frame.camera_pose
