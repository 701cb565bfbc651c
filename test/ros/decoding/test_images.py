"""Image messages to arrays, without DDS."""

import contextlib
import gzip
import itertools
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sensor_msgs.msg import CompressedImage, Image
from support.image_messages import (
    BAYER_ENCODINGS,
    LOSSLESS_ENCODINGS,
    YUV_ENCODINGS,
    convert_to_encoding,
    convert_to_meters,
    create_compressed_depth_message,
    create_compressed_message,
    create_raw_message,
)
from support.recordings import encode_zstd_transport

from ddcrp_proposals_ros.offline.bags.recovery.streams import zstd
from ddcrp_proposals_ros.ros.decoding.encodings import COLOR_ENCODINGS
from ddcrp_proposals_ros.ros.decoding.images import decode_depth, decode_rgb

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")  # Pillow warns about the corrupted headers
deterministic = settings(max_examples=60, derandomize=True, deadline=None, database=None)
sides = st.integers(1, 9)
paddings = st.integers(0, 7)


def encode_rvl(depth):
    """A naive RVL encoder, with the image size in front as in compressed_depth_image_transport."""
    numbers, previous = [], 0
    if depth.flat[0]:
        numbers.append(0)
    for is_nonzero, run in itertools.groupby(depth.ravel().tolist(), bool):
        values = list(run)
        numbers.append(len(values))
        for value in values if is_nonzero else []:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    if not depth.flat[-1]:
        numbers.append(0)
    nibbles = ""
    for number in numbers:
        *low_digits, high_digit = reversed(f"{number:o}")
        nibbles += "".join(f"{int(digit) | 8:x}" for digit in low_digits) + high_digit
    words = [int(nibbles[index : index + 8].ljust(8, "0"), 16) for index in range(0, len(nibbles), 8)]
    return struct.pack(f"<II{len(words)}I", depth.shape[1], depth.shape[0], *words)


@deterministic
@given(
    arrays(np.uint8, st.tuples(sides, sides, st.just(3))), st.sampled_from(LOSSLESS_ENCODINGS), paddings, st.booleans()
)
def test_color_is_exact_for_any_channel_order_padding_and_endianness(rgb, encoding, padding, big_endian):
    rgb[0, 0, 0] |= 128  # the bit depth of a 16-bit image is inferred from its maximum
    message = create_raw_message(convert_to_encoding(rgb, encoding), encoding, padding, big_endian)
    assert np.array_equal(decode_rgb(message), rgb)


@deterministic
@given(
    st.data(),
    st.sampled_from([("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4"), ("64FC1", "f8")]),
    paddings,
    st.booleans(),
)
def test_depth_is_exact_for_any_padding_and_endianness(data, encoding_and_dtype, padding, big_endian):
    encoding, dtype = encoding_and_dtype
    depth = data.draw(arrays(dtype, st.tuples(sides, sides)))
    decoded = decode_depth(create_raw_message(depth, encoding, padding, big_endian))
    assert decoded.dtype == depth.dtype
    np.testing.assert_array_equal(decoded, depth)


@deterministic
@given(arrays(np.uint8, 3), st.sampled_from(BAYER_ENCODINGS + YUV_ENCODINGS), paddings, st.booleans())
def test_subsampled_encodings_preserve_uniform_color(color, encoding, padding, big_endian):
    rgb = np.tile(color, (6, 8, 1))
    decoded = decode_rgb(create_raw_message(convert_to_encoding(rgb, encoding), encoding, padding, big_endian))
    assert np.abs(decoded.astype(int) - rgb).max() <= 2


