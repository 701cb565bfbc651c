"""Naive reference encoders for the messages of camera drivers and image_transport."""

import struct

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image
from support.ros_graph import create_header

BAYER_ENCODINGS = [f"bayer_{pattern}{bits}" for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)]
YUV_ENCODINGS = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"]
LOSSLESS_ENCODINGS = ["rgb8", "bgr8", "rgba8", "bgra8", "rgb16", "bgr16", "rgba16", "bgra16"]
MONO_ENCODINGS = ["mono8", "mono16"]


def convert_to_encoding(rgb, encoding):
    """Return the pixel array of an RGB image in `encoding`. Mono encodings use the green channel."""
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    channel_names = encoding.removeprefix("bayer_").rstrip("816")
    if encoding in YUV_ENCODINGS:
        return _convert_to_yuv422(rgb, luma_first=encoding in ("yuv422_yuy2", "yuyv"))
    if encoding in MONO_ENCODINGS:
        pixels = rgb[..., 1]
    elif encoding in BAYER_ENCODINGS:
        pixels = np.empty(rgb.shape[:2], np.uint8)
        for index, name in enumerate(channel_names):
            pixels[index // 2 :: 2, index % 2 :: 2] = rgb[index // 2 :: 2, index % 2 :: 2, "rgb".index(name)]
    else:
        pixels = rgba[..., ["rgba".index(name) for name in channel_names]]
    return pixels * np.uint16(257) if encoding.endswith("16") and pixels.dtype == np.uint8 else pixels


def _convert_to_yuv422(rgb, luma_first):
    """BT.601, limited range."""
    matrix = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    y, u, v = np.moveaxis(np.rint(rgb @ matrix.T + (16, 128, 128)).astype(np.uint8), 2, 0)
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(y.shape)
    return np.dstack([y, chroma] if luma_first else [chroma, y])


def create_raw_message(pixels, encoding, padding=0, big_endian=False):
    """`padding` is the number of extra bytes per row."""
    reordered = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = [row.tobytes() + b"\xab" * padding for row in reordered]
    height, width = pixels.shape[:2]
    image = Image(header=create_header(), height=height, width=width, encoding=encoding, step=len(rows[0]))
    image.is_bigendian = int(big_endian)
    image.data.frombytes(b"".join(rows))
    return image


def create_compressed_message(pixels, suffix, format_field, prefix=b""):
    """`pixels` are in OpenCV's channel order, and `suffix` selects the codec."""
    message = CompressedImage(header=create_header(), format=format_field)
    message.data.frombytes(prefix + cv2.imencode(suffix, pixels)[1].tobytes())
    return message


def create_compressed_depth_message(depth):
    """Follows compressed_depth_image_transport, with its default range of 10 m and quantisation of 100."""
    if depth.dtype == np.uint16:
        return create_compressed_message(depth, ".png", "16UC1; compressedDepth png", struct.pack("<iff", 0, 0, 0))
    scale = 100 * 101
    offset = 1 - scale / 10
    inverse_depth = np.where(depth < 10, scale / depth + offset, 0).astype(np.uint16)
    prefix = struct.pack("<iff", 0, scale, offset)
    return create_compressed_message(inverse_depth, ".png", "32FC1; compressedDepth png", prefix)


def convert_to_meters(depth):
    """Convert uint16 millimetres to float32 metres, with NaN for invalid pixels."""
    return np.where(depth > 0, depth.astype(np.float32) / np.float32(1000), np.float32("nan"))
