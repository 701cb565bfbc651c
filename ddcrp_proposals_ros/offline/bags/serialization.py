"""Deterministic CDR serialisation, through rosbags. rclpy leaves padding bytes uninitialised."""

from array import array
from types import SimpleNamespace
from typing import Any

import numpy as np
import rclpy.serialization

from .records import get_ros2_typestore


def serialize_message(message: Any, type_name: str) -> bytes:
    """Return the CDR bytes of an rclpy message of the type `type_name`, such as "sensor_msgs/msg/Image"."""
    typestore = get_ros2_typestore()
    # rosbags needs numeric sequences as NumPy arrays. In a MarkerArray they are nested, so it is converted whole.
    if type_name == "visualization_msgs/msg/MarkerArray":
        fields = typestore.deserialize_cdr(rclpy.serialization.serialize_message(message), type_name)
    else:
        fields = SimpleNamespace()
        for name in message.get_fields_and_field_types():
            value = getattr(message, name)
            setattr(fields, name, np.frombuffer(value, value.typecode) if isinstance(value, array) else value)
    return bytes(typestore.serialize_cdr(fields, type_name))
