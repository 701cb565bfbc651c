"""A reader of rosbag2's sqlite3 files with the interface of rosbags' readers.

rosbags opens the file as immutable, which hides the messages in its write-ahead log: 25 of 30 in a test.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from .records import MAX_TIME
from .recovery.sqlite import read_page_layout


class Connection(NamedTuple):
    id: int
    topic: str
    msgtype: str
    msgcount: int


class SqliteReader:
    """Reads the file and its -wal file without creating, locking or modifying any file."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()

    def open(self) -> None:
        """Read `connections` and `start_time`. Raises EOFError or apsw.Error for a damaged file."""
        wal_path = Path(f"{self._path}-wal")
        has_wal = wal_path.is_file() and wal_path.stat().st_size > 0
        with self._path.open("rb") as file:
            page_size, page_count = read_page_layout(file)
        if not has_wal and self._path.stat().st_size < page_size * page_count:
            raise EOFError  # SQLite would pad a truncated page with zeros
        uri = self._path.as_uri() + ("?vfs=unix-none" if has_wal else "?immutable=1")
        self._database = apsw.Connection(uri, flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        self._database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()  # the log's index needs no -shm file
        rows: list[Any] = self._database.execute(
            "SELECT topic_id, name, type, count(*), min(timestamp) "
            "FROM messages JOIN topics ON topics.id = topic_id GROUP BY topic_id"
        ).fetchall()
        self.connections = [Connection(*row[:4]) for row in rows]
        self.start_time = min((row[4] for row in rows), default=MAX_TIME)

    def messages(
        self, connections: Collection[Connection], start: int, stop: int
    ) -> Iterator[tuple[Connection, int, bytes]]:
        """Yield (connection, time, data) for `start` <= time < `stop`, by time."""
        by_id = {connection.id: connection for connection in connections}
        query = (
            f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({','.join('?' * len(by_id))}) "
            "AND timestamp >= ? AND timestamp < ? ORDER BY timestamp"
        )
        rows: Any = self._database.execute(query, (*by_id, start, stop))
        for topic_id, time, data in rows:
            yield by_id[topic_id], time, data

    def close(self) -> None:
        self._database.close()
