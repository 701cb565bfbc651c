"""One storage file of a bag: read through its index, or by a sequential scan where it is truncated or damaged."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from .records import MAX_TIME, Record, Topic
from .recovery import mcap, ros1, sqlite
from .sqlite_reader import SqliteReader

_MIN_FILE_SIZE = 32  # bytes


class StorageFile:
    """A ROS 1, sqlite3 or MCAP file. `on_corruption` is called whenever its index cannot be used.

    Raises:
        ValueError: The file has none of these formats.
    """

    def __init__(self, path: Path, on_corruption: Callable[[], None]) -> None:
        self._path = path
        self._on_corruption = on_corruption
        with path.open("rb") as file:
            header = file.read(_MIN_FILE_SIZE)
        if len(header) < _MIN_FILE_SIZE:
            raise ValueError("it is too short to be a bag")
        formats = [module for module in (mcap, sqlite, ros1) if header.startswith(module.MAGIC)]
        if not formats:
            raise ValueError("it is not a ROS 1, sqlite3 or MCAP bag")
        self._format = formats[0]
        self.message_counts: Counter[Topic] = Counter()
        self.start_time = MAX_TIME
        self._has_index = self._read_index()
        if not self._has_index:
            on_corruption()
            for record in self._scan_records():
                self.message_counts[record.topic] += 1
                self.start_time = min(self.start_time, record.time)

    def read_records(self, topics: Collection[Topic], start: int, stop: int) -> Iterator[Record]:
        """Yield the records of `topics` with `start` <= time < `stop`."""
        if not any(self.message_counts[topic] for topic in topics):
            return
        last_times: dict[Topic, int] = {}
        if self._has_index:
            try:
                for record in self._read_indexed_records(topics, start, stop):
                    last_times[record.topic] = record.time
                    yield record
                return
            except Exception:  # rosbags propagates any exception of a decompressor or of its own assertions
                self._on_corruption()
        for record in self._scan_records():
            if record.topic in topics and last_times.get(record.topic, start - 1) < record.time < stop:
                yield record

    def _read_index(self) -> bool:
        try:
            reader = self._open_reader()
        except Exception:  # see read_records
            return False
        with closing(reader):
            for connection in reader.connections:
                self.message_counts[_get_topic(connection)] += connection.msgcount
            self.start_time = (reader.metadata if self._format is mcap else reader).start_time
        return True

    def _read_indexed_records(self, topics: Collection[Topic], start: int, stop: int) -> Iterator[Record]:
        with closing(self._open_reader()) as reader:
            connections = [connection for connection in reader.connections if _get_topic(connection) in topics]
            # rosbag2's `fastwrite` profile writes no chunks, and `messages` rejects its out-of-order topics.
            read = reader.messages_scan if self._format is mcap and not reader.chunks else reader.messages
            for connection, time, data in read(connections, start, stop):
                yield Record(_get_topic(connection), time, data, self._format is ros1)

    def _open_reader(self) -> Any:
        """Each pass has its own reader, so that passes may interleave."""
        reader: Any = {mcap: McapReader, sqlite: SqliteReader, ros1: rosbag1.Reader}[self._format](self._path)
        reader.open()
        return reader

    def _scan_records(self) -> Iterator[Record]:
        with self._path.open("rb") as file:
            yield from self._format.scan_records(file)


def _get_topic(connection: Any) -> Topic:
    return Topic.from_connection(connection.topic, connection.msgtype)
