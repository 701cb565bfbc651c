"""The messages of zstd_image_transport: a header with the fields of the raw image, then its compressed `data`."""

import struct
import sys
import zlib
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from ...core.images import validate_image_size
from .encodings import get_layout

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, length of the encoding
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_MAX_ROW_PADDING = 4096  # bytes


def is_zstd_image(message: Any) -> bool:
    """Return whether an image message comes from zstd_image_transport."""
    return getattr(message, "format", "") == "zstd"


def read_zstd_header(message: Any) -> SimpleNamespace:
    """Return the fields of the raw image, with `data` still compressed. Raises ValueError if the header is short."""
    data = memoryview(message.data)
    if len(data) < _HEADER.size:
        raise ValueError(f"the zstd image has {len(data)} bytes, less than its {_HEADER.size}-byte header")
    height, width, is_bigendian, step, encoding_length = _HEADER.unpack_from(data)
    data_offset = _HEADER.size + encoding_length
    encoding = bytes(data[_HEADER.size : data_offset][:32]).decode(errors="replace")
    return SimpleNamespace(
        height=height, width=width, is_bigendian=is_bigendian, step=step, encoding=encoding, data=data[data_offset:]
    )


def decompress_zstd_image(message: Any) -> SimpleNamespace:
    """Return an object with the fields of the raw image. Raises ValueError for an invalid message."""
    image = read_zstd_header(message)
    validate_image_size(image.height, image.width)
    dtype, channel_count, plane_ratio = get_layout(image.encoding)
    max_size = int(image.height * plane_ratio * (image.width * channel_count * dtype.itemsize + _MAX_ROW_PADDING))
    if image.data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC:
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        decompressor, error_type = zstd.ZstdDecompressor(), zstd.ZstdError
    else:  # despite its name, the plugin has used zlib
        decompressor, error_type = zlib.decompressobj(_ZLIB_OR_GZIP), zlib.error
    try:
        image.data = bytearray(decompressor.decompress(image.data, max_size))
    except error_type as error:
        raise ValueError(f"the data of the zstd image are corrupt: {error}") from None
    return image
