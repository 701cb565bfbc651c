"""`ddcrp bag` with transforms, and with frame directories."""

import shutil

import numpy as np
import pytest
from support.recordings import (
    COLOR,
    DEPTH,
    FRAME_ID,
    INFO,
    LATENCY,
    PERIOD,
    START,
    create_camera_info,
    create_image,
    create_tf_message,
    read_decoded_messages,
    read_raw_messages,
    write_bag,
)

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.bags.frames import open_frames
from ddcrp_proposals_ros.offline.bags.selection import TimeRange, TopicNames
from ddcrp_proposals_ros.offline.scenes import generate_sequence, write_sequence
from ddcrp_proposals_ros.ros.config import NodeConfig
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp

FRAME_COUNT = 6
CAMERA_IN_BASE = np.array([[0, 0, 1, 0.2], [-1, 0, 0, 0], [0, -1, 0, 0.5], [0, 0, 0, 1.0]])
FRAME_OPTIONS = "--fixed-frame", "odom", "--target-frame", "base", "--topics", "all"


def run_bag(*arguments):
    return main(["bag", *map(str, arguments)])


def get_centers(message):
    positions = [detection.bbox.center.position for detection in message.detections]
    return np.array([(position.x, position.y, position.z) for position in positions])


@pytest.fixture(scope="module")
def renderings():
    return list(generate_sequence(FRAME_COUNT, size=(320, 240)))


