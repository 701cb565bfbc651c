"""Subscriptions whose messages are joined by stamp. Does not import Numba."""

import itertools
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from .decoding.timestamps import get_stamp
from .subscription import QOS_POLL_PERIOD, AdaptiveSubscription

_OPTIONAL_TOPIC_TIMEOUT = 2.0  # seconds


class TopicGroup:
    """Calls `callback` with one message per topic, by name, when all have arrived with the same stamp.

    Unlike message_filters.TimeSynchronizer, it adapts its QoS, and handles stamps that repeat or jump backwards.

    Args:
        node: The node that subscribes.
        namespace: The prefix of the topics.
        message_types: The type of each topic, by name.
        callback: Receives the messages by name.
        is_consistent: Whether messages with equal stamps belong together. Its second argument tells that this
            stamp does not identify a frame.
        depth: The queue depth per topic.
        latched: Also receive transient-local messages that were published earlier.
        optional_topics: The names that are not waited for while they have no publisher.
    """

    def __init__(
        self,
        node: Node,
        namespace: str,
        message_types: dict[str, Any],
        callback: Callable[[dict[str, Any]], None],
        is_consistent: Callable[[dict[str, Any], bool], bool],
        depth: int,
        latched: bool,
        optional_topics: Collection[str] = (),
    ) -> None:
        self._node, self._callback, self._is_consistent = node, callback, is_consistent
        self._optional_topics = optional_topics
        self._queues: dict[str, deque[Any]] = {name: deque(maxlen=2 * depth) for name in message_types}
        self._delivered_stamp = 0
        self._subscriptions = {
            name: AdaptiveSubscription(
                node, message_type, f"{namespace}/{name}", partial(self._on_message, name), depth=depth, latched=latched
            )
            for name, message_type in message_types.items()
        }
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(QOS_POLL_PERIOD, self._update_qos, clock=clock)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        for subscription in self._subscriptions.values():
            subscription.close()

    def _update_qos(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.update_qos()

    def _is_required(self, name: str) -> bool:
        """An optional topic stays required after its publisher has gone, while the last frames are still queued."""
        subscription = self._subscriptions[name]
        return bool(
            name not in self._optional_topics
            or subscription.publisher_count
            or self._node.count_publishers(subscription.topic)
            or (subscription.received_count and subscription.idle_duration < _OPTIONAL_TOPIC_TIMEOUT)
        )

    def _on_message(self, name: str, message: Any) -> None:
        self._queues[name].append(message)
        stamp = get_stamp(message)
        candidates = {
            topic: [message] if topic == name else [entry for entry in queue if get_stamp(entry) == stamp]
            for topic, queue in self._queues.items()
            if self._is_required(topic)
        }
        for combination in itertools.product(*candidates.values()):
            messages = dict(zip(candidates, combination))
            if self._is_consistent(messages, stamp in (0, self._delivered_stamp)):
                for topic, delivered in messages.items():  # older messages can no longer be completed
                    while self._queues[topic].popleft() is not delivered:
                        pass
                self._delivered_stamp = stamp
                self._callback(messages)
                return
