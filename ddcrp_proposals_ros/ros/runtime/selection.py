"""Selection of objects for the prompts of ~/select_point and ~/select_boxes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from std_msgs.msg import Header

from ...core.arrays import Array
from ...core.filters import describe_exclusion
from ...core.proposals import Proposals
from ...core.selection import Selection
from ..config import NodeConfig
from ..decoding.timestamps import to_nanoseconds
from ..encoding.selections import LabelledSelection
from ..transforms import TransformBuffer

_OCCLUSION_MARGIN = 0.15  # metres from the selected object, beyond which a 3D point is behind it rather than on it


def select_by_detections(
    detections: Any, proposals: Proposals, config: NodeConfig, report_problem: Callable[[str], None]
) -> list[LabelledSelection]:
    """Return a selection per entry of a `Detection2DArray`, in order, omitting and reporting those that fail."""
    entries = []
    for index, detection in enumerate(detections.detections):
        try:
            selection = _validate_selection(proposals.select_by_box(_get_corners(detection.bbox)), proposals, config)
        except ValueError as error:
            report_problem(f"box {index}: {error}")
        else:
            entries.append(LabelledSelection(selection, detection.id, detection.results))
    return entries


def select_by_point(
    point: Any, header: Header, proposals: Proposals, config: NodeConfig, transform_buffer: TransformBuffer
) -> Selection:
    """Return the selection for a `PointStamped` on the image with this `header`.

    Raises:
        ValueError: The point has no transform, is not visible in the image, or selects no admissible object.
    """
    if _is_pixel(point, header):
        return _validate_selection(proposals.select_by_point((point.point.x, point.point.y)), proposals, config)
    if proposals.frame.camera is None:
        raise ValueError(
            "a 3D point needs use_depth and a valid camera_info; for a pixel, use the image's frame, z = 0"
        )
    position = transform_point(point, header, transform_buffer)
    if not position[2] > 0:
        raise ValueError(f"the point in '{point.header.frame_id}' is behind the camera")
    selection = _validate_selection(proposals.select_by_point(proposals.project(position)), proposals, config)
    if (box := selection.box_3d) is not None:
        distance = np.linalg.norm(np.maximum(np.abs((position - box.center) @ box.rotation) - box.size / 2, 0))
        if position[2] > box.center[2] and distance > _OCCLUSION_MARGIN + 0.05 * position[2]:
            raise ValueError(f"the point is occluded by an object {distance:.2f} m in front of it")
    return selection


def transform_point(point: Any, header: Header, transform_buffer: TransformBuffer) -> Array:
    """Return the position of a `PointStamped` in the optical frame of an image.

    Raises:
        ValueError: There is no transform at the image's stamp.
    """
    position = np.array([point.point.x, point.point.y, point.point.z])
    if _is_in_image_frame(point, header):
        return position
    pose = transform_buffer.lookup(header.frame_id, point.header.frame_id, to_nanoseconds(header.stamp))
    return pose[:3, :3] @ position + pose[:3, 3]


def _is_in_image_frame(point: Any, header: Header) -> bool:
    return point.header.frame_id.lstrip("/") in ("", header.frame_id.lstrip("/"))


def _is_pixel(point: Any, header: Header) -> bool:
    return _is_in_image_frame(point, header) and not point.point.z


def _validate_selection(selection: Selection | None, proposals: Proposals, config: NodeConfig) -> Selection:
    if selection is None:
        raise ValueError("no object at the prompt")
    if reason := describe_exclusion(selection, proposals, config):
        raise ValueError(reason)
    return selection


def _get_corners(box: Any) -> tuple[float, float, float, float]:
    """Return x0, y0, x1, y1 of a `BoundingBox2D`; for a rotated one, of the enclosing axis-aligned box."""
    center, width, height = box.center.position, box.size_x, box.size_y
    if width > 0 and height > 0:
        cosine, sine = abs(math.cos(box.center.theta)), abs(math.sin(box.center.theta))
        width, height = cosine * width + sine * height, sine * width + cosine * height
    return center.x - width / 2, center.y - height / 2, center.x + width / 2, center.y + height / 2
