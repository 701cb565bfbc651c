"""Inputs that may be published only once: ignore_mask, camera_info and transforms.

They are subscribed from `configure` to `cleanup`, so that deactivating the node does not lose them.
"""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image

from ..config import NodeConfig
from ..decoding.timestamps import find_nearest, get_stamp
from ..subscription import AdaptiveSubscription, PausableCallbackGroup, get_qos_overrides
from ..transforms import TransformBuffer
from .compression import compress_losslessly
from .synchronizer import HISTORY_DURATION
from .topics import resolve_base_topic, resolve_info_topic

_FIRST_MESSAGE_TIMEOUT = 2.0  # seconds to wait for the first message of a newly discovered publisher
_MAX_HISTORY_LENGTH = 150  # messages per topic
_QUEUE_DEPTH = 10  # as for images, because these topics may have one message per image
_TF_QUEUE_DEPTH = 100  # as in tf2_ros


class PersistentInput:
    """The latest message of a topic, and the recent ones for matching by stamp."""

    def __init__(
        self, node: Node, message_type: Any, topic: str, on_change: Callable[[], None], group: CallbackGroup
    ) -> None:
        self._node, self._on_change = node, on_change
        self._history: deque[tuple[float, Any]] = deque(maxlen=_MAX_HISTORY_LENGTH)  # arrival time, message
        self.subscription = AdaptiveSubscription(
            node, message_type, topic, self._on_message, depth=_QUEUE_DEPTH, latched=True, callback_group=group
        )

    @property
    def has_message(self) -> bool:
        return bool(self._history)

    @property
    def is_first_message_due(self) -> bool:
        """Whether a publisher has just appeared, so that its first message may be in transit."""
        if self._history:
            return False
        if not self.subscription.publisher_count:  # which is updated only periodically
            return bool(self._node.count_publishers(self.subscription.topic)) and not self.subscription.has_other_type
        return self.subscription.idle_duration < _FIRST_MESSAGE_TIMEOUT

    def get_message(self, stamp: int, tolerance: float) -> Any:
        """Return the message within `tolerance` seconds of `stamp`, otherwise the latest one, otherwise None."""
        messages = [message for _, message in self._history.copy()]
        return find_nearest(stamp, messages, tolerance) or (messages[-1] if messages else None)

    def get_stamps(self) -> list[int]:
        """Return the stamps of the recent messages, in order of arrival: at least the last two."""
        return [get_stamp(message) for _, message in self._history.copy()]

    def _on_message(self, message: Any) -> None:
        now = time.monotonic()
        self._history.append((now, compress_losslessly(message)))  # a mask per image would take 23 MB
        while len(self._history) > 2 and now - self._history[0][0] > HISTORY_DURATION:
            self._history.popleft()
        self._on_change()


class PersistentInputs:
    """`on_change` is called on the executor's thread after each message."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.on_change: Callable[[], None] = lambda: None
        self.callback_group = PausableCallbackGroup()  # of all camera-rate inputs, also the images
        self.transform_buffer = TransformBuffer()
        self.ignore_mask = PersistentInput(node, Image, "ignore_mask", self._notify, self.callback_group)
        self.camera_info: PersistentInput | None = None
        self.depth_info: PersistentInput | None = None
        self._tf_subscription: AdaptiveSubscription | None = None
        self._tf_static_subscription: Any = None

    @property
    def subscriptions(self) -> list[AdaptiveSubscription]:
        inputs = self.ignore_mask, self.camera_info, self.depth_info
        subscriptions = [entry.subscription for entry in inputs if entry]
        return [*subscriptions, self._tf_subscription] if self._tf_subscription else subscriptions

    @property
    def is_calibrated(self) -> bool:
        """Whether the registration of depth can be checked. Its own camera_info may arrive just after it."""
        if self.camera_info is None or self.depth_info is None:
            return False
        return self.camera_info.has_message and not self.depth_info.is_first_message_due

    def subscribe_to_calibration(self, config: NodeConfig) -> None:
        """Subscribe to both camera_info topics, unless that is done or `config` does not use depth."""
        if config.use_depth and self.camera_info is None:
            self.camera_info = self._create_info_input("camera_info", "image", config.image_transport)
            self.depth_info = self._create_info_input("depth_camera_info", "depth", config.depth_image_transport)

    def subscribe_to_transforms(self) -> None:
        """Subscribe to /tf and /tf_static, unless that is done. It is on demand because /tf is costly in Python."""
        if self._tf_subscription is not None:
            return
        from tf2_msgs.msg import TFMessage

        node = self._node
        self._tf_static_subscription = node.create_subscription(
            TFMessage,
            "/tf_static",
            partial(self._on_transforms, True),
            QoSProfile(depth=_TF_QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL),
            qos_overriding_options=get_qos_overrides(node, node.resolve_topic_name("/tf_static"), "subscription"),
        )
        self._tf_subscription = AdaptiveSubscription(
            node,
            TFMessage,
            "/tf",
            partial(self._on_transforms, False),
            depth=_TF_QUEUE_DEPTH,
            callback_group=self.callback_group,
        )

    def close(self) -> None:
        for subscription in self.subscriptions:
            subscription.close()
        if self._tf_static_subscription is not None:
            self._node.destroy_subscription(self._tf_static_subscription)

    def _create_info_input(self, name: str, image_name: str, transport: str) -> PersistentInput:
        topic = resolve_info_topic(self._node, name, resolve_base_topic(self._node, image_name, transport))
        return PersistentInput(self._node, CameraInfo, topic, self._notify, self.callback_group)

    def _on_transforms(self, is_static: bool, message: Any) -> None:
        self.transform_buffer.add_message(message, is_static)
        self._notify()

    def _notify(self) -> None:
        self.on_change()
