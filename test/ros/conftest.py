"""Most tests share one node process and reconfigure it through lifecycle transitions."""

import contextlib

import numpy as np
import pytest
from support.ros_graph import CameraPublisher, NodeProcess, OutputRecorder, PeerNode

from ddcrp_proposals_ros.offline import scenes


@pytest.fixture(scope="session")
def scene():
    """A wide box, a narrow box and a cylinder on a table, at 320x240."""
    solids = [
        scenes.standing((0.16, 0.12, 0.08), (-0.17, 0.02), (200, 40, 40), yaw=0.3),
        scenes.standing((0.12, 0.05, 0.09), (0.02, -0.06), (40, 70, 200), yaw=-0.4),
        scenes.standing((0.11, 0.11, 0.12), (0.19, 0.04), (40, 160, 60), radii=scenes.CYLINDER),
    ]
    return scenes.on_table(solids, scenes.Camera.looking_at((0, 0, 0), 0.7, np.pi / 4, focal=290, size=(320, 240)))


@pytest.fixture(scope="session")
def rendering(scene):
    return scenes.render(scene, 0)


@pytest.fixture(scope="session")
def peer():
    with PeerNode() as peer:
        yield peer


@pytest.fixture(scope="session")
def shared_node(peer):
    with NodeProcess(peer, "shared", autostart=False) as node:
        yield node
        assert node.stop() == 0


@pytest.fixture
def node(shared_node):
    """The shared node. Each test must call `restart` first."""
    log_start = len(shared_node.log)
    yield shared_node
    print(log := shared_node.log[log_start:])
    assert "Traceback" not in log


@pytest.fixture
def camera(node):
    with CameraPublisher(node) as camera:
        yield camera


@pytest.fixture
def record_outputs(node):
    with contextlib.ExitStack() as recorders:
        yield lambda *topics, **options: recorders.enter_context(OutputRecorder(node, *topics, **options))
