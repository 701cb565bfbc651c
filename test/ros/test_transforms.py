"""The transform buffer."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.recordings import create_tf_message

from ddcrp_proposals_ros.ros import transforms
from ddcrp_proposals_ros.ros.transforms import TransformBuffer, TransformError

SECOND = 10**9


def create_pose(x=0.0, yaw=0.0, pitch=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[0, 3] = Rotation.from_euler("zy", [yaw, pitch], degrees=True).as_matrix(), x
    return pose


def add_transform(buffer, parent, child, seconds, pose, is_static=False):
    buffer.add_message(create_tf_message(parent, child, round(seconds * SECOND), pose), is_static)


@pytest.fixture
def buffer():
    """odom -> base moves between 10 s and 12 s, across a yaw of 180 degrees. The camera and the arm are static."""
    buffer = TransformBuffer()
    add_transform(buffer, "/odom", "base", 10, create_pose(0, 170))
    add_transform(buffer, "odom", "/base", 12, create_pose(2, -150))
    add_transform(buffer, "base", "camera", 0, create_pose(0.3, pitch=30), is_static=True)
    add_transform(buffer, "base", "arm", 99, create_pose(0.1, 45), is_static=True)
    return buffer


@pytest.mark.parametrize(("seconds", "x", "yaw"), [(10, 0, 170), (10.5, 0.5, 180), (12, 2, -150)])
def test_edges_are_interpolated_along_the_shortest_arc_and_composed(buffer, seconds, x, yaw):
    expected, stamp = create_pose(x, yaw) @ create_pose(0.3, pitch=30), round(seconds * SECOND)
    np.testing.assert_allclose(buffer.lookup("odom", "/camera", stamp), expected, atol=1e-12)
    np.testing.assert_allclose(buffer.lookup("/camera", "odom", stamp), np.linalg.inv(expected), atol=1e-12)


def test_edges_above_the_common_ancestor_are_not_required(buffer):
    expected = np.linalg.inv(create_pose(0.1, 45)) @ create_pose(0.3, pitch=30)
    np.testing.assert_allclose(buffer.lookup("arm", "camera", 0), expected, atol=1e-12)
    assert np.array_equal(TransformBuffer().lookup("camera", "/camera", 0), np.eye(4))


@pytest.mark.parametrize(
    ("target_frame", "stamp", "cause"),
    [
        ("odom", 12 * SECOND + 1, "later than the newest transform from 'base' to 'odom'"),
        ("odom", 10 * SECOND - 1, "earlier than the oldest"),
        ("odom", 0, "earlier than the oldest"),
        ("mpa", 11 * SECOND, "frame 'mpa' is unknown"),
        ("dock", 11 * SECOND, "separate trees, with the roots 'odom' and 'map'"),
        ("first", 11 * SECOND, "loop"),
        ("invalid", 11 * SECOND, "transform of 'invalid' is invalid"),
    ],
)
def test_error_names_both_frames_and_the_cause(buffer, target_frame, stamp, cause):
    for parent, child in (("map", "dock"), ("first", "second"), ("second", "first")):
        add_transform(buffer, parent, child, 0, create_pose(), is_static=True)
    add_transform(buffer, "base", "invalid", 11, create_pose(np.nan))
    with pytest.raises(TransformError, match=f"from 'camera' to '{target_frame}'.*{cause}"):
        buffer.lookup(target_frame, "camera", stamp)


def test_reordered_and_repeated_stamps_are_inserted_in_order(buffer):
    add_transform(buffer, "odom", "base", 11.5, create_pose(7))
    add_transform(buffer, "odom", "base", 11.5, create_pose(6))
    assert buffer.lookup("odom", "base", round(10.75 * SECOND))[0, 3] == pytest.approx(3)


def test_backward_time_jump_discards_the_previous_history(buffer):
    for seconds in (10, 12):
        add_transform(buffer, "map", "odom", seconds, create_pose(50))
    add_transform(buffer, "odom", "base", 10, create_pose(5))
    assert buffer.lookup("odom", "camera", 10 * SECOND)[0, 3] == pytest.approx(5.3)
    with pytest.raises(TransformError, match="later than"):
        buffer.lookup("odom", "camera", 11 * SECOND)
    with pytest.raises(TransformError, match="time jumped back"):
        buffer.lookup("map", "base", 10 * SECOND)
    add_transform(buffer, "map", "odom", 10, create_pose(1))
    assert buffer.lookup("map", "base", 10 * SECOND)[0, 3] == pytest.approx(6)


def test_reparented_frame_is_not_interpolated_between_parents(buffer):
    add_transform(buffer, "odom", "cup", 10, create_pose(1))
    add_transform(buffer, "arm", "cup", 12, create_pose(0.2))
    assert buffer.lookup("odom", "cup", 11 * SECOND)[0, 3] == pytest.approx(1)
    assert buffer.lookup("arm", "cup", 12 * SECOND)[0, 3] == pytest.approx(0.2)


def test_memory_is_bounded_in_stamps_and_frames(buffer, monkeypatch):
    monkeypatch.setattr(transforms, "MAX_FRAME_COUNT", 20)
    message = create_tf_message("odom", "base", 0, create_pose())
    [transform] = message.transforms
    sizes = []
    tracemalloc.start()
    for seconds in range(20, 2020):
        for transform.child_frame_id in ("base", f"marker_{seconds}"):
            transform.header.stamp.sec = seconds
            buffer.add_message(message, is_static=False)
        if seconds in (200, 2000):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < sizes[0] + 20_000
    assert buffer.lookup("odom", "camera", 2010 * SECOND)[0, 3] == pytest.approx(0.3)
