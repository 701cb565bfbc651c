"""The pixels of a `sensor_msgs/Image`."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from cv_bridge import CvBridge

from ...core.arrays import Array
from .encodings import get_layout

_BRIDGE = CvBridge()


def image_to_array(image: Any) -> Array:
    """Return the pixels of an image message in native byte order. The array may share the message's memory.

    Returns:
        H x W, or H x W x channels. For a semi-planar encoding, the rows of the chroma plane follow the H luma rows.

    Raises:
        ValueError: The encoding is unknown, or `step` or `data` is too short.
    """
    dtype, channel_count, plane_ratio = get_layout(image.encoding)
    row_size = image.width * channel_count * dtype.itemsize
    row_count, step = int(image.height * plane_ratio), image.step or row_size  # user scripts often omit `step`
    data = image.data
    if step == row_size * plane_ratio and len(data) == image.height * step:
        step = row_size  # some drivers report len(data) / height, which includes the chroma plane
    description = f"{image.width}x{image.height} {image.encoding}"
    if step < row_size:
        raise ValueError(f"step is {step} bytes, too short for a row of {description} ({row_size} bytes)")
    if len(data) < row_count * step:
        raise ValueError(f"data is too short: {len(data)} bytes, expected {row_count * step} for {description}")

    # Both apt's cv_bridge and PyPI's mishandle some padding, byte order or encoding, but neither does for 8UC1 rows.
    byte_image = SimpleNamespace(
        encoding="8UC1", height=row_count, width=step, step=step, is_bigendian=False, data=data
    )
    rows = _BRIDGE.imgmsg_to_cv2(byte_image)
    if plane_ratio == 3:  # an nv24 chroma row has twice the width and twice the step
        chroma = rows[image.height :].reshape(image.height, 2 * step)[:, : 2 * row_size]
        return np.vstack([rows[: image.height, :row_size], chroma.reshape(2 * image.height, row_size)])
    values = np.ascontiguousarray(rows[:, :row_size]).view(dtype.newbyteorder(">" if image.is_bigendian else "<"))
    values = values.astype(dtype, copy=False)
    return values if channel_count == 1 else values.reshape(image.height, image.width, channel_count)
