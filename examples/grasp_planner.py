"""Publish a top-down grasp on a supported, untruncated object that fits the gripper, and keep that target.

    python examples/grasp_planner.py --ros-args -p gripper_width:=0.08

It needs the proposals node with use_depth:=true. The pose's z points at the object, and the fingers close along y.
"""

import contextlib

import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from vision_msgs.msg import BoundingBox3D

from ddcrp_proposals_ros.ros.client import ProposalsClient, ReceivedProposals

MIN_HEIGHT = 0.015  # metres; the fingers cannot reach around a flatter object
MAX_MISSED_FRAMES = 5  # consecutive frames without a grasp on the target before another object is chosen


class TargetSelector:
    """Chooses the best graspable object, and keeps it by id through frames in which it is not graspable."""

    def __init__(self) -> None:
        self.target_id, self.missed_frame_count = 0, 0

    def select_box(self, proposals: ReceivedProposals, gripper_width: float, max_size: float) -> BoundingBox3D | None:
        """Return the target's box in this frame, or None if it cannot be grasped now."""
        boxes = {}  # by descending score
        for index in proposals.objects:
            box = proposals.box_3d(index)
            if box is None or proposals.truncated[index] >= 0.5 or not proposals.supported[index] > 0.5:
                continue
            if box.size.y <= gripper_width and box.size.x <= max_size and MIN_HEIGHT <= box.size.z <= max_size:
                boxes[int(proposals.ids[index])] = box
        self.missed_frame_count = 0 if self.target_id in boxes else self.missed_frame_count + 1
        if not self.target_id or self.missed_frame_count > MAX_MISSED_FRAMES:
            self.target_id, self.missed_frame_count = next(iter(boxes), 0), 0
        return boxes.get(self.target_id)


class GraspPlanner(Node):
    def __init__(self) -> None:
        super().__init__("grasp_planner")
        self.declare_parameter("gripper_width", 0.08, ParameterDescriptor(description="Maximum opening, metres."))
        self.declare_parameter("finger_length", 0.04, ParameterDescriptor(description="Maximum grasp depth, metres."))
        self.declare_parameter("max_size", 0.25, ParameterDescriptor(description="Longest side of a target, metres."))
        self.grasp_publisher = self.create_publisher(PoseStamped, "grasp_pose", 1)
        self.selector = TargetSelector()
        self.client = ProposalsClient(self, self.plan_grasp, depth=True, points=False)

    def plan_grasp(self, proposals: ReceivedProposals) -> None:
        gripper_width, max_size = (self.get_parameter(name).value for name in ("gripper_width", "max_size"))
        if box := self.selector.select_box(proposals, gripper_width, max_size):
            pose = compute_top_down_grasp(box, self.get_parameter("finger_length").value)
            self.grasp_publisher.publish(PoseStamped(header=proposals.header_3d, pose=pose))


def compute_top_down_grasp(box: BoundingBox3D, finger_length: float) -> Pose:
    """Return the gripper pose. The z axis of `box` is the table's normal, and y is its shorter horizontal side."""
    center, quaternion = box.center.position, box.center.orientation
    axes = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
    position = axes.apply([0, 0, max(0, box.size.z / 2 - finger_length)])
    position += center.x, center.y, center.z
    orientation = (axes * Rotation.from_euler("x", 180, degrees=True)).as_quat()
    return Pose(position=Point(**dict(zip("xyz", position))), orientation=Quaternion(**dict(zip("xyzw", orientation))))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(GraspPlanner())
