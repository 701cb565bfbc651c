"""The messages of an MCAP file without a summary section."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader

from ..records import Record, Topic
from .streams import CORRUPTION_ERRORS, decompress_chunk, get_remaining_size

MAGIC = b"\x89MCAP0\r\n"
_RECORD_HEADER_SIZE = 9  # opcode and length


def scan_records(file: BinaryIO) -> Iterator[Record]:
    """Yield every intact message, in file order."""
    file.seek(len(MAGIC))
    type_names: dict[int, str] = {}
    topics: dict[int, Topic] = {}
    for record in _flatten_records(file):
        if isinstance(record, Schema):
            type_names[record.id] = record.name
        elif isinstance(record, Channel):
            topics[record.id] = Topic.from_connection(record.topic, type_names.get(record.schema_id, ""))
        elif isinstance(record, Message) and record.channel_id in topics:
            yield Record(topics[record.channel_id], record.log_time, record.data)


def _flatten_records(stream: BinaryIO) -> Iterator[McapRecord]:
    """Replace each chunk with its records. mcap's own chunk parser would end the scan at the first corrupt chunk."""
    for record in _read_records(stream):
        if not isinstance(record, Chunk):
            yield record
            continue
        with suppress(*CORRUPTION_ERRORS):
            compression = record.compression
            yield from _read_records(
                decompress_chunk(record.data, compression) if compression else BytesIO(record.data)
            )


def _read_records(stream: BinaryIO) -> Iterator[McapRecord]:
    offset = stream.tell()
    reader = StreamReader(stream, skip_magic=True, emit_chunks=True, record_size_limit=get_remaining_size(stream))
    with suppress(McapError, *CORRUPTION_ERRORS):
        for record in reader.records:
            offset = stream.tell()
            yield record
    # StreamReader drops a truncated last chunk, whose first messages are intact.
    stream.seek(offset)
    if stream.read(_RECORD_HEADER_SIZE).startswith(bytes([Opcode.CHUNK])):
        with suppress(McapError, *CORRUPTION_ERRORS):
            yield Chunk.read(ReadDataStream(stream))
