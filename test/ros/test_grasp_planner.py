"""The example planner, from the camera to its grasp pose."""

from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from support.ros_graph import OPTICAL_FRAME, RosProcess

PLANNER = Path(__file__).parents[2] / "examples/grasp_planner.py"


def test_example_planner_grasps_the_object_that_fits_the_gripper(node, camera, scene, rendering):
    node.restart(use_depth=True)
    grasps = []
    subscription = node.peer.node.create_subscription(PoseStamped, "/shared/grasp_pose", grasps.append, 1)
    with RosProcess(node.peer, PLANNER, "shared", gripper_width=0.08) as planner:
        grasp = node.peer.wait_until(lambda: grasps, lambda: camera.publish_rgbd(rendering), period=0.3)[0]
        node.restart()  # so that no callback is running when the planner stops
        assert planner.stop() == 0
    node.peer.node.destroy_subscription(subscription)

    narrow, to_world = scene.objects[1][0], scene.camera.rotation
    position, orientation = grasp.pose.position, grasp.pose.orientation
    axes = to_world @ Rotation.from_quat([orientation.x, orientation.y, orientation.z, orientation.w]).as_matrix()
    assert grasp.header.frame_id == OPTICAL_FRAME
    assert to_world @ [position.x, position.y, position.z] + scene.camera.position == pytest.approx(
        [0.02, -0.06, 0.05], abs=0.015
    )
    assert axes[2, 2] < -0.99
    assert abs(axes[:, 1] @ np.asarray(narrow.rotation)[:, 1]) > 0.98
