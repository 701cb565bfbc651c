"""The RVL depth codec (Wilson, "Fast Lossless Depth Image Compression", 2017), as in compressed_depth_image_transport.

After the image size comes a sequence of runs: the count of zero pixels, the count of non-zero pixels, and for each of
those the zigzag-coded difference to the previous one. Every number is a variable-length sequence of nibbles.
"""

import struct

import numpy as np

from ...core.arrays import Array
from ...core.images import validate_image_size

_HEADER = struct.Struct("<II")  # width, height
_MAX_NIBBLE_COUNT = 10  # 30 bits, more than any pixel count


def decode_rvl(data: bytes) -> Array:
    """Return the H x W uint16 image. Raises ValueError if `data` is truncated or corrupt."""
    error = ValueError(f"the RVL data ({len(data)} bytes) are truncated or corrupt")
    if len(data) < _HEADER.size + 4:
        raise error
    width, height = _HEADER.unpack_from(data)
    validate_image_size(height, width)
    numbers = _decode_numbers(np.frombuffer(data, "<u4", (len(data) - _HEADER.size) // 4, _HEADER.size))

    run_offsets, offset, pixel_count = [], 0, 0
    values = numbers.data  # indexing a memoryview is faster than indexing an array
    while pixel_count < width * height and offset + 1 < len(values):
        run_offsets.append(offset)
        pixel_count += values[offset] + values[offset + 1]
        offset += 2 + values[offset + 1]
    if pixel_count != width * height or offset > len(values):
        raise error

    count_offsets = np.add.outer(run_offsets, [0, 1]).ravel()
    zigzag = np.delete(numbers[:offset], count_offsets)
    is_nonzero = np.repeat(np.tile([False, True], len(run_offsets)), numbers[count_offsets])
    pixels = np.zeros(pixel_count, np.uint16)
    pixels[is_nonzero] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1), dtype=np.uint16)
    return pixels.reshape(height, width)


def _decode_numbers(words: Array) -> Array:
    """Nibbles run from a word's high end. Each holds three bits, least significant first, and a continuation flag."""
    octets = words.astype(">u4").view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    indices = np.flatnonzero(nibbles < 8)  # of each number's last nibble
    numbers = nibbles[indices].astype(np.int32)
    pending: Array = np.arange(len(numbers))
    for _ in range(_MAX_NIBBLE_COUNT - 1):
        has_more = (indices > 0) & (nibbles[indices - 1] >= 8)
        pending, indices = pending[has_more], indices[has_more] - 1
        numbers[pending] = numbers[pending] << 3 | nibbles[indices] & 7
    return numbers
