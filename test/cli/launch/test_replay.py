"""The logic of replay.launch.py, with the real node and player but without `ros2 launch`."""

import contextlib
import subprocess
from types import SimpleNamespace

import pytest
from support.replay import FRAME_COUNT, get_live_detections, read_bag_detections, write_recording
from support.ros_graph import STARTUP_TIMEOUT, OutputRecorder, PeerNode, RosProcess, find_node_executable

from ddcrp_proposals_ros.cli.launch.node import get_remappings, parse_parameter_overrides
from ddcrp_proposals_ros.cli.launch.replay import RECORDABLE_TOPICS, ROSBAG2_PLAYER_NAME, Replay
from ddcrp_proposals_ros.offline.scenes import generate_sequence, write_sequence
from ddcrp_proposals_ros.ros.runtime.outputs import TOPIC_TYPES


@pytest.fixture(scope="module")
def posed_sequence(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sequence") / "table"
    write_sequence(directory, generate_sequence(1, size=(160, 120)))
    return directory


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("replay"), next(generate_sequence(1, size=(320, 240))).rgb)


def create_replay(bag, has_rosbag2=True, **arguments):
    arguments = {name: str(value) for name, value in ({"bag": bag, "player": "ddcrp"} | arguments).items()}
    return Replay(arguments, str(find_node_executable().with_name("ddcrp")), has_rosbag2)


@contextlib.contextmanager
def run_player(peer, replay):
    startup = replay.run_startup(peer.node, replay.build_player_command())
    (command,) = peer.wait_until(lambda: next(startup), timeout=STARTUP_TIMEOUT)
    with subprocess.Popen(command) as player:
        try:
            yield player
        finally:
            player.terminate()


def test_replay_gives_detections_of_ddcrp_bag_for_every_frame_and_loops(recording):
    replay = create_replay(recording[1], namespace="replay", rate=0.05)
    remappings = [
        token for source, target in get_remappings(replay.arguments) for token in ("-r", f"{source}:={target}")
    ]
    parameters = parse_parameter_overrides(replay.arguments)
    with (
        PeerNode() as peer,
        RosProcess(peer, find_node_executable(), "replay", *remappings, **parameters),
        OutputRecorder(SimpleNamespace(peer=peer, name=replay.node_name), "detections") as recorder,
    ):
        with run_player(peer, replay) as player:
            peer.wait_until(lambda: player.poll() is not None and len(recorder.frames) == FRAME_COUNT)
        assert player.returncode == 0
        assert get_live_detections(recorder) == read_bag_detections(recording[1])

        with run_player(peer, create_replay(recording[0], namespace="replay", rate=0.3, loop="true")):
            peer.wait_until(lambda: len(recorder.frames) > 3 * FRAME_COUNT)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"bag": "absent"}, "absent does not exist"),
        ({"params_file": "absent.yaml"}, "absent.yaml does not exist"),
        ({"min_score": "high"}, "min_score must be a number"),
        ({"record": "."}, "already exists"),
        ({"record_topics": "detection"}, "no output 'detection'"),
        ({"player": "vlc"}, "player must be ros2 or ddcrp"),
        ({"loop": "yes"}, "loop must be true or false"),
        ({"use_depth": "true"}, "depth"),
        ({"player": "ros2", "has_rosbag2": False}, "give player:=ddcrp"),
        ({"record": "new", "has_rosbag2": False}, "`ddcrp bag`"),
    ],
)
def test_invalid_argument_raises_error_with_cause(recording, arguments, expected_message):
    with pytest.raises((OSError, ValueError), match=expected_message):
        create_replay(**{"bag": recording[0]} | arguments)


@pytest.mark.parametrize(
    ("arguments", "expected_values"),
    [
        ({}, ["true", "world", "world"]),
        ({"fixed_frame": "odom"}, ["true", "odom", "odom"]),
        ({"use_depth": "false"}, ["false", None, "camera_color_optical_frame"]),
    ],
)
def test_posed_sequence_enables_scene_map_unless_overridden(posed_sequence, arguments, expected_values):
    replay = create_replay(posed_sequence, **arguments)
    assert [replay.arguments.get(name) for name in ("use_depth", "fixed_frame", "rviz_frame")] == expected_values


def test_rosbag2_commands_and_shutdown_decisions(recording, tmp_path):
    replay = create_replay(
        recording[1], player="ros2", loop="true", record=tmp_path / "out", record_topics="mask,scene"
    )
    player_command = replay.build_player_command()
    assert player_command[:4] == ["ros2", "bag", "play", str(recording[1])]
    assert {"--start-paused", "--loop", "--clock", f"__node:={ROSBAG2_PLAYER_NAME}"} <= set(player_command)
    assert replay.build_recorder_command()[-1] == "^(/ddcrp_proposals/mask|/ddcrp_proposals/scene)$"

    assert replay.get_shutdown_delay("player", True, 0) > 0
    assert replay.get_shutdown_delay("rviz2", False, 0) == 0
    with pytest.raises(RuntimeError, match="need player:=ddcrp"):
        replay.get_shutdown_delay("player", True, 1)
    with pytest.raises(RuntimeError, match="proposals_node exited with status 1"):
        replay.get_shutdown_delay("proposals_node", False, 1)
    replay.arguments["rviz"] = "true"
    assert replay.get_shutdown_delay("player", True, 0) is None


def test_every_output_is_recordable():
    assert set(RECORDABLE_TOPICS) == set(TOPIC_TYPES)
