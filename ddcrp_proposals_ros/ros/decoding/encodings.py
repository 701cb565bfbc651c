"""The image encodings of `sensor_msgs`: their memory layouts and their conversion to RGB."""

from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.images import convert_colour_to_uint8


class Layout(NamedTuple):
    dtype: np.dtype
    channel_count: int = 1
    plane_ratio: float = 1  # size of all planes, relative to the first


_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)
# Channel count and OpenCV conversion code, by encoding without its bit depth.
_CHANNEL_ORDERS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # ROS names a Bayer pattern from pixel (0, 0), and OpenCV from pixel (1, 1).
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_COLOR_FORMATS: dict[str, tuple[Layout, int | None]] = {
    **{
        f"{order}{8 * dtype.itemsize}": (Layout(dtype, channel_count), code)
        for order, (channel_count, code) in _CHANNEL_ORDERS.items()
        for dtype in (_UINT8, _UINT16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), (Layout(_UINT8, 2), cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (Layout(_UINT8, 2), cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": (Layout(_UINT8, 1, 1.5), cv2.COLOR_YUV2RGB_NV12),
    "nv21": (Layout(_UINT8, 1, 1.5), cv2.COLOR_YUV2RGB_NV21),
    "nv24": (Layout(_UINT8, 1, 3), None),
    # cv_bridge's names for OpenCV images that are converted without an encoding.
    "8UC1": (Layout(_UINT8), cv2.COLOR_GRAY2RGB),
    "8UC3": (Layout(_UINT8, 3), cv2.COLOR_BGR2RGB),
    "8UC4": (Layout(_UINT8, 4), cv2.COLOR_BGRA2RGB),
}
_DEPTH_TYPES = {"16UC1": "uint16", "mono16": "uint16", "32FC1": "float32", "64FC1": "float64"}
# Not from cv_bridge: PyPI's build reports 8 bits for 16UC1, and 9 channels for rgb8 beside OpenCV 5.
_LAYOUTS = {
    **{encoding: layout for encoding, (layout, _) in _COLOR_FORMATS.items()},
    **{encoding: Layout(np.dtype(name)) for encoding, name in _DEPTH_TYPES.items()},
}
# BT.601 with limited range, as in OpenCV's conversions of the other YUV encodings. The last column is the offset.
_YUV_TO_RGB = np.array([[1.164, 0, 1.596, -222.912], [1.164, -0.391, -0.813, 135.488], [1.164, 2.018, 0, -276.928]])

COLOR_ENCODINGS = tuple(_COLOR_FORMATS)
DEPTH_ENCODINGS = tuple(_DEPTH_TYPES)
MASK_ENCODINGS = ("mono8", "8UC1")


def get_layout(encoding: str) -> Layout:
    """Return the memory layout of an encoding. Raises ValueError if it is unknown."""
    if encoding not in _LAYOUTS:
        raise ValueError(f"unsupported encoding '{encoding}'")
    return _LAYOUTS[encoding]


def convert_to_rgb(pixels: Array, encoding: str) -> Array:
    """Convert pixels in one of `COLOR_ENCODINGS`, laid out as by `image_to_array`, to H x W x 3 uint8 RGB.

    Raises:
        ValueError: The encoding is unknown or does not allow this image size.
    """
    if encoding not in _COLOR_FORMATS:
        raise ValueError(f"unsupported encoding '{encoding}'")
    if encoding == "nv24":  # OpenCV has no conversion for it
        luma, chroma = np.split(pixels, [len(pixels) // 3])
        return cv2.transform(np.dstack([luma, chroma.reshape(*luma.shape, 2)]), _YUV_TO_RGB)
    layout, code = _COLOR_FORMATS[encoding]
    if layout.plane_ratio == 1.5 and (len(pixels) % 3 or pixels.shape[1] % 2):
        raise ValueError(f"an {encoding} image must have an even width and height")
    # The bit depth is inferred from the values, so it is reduced before demosaicing, but after dropping alpha.
    if pixels.shape[2:] != (4,):
        pixels = convert_colour_to_uint8(pixels)
    try:
        return convert_colour_to_uint8(pixels if code is None else cv2.cvtColor(pixels, code))
    except cv2.error:
        raise ValueError(f"invalid size {pixels.shape[1]}x{pixels.shape[0]} for encoding {encoding}") from None
