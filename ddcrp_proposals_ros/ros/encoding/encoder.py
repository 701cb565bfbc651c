"""The output topics of a frame, and the state that persists between frames. Shared by the node and `ddcrp bag`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3D, Detection3DArray
from visualization_msgs.msg import MarkerArray

from ...core.arrays import Array
from ..config import NodeConfig
from ..decoding.timestamps import to_nanoseconds
from ..poses import NO_POSES, FramePoses
from .detections import DetectionPool
from .mask_target import MaskTarget
from .messages import FrameMessages
from .object_ids import IdAssigner
from .scene import SCENE_TYPES, SceneEncoder

if TYPE_CHECKING:
    from ...core.proposals import Proposals

# In publication order: small, latency-critical messages first.
FRAME_TYPES: dict[str, Any] = {
    "detections": Detection2DArray,
    "objects": Detection2DArray,
    "superpixels": Image,
    "membership": Image,
    "objects_3d": Detection3DArray,
    "support_plane": Detection3D,
    "attributes": Detection2DArray,
    "labels": Image,
    "mask": Image,
    "markers": MarkerArray,  # slow to deserialise, which then overlaps with building the cloud
    "points": PointCloud2,
    "debug_image": Image,
}
OUTPUT_TYPES = FRAME_TYPES | SCENE_TYPES


class OutputEncoder:
    """Converts the proposals of one camera to messages. Frames must be passed in order."""

    def __init__(self) -> None:
        self.scene = SceneEncoder()
        self.mask_target = MaskTarget()
        self._id_assigner = IdAssigner()
        self._pool = DetectionPool()

    def encode(
        self,
        proposals: "Proposals",
        rgb: Array,
        header: Header,
        topics: Collection[str],
        config: NodeConfig,
        poses: FramePoses = NO_POSES,
    ) -> Iterator[tuple[str, Any]]:
        """Update the ids and the scene map, and return an iterator of (topic name, message).

        Messages are built lazily and are valid until the next call. The 3D topics are omitted without valid depth,
        and the topics in `target_frame` or `fixed_frame` without that pose.

        Args:
            proposals: The frame's proposals.
            rgb: Their input image, H x W x 3 uint8.
            header: The image's header.
            topics: The keys of `OUTPUT_TYPES` to build.
            config: The current parameters.
            poses: The result of `lookup_poses` for `header`.
        """
        self.set_fixed_frame(config.fixed_frame)
        stamp = to_nanoseconds(header.stamp)
        camera_pose = poses.fixed if proposals.frame.depth is not None else None
        object_ids = self._id_assigner.assign_ids(proposals, stamp, self.scene.scene_map, camera_pose)
        if camera_pose is not None:
            self.scene.mark_updated(header.stamp)
        target = self.mask_target.update(proposals, object_ids, stamp, config)
        frame = FrameMessages(proposals, rgb, header, poses, config, object_ids, target, self._id_assigner, self._pool)
        return self._build_messages(frame, topics, has_scene=camera_pose is not None)

    def set_fixed_frame(self, frame_id: str) -> None:
        """Discard the map if it is in another frame."""
        if frame_id != self.scene.frame_id:
            self.scene.set_frame(frame_id)
            self.mask_target.invalidate_ids()  # the tracker and the map count separately
            self._id_assigner.clear_map_ids()

    def reset_scene(self, stamp: Time) -> None:
        self.scene.clear(stamp)
        self.scene.mark_updated(stamp)
        self._id_assigner.clear_map_ids()

    def _build_messages(
        self, frame: FrameMessages, topics: Collection[str], has_scene: bool
    ) -> Iterator[tuple[str, Any]]:
        for name in FRAME_TYPES:
            if name in topics and (message := getattr(frame, name)) is not None:
                yield name, message
        for name in SCENE_TYPES:
            if name in topics and has_scene:
                yield name, self.scene.create_message(name)
