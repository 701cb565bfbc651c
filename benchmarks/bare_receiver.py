"""The baseline of node.py's idle measurement: an rclpy node that receives a camera's topics and discards them."""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image

from ddcrp_proposals_ros.ros.allocator import retain_freed_memory

TOPICS = {"color/image_raw": Image, "aligned/image_raw": Image, "color/camera_info": CameraInfo}

if __name__ == "__main__":
    retain_freed_memory()
    rclpy.init()
    node, executor = rclpy.create_node("receiver"), SingleThreadedExecutor()
    for topic, message_type in TOPICS.items():
        node.create_subscription(message_type, topic, lambda _: None, 5)
    executor.add_node(node)
    node.get_logger().info("subscribed")
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()
