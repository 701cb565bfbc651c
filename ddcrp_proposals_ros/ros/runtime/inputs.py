"""The image subscriptions of the active node, and the inputs that each frame waits for."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from ..config import NodeConfig
from ..decoding.camera import is_rectified, is_rectified_depth
from ..decoding.frames import CameraMessages
from ..poses import FramePoses, lookup_poses
from ..subscription import AdaptiveSubscription
from .persistent_inputs import PersistentInput, PersistentInputs
from .synchronizer import INPUT_TIMEOUT, BufferedFrame, FrameSynchronizer, ReceivedMessage, Requirement
from .topics import resolve_base_topic

_QUEUE_DEPTH = 10  # an idle node polls five times per second, and a delayed executor must not lose half of a pair
_STAMP_HISTORY_LENGTH = 128  # images; covers INPUT_TIMEOUT at 90 Hz


class _PerImageRequirement(Requirement):
    """Waits for the message with a frame's stamp, on a topic whose last two messages had the stamps of images.

    Such a message may arrive after its image, and the previous one may describe another arm pose or calibration.
    """

    def __init__(self, source: PersistentInput, max_image_interval: int) -> None:
        """`max_image_interval`: a topic with fewer than one message per this many images is not waited for."""
        super().__init__(lambda frame: frame.image.stamp in self._stamps)
        self._source, self._max_image_interval = source, max_image_interval
        self._stamps: list[int] = []

    def update(self, image_stamps: list[int]) -> bool:
        """Read the stamps of the topic, and return whether frames have to wait for it."""
        self._stamps = self._source.get_stamps()
        indices = [image_stamps.index(stamp) for stamp in self._stamps[-2:] if stamp in image_stamps]
        return len(indices) == 2 and 0 < abs(indices[1] - indices[0]) <= self._max_image_interval


class FrameInputs:
    """`on_message` is called on the executor's thread after each image is buffered."""

    def __init__(
        self,
        node: Node,
        get_config: Callable[[], NodeConfig],
        persistent: PersistentInputs,
        needs_history: Callable[[], bool],
        on_message: Callable[[], None],
    ) -> None:
        self._node, self._get_config, self._persistent = node, get_config, persistent
        self._needs_history, self._on_message = needs_history, on_message
        self.synchronizer = FrameSynchronizer()
        self._depth_requirement = Requirement(lambda frame: frame.depth is not None and persistent.is_calibrated)
        # Separate, so that a frame still waits for one transform when the other has timed out.
        self._target_requirement = Requirement(lambda frame: self.lookup_poses(frame, get_config()).target is not None)
        self._fixed_requirement = Requirement(lambda frame: self.lookup_poses(frame, get_config()).fixed is not None)
        self._per_image_requirements = [_PerImageRequirement(persistent.ignore_mask, _STAMP_HISTORY_LENGTH)]
        self._image_stamps: deque[int] = deque(maxlen=_STAMP_HISTORY_LENGTH)
        config = get_config()
        image_topic = resolve_base_topic(node, "image", config.image_transport)
        self._is_rectified = is_rectified(image_topic, config.image_geometry)
        self._is_depth_rectified = is_rectified_depth(resolve_base_topic(node, "depth", config.depth_image_transport))
        self.image = self._subscribe("image", config.image_transport, self._on_image)
        self.depth: AdaptiveSubscription | None = None
        if config.use_depth:
            assert persistent.camera_info is not None
            self._per_image_requirements.append(_PerImageRequirement(persistent.camera_info, 1))
            try:
                self.depth = self._subscribe("depth", config.depth_image_transport, self._on_depth)
            except Exception:
                self.close()
                raise

    @property
    def subscriptions(self) -> list[AdaptiveSubscription]:
        return [self.image, self.depth] if self.depth else [self.image]

    def take_frame(self, config: NodeConfig) -> tuple[BufferedFrame | None, float]:
        """See `FrameSynchronizer.take_frame`."""
        return self.synchronizer.take_frame(self._get_requirements(config))

    def is_complete(self, frame: BufferedFrame, config: NodeConfig) -> bool:
        """Return whether the frame has all its inputs, or has waited long enough for them."""
        if time.monotonic() - frame.image.arrival_time > INPUT_TIMEOUT:
            return True
        return all(requirement.is_satisfied(frame) for requirement in self._get_requirements(config))

    def _get_requirements(self, config: NodeConfig) -> list[Requirement]:
        requirements = [self._depth_requirement] if config.use_depth else []
        if config.target_frame:
            requirements.append(self._target_requirement)
        if config.fixed_frame:
            requirements.append(self._fixed_requirement)
        image_stamps = list(self._image_stamps.copy())
        return requirements + [entry for entry in self._per_image_requirements if entry.update(image_stamps)]

    def collect_messages(self, frame: BufferedFrame, config: NodeConfig) -> CameraMessages:
        persistent = self._persistent
        camera_info, depth_info, ignore_mask = (
            entry and entry.get_message(frame.image.stamp, config.sync_tolerance)
            for entry in (persistent.camera_info, persistent.depth_info, persistent.ignore_mask)
        )
        depth = frame.depth.message if frame.depth else None
        return CameraMessages(
            frame.image.message,
            depth,
            camera_info,
            depth_info,
            ignore_mask,
            rectified=self._is_rectified,
            depth_rectified=self._is_depth_rectified,
        )

    def lookup_poses(self, frame: BufferedFrame, config: NodeConfig) -> FramePoses:
        if frame.poses and frame.poses[0] is config:
            return frame.poses[1]
        poses = lookup_poses(self._persistent.transform_buffer, frame.image.message.header, config)
        frame.poses = None if poses.problems else (config, poses)
        return poses

    def describe_missing_depth(self, config: NodeConfig) -> str:
        if (lag := self.synchronizer.depth_lag) > INPUT_TIMEOUT:
            return (
                f"colour only: no matching depth: its stamps are {lag:.1f} s behind colour's. "
                "Depth may arrive at most 1 s late, and must be stamped on the same clock"
            )
        return f"colour only: no matching depth within sync_tolerance ({config.sync_tolerance} s)"

    def close(self) -> None:
        for subscription in self.subscriptions:
            subscription.close()

    def _subscribe(self, name: str, transport: str, callback: Callable[[Any], None]) -> AdaptiveSubscription:
        """Remapping applies to whole names, so the transport suffix is appended afterwards."""
        topic = resolve_base_topic(self._node, name, transport)
        message_type, suffix = (Image, "") if transport == "raw" else (CompressedImage, f"/{transport}")
        return AdaptiveSubscription(
            self._node,
            message_type,
            topic + suffix,
            callback,
            depth=_QUEUE_DEPTH,
            counts_losses=name == "image",
            callback_group=self._persistent.callback_group,
        )

    def _on_image(self, image: Any) -> None:
        self.synchronizer.keeps_history = self._needs_history()
        received = self._add_arrival_time(image)
        self._image_stamps.append(received.stamp)
        self.synchronizer.add_image(received, self._get_config().sync_tolerance)
        self._on_message()
        self.synchronizer.compress_history()

    def _on_depth(self, depth: Any) -> None:
        self.synchronizer.add_depth(self._add_arrival_time(depth), self._get_config().sync_tolerance)
        self._on_message()

    def _add_arrival_time(self, message: Any) -> ReceivedMessage:
        return ReceivedMessage.from_message(message, self._node.get_clock().now().nanoseconds)