@pytest.mark.parametrize("encoding", ["rgb", "bayer_rggb"])
@pytest.mark.parametrize("divisor", [5, 20, 100])
def test_dark_image_widened_to_16_bits_is_not_brightened(rendering, encoding, divisor):
    expected, decoded = (
        decode_rgb(create_raw_message(convert_to_encoding(rendering.rgb // divisor, name), name))
        for name in (f"{encoding}8", f"{encoding}16")
    )
    assert np.abs(decoded.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("bit_depth", [10, 12, 14])
def test_16_bit_encoding_with_fewer_significant_bits_is_scaled(rendering, bit_depth):
    pixels = convert_to_encoding(rendering.rgb, "bgra16")
    pixels[..., :3] >>= 16 - bit_depth
    assert np.array_equal(decode_rgb(create_raw_message(pixels, "bgra16")), rendering.rgb)


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
@pytest.mark.parametrize(("padding", "step_includes_chroma"), [(0, False), (6, False), (0, True)])
def test_semi_planar_encodings_are_decoded(encoding, padding, step_includes_chroma):
    rgb = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8).repeat(2, 0).repeat(2, 1)
    packed = convert_to_encoding(rgb, "yuyv")
    luma, chroma = packed[..., 0], packed[..., 1].reshape(6, 4, 2)
    chroma = {"nv12": chroma[::2], "nv21": chroma[::2, :, ::-1], "nv24": chroma.repeat(2, 1)}[encoding]
    planes = luma, chroma.reshape(len(chroma), -1)
    data = b"".join(np.pad(plane, [(0, 0), (0, padding * plane.shape[1] // 8)]).tobytes() for plane in planes)
    step = len(data) // 6 if step_includes_chroma else 8 + padding
    decoded = decode_rgb(Image(encoding=encoding, height=6, width=8, step=step, data=data))
    assert np.abs(decoded.astype(int) - rgb).max() <= 2


@settings(deterministic, max_examples=400)
@given(
    st.sampled_from([*COLOR_ENCODINGS, "16UC1", "", "h264"]),
    st.integers(0, 4),
    st.integers(0, 5),
    st.integers(0, 24),
    st.binary(max_size=99),
)
def test_arbitrary_message_gives_image_or_value_error(encoding, height, width, step, data):
    with contextlib.suppress(ValueError):
        rgb = decode_rgb(Image(encoding=encoding, height=height, width=width, step=step, data=data))
        assert (rgb.shape, rgb.dtype) == ((height, width, 3), np.uint8)


@settings(deterministic, max_examples=200)
@given(
    st.sampled_from([".png", ".jpg", ".tif", ".bmp", ".webp"]),
    st.integers(0, 10**4),
    st.binary(max_size=4),
    st.booleans(),
)
def test_corrupt_compressed_data_give_image_or_value_error(suffix, offset, replacement, is_truncated):
    data = cv2.imencode(suffix, np.arange(192, dtype=np.uint8).reshape(8, 8, 3))[1].tobytes()
    offset %= len(data)
    remainder = b"" if is_truncated else data[offset + len(replacement) :]
    with contextlib.suppress(ValueError):
        rgb = decode_rgb(CompressedImage(data=data[:offset] + replacement + remainder))
        assert (rgb.shape[2], rgb.dtype) == (3, np.uint8)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_truncated_compressed_image_is_rejected(rendering, suffix):
    data = cv2.imencode(suffix, rendering.rgb)[1].tobytes()
    with pytest.raises(ValueError, match="truncated"):
        decode_rgb(CompressedImage(data=data[: len(data) // 2]))


@pytest.mark.parametrize(
    ("stored_encoding", "format_field"),
    [
        ("bgr8", "rgb8; png compressed bgr8"),
        ("bgr16", "rgb16; png compressed bgr16"),
        ("bgra8", "png"),
        ("rgb8", "rgb8; png compressed rgb8"),
        ("mono16", "mono16; png compressed "),
        ("mono8", "bayer_rggb8; png compressed mono8"),
        ("bayer_grbg8", "bayer_grbg8; png compressed "),
        *((encoding, f"{encoding}; tiff compressed ") for encoding in [*LOSSLESS_ENCODINGS, "bayer_rggb8", "mono8"]),
    ],
)
def test_compressed_image_equals_raw_image(rendering, stored_encoding, format_field):
    pixels = convert_to_encoding(rendering.rgb, stored_encoding)
    expected = decode_rgb(create_raw_message(pixels, stored_encoding))
    suffix = ".tiff" if "tiff" in format_field else ".png"
    assert np.array_equal(decode_rgb(create_compressed_message(pixels, suffix, format_field)), expected)


def test_float_compressed_depth_is_dequantized(rendering):
    depth = convert_to_meters(rendering.depth)
    decoded = decode_depth(create_compressed_depth_message(depth))
    np.testing.assert_allclose(decoded, np.where(depth < 10, depth, 0), rtol=2e-3)


def test_depth_on_compressed_transport_is_exact_or_rejected(rendering):
    depth, meters = rendering.depth, convert_to_meters(rendering.depth)
    np.testing.assert_array_equal(
        decode_depth(create_compressed_message(depth, ".png", "16UC1; png compressed ")), depth
    )
    np.testing.assert_array_equal(
        decode_depth(create_compressed_message(meters, ".tiff", "32FC1; tiff compressed ")), meters
    )
    with pytest.raises(ValueError, match="reduces depth to 8 bits"):
        decode_depth(create_compressed_message(rendering.rgb[..., 0], ".jpg", "16UC1; jpeg compressed mono8"))


@deterministic
@given(arrays(np.uint16, st.tuples(sides, sides), elements=st.just(0) | st.integers(0, 65535)))
def test_rvl_depth_is_exact_and_truncation_is_rejected(depth):
    data = bytes(12) + encode_rvl(depth)
    np.testing.assert_array_equal(decode_depth(CompressedImage(format="16UC1; compressedDepth rvl", data=data)), depth)
    with pytest.raises(ValueError, match="truncated"):
        decode_depth(CompressedImage(format="16UC1; compressedDepth rvl", data=data[:-4]))


def test_float_rvl_depth_is_dequantized():
    data = struct.pack("<iff", 0, 10100, -1009) + encode_rvl(np.array([[0, 9091, 4041]], np.uint16))
    assert decode_depth(CompressedImage(format="32FC1; compressedDepth rvl", data=data)).tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress, zstd.compress])
def test_zstd_transport_is_exact_and_truncation_is_rejected(rendering, compress):
    data = encode_zstd_transport(rendering.rgb[..., ::-1].copy(), "bgr8", compress)
    assert np.array_equal(decode_rgb(CompressedImage(format="zstd", data=data)), rendering.rgb)
    for size in (10, len(data) // 2):
        with pytest.raises(ValueError, match=r"too short|17-byte header"):
            decode_rgb(CompressedImage(format="zstd", data=data[:size]))


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_oversized_compressed_image_is_rejected_from_its_header(side):
    data = bytearray(cv2.imencode(".png", np.zeros((2, 2), np.uint8))[1].tobytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ValueError, match=r"\d+ pixels"):
        decode_rgb(CompressedImage(data=bytes(data)))
