"""Colour, depth and masks from `sensor_msgs/Image` and `sensor_msgs/CompressedImage` messages."""

from collections.abc import Collection
from typing import Any

from ...core.arrays import Array
from ...core.images import validate_image_size
from .compressed import decompress_color, decompress_depth, decompress_mask
from .encodings import COLOR_ENCODINGS, DEPTH_ENCODINGS, MASK_ENCODINGS, convert_to_rgb
from .raw import image_to_array
from .zstd_transport import decompress_zstd_image, is_zstd_image


def decode_rgb(message: Any) -> Array:
    """Return H x W x 3 uint8 RGB. Raises ValueError for an invalid or unsupported message."""
    if _uses_image_codec(message):
        return convert_to_rgb(*decompress_color(message))
    return convert_to_rgb(*_read_pixels(message, COLOR_ENCODINGS))


def decode_depth(message: Any) -> Array:
    """Return H x W uint16 millimetres or float metres. Raises ValueError for an invalid or unsupported message."""
    return decompress_depth(message) if _uses_image_codec(message) else _read_pixels(message, DEPTH_ENCODINGS)[0]


def decode_mask(message: Any) -> Array:
    """Return H x W uint8. Raises ValueError for an invalid or unsupported message."""
    return decompress_mask(message) if _uses_image_codec(message) else _read_pixels(message, MASK_ENCODINGS)[0]


def _read_pixels(message: Any, encodings: Collection[str]) -> tuple[Array, str]:
    image = decompress_zstd_image(message) if is_zstd_image(message) else message
    if image.encoding not in encodings:
        raise ValueError(f"unsupported encoding '{image.encoding}' (supported: {', '.join(encodings)})")
    validate_image_size(image.height, image.width)
    return image_to_array(image), image.encoding


def _uses_image_codec(message: Any) -> bool:
    return hasattr(message, "format") and not is_zstd_image(message)
