"""The topics of one camera."""

from typing import Any, NamedTuple

from ...ros.decoding.camera import is_rectified, is_rectified_depth
from .records import COMPRESSED_IMAGE, Topic


class CameraTopics(NamedTuple):
    """One topic per message field of `CameraMessages`."""

    image: Topic
    depth: Topic | None = None
    camera_info: Topic | None = None
    depth_info: Topic | None = None
    ignore_mask: Topic | None = None

    def to_dict(self) -> dict[str, Topic]:
        """Return the topics that are set, by field name."""
        return {field: topic for field, topic in self._asdict().items() if topic}

    def get_rectification(self, image_geometry: str) -> dict[str, Any]:
        """Return the `rectified` and `depth_rectified` fields of `CameraMessages`."""
        return {
            "rectified": is_rectified(self.image.base_name, image_geometry),
            "depth_rectified": self.depth is not None and is_rectified_depth(self.depth.base_name),
        }

    def get_launch_arguments(self) -> dict[str, str]:
        """Return the launch arguments that subscribe the node to these topics, and the player's remappings."""
        arguments = {
            field.replace("depth_info", "depth_camera_info"): topic.base_name for field, topic in self.to_dict().items()
        }
        remappings = []
        for parameter, topic, default_transport in (
            ("image_transport", self.image, "compressed"),
            ("depth_image_transport", self.depth, "compressedDepth"),
        ):
            arguments[parameter] = topic.transport if topic else "raw"
            if topic and topic.type == COMPRESSED_IMAGE and topic.transport == "raw":  # the node expects a suffix
                arguments[parameter] = default_transport
                remappings.append(f"{topic.name}:={topic.name}/{default_transport}")
        return arguments | {"player_remappings": " ".join(remappings)}
