"""Publishers of the output topics."""

import math
import threading
import time
from collections.abc import Collection, Iterable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..encoding.encoder import FRAME_TYPES, OUTPUT_TYPES
from ..encoding.scene import SCENE_TYPES, SceneEncoder
from ..encoding.selections import SELECTION_TYPES
from ..subscription import get_publisher_options

TOPIC_TYPES = OUTPUT_TYPES | SELECTION_TYPES

_LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Prompts come in bursts, and each is answered. A point cloud takes 6 MB per entry.
_QUEUE_DEPTHS = dict.fromkeys(SELECTION_TYPES, 32) | {"points": 2}
_MAX_SCENE_DUTY_CYCLE = 0.05  # the fraction of the time that publishing one scene topic may take
_UNSUBSCRIBED_SCENE_PERIOD = 1.0  # seconds between updates of a latched scene message that has no subscriber


class OutputPublishers:
    """Reliable publishers. The scene topics are transient-local, and with `latched` all are.

    Hold `lock` to publish, and to use the encoder.
    """

    def __init__(self, node: Node, latched: bool) -> None:
        self.lock = threading.RLock()
        self._node, self._latched = node, latched
        self._publishers: dict[str, Any] = {}
        self._current_topics: set[str] = set()  # hold a latched message of the current frame
        self._stale_topics: set[str] = set()  # hold an older one
        self._scene_revisions = dict.fromkeys(SCENE_TYPES, 0)
        self._scene_timings = dict.fromkeys(SCENE_TYPES, (-math.inf, 0.0))  # time and duration of the last message
        # A client treats ~/attributes as optional if it has discovered the other publishers but not that one.
        for name in sorted(TOPIC_TYPES, key=lambda name: name != "attributes"):
            self._publishers[name] = self._create_publisher(name)

    def get_subscribed_topics(self, names: Iterable[str]) -> list[str]:
        with self.lock:
            return [name for name in names if self._publishers[name].get_subscription_count()]

    def has_subscriber(self, names: Iterable[str]) -> bool:
        """Takes no lock, so as not to block the executor. Only latched publishers are ever replaced."""
        return any(self._publishers[name].get_subscription_count() for name in names)

    def get_selection_topics(self) -> Collection[str]:
        return SELECTION_TYPES if self._latched else self.get_subscribed_topics(SELECTION_TYPES)

    def publish_messages(self, messages: Iterable[tuple[str, Any]]) -> None:
        for name, message in messages:
            self._publishers[name].publish(message)
            if self._latched:
                self._current_topics.add(name)
                self._stale_topics.discard(name)

    def publish_scene(self, scene: SceneEncoder, is_forced: bool = False) -> float:
        """Publish the scene topics that are out of date, at a rate that bounds their cost for a large map.

        Returns:
            The seconds after which a postponed message is due, or infinity.
        """
        delay = math.inf
        for name in SCENE_TYPES:
            if self._scene_revisions[name] == scene.revision:
                continue
            publisher, (last_time, last_duration) = self._publishers[name], self._scene_timings[name]
            min_period = 0.0 if publisher.get_subscription_count() else _UNSUBSCRIBED_SCENE_PERIOD
            remaining = last_time + max(min_period, last_duration / _MAX_SCENE_DUTY_CYCLE) - time.monotonic()
            if remaining > 0 and not is_forced:
                delay = min(delay, remaining)
                continue
            start_time, start_cpu_time = time.monotonic(), time.thread_time()
            self._scene_revisions[name] = scene.revision
            publisher.publish(scene.create_message(name))
            self._scene_timings[name] = start_time, time.thread_time() - start_cpu_time
        return delay

    def invalidate_messages(self, names: Collection[str] = (*FRAME_TYPES, *SELECTION_TYPES)) -> None:
        """Mark latched messages as stale, until they are replaced or removed."""
        with self.lock:
            self._stale_topics |= self._current_topics.intersection(names)
            self._current_topics.difference_update(names)

    def remove_stale_messages(self) -> None:
        """Replace the publishers that hold stale messages. Call on the executor's thread.

        DDS cannot withdraw a sample, and an empty message would mean that no object was detected.
        """
        if not self._stale_topics:  # avoids blocking the executor while a frame is published in continuous mode
            return
        with self.lock:
            while self._stale_topics:
                name = self._stale_topics.pop()
                old_publisher, self._publishers[name] = self._publishers[name], self._create_publisher(name)
                self._node.destroy_publisher(old_publisher)

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _create_publisher(self, name: str) -> Any:
        qos = _LATCHED_QOS if self._latched or name in SCENE_TYPES else QoSProfile(depth=_QUEUE_DEPTHS.get(name, 5))
        topic = f"~/{name}"
        return self._node.create_publisher(TOPIC_TYPES[name], topic, qos, **get_publisher_options(self._node, topic))
