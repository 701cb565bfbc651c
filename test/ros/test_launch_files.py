"""The launch files under the real `ros2 launch`. test/cli/launch/ tests their logic where that is not installed."""

import contextlib
import shutil
import signal
import subprocess
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from support.replay import get_live_detections, read_bag_detections, write_recording
from support.ros_graph import STARTUP_TIMEOUT, TIMEOUT, CameraPublisher, OutputRecorder

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs ros2 launch, which the ROS wheels lack")


@contextlib.contextmanager
def run_launch_file(name, **arguments):
    command = ["ros2", "launch", "ddcrp_proposals_ros", name, *(f"{key}:={value}" for key, value in arguments.items())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(TIMEOUT)


def create_node_reference(peer, namespace):
    return SimpleNamespace(peer=peer, namespace=f"/{namespace}", name=f"/{namespace}/ddcrp_proposals")


def test_arguments_override_both_sections_of_parameter_file(peer, rendering, tmp_path):
    path = tmp_path / "my parameters.yaml"
    path.write_text(
        "/left/ddcrp_proposals: {ros__parameters: {max_proposals: 7, use_sim_time: true}}\n"
        "/**: {ros__parameters: {seed: 3, max_rate: 20.0}}\n"
    )
    node = create_node_reference(peer, "left")
    arguments = {"namespace": "left", "params_file": path, "image": "color/image_raw", "seed": 4, "max_proposals": 2}
    with run_launch_file("proposals.launch.py", **arguments) as process:
        assert any("active with preset" in line for line in process.stdout)
        with CameraPublisher(node) as camera, OutputRecorder(node, "detections") as recorder:
            assert len(recorder.wait_for_frame(camera.publish_color, rendering.rgb)["detections"].detections) == 2
        client = peer.node.create_client(GetParameters, f"{node.name}/get_parameters")
        peer.wait_until(client.service_is_ready)
        future = client.call_async(GetParameters.Request(names=["seed", "max_rate", "use_sim_time"]))
        assert [parameter_value_to_python(value) for value in peer.wait_until(future.result).values] == [4, 20.0, True]
    assert process.returncode == 0


@pytest.mark.parametrize("player", ["ddcrp", "ros2"])
def test_replay_processes_every_frame_and_exits(peer, rendering, tmp_path, player):
    if player == "ros2" and not find_spec("ros2bag"):
        pytest.skip("needs rosbag2")
    bag_path = write_recording(tmp_path, rendering.rgb)[1]
    arguments = {"bag": bag_path, "player": player, "namespace": "replay", "rate": 0.05}
    if player == "ros2":
        arguments |= {"record": tmp_path / "recorded", "record_topics": "detections"}
    with (
        OutputRecorder(create_node_reference(peer, "replay"), "detections") as recorder,
        run_launch_file("replay.launch.py", **arguments) as process,
    ):
        peer.wait_until(lambda: process.poll() is not None, timeout=STARTUP_TIMEOUT)
        output = process.stdout.read()
    assert process.returncode == 0 and "[ERROR]" not in output, output
    assert get_live_detections(recorder) == read_bag_detections(bag_path)
    if player == "ros2":
        assert read_bag_detections(tmp_path / "recorded") == read_bag_detections(bag_path)


@pytest.mark.parametrize("argument", ["params_file", "model_file"])
def test_missing_file_ends_replay_with_cause(rendering, tmp_path, argument):
    frame_directory = write_recording(tmp_path, rendering.rgb)[0]
    with run_launch_file("replay.launch.py", bag=frame_directory, player="ddcrp", **{argument: "absent"}) as process:
        output = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode and "absent" in output and "Traceback" not in output
