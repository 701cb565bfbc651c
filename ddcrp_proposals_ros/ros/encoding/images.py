"""Conversion of arrays to `Image` and `PointCloud2` messages."""

import math
from array import array

import cv2
import numpy as np
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from ...core.arrays import Array

# The layout of PCL's PointXYZRGBL. The bytes of `rgb` are blue, green, red, alpha.
_CLOUD_FIELDS = dict.fromkeys(("x", "y", "z", "rgb"), PointField.FLOAT32) | {"label": PointField.UINT32}
_POINT_STEP = 4 * len(_CLOUD_FIELDS)


def create_image_message(pixels: Array, encoding: str, header: Header) -> Image:
    """Return an image message for an H x W or H x W x C array.

    cv_bridge's `cv2_to_imgmsg` divides by H, and ~/membership has H = 0 for a frame without proposals.
    """
    step = math.prod(pixels.shape[1:]) * pixels.itemsize
    image = Image(header=header, height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=step)
    image.data.frombytes(pixels.ravel().view(np.uint8))  # on assignment, Humble would validate every byte
    return image


def create_mask_message(mask: Array, header: Header) -> Image:
    """Return a mono8 image that is 255 where the bool array `mask` is true."""
    return create_image_message(mask.view(np.uint8) * np.uint8(255), "mono8", header)


def create_cloud_message(points: Array, rgb: Array, labels: Array, header: Header) -> PointCloud2:
    """Return an organised point cloud.

    Args:
        points: H x W x 3 float32, metres.
        rgb: H x W x 3 uint8.
        labels: H x W object ids.
        header: The stamp and frame of `points`.
    """
    height, width = labels.shape
    data = array("B", bytes(1)) * (labels.size * _POINT_STEP)
    words = np.frombuffer(data, np.int32).reshape(height, width, len(_CLOUD_FIELDS))
    if labels.size:  # OpenCV rejects empty arrays
        packed_colors = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).view(np.int32)
        channel_pairs = [index for channel in range(len(_CLOUD_FIELDS)) for index in (channel, channel)]
        cv2.mixChannels([points.view(np.int32), packed_colors, labels.astype(np.int32)], [words], channel_pairs)
    cloud = PointCloud2(header=header, height=height, width=width, point_step=_POINT_STEP, row_step=width * _POINT_STEP)
    cloud.fields = [
        PointField(name=name, offset=index * words.itemsize, datatype=datatype, count=1)
        for index, (name, datatype) in enumerate(_CLOUD_FIELDS.items())
    ]
    cloud.data = data
    return cloud
