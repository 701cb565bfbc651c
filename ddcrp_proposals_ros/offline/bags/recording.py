"""The interface that bags and frame directories share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND
from .records import MAX_TIME, TF_MESSAGE, Record, Topic
from .selection import TimeRange


class Recording(ABC):
    """A stream of serialised messages that can be read in several interleaved passes. Times are nanoseconds.

    Attributes:
        message_counts: The number of messages on each topic that has any.
        start_time: When the first message was recorded.
        warnings: One line per defect of the files. Reading may add lines.
    """

    message_counts: Counter[Topic]
    start_time: int

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []

    @abstractmethod
    def read_records(self, topics: Collection[Topic], start: int = 0, stop: int = MAX_TIME) -> Iterator[Record]:
        """Yield the records of `topics` with `start` <= time < `stop`: by time, or in file order without an index."""

    def read_messages(self, topic: Topic) -> Iterator[Any]:
        """Yield the readable messages of a topic."""
        for record in self.read_records([topic]):
            with suppress(ValueError):
                yield record.deserialize()

    def read_with_latched(self, topics: Collection[Topic], start: int, stop: int) -> Iterator[Record]:
        """Like `read_records`, but first yield the earlier latched messages that are still valid at `start`."""
        latched: dict[object, Record] = {}
        if start > self.start_time:
            for record in self.read_records([topic for topic in topics if topic.is_latched], stop=start):
                # A static transform message replaces only its own frames.
                key = record.data if record.topic.type == TF_MESSAGE else record.topic
                latched.pop(key, None)
                latched[key] = record._replace(time=start)
        yield from latched.values()
        yield from self.read_records(topics, start, stop)

    def get_transform_topics(self) -> list[Topic]:
        """Return the topics of type `tf2_msgs/TFMessage`, sorted by name."""
        return sorted(topic for topic in self.message_counts if topic.type == TF_MESSAGE)

    def get_time_bounds(self, time_range: TimeRange) -> tuple[int, int]:
        """Convert a relative time range to `start` and `stop`."""
        start, end = time_range
        stop = MAX_TIME if end is None else min(MAX_TIME, self.start_time + round(end * NANOSECONDS_PER_SECOND))
        return min(stop, self.start_time + round(start * NANOSECONDS_PER_SECOND)), stop

    def add_warning(self, warning: str) -> None:
        """Append to `warnings`, unless an earlier pass has."""
        if warning not in self.warnings:
            self.warnings.append(warning)
