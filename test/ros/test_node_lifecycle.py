"""Lifecycle transitions, clocks, overload and signals."""

import contextlib
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

from lifecycle_msgs.msg import Transition
from support.ros_graph import STARTUP_TIMEOUT, CameraPublisher, NodeProcess, OutputRecorder, RosProcess

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.ros.node import ProposalsNode

SLOW_SETTINGS = {"preset": "paper", "burn_in": 1000}


def test_all_transitions_are_repeatable(peer, rendering):
    with (
        NodeProcess(peer, "cycled") as node,
        CameraPublisher(node) as camera,
        OutputRecorder(node, "detections") as recorder,
    ):
        node.wait_until_active()
        for transitions in (["deactivate", "activate"], ["deactivate", "cleanup", "configure", "activate"]) * 2:
            for label in transitions:
                camera.publish_color(rendering.rgb)
                assert node.change_state(label)
            recorder.wait_for_frame(camera.publish_color, rendering.rgb)

        assert not node.change_state("configure")
        assert not node.change_state(transition_id=Transition.TRANSITION_CLEANUP)
        assert node.change_state(transition_id=Transition.TRANSITION_DEACTIVATE)
        stamp = camera.publish_color(rendering.rgb)
        node.wait_for_status("inactive")
        assert stamp not in recorder.frames
        assert node.change_state("shutdown")
        assert node.get_state() == "finalized"
        assert node.stop(signal.SIGTERM) == 0
        assert "Traceback" not in node.log


def test_looping_stamps_are_processed_under_paused_simulated_time(node, camera, record_outputs, rendering):
    node.restart(use_sim_time=True, use_depth=True, max_rate=50)
    recorder = record_outputs("objects_3d")
    for stamp in [10**9, 2 * 10**9, 10**9, 2 * 10**9, 0, 0]:
        assert recorder.wait_for_frame(camera.publish_rgbd, rendering, stamp)["objects_3d"].detections
    assert int(node.read_diagnostics()["frames processed"]) >= 6
    assert node.set_parameters(use_sim_time=False).successful


def test_fast_camera_does_not_queue_frames_or_block_services(node, camera, record_outputs, rendering):
    node.restart(**SLOW_SETTINGS)
    recorder = record_outputs("detections")
    recorder.wait_for_frame(camera.publish_color, rendering.rgb)
    recorder.frames.clear()
    stamps = [camera.publish_color(rendering.rgb) for _ in range(20)]
    assert node.get_parameter("burn_in") == SLOW_SETTINGS["burn_in"]
    assert stamps[-1] not in recorder.frames
    node.peer.wait_until(lambda: stamps[-1] in recorder.frames)
    assert len(set(stamps) & set(recorder.frames)) <= 3
    assert int(node.read_diagnostics()["frames dropped"]) > 0


def test_max_rate_limits_output_rate(node, camera, record_outputs, rendering):
    node.restart(max_rate=2)
    recorder = record_outputs("detections")
    recorder.wait_for_frame(camera.publish_color, rendering.rgb)
    recorder.frames.clear()
    start_time = time.monotonic()
    node.peer.wait_until(lambda: len(recorder.frames) >= 4, lambda: camera.publish_color(rendering.rgb), period=0.03)
    assert len(recorder.frames) <= 2 * (time.monotonic() - start_time) + 2


def test_no_frame_is_processed_without_subscribers(node, camera, rendering):
    node.restart()
    node.peer.wait_until(
        lambda: int(node.read_diagnostics(lambda: camera.publish_color(rendering.rgb))["frames received"]) > 3
    )
    statistics = node.read_diagnostics(lambda: camera.publish_color(rendering.rgb))
    assert (statistics["activity"], statistics["frames processed"]) == ("idle: no output has a subscriber", "0")


