"""The preconditions that replay.launch.py waits for, against the real node."""

import pytest

from ddcrp_proposals_ros.ros.readiness import wait_for_image_publisher, wait_until_listening


def create_completion_check(polling_loop):
    return lambda: next(polling_loop, None) is None


def test_wait_until_listening_needs_active_node_and_recorder(peer, node, record_outputs):
    node.restart()
    assert node.change_state("deactivate")
    is_complete = create_completion_check(wait_until_listening(peer.node, node.name, [f"{node.name}/labels"]))
    recorder = record_outputs("labels")
    assert not peer.spin_until(is_complete, 0.5)
    recorder.__exit__()
    assert node.change_state("activate")
    assert not peer.spin_until(is_complete, 0.5)
    record_outputs("labels")
    assert peer.wait_until(is_complete)


def test_wait_for_image_publisher_times_out_until_node_discovers_one(peer, node, camera):
    node.restart()
    peer.wait_until(lambda: node.read_diagnostics()["image publishers"] == "0")
    with pytest.raises(TimeoutError, match="has no image publisher"):
        peer.wait_until(create_completion_check(wait_for_image_publisher(peer.node, node.name, 1.2)))
    camera.get_publisher("color/image_raw")
    assert peer.wait_until(create_completion_check(wait_for_image_publisher(peer.node, node.name, 60)))
