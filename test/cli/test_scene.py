"""`ddcrp scene`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import recordings

from ddcrp_proposals_ros import Proposer, SceneMap
from ddcrp_proposals_ros.offline.io.images import read_rgb, write_image
from ddcrp_proposals_ros.offline.io.sequences import list_frames
from ddcrp_proposals_ros.offline.scenes import generate_sequence, write_sequence

FRAME_COUNT = 8


@pytest.fixture(scope="module")
def renderings():
    return list(generate_sequence(FRAME_COUNT, size=(320, 240)))


@pytest.fixture
def sequence(renderings, tmp_path):
    write_sequence(tmp_path / "sequence", renderings)
    return tmp_path / "sequence"


def read_inventory(directory):
    return json.loads((directory / "scene.json").read_text())


def read_ply(path):
    header, _, data = path.read_bytes().partition(b"end_header\n")
    vertices = np.frombuffer(data, [("position", "<f4", 3), ("colour", "u1", 3), ("label", "<i4")])
    assert f"element vertex {len(vertices)}\n".encode() in header
    return vertices


def test_output_equals_library_result(run_ddcrp, sequence, tmp_path):
    captured = run_ddcrp("scene", sequence, "--out", "out", "--fps", 2)
    proposer, scene_map = Proposer(), SceneMap()
    for frame in list_frames(sequence, use_depth=True):
        scene_map.update(proposer.propose(*frame.read_inputs(), up=frame.camera_pose[2, :3]), frame.camera_pose)
    entries = read_inventory(tmp_path / "out")["objects"]
    assert len(entries) >= 3 and f"{len(entries)} objects" in captured.out
    for entry, expected in zip(entries, scene_map.objects, strict=True):
        assert (entry["id"], entry["score"]) == (expected.id, expected.score)
        assert (entry["first_stamp"], entry["last_stamp"]) == (expected.first_stamp / 2, expected.last_stamp / 2)
        assert entry["box"]["center"] == pytest.approx(expected.box.center, abs=1e-6)
        assert np.array_equal(read_rgb(f"out/{entry['best_view']['image']}"), expected.best_view.rgb)
        assert np.array_equal(read_ply(tmp_path / "out" / entry["points"])["position"], expected.points)
    assert set(read_ply(tmp_path / "out/scene.ply")["label"]) == {entry["id"] for entry in entries}
    assert read_rgb("out/contact_sheet.png").std() > 10


def test_bag_gives_same_objects_as_directory(run_ddcrp, sequence, renderings, tmp_path):
    messages = []
    for index, (frame, rendering) in enumerate(zip(list_frames(sequence, use_depth=True), renderings)):
        stamp = recordings.START + index * recordings.PERIOD
        messages += [
            ("/tf", stamp, recordings.create_tf_message("odom", recordings.FRAME_ID, stamp, frame.camera_pose)),
            (recordings.INFO, stamp, recordings.create_camera_info(stamp, rendering=rendering)),
            (recordings.COLOR, stamp, recordings.create_image(frame.rgb(), stamp)),
            (recordings.DEPTH, stamp, recordings.create_image(rendering.depth, stamp, "16UC1")),
        ]
    run_ddcrp("scene", recordings.write_bag(tmp_path / "bag", messages), "--out", "from_bag")
    run_ddcrp("scene", sequence, "--out", "expected")
    inventory, expected = read_inventory(tmp_path / "from_bag"), read_inventory(tmp_path / "expected")
    assert inventory["info"]["fixed_frame"] == "odom"
    assert min(entry["first_stamp"] for entry in inventory["objects"]) == recordings.START / 1e9
    for entry, expected_entry in zip(inventory["objects"], expected["objects"], strict=True):
        assert entry["box"]["center"] == pytest.approx(expected_entry["box"]["center"], abs=0.002)
    without_tf = recordings.write_bag(tmp_path / "without_tf", [entry for entry in messages if entry[0] != "/tf"])
    assert "/tf" in run_ddcrp("scene", without_tf, status=1).err


def test_rerun_recording_contains_camera_masks_and_objects(run_ddcrp, sequence, tmp_path):
    pytest.importorskip("rerun")
    run_ddcrp("scene", sequence, "--out", "out", "--rerun")
    command = [sys.executable, "-m", "rerun", "rrd", "print", tmp_path / "out/scene.rrd"]
    contents = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "world/camera/image/rgb" in contents and "world/camera/image/masks" in contents
    for entry in read_inventory(tmp_path / "out")["objects"]:
        assert f"world/objects/{entry['id']}/box" in contents and f"world/objects/{entry['id']}/points" in contents
    run_ddcrp("scene", sequence, "--out", "out", "--overwrite", "--end", 0.01)
    assert not (tmp_path / "out/scene.rrd").exists()


def test_empty_map_replaces_earlier_output(run_ddcrp, sequence, tmp_path):
    run_ddcrp("scene", sequence, "--out", "out")
    assert "0 objects" in run_ddcrp("scene", sequence, "--out", "out", "--overwrite", "--end", 0.01).out
    assert read_inventory(tmp_path / "out")["objects"] == []
    assert not list(tmp_path.glob("out/objects/*"))


def test_frames_without_pose_or_depth_are_counted(run_ddcrp, sequence):
    (sequence / "poses.txt").write_text((sequence / "poses.txt").read_text().partition("\n")[2])
    write_image(sequence / "depth/000001.png", np.zeros((240, 320), np.uint16))
    stderr = run_ddcrp("scene", sequence).err
    assert "000000.jpg: poses.txt has no pose" in stderr and "000001.jpg: the depth image has no valid pixel" in stderr
    assert f"{FRAME_COUNT - 2} frames done, 2 skipped" in stderr


@pytest.mark.parametrize(
    ("name", "cause"), [("poses.txt", "no poses.txt"), ("depth", "--depth"), ("camera.json", "--camera")]
)
def test_incomplete_sequence_error_names_cause(run_ddcrp, sequence, tmp_path, name, cause):
    shutil.move(sequence / name, tmp_path)
    assert cause in run_ddcrp("scene", sequence, "--out", "out", status=1).err
    assert not (tmp_path / "out").exists()


def test_other_fixed_frame_for_directory_is_rejected(run_ddcrp, sequence):
    assert "--fixed-frame is for a bag" in run_ddcrp("scene", sequence, "--fixed-frame", "odom", status=1).err
