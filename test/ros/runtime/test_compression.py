"""Compressed buffer entries decode as the messages that they replace."""

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage
from support.ros_graph import create_header

from ddcrp_proposals_ros.ros.decoding.images import decode_depth, decode_rgb
from ddcrp_proposals_ros.ros.encoding.images import create_image_message
from ddcrp_proposals_ros.ros.runtime.compression import compress_color, compress_losslessly, count_bytes


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8"])
def test_color_keeps_its_channel_order_and_header(rendering, encoding):
    message = create_image_message(rendering.rgb, encoding, create_header())
    compressed = compress_color(message)
    assert np.abs(decode_rgb(compressed).astype(int) - decode_rgb(message)).mean() < 3
    assert compressed.header == message.header
    assert count_bytes(compressed) < count_bytes(message) / 4


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", np.uint16), ("32FC1", np.float32)])
def test_depth_is_exact(encoding, dtype):
    depth = np.arange(500, 980).repeat(100).reshape(240, 200).astype(dtype)
    compressed = compress_losslessly(create_image_message(depth, encoding, create_header()))
    assert np.array_equal(decode_depth(compressed), depth)
    assert count_bytes(compressed) < depth.nbytes / 4


@pytest.mark.parametrize("byte_count", [0, 1, 31])
def test_truncated_depth_is_rejected_on_decoding(byte_count):
    message = create_image_message(np.ones((4, 4), np.uint16), "16UC1", create_header())
    message.data = message.data[:byte_count]
    with pytest.raises(ValueError, match="too short"):
        decode_depth(compress_losslessly(message))


@pytest.mark.parametrize(("shape", "encoding"), [((4, 4), "rgb8"), ((0, 0), "mono8"), ((1, 70000), "mono8")])
def test_color_that_jpeg_cannot_hold_is_unchanged(shape, encoding):
    message = create_image_message(np.zeros(shape, np.uint8), encoding, create_header())
    assert compress_color(message) is message


@pytest.mark.parametrize("compress", [compress_color, compress_losslessly])
def test_compressed_message_is_unchanged(compress):
    message = CompressedImage(format="png")
    assert compress(message) is message
