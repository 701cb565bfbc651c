"""The ~/trigger service: a response never refers to, or leaves behind, data older than its request."""

import itertools
import time

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support.ros_graph import LATCHED, NodeProcess, create_camera_info, create_header

from ddcrp_proposals_ros.ros.client import ProposalsClient
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp
from ddcrp_proposals_ros.ros.encoding.encoder import FRAME_TYPES

SECOND = 10**9


def call_trigger(node, publish_frame):
    return node.peer.wait_until(node.call_async("trigger", Trigger).result, publish_frame)


def trigger_frame(node, publish_frame):
    """Return the stamp in the response, in nanoseconds."""
    response = call_trigger(node, publish_frame)
    assert response.success, response.message
    seconds, fraction = response.message.split(".")
    assert len(fraction) == 9
    return int(seconds) * SECOND + int(fraction)


def test_trigger_latches_one_frame_for_late_subscribers(node, camera, record_outputs, rendering):
    node.restart(continuous=False, use_depth=True, trigger_timeout=60)
    stamp = trigger_frame(node, lambda: camera.publish_rgbd(rendering))

    recorder, received = record_outputs(qos=LATCHED), []
    client = ProposalsClient(node.peer.node, received.append, node.name, depth=True)
    node.peer.wait_until(
        lambda: received and set(recorder.frames[stamp]) == set(FRAME_TYPES), lambda: camera.publish_rgbd(rendering)
    )
    client.close()
    assert list(recorder.frames) == [get_stamp(proposals) for proposals in received] == [stamp]
    assert node.read_diagnostics(lambda: camera.publish_rgbd(rendering))["frames processed"] == "1"


@pytest.mark.parametrize("latency", [0.7, 3.5])
def test_delayed_frame_is_exposed_after_trigger_call(node, camera, rendering, latency):
    node.restart(continuous=False, trigger_timeout=60)
    call_time = time.time_ns()
    stamp = trigger_frame(node, lambda: camera.publish_color(rendering.rgb, time.time_ns() - int(latency * SECOND)))
    assert stamp >= call_time


