"""Topics, and serialised messages as a bag stores them."""

import struct
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from rclpy.serialization import deserialize_message
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ...ros.vision_definitions import VISION_MSGS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"

OUTPUT_NAMESPACE = "/ddcrp_proposals/"
MAX_TIME = 2**63 - 1  # nanoseconds
TRANSPORTS = ("raw", "zstd", "compressedDepth", "compressed")  # of image_transport, lossless ones first


class Topic(NamedTuple):
    name: str
    type: str

    @classmethod
    def from_connection(cls, name: str, type_name: str) -> "Topic":
        """Normalise a recorded topic: ROS 1 allows relative names, and has an older type for /tf."""
        return cls("/" + name.lstrip("/"), TF_MESSAGE if type_name == "tf/msg/tfMessage" else type_name)

    @property
    def transport(self) -> str:
        """The transport that the name's suffix denotes, or "raw" if it has none."""
        suffix = self.name.rpartition("/")[2]
        return suffix if self.type == COMPRESSED_IMAGE and suffix in TRANSPORTS else "raw"

    @property
    def base_name(self) -> str:
        """The name without image_transport's suffix."""
        return self.name if self.transport == "raw" else self.name.rpartition("/")[0]

    @property
    def is_latched(self) -> bool:
        """Whether a message stays valid until the next one, and so may have been recorded only once."""
        return self.type == CAMERA_INFO or self.name.endswith(
            ("/tf_static", "/ignore_mask", OUTPUT_NAMESPACE + "scene")
        )

    @property
    def message_class(self) -> Any:
        package, _, name = self.type.split("/")
        return getattr(import_module(f"{package}.msg"), name)


class Record(NamedTuple):
    """One serialised message."""

    topic: Topic
    time: int  # of recording, in nanoseconds
    data: bytes
    is_ros1: bool = False
    error: str = ""  # why `data` could not be read

    def to_cdr(self) -> bytes:
        """Return the ROS 2 serialisation. Raises ValueError if the message is unreadable."""
        if self.error:
            raise ValueError(self.error)
        if not self.is_ros1:
            return self.data
        typestore = get_ros2_typestore()
        try:
            # librealsense appends a field that its definition of Image does not declare.
            size, _ = typestore.get_msgdef(self.topic.type).getsize_ros1_to_cdr(self.data, 0, None, 0, typestore)
            return bytes(typestore.ros1_to_cdr(self.data[:size], self.topic.type))
        except (SerdeError, ValueError, struct.error):
            raise self._create_error() from None

    def deserialize(self) -> Any:
        """Return the rclpy message. Raises ValueError if it is unreadable."""
        try:
            return deserialize_message(self.to_cdr(), self.topic.message_class)
        except (RuntimeError, UnicodeError, MemoryError):
            raise self._create_error() from None

    def _create_error(self) -> ValueError:
        return ValueError(f"a message on {self.topic.name} is not a valid {self.topic.type}")


@cache
def get_ros2_typestore() -> Typestore:
    """Return every type that is read or written. Inputs have standard types, so a bag needs no definitions."""
    typestore = get_typestore(Stores.ROS2_JAZZY)
    for type_name, definition in VISION_MSGS.items():
        typestore.register(get_types_from_msg(definition, type_name))
    return typestore
