"""Reading from files and compressed chunks that may be truncated at any byte."""

import bz2
import os
import struct
import sys
from io import BytesIO
from typing import Any, BinaryIO

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

# What decompressors and parsers raise on corrupt data. A corrupt length field causes the last two.
CORRUPTION_ERRORS = (
    EOFError, KeyError, ValueError, RuntimeError, OSError, struct.error, zstd.ZstdError, MemoryError, OverflowError,
)  # fmt: skip
_BLOCK_SIZE = 1 << 16
_OPENERS: dict[str, Any] = {"bz2": bz2.open, "lz4": lz4.frame.open, "zstd": zstd.open}


def get_remaining_size(stream: BinaryIO) -> int:
    """Return the number of bytes between the position and the end of a seekable stream."""
    position = stream.tell()
    size = stream.seek(0, os.SEEK_END)
    stream.seek(position)
    return max(0, size - position)


def read_at_most(stream: BinaryIO, size: int) -> bytes:
    """Like `stream.read`, but without allocating more than the stream holds."""
    return stream.read(size if size < _BLOCK_SIZE else min(size, get_remaining_size(stream)))


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    """Read `size` bytes, or raise EOFError."""
    data = read_at_most(stream, size)
    if len(data) != size:
        raise EOFError
    return data


def decompress_stream(source: BinaryIO, target: BinaryIO, compression: str) -> None:
    """Decompress "bz2", "lz4" or "zstd" data up to their end or their first corrupt block."""
    with _OPENERS[compression](source) as decompressor:
        while block := _read_block(decompressor):
            target.write(block)


def decompress_chunk(chunk: bytes, compression: str) -> BinaryIO:
    """Like `decompress_stream`, in memory."""
    stream = BytesIO()
    decompress_stream(BytesIO(chunk), stream, compression)
    stream.seek(0)
    return stream


def _read_block(decompressor: Any) -> bytes:
    try:
        return decompressor.read1(_BLOCK_SIZE)  # `read` would discard the bytes that precede an error
    except CORRUPTION_ERRORS:
        return b""