@pytest.mark.parametrize(("clock_offset", "camera_latency"), [(-(10**9), 0.0), (3600, 0.8), (-20, 0.8)])
def test_delayed_frame_on_another_clock_is_exposed_after_trigger_call(
    node, camera, rendering, clock_offset, camera_latency
):
    def get_camera_time():
        return time.time_ns() + clock_offset * SECOND

    node.restart(continuous=False, trigger_timeout=60, camera_latency=camera_latency)
    call_time = get_camera_time()
    stamp = trigger_frame(node, lambda: camera.publish_color(rendering.rgb, get_camera_time() - SECOND * 6 // 10))
    assert call_time <= stamp


@pytest.mark.parametrize("first_stamp", [0, 42])
def test_trigger_works_without_meaningful_stamps(node, camera, rendering, first_stamp):
    node.restart(continuous=False, trigger_timeout=60, camera_latency=0.1)
    stamps = itertools.count(first_stamp, 1 if first_stamp else 0)
    assert 0 <= trigger_frame(node, lambda: camera.publish_color(rendering.rgb, next(stamps))) - first_stamp < 1000


def test_failed_trigger_names_depth_and_removes_latched_messages(node, camera, record_outputs, rendering):
    node.restart(continuous=False, use_depth=True, trigger_timeout=60, max_depth=1.5)
    existing_recorder = record_outputs("objects_3d")
    trigger_frame(node, lambda: camera.publish_rgbd(rendering))

    assert node.set_parameters(trigger_timeout=2).successful
    response = call_trigger(node, lambda: camera.publish_color(np.zeros_like(rendering.rgb)))
    assert not response.success
    assert "depth" in response.message

    late_recorder = record_outputs(qos=LATCHED)
    node.peer.spin_for(1)
    assert node.set_parameters(trigger_timeout=60).successful
    stamp = trigger_frame(node, lambda: camera.publish_rgbd(rendering))
    node.peer.wait_until(lambda: set(late_recorder.frames[stamp]) == set(FRAME_TYPES))
    node.peer.wait_until(lambda: existing_recorder.frames[stamp])
    assert list(late_recorder.frames) == [stamp]


def test_support_plane_of_previous_trigger_is_removed(node, camera, record_outputs, rendering):
    node.restart(continuous=False, use_depth=True, trigger_timeout=60)
    trigger_frame(node, lambda: camera.publish_rgbd(rendering))
    noise = np.random.default_rng(0).integers(400, 4000, rendering.depth.shape, np.uint16)
    stamp = trigger_frame(node, lambda: camera.publish_rgbd(rendering._replace(depth=noise)))

    recorder = record_outputs("objects_3d", "support_plane", qos=LATCHED)
    node.peer.wait_until(lambda: recorder.frames[stamp])
    node.peer.spin_for(0.5)
    assert {key: list(messages) for key, messages in recorder.frames.items()} == {stamp: ["objects_3d"]}


@pytest.mark.parametrize(
    ("parameters", "principal_x", "latency", "cause"),
    [
        ({"use_depth": True}, 900, 0, "principal point"),
        ({"max_size": 0.5}, 160, 0, "max_size"),
        ({"use_depth": True, "target_frame": "base_link"}, 160, 0, "from 'camera_optical' to 'base_link'"),
        ({}, 160, 20, "s after their stamps"),
    ],
)
def test_trigger_failure_names_its_cause(node, camera, rendering, parameters, principal_x, latency, cause):
    def publish_frame():
        intrinsics = rendering.intrinsics._replace(cx=principal_x)
        camera.publish("color/camera_info", create_camera_info(intrinsics, rendering.rgb.shape))
        camera.publish_color(rendering.rgb, camera.publish_depth(rendering.depth, time.time_ns() - latency * SECOND))

    def is_cause_named():  # on a loaded machine, the first request can expire before any frame is examined
        response = call_trigger(node, publish_frame)
        assert not response.success
        return cause in response.message

    node.restart(continuous=False, trigger_timeout=1.5, **parameters)
    assert any(is_cause_named() for _ in range(10))


def test_burst_of_triggers_gets_one_response_each(node, camera, rendering):
    node.restart(continuous=False, trigger_timeout=60)
    trigger_frame(node, lambda: camera.publish_color(rendering.rgb))
    futures = [node.call_async("trigger", Trigger) for _ in range(30)]
    node.peer.wait_until(lambda: all(future.done() for future in futures), lambda: camera.publish_color(rendering.rgb))
    assert all(future.result().success for future in futures)


def test_pending_trigger_does_not_block_services_and_fails_on_deactivation(node):
    node.restart(continuous=False, trigger_timeout=60)
    future = node.call_async("trigger", Trigger)
    assert node.get_parameter("trigger_timeout") == 60
    node.wait_for_status("no publisher")
    assert not future.done()
    assert node.set_parameters(trigger_timeout=0.1).successful
    assert "no publisher" in node.peer.wait_until(future.result).message

    assert node.set_parameters(trigger_timeout=60).successful
    future = node.call_async("trigger", Trigger)
    assert node.change_state("deactivate")
    assert "activ" in node.peer.wait_until(future.result).message
    assert "inactive" in node.call("trigger", Trigger).message
    node.restart()
    assert "continuous:=false" in node.call("trigger", Trigger).message


def test_pending_trigger_is_answered_when_the_process_is_stopped(peer):
    with NodeProcess(peer, "stopped", continuous=False, trigger_timeout=60) as node:
        node.wait_until_active()
        future = node.call_async("trigger", Trigger)
        node.wait_for_status("no publisher")
        assert node.stop() == 0
        assert "shutting down" in peer.wait_until(future.result, timeout=5).message


def test_trigger_follows_simulated_time_through_a_jump_and_a_pause(node, camera, rendering):
    def publish_frame(stamp):
        camera.get_publisher("/clock", Clock).publish(Clock(clock=create_header(stamp).stamp))
        camera.publish_color(rendering.rgb, stamp)

    node.restart(continuous=False, trigger_timeout=60, use_sim_time=True)
    try:
        for first_stamp in (1000 * SECOND, 5 * SECOND):
            stamps = itertools.count(first_stamp, SECOND // 10)
            stamp = trigger_frame(node, lambda stamps=stamps: publish_frame(next(stamps)))
            assert first_stamp <= stamp < first_stamp + 60 * SECOND
        paused_stamp = next(stamps)
        node.read_diagnostics(lambda: publish_frame(paused_stamp))
        node.read_diagnostics(lambda: publish_frame(paused_stamp))
        assert node.set_parameters(trigger_timeout=1.5).successful
        assert "clock is paused" in call_trigger(node, lambda: publish_frame(paused_stamp)).message
    finally:
        assert node.set_parameters(use_sim_time=False).successful