def test_suspended_subscriber_does_not_block_node(node, camera, record_outputs, rendering):
    node.restart(use_depth=True)
    recorder = record_outputs("objects_3d")
    with RosProcess(node.peer, Path(__file__).parents[2] / "examples/grasp_planner.py", "shared") as planner:
        node.peer.wait_until(lambda: node.peer.node.count_subscribers(f"{node.name}/superpixels"))
        recorder.wait_for_frame(camera.publish_rgbd, rendering)
        planner.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(15):  # three times the publishers' history
                assert recorder.wait_for_frame(camera.publish_rgbd, rendering)
        finally:
            planner.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def run_in_process(peer, namespace):
    """A node on the peer's executor, with its camera and a recorder."""
    node = ProposalsNode(
        namespace=namespace, context=peer.context, cli_args=["--ros-args", "-r", "image:=color/image_raw"]
    )
    endpoint = SimpleNamespace(peer=peer, namespace=node.get_namespace(), name=node.get_fully_qualified_name())
    peer.executor.add_node(node)
    try:
        peer.wait_until(lambda: node.state_label == "active", timeout=STARTUP_TIMEOUT)
        with CameraPublisher(endpoint) as camera, OutputRecorder(endpoint, "labels") as recorder:
            yield camera, recorder
    finally:
        peer.executor.remove_node(node)
        node.destroy_node()


def test_two_nodes_run_in_one_process(peer, rendering):
    with (
        run_in_process(peer, "left") as (left, left_recorder),
        run_in_process(peer, "right") as (right, right_recorder),
    ):

        def publish_frame():
            return right.publish_color(rendering.rgb[:, :200], left.publish_color(rendering.rgb))

        assert [
            recorder.wait_for_frame(publish_frame)["labels"].width for recorder in (left_recorder, right_recorder)
        ] == [320, 200]


def test_unexpected_exception_is_logged_and_next_frame_is_processed(peer, rendering, monkeypatch, capfd):
    with run_in_process(peer, "faulty") as (camera, recorder):
        with monkeypatch.context() as patch:
            patch.setattr(Proposer, "propose", lambda *_, **__: 1 / 0)
            peer.wait_until(
                lambda: "ZeroDivisionError" in capfd.readouterr().err, lambda: camera.publish_color(rendering.rgb)
            )
        assert recorder.wait_for_frame(camera.publish_color, rendering.rgb)


def test_signal_during_compilation_exits_with_status_0(peer, tmp_path):
    with NodeProcess(peer, "compiling", environment={"NUMBA_CACHE_DIR": str(tmp_path)}) as node:
        node.wait_for_log("compiling the kernels")
        node.wait_for_status("compiling the kernels")
        tasks = Path(f"/proc/{node.process.pid}/task")
        compiler_ids = "".join(path.read_text() for path in tasks.glob("*/children")).split()
        assert compiler_ids
        assert node.stop() == 0
        peer.wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in compiler_ids), timeout=30)
        assert "Traceback" not in node.log


def test_signal_during_long_frame_exits_with_status_0(peer, rendering):
    endless_settings = SLOW_SETTINGS | {"burn_in": 100_000, "chains": 100}
    with (
        NodeProcess(peer, "busy") as node,
        CameraPublisher(node) as camera,
        OutputRecorder(node, "detections") as recorder,
    ):
        node.wait_until_active()
        node.restart(preset="paper")
        recorder.wait_for_frame(camera.publish_color, rendering.rgb)
        assert node.set_parameters(**endless_settings).successful
        node.read_diagnostics(lambda: camera.publish_color(rendering.rgb))
        assert node.stop() == 0
        assert "Traceback" not in node.log
        assert "compiling" not in node.log


def test_node_runs_with_read_only_home_directory(peer, rendering, tmp_path):
    (tmp_path / "home").touch()  # unlike permissions, a regular file also blocks root
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")  # avoids compiling the kernels again
    environment = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": cache, "ROS_HOME": "", "ROS_LOG_DIR": ""}
    with NodeProcess(peer, "read_only_home", environment=environment) as node:
        node.wait_until_active()
        with CameraPublisher(node) as camera, OutputRecorder(node, "detections") as recorder:
            assert recorder.wait_for_frame(camera.publish_color, rendering.rgb)["detections"].detections
