"""The pixels of a `sensor_msgs/CompressedImage` from the `compressed` and `compressedDepth` transports.

`format` is "<raw encoding>; <codec> compressed <stored encoding>", but drivers spell it in many ways. The codec is
therefore identified from the data.
"""

import io
import re
import struct
from typing import Any

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.images import MAX_PIXELS, validate_image_size
from .rvl import decode_rvl

_CODECS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_LOSSLESS_MAGICS = (b"\x89PNG", b"II*\0", b"MM\0*")
_DEPTH_HEADER = struct.Struct("<iff")  # format number, and the scale and offset of quantised inverse depth


def decompress_color(message: Any) -> tuple[Array, str]:
    """Return the pixels and their encoding. Raises ValueError for invalid data."""
    pixels = _decompress(bytes(message.data))
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"the compressed colour image holds {pixels.dtype}, expected uint8 or uint16")
    if pixels.ndim == 2:
        bayer_match = re.match(r"(bayer_\w+);(?!.*mono)", message.format)
        return pixels, bayer_match[1] if bayer_match else "mono8"
    # Without a stored encoding, as for TIFF, the publisher passed the raw channels to OpenCV unconverted.
    is_rgb = "compressed rgb" in message.format or re.match(r"rgba?\d+;(?!.*bgr)", message.format)
    return pixels, ("rgb" if is_rgb else "bgr") + ("a8" if pixels.shape[2] == 4 else "8")


def decompress_depth(message: Any) -> Array:
    """Return H x W uint16 millimetres or float metres, 0 where invalid. Raises ValueError for invalid data."""
    data = bytes(message.data)
    if "compressedDepth" not in message.format and "jp" in message.format.lower():
        raise ValueError(f"format '{message.format}' reduces depth to 8 bits: use compressedDepth or PNG")
    if data.startswith(_LOSSLESS_MAGICS):  # the `compressed` transport writes no header
        pixels = _decompress(data)
        if message.format.startswith("32F") and pixels.dtype.kind != "f":
            raise ValueError(f"format '{message.format}' has no quantisation header, but holds {pixels.dtype}")
        return _validate_depth(pixels)
    payload = data[_DEPTH_HEADER.size :]
    pixels = _validate_depth(decode_rvl(payload) if "rvl" in message.format else _decompress(payload))
    if not message.format.startswith("32F"):
        return pixels
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(pixels > 0, np.float32(scale) / (pixels.astype(np.float32) - np.float32(offset)), 0)


def decompress_mask(message: Any) -> Array:
    """Return H x W uint8. Raises ValueError for invalid data, and for JPEG, whose artefacts would be masked pixels."""
    data = bytes(message.data)
    pixels = _decompress(data)
    if not data.startswith(_LOSSLESS_MAGICS) or pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise ValueError(f"a compressed mask must be a mono8 PNG or TIFF, got format '{message.format}'")
    return pixels


def _validate_depth(pixels: Array) -> Array:
    if pixels.ndim != 2 or not (pixels.dtype == np.uint16 or pixels.dtype.kind == "f"):
        raise ValueError(f"compressed depth is {pixels.dtype} of shape {pixels.shape}, expected H x W uint16 or float")
    return pixels


def _decompress(data: bytes) -> Array:
    validate_image_size(*_read_shape(data))
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError(f"the compressed data ({len(data)} bytes) are truncated or corrupt")
    return pixels


def _read_shape(data: bytes) -> tuple[int, int]:
    """Parse only the header, since a few kilobytes can decompress to gigabytes."""
    from PIL import Image  # not imported by a node that receives raw images

    try:
        image = Image.open(io.BytesIO(data), formats=_CODECS)
    except Image.DecompressionBombError:
        raise ValueError(f"the compressed image is too large: the limit is {MAX_PIXELS} pixels") from None
    except OSError:
        raise ValueError(f"the compressed data ({len(data)} bytes) are not JPEG, PNG, TIFF, BMP or WebP") from None
    return image.height, image.width
