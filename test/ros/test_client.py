"""The planner's client, against the running node and against a replayed stream."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support.ros_graph import CameraPublisher, create_header

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.ros.client import ProposalsClient
from ddcrp_proposals_ros.ros.config import NodeConfig
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp
from ddcrp_proposals_ros.ros.encoding.encoder import OutputEncoder


def test_client_result_matches_library_result(node, camera, rendering):
    node.restart(use_depth=True)
    frames, stamps = [], []
    client = ProposalsClient(node.peer.node, frames.append, node.name, depth=True)
    node.peer.wait_until(lambda: frames, lambda: stamps.append(camera.publish_rgbd(rendering)), period=0.3)
    client.close()

    received, proposals = frames[0], Proposer().propose(rendering.rgb, rendering.depth, rendering.intrinsics)
    assert get_stamp(received) in stamps
    for name in ("boxes", "scores", "likelihoods", "objects", "cloud"):
        np.testing.assert_array_equal(getattr(received, name), getattr(proposals, name))
    for name in ("truncated", "occluded", "supported", "split"):
        expected = np.where(proposals.is_object, getattr(proposals, name), np.nan)
        np.testing.assert_allclose(getattr(received, name), expected, atol=1e-5)
    assert all(np.array_equal(received.mask(index), proposals.mask(index)) for index in range(len(proposals)))
    best = proposals.objects[0]
    assert received.box_3d(best).size.x == pytest.approx(proposals.box_3d(best).size[0])
    expected_center = np.median(proposals.points(best), axis=0)
    assert np.median(received.points(best), axis=0) == pytest.approx(expected_center, abs=0.01)


def test_unstamped_frames_are_not_mixed_when_messages_are_lost(peer, rendering):
    topics, received = ("detections", "superpixels", "membership"), []
    images = [np.roll(rendering.rgb, shift, axis=1) for shift in (0, 15, 30, 45)]
    results = [Proposer(max_proposals=3).propose(rgb) for rgb in images]
    lost_messages = {(0, "detections"), (1, "superpixels")}
    client = ProposalsClient(peer.node, received.append, "/unstamped")
    with CameraPublisher(SimpleNamespace(peer=peer, namespace="/unstamped")) as source:
        for index, (rgb, proposals) in enumerate(zip(images, results)):
            encoder, config = OutputEncoder(), NodeConfig.from_settings()
            for topic, message in encoder.encode(proposals, rgb, create_header(0), topics, config):
                peer.wait_until(source.get_publisher(topic, type(message)).get_subscription_count)
                if (index, topic) not in lost_messages:
                    source.publish(topic, message)
                peer.spin_for(0.1)
        peer.wait_until(lambda: len(received) >= 2)
    client.close()
    for frame, proposals in zip(received, results[2:], strict=True):
        assert np.array_equal(frame.boxes, proposals.boxes)
        assert np.array_equal(frame.mask(0), proposals.mask(0))


def test_last_frame_of_a_stopped_source_is_not_delivered_without_attributes(peer, rendering):
    topics, received = ("detections", "superpixels", "membership", "attributes"), []
    proposals, config = Proposer(max_proposals=3).propose(rendering.rgb), NodeConfig.from_settings()
    client = ProposalsClient(peer.node, received.append, "/stopping")
    with CameraPublisher(SimpleNamespace(peer=peer, namespace="/stopping")) as source:
        for topic, message in OutputEncoder().encode(proposals, rendering.rgb, create_header(1), topics, config):
            peer.wait_until(source.get_publisher(topic, type(message)).get_subscription_count)
            source.publish(topic, message)
        peer.wait_until(lambda: received)
        for topic, message in OutputEncoder().encode(proposals, rendering.rgb, create_header(2), topics[:3], config):
            source.publish(topic, message)
    peer.spin_for(0.5)
    client.close()
    assert [get_stamp(frame) for frame in received] == [1]


def test_client_does_not_import_numba():
    code = "import sys, ddcrp_proposals_ros.ros.client; assert 'numba' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
