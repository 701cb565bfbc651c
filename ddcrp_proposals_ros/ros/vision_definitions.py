"""The definitions of the vision_msgs types that this package uses. Importing this module needs no ROS.

Bags embed these, and `make env` generates type support from them where vision_msgs is not installed.
"""


def _define_detection(box_type: str) -> str:
    return f"std_msgs/Header header\nObjectHypothesisWithPose[] results\n{box_type} bbox\nstring id\n"


# The contents of each .msg file, by type name.
VISION_MSGS = {
    "vision_msgs/msg/Point2D": "float64 x\nfloat64 y\n",
    "vision_msgs/msg/Pose2D": "Point2D position\nfloat64 theta\n",
    "vision_msgs/msg/BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y\n",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size\n",
    "vision_msgs/msg/ObjectHypothesis": "string class_id\nfloat64 score\n",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose\n",
    "vision_msgs/msg/Detection2D": _define_detection("BoundingBox2D"),
    "vision_msgs/msg/Detection3D": _define_detection("BoundingBox3D"),
    "vision_msgs/msg/Detection2DArray": "std_msgs/Header header\nDetection2D[] detections\n",
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header\nDetection3D[] detections\n",
}
