"""Resolution of the input topic names."""

import sys

from rclpy.node import Node

from ..decoding.camera import get_camera_info_topic


def resolve_base_topic(node: Node, name: str, transport: str) -> str:
    """Return the remapped name of the input `name` ("image" or "depth"), without an image_transport suffix."""
    topic = node.resolve_topic_name(name)
    return topic if transport == "raw" else topic.removesuffix(f"/{transport}")


def resolve_info_topic(node: Node, name: str, image_topic: str) -> str:
    """Return `name` if it is remapped, otherwise the camera_info topic next to `image_topic`."""
    default_topic = node.resolve_topic_name(name, only_expand=True)
    # rclpy cannot distinguish a name that is remapped to itself from one that is not remapped.
    is_remapped = node.resolve_topic_name(name) != default_topic or f"{name}:={default_topic}" in sys.argv
    return name if is_remapped else get_camera_info_topic(image_topic)
