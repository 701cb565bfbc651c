"""A subscription that adapts its QoS policies to its publishers."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup, MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import SubscriptionEventCallbacks  # its defining module was renamed after Humble

QOS_POLL_PERIOD = 0.2  # seconds between calls of `update_qos`; rclpy has no graph change event


def get_publisher_options(node: Node, topic: str) -> dict[str, Any]:
    """Return keywords for `create_publisher` that apply `qos_overrides`, without QoS event handlers.

    rclpy's default handlers are two waitables per publisher, which the executor polls for every received message.
    """
    return {
        "qos_overriding_options": get_qos_overrides(node, node.resolve_topic_name(topic), "publisher"),
        "event_callbacks": PublisherEventCallbacks(use_default_callbacks=False),
    }


def get_type_name(message_type: Any) -> str:
    """Return the ROS name of a message class, such as sensor_msgs/msg/Image."""
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def get_qos_overrides(node: Node, topic: str, endpoint_kind: str) -> QoSOverridingOptions:
    """Return options that list only the policies for which the user set a `qos_overrides` parameter.

    rclpy freezes every listed policy at its first value, which would prevent adapting it later.

    Args:
        node: The node that owns the endpoint.
        topic: The resolved topic name.
        endpoint_kind: "subscription" or "publisher".
    """
    prefix = f"qos_overrides.{topic}.{endpoint_kind}."
    return QoSOverridingOptions(
        [policy for policy in QoSPolicyKind if prefix + policy.name.lower() in node._parameter_overrides]
    )


class PausableCallbackGroup(MutuallyExclusiveCallbackGroup):
    """While `is_paused`, the executor does not wait for these subscriptions: poll them with `take_messages`.

    rclpy rebuilds its wait set for every message, which costs more than receiving a 640x480 image.
    """

    is_paused = False

    def can_execute(self, entity: Any) -> bool:
        return not self.is_paused and super().can_execute(entity)


class AdaptiveSubscription:
    """Reliable unless a publisher is best-effort. With `latched`, transient-local if all publishers are."""

    def __init__(
        self,
        node: Node,
        message_type: Any,
        topic: str,
        callback: Callable[[Any], None],
        *,
        depth: int = 1,
        latched: bool = False,
        counts_losses: bool = False,
        callback_group: CallbackGroup | None = None,
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self.type_name = get_type_name(message_type)
        self.publisher_count = 0
        self.has_other_type = False  # a publisher on the topic has another message type
        self.received_count = 0
        self.lost_count = 0  # messages lost in transport, with `counts_losses`
        self._last_activity_time = time.monotonic()
        self._node, self._message_type, self._callback = node, message_type, callback
        self._depth, self._latched, self._counts_losses = depth, latched, counts_losses
        self._callback_group = callback_group
        self._subscription: Any = None
        self._policies: dict[str, Any] = {}
        self.update_qos()

    @property
    def idle_duration(self) -> float:
        """Seconds since the last message, or since the first publisher appeared or the last one disappeared."""
        return time.monotonic() - self._last_activity_time

    def update_qos(self) -> None:
        """Query the publishers, and resubscribe if they require different policies."""
        endpoints = self._node.get_publishers_info_by_topic(self.topic)
        profiles = [endpoint.qos_profile for endpoint in endpoints if endpoint.topic_type == self.type_name]
        if bool(profiles) != bool(self.publisher_count):
            self._last_activity_time = time.monotonic()
        self.publisher_count, self.has_other_type = len(profiles), len(profiles) < len(endpoints)

        is_best_effort = any(profile.reliability == ReliabilityPolicy.BEST_EFFORT for profile in profiles)
        durabilities = {profile.durability for profile in profiles}
        is_transient_local = self._latched and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}
        policies: dict[str, Any] = {
            "reliability": ReliabilityPolicy.BEST_EFFORT if is_best_effort else ReliabilityPolicy.RELIABLE,
            "durability": DurabilityPolicy.TRANSIENT_LOCAL if is_transient_local else DurabilityPolicy.VOLATILE,
        }
        if policies != self._policies:
            self.close()
            self._subscription = self._node.create_subscription(
                self._message_type,
                self.topic,
                self._on_message,
                QoSProfile(depth=self._depth, **policies),
                callback_group=self._callback_group,
                qos_overriding_options=get_qos_overrides(self._node, self.topic, "subscription"),
                # The default callback would warn about an incompatible publisher just before the QoS is adapted.
                event_callbacks=SubscriptionEventCallbacks(
                    message_lost=self._on_message_lost if self._counts_losses else None, use_default_callbacks=False
                ),
            )
            self._policies = policies

    def take_messages(self) -> None:
        """Run the callback for the queued messages. Call on the executor's thread."""
        with self._subscription.handle:
            for _ in range(self._depth):
                if (message_and_info := self._subscription.handle.take_message(self._message_type, False)) is None:
                    break
                self._on_message(message_and_info[0])

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _on_message(self, message: Any) -> None:
        self.received_count += 1
        self._last_activity_time = time.monotonic()
        self._callback(message)

    def _on_message_lost(self, event: Any) -> None:
        self.lost_count += event.total_count_change
