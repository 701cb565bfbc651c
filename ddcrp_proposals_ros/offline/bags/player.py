"""Publishing recorded messages with their recorded timing."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND
from ...ros.shared_memory import enlarge_shared_memory
from .records import TF_MESSAGE, Record, Topic

_CLOCK_PERIOD = 0.01  # seconds
_DISCOVERY_DELAY = 0.5  # seconds for the first subscriber's other subscriptions to be discovered
_DELIVERY_TIMEOUT = Duration(seconds=2)
_QUEUE_DEPTH = 10
_TF_QUEUE_DEPTH = 100  # one publisher replays the messages of many broadcasters


@contextmanager
def open_player(topics: Iterable[Topic], rate: float, clock: bool, ros_args: Sequence[str]) -> Iterator["Player"]:
    """Start ROS and yield a `Player`. Raises ValueError for invalid `ros_args` or topic names."""
    try:
        # Without rclpy's signal handlers, Ctrl-C raises KeyboardInterrupt as in the other commands.
        rclpy.init(args=["--ros-args", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ValueError(f"ROS did not start: {error}") from None
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        with enlarge_shared_memory():
            node = rclpy.create_node("ddcrp_play", start_parameter_services=False)
        stack.callback(node.destroy_node)  # otherwise an interrupted player leaks its shared memory segment
        player = Player(node, topics, rate, clock)
        yield player
        player.wait_for_delivery()


class Player:
    """Publishes at `rate` times the recorded speed. With `clock`, it publishes the recording time on /clock."""

    def __init__(self, node: Any, topics: Iterable[Topic], rate: float, clock: bool) -> None:
        self._rate = rate
        self._publishers = {topic: _create_publisher(node, topic) for topic in topics}
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1) if clock else None

    def wait_for_subscriber(self, topics: Collection[Topic], timeout: float) -> bool:
        """Return whether one of `topics` has a subscriber within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if any(self._publishers[topic].get_subscription_count() for topic in topics):
                time.sleep(_DISCOVERY_DELAY)
                return True
            time.sleep(0.05)
        return False

    def play_records(self, records: Iterable[Record]) -> Iterator[Record]:
        """Publish each record when it is due, then yield it."""
        origin: tuple[float, int] | None = None  # the monotonic time and recording time of the first record
        clock_time = 0  # never decreases: records may be out of order, and tf2 clears its buffer on a backward jump
        for record in records:
            origin = origin or (time.monotonic(), record.time)
            due_time = origin[0] + (record.time - origin[1]) / NANOSECONDS_PER_SECOND / self._rate
            while (delay := due_time - time.monotonic()) > 0:
                self._publish_clock(record.time - round(delay * self._rate * NANOSECONDS_PER_SECOND))
                time.sleep(min(delay, _CLOCK_PERIOD))
            clock_time = max(clock_time, record.time)
            self._publish_clock(clock_time)
            self._publishers[record.topic].publish(record.to_cdr())
            yield record

    def wait_for_delivery(self) -> None:
        """Wait until the subscribers have acknowledged the last messages."""
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(_DELIVERY_TIMEOUT)

    def _publish_clock(self, nanoseconds: int) -> None:
        if self._clock_publisher:
            self._clock_publisher.publish(Clock(clock=Time(nanoseconds=nanoseconds).to_msg()))


def _create_publisher(node: Any, topic: Topic) -> Any:
    """The publisher is reliable, which is compatible with every subscription."""
    qos = QoSProfile(
        depth=_TF_QUEUE_DEPTH if topic.type == TF_MESSAGE else _QUEUE_DEPTH,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if topic.is_latched else DurabilityPolicy.VOLATILE,
    )
    try:
        return node.create_publisher(topic.message_class, topic.name, qos)
    except InvalidTopicNameException:
        raise ValueError(f"{topic.name} is not a valid ROS 2 topic name; exclude it with --image-topic") from None