@pytest.fixture(scope="module")
def sequence(renderings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sequence")
    write_sequence(directory, renderings)
    return directory


def create_messages(renderings, tf_delay=2 * PERIOD, namespace=""):
    """odom -> base is recorded `tf_delay` after each image, and base -> camera only at the end."""
    static_transform = create_tf_message("base", FRAME_ID, 0, CAMERA_IN_BASE)
    messages = [
        (INFO, START, create_camera_info(START, rendering=renderings[0])),
        ("/tf_static", START + 99 * PERIOD, static_transform),
    ]
    for index, rendering in enumerate(renderings):
        stamp = START + index * PERIOD
        base_pose = rendering.camera_pose @ np.linalg.inv(CAMERA_IN_BASE)
        messages += [
            (COLOR, stamp + LATENCY, create_image(rendering.rgb, stamp)),
            (DEPTH, stamp + LATENCY, create_image(rendering.depth, stamp, "16UC1")),
            ("/tf", stamp + tf_delay, create_tf_message("odom", "base", stamp, base_pose)),
        ]
    return [(namespace + topic, time, message) for topic, time, message in messages]


def test_outputs_are_in_the_configured_frames_and_independent_of_jobs(renderings, tmp_path):
    bag = write_bag(tmp_path / "in", create_messages(renderings))
    for jobs in (1, 3):
        assert run_bag(bag, tmp_path / str(jobs), *FRAME_OPTIONS, "--jobs", jobs) == 0
    assert read_raw_messages(tmp_path / "1") == read_raw_messages(tmp_path / "3")
    topics = read_decoded_messages(tmp_path / "1")
    for name, frame_id in (
        ("objects_3d", "base"),
        ("scene", "odom"),
        ("scene_points", "odom"),
        ("attributes", FRAME_ID),
    ):
        assert [message.header.frame_id for message in topics[name]] == [frame_id] * FRAME_COUNT
    scene, objects = topics["scene"][-1], topics["objects_3d"][-1]
    scene_centers = dict(zip((detection.id for detection in scene.detections), get_centers(scene)))
    base_pose = renderings[-1].camera_pose @ np.linalg.inv(CAMERA_IN_BASE)
    centers = dict(
        zip(
            (detection.id for detection in objects.detections),
            get_centers(objects) @ base_pose[:3, :3].T + base_pose[:3, 3],
        )
    )
    distances = [np.linalg.norm(centers[key] - scene_centers[key]) for key in centers.keys() & scene_centers.keys()]
    assert len(distances) >= 3
    assert np.median(distances) < 0.03
    assert 0 < np.median(get_centers(scene)[:, 2]) < 0.1  # the objects stand on the plane z = 0


@pytest.mark.parametrize(("tf_delay", "time_range"), [(-PERIOD, TimeRange()), (40 * PERIOD, TimeRange(0.2, 0.4))])
def test_poses_come_from_the_cameras_namespace_whenever_they_were_recorded(renderings, tmp_path, tf_delay, time_range):
    other_robot = [entry for entry in create_messages(renderings[::-1], tf_delay, "/other") if "/tf" in entry[0]]
    bag = write_bag(tmp_path / "in", create_messages(renderings, tf_delay, "/robot") + other_robot)
    config = NodeConfig.from_settings(use_depth=True)
    with open_frames(bag, config, TopicNames(), time_range, infer_fixed_frame=True) as frames:
        poses = {(frame.stamp - START) // PERIOD: frame.poses.fixed for frame in frames}
    assert frames.config.fixed_frame == "odom"
    assert list(poses) == ([2, 3] if time_range.end else list(range(FRAME_COUNT)))
    for index, pose in poses.items():
        np.testing.assert_allclose(pose, renderings[index].camera_pose, atol=1e-9)


def test_frame_without_transform_has_no_output_in_that_frame_and_is_counted(renderings, tmp_path, capsys):
    messages = [entry for entry in create_messages(renderings[:3]) if entry[:2] != ("/tf", START + 4 * PERIOD)]
    assert (
        run_bag(
            write_bag(tmp_path / "in", messages), tmp_path / "out", "--target-frame", "odom", "--fixed-frame", "odom"
        )
        == 0
    )
    topics = read_decoded_messages(tmp_path / "out")
    assert [len(topics[name]) for name in ("objects", "objects_3d", "scene")] == [3, 2, 2]
    assert (
        f"in 1 of 3 frames, no output in fixed_frame: no transform from '{FRAME_ID}' to 'odom'"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize("has_transforms", [False, True])
def test_frame_that_is_never_connected_is_an_error(renderings, tmp_path, capsys, has_transforms):
    messages = [entry for entry in create_messages(renderings[:1]) if has_transforms or "/tf" not in entry[0]]
    assert run_bag(write_bag(tmp_path / "in", messages), tmp_path / "out", "--fixed-frame", "map") == 1
    assert f"from '{FRAME_ID}' to 'map'" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_posed_directory_gives_a_scene_in_world_and_its_copy_reproduces_it(sequence, tmp_path):
    assert run_bag(sequence, tmp_path / "out", "--copy-inputs", "--fps", 10) == 0
    topics = read_decoded_messages(tmp_path / "out")
    assert [get_stamp(message) for message in topics["scene"]] == [
        10**9 + index * 10**8 for index in range(FRAME_COUNT)
    ]
    assert topics["scene"][-1].header.frame_id == "world"
    assert 0 < np.median(get_centers(topics["scene"][-1])[:, 2]) < 0.1
    assert run_bag(tmp_path / "out", tmp_path / "second", "--fixed-frame", "world") == 0
    outputs = [entry for entry in read_raw_messages(tmp_path / "out") if entry[0].startswith("/ddcrp_proposals/")]
    assert read_raw_messages(tmp_path / "second") == outputs


def test_directory_frames_without_pose_or_image_are_counted(sequence, tmp_path, capsys):
    directory = shutil.copytree(sequence, tmp_path / "in")
    lines = (directory / "poses.txt").read_text().splitlines()
    (directory / "poses.txt").write_text("\n".join(lines[:1] + lines[2:]))
    next(directory.glob("rgb/000003.*")).write_bytes(b"not an image")
    assert run_bag(directory, tmp_path / "out") == 0
    topics = read_decoded_messages(tmp_path / "out")
    assert (len(topics["objects"]), len(topics["scene"])) == (5, 4)
    stderr = capsys.readouterr().err
    assert "no pose for 1 of 6 frames" in stderr and "000003" in stderr and "5 frames done, 1 skipped" in stderr


def test_directory_of_images_is_processed_in_2d(sequence, tmp_path):
    assert run_bag(shutil.copytree(sequence / "rgb", tmp_path / "images"), tmp_path / "out", "--end", 0.1) == 0
    topics = read_decoded_messages(tmp_path / "out")
    assert len(topics["objects"]) == 3 and "objects_3d" not in topics  # the fourth frame is at exactly 0.1 s


def test_rgb_subdirectory_has_the_poses_of_its_sequence(sequence, tmp_path):
    assert run_bag(sequence / "rgb", tmp_path / "out", "--end", 0.05) == 0
    assert read_decoded_messages(tmp_path / "out")["scene"][-1].header.frame_id == "world"


def test_bag_without_images_is_rejected(tmp_path, capsys):
    assert run_bag(write_bag(tmp_path / "in", [(INFO, START, create_camera_info(START))]), tmp_path / "out") == 1
    assert "no topic with camera images" in capsys.readouterr().err
