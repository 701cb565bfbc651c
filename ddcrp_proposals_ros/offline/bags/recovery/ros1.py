"""The messages of a ROS 1 bag without an index. rosbags parses its record headers, but reads no message from it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, ReaderError, RecordType, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from ..records import Record, Topic
from .streams import CORRUPTION_ERRORS, decompress_chunk, read_at_most, read_exactly

MAGIC = b"#ROSBAG V2.0\n"


def scan_records(file: BinaryIO) -> Iterator[Record]:
    """Yield every intact message, in file order."""
    file.seek(len(MAGIC))
    return _scan_stream(file, {})


def _scan_stream(stream: BinaryIO, topics: dict[int, Topic]) -> Iterator[Record]:
    with suppress(ReaderError, *CORRUPTION_ERRORS):
        while True:
            header = Header.read(stream)
            record_type = header.get_uint8("op")
            if record_type == RecordType.CONNECTION:
                type_name = normalize_msgtype(Header.read(stream).get_string("type"))
                topics[header.get_uint32("conn")] = Topic.from_connection(header.get_string("topic"), type_name)
            elif record_type == RecordType.CHUNK:
                size, compression = read_uint32(stream), header.get_string("compression")
                if compression != "none":  # the records of an uncompressed chunk follow directly
                    # The size is 0 until the recorder has finished the chunk.
                    chunk = read_at_most(stream, size or sys.maxsize)
                    yield from _scan_stream(decompress_chunk(chunk, compression), topics)
            else:
                data = read_exactly(stream, read_uint32(stream))
                if record_type == RecordType.MSGDATA and (topic := topics.get(header.get_uint32("conn"))):
                    yield Record(topic, header.get_time("time"), data, is_ros1=True)
