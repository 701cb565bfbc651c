"""Diagnosis of input topics that deliver no messages."""

from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from ..subscription import AdaptiveSubscription

_DISCOVERY_TIMEOUT = 1.5  # seconds to discover a publisher
_MESSAGE_TIMEOUT = 3.0  # seconds without a message, after which a topic is reported
_IMAGE_TYPES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}


def get_frame_loss_hint() -> str:
    """Return the fix for frames lost in transport, for the middleware in use."""
    hint = "Best-effort transport loses large frames: make the camera's publisher reliable"
    if "fastrtps" in get_rmw_implementation_identifier():
        return f"{hint}, or give it the Fast DDS profile config/fastdds_large_images.xml"
    return hint


def diagnose_image_topic(node: Node, input_name: str, subscription: AdaptiveSubscription) -> str | None:
    """Return why the input `input_name` ("image" or "depth") receives nothing, or None while it receives."""
    idle_duration = subscription.idle_duration
    timeout = _MESSAGE_TIMEOUT if subscription.received_count else _DISCOVERY_TIMEOUT
    if not subscription.publisher_count and idle_duration > timeout:
        hint = _get_remapping_hint(node, input_name)
        return f"no publisher of {subscription.type_name} on {subscription.topic}. {hint}"
    if subscription.publisher_count and idle_duration > _MESSAGE_TIMEOUT:
        return (
            f"no {input_name} has arrived on {subscription.topic} for {idle_duration:.0f} s, though it has a "
            f"publisher. Check that the camera is streaming and that qos_overrides match it. {get_frame_loss_hint()}"
        )
    return None


def is_in_grace_period(subscription: AdaptiveSubscription) -> bool:
    """Return whether a driver or player that was launched with the node may still be starting."""
    return subscription.idle_duration <= _MESSAGE_TIMEOUT


def diagnose_camera_info_topic(subscription: AdaptiveSubscription) -> str | None:
    """Return why no camera_info has been received, or None."""
    if subscription.received_count or subscription.idle_duration < _DISCOVERY_TIMEOUT:
        return None
    cause = "its publisher has sent none" if subscription.publisher_count else "it has no publisher; remap camera_info"
    return f"no camera_info on {subscription.topic} ({cause})"


def _get_remapping_hint(node: Node, input_name: str) -> str:
    output_prefix = f"{node.get_fully_qualified_name()}/"
    topics = [
        topic
        for topic, types in sorted(node.get_topic_names_and_types())
        if _IMAGE_TYPES.intersection(types) and not topic.startswith(output_prefix) and node.count_publishers(topic)
    ]
    if not topics:
        return "There are no image topics: check that the camera is running with this ROS_DOMAIN_ID"
    transport = "image_transport" if input_name == "image" else "depth_image_transport"
    return f"Remap `{input_name}` (and set {transport} for a compressed topic). Image topics: {', '.join(topics)}"
