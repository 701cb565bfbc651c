"""The messages of a truncated sqlite3 bag, parsed from its leaf pages (https://www.sqlite.org/fileformat2.html).

SQLite, even with `writable_schema`, read 0 of the 300 intact rows in the first 30% of a 1000-row file, because the
interior pages that lead to them are written later. Its recovery extension is in neither sqlite3 nor apsw's API.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from ..records import Record, Topic
from .streams import CORRUPTION_ERRORS, read_exactly

MAGIC = b"SQLite format 3\0"
_TABLE_LEAF_FLAG = b"\x0d"
# Both by serial type.
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}

Value = int | str | bytes | None


def scan_records(file: BinaryIO) -> Iterator[Record]:
    """Yield every intact message, in file order."""
    topics: dict[int, Topic] = {}
    for row_id, row in _scan_rows(file):  # a separate pass, since a topic's page may follow its first messages
        match row:
            case [None, str(name), str(type_name), "cdr", *_]:
                topics[row_id] = Topic.from_connection(name, type_name)
    for _, row in _scan_rows(file):
        match row:
            case [None, int(topic_id), int(time), bytes(data)] if topic_id in topics:
                yield Record(topics[topic_id], time, data)


def read_page_layout(file: BinaryIO) -> tuple[int, int]:
    """Return the page size in bytes and the page count that the file's header declares."""
    file.seek(len(MAGIC))
    page_size, page_count = struct.unpack(">H10xI", read_exactly(file, 16))
    return 1 << 16 if page_size == 1 else page_size, page_count


def _scan_rows(file: BinaryIO) -> Iterator[tuple[int, list[Value]]]:
    """Yield the id and values of the rows of all tables, in file order."""
    page_size, _ = read_page_layout(file)
    for page_offset in range(page_size, file.seek(0, os.SEEK_END) - page_size + 1, page_size):
        file.seek(page_offset)
        page = file.read(page_size)
        if page.startswith(_TABLE_LEAF_FLAG):
            for cell_index in range(int.from_bytes(page[3:5], "big")):
                with suppress(*CORRUPTION_ERRORS):
                    (cell_offset,) = struct.unpack_from(">H", page, 8 + 2 * cell_index)
                    cell = BytesIO(page[cell_offset:])
                    payload_size, row_id = _read_varint(cell), _read_varint(cell)
                    yield row_id, _read_row(BytesIO(_read_payload(cell, payload_size, file, page_size)))


def _read_payload(cell: BinaryIO, size: int, file: BinaryIO, page_size: int) -> bytes:
    """A payload starts in its cell and continues in a linked list of overflow pages."""
    min_local_size, max_local_size = (page_size - 12) * 32 // 255 - 23, page_size - 35
    if size <= max_local_size:
        return read_exactly(cell, size)
    if size > file.seek(0, os.SEEK_END):
        raise EOFError
    local_size = min_local_size + (size - min_local_size) % (page_size - 4)
    payload = bytearray(read_exactly(cell, local_size if local_size <= max_local_size else min_local_size))
    next_page = read_exactly(cell, 4)
    while len(payload) < size:
        file.seek((int.from_bytes(next_page, "big") - 1) * page_size)
        page = read_exactly(file, page_size)
        next_page = page[:4]
        payload += page[4:]
    return bytes(payload[:size])


def _read_row(payload: BinaryIO) -> list[Value]:
    header_size = _read_varint(payload)
    serial_types = []
    while payload.tell() < header_size:
        serial_types.append(_read_varint(payload))
    return [_read_value(payload, serial_type) for serial_type in serial_types]


def _read_value(payload: BinaryIO, serial_type: int) -> Value:
    if serial_type in _CONSTANTS:
        return _CONSTANTS[serial_type]
    if serial_type < 12:
        return int.from_bytes(read_exactly(payload, _INTEGER_SIZES[serial_type]), "big", signed=True)
    data = read_exactly(payload, (serial_type - 12) // 2)
    return data.decode() if serial_type % 2 else data


def _read_varint(stream: BinaryIO) -> int:
    value = 0
    while (byte := read_exactly(stream, 1)[0]) >= 0x80:
        value = (value | byte & 0x7F) << 7
    return value | byte
