"""The camera model of a `sensor_msgs/CameraInfo`, and the checks that depth is registered to colour."""

import re
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.geometry.camera import CalibrationError, CameraModel

_INTRINSICS_TOLERANCE = 0.01  # as a fraction of the focal length
# image_rect_color, rect/image, left_rectified, imageRect or image_undistorted; not direct or unrectified.
_RECTIFIED_PATTERN = re.compile(r"((?<![A-Za-z])rect|Rect)(?!angle)|(?<![a-z])undistort")
_create_camera_model = lru_cache(maxsize=8)(CameraModel.from_calibration)  # validating D costs a millisecond


class NotRegisteredError(ValueError):
    """The depth image is not registered to the colour image."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"depth is not registered to colour: {cause}. Use the driver's aligned depth "
            "(RealSense: align_depth.enable:=true), or register it with depth_image_proc"
        )


def get_camera_info_topic(image_topic: str) -> str:
    """Return the camera_info topic of an image topic, by image_transport's convention."""
    return image_topic.rpartition("/")[0] + "/camera_info"


def is_rectified(image_topic: str, image_geometry: str = "auto") -> bool:
    """Return whether a topic's images are rectified. `image_geometry` is "raw", "rectified" or "auto" (by name)."""
    return bool(_RECTIFIED_PATTERN.search(image_topic)) if image_geometry == "auto" else image_geometry == "rectified"


def is_rectified_depth(depth_topic: str) -> bool:
    """Return whether depth is rectified whatever the colour image is, as depth_image_proc's registered depth is."""
    return is_rectified(depth_topic) and "raw" not in depth_topic.rpartition("rect")[2]


def decode_camera_info(info: Any, shape: tuple[int, ...], rectified: bool = False) -> CameraModel:
    """Return the camera model of an image.

    Args:
        info: A `sensor_msgs/CameraInfo`.
        shape: The image's (height, width, ...). It may be a binned or scaled region of the calibrated image.
        rectified: Whether P describes the image, rather than K and D.

    Raises:
        CalibrationError: The calibration is missing or implausible, or does not scale to `shape`.
    """
    binning, roi = (info.binning_x or 1, info.binning_y or 1), info.roi
    camera = _create_camera_model(
        tuple(info.k), tuple(info.d), tuple(info.p),
        size=(info.width or shape[1] * binning[0], info.height or shape[0] * binning[1]),
        distortion_model=info.distortion_model, binning=binning,
        roi=(roi.x_offset, roi.y_offset, roi.width, roi.height), rectified=rectified,
    )  # fmt: skip
    return camera.resize((shape[1], shape[0]))


def remap_depth(depth: Array, rectified_camera: CameraModel, raw_camera: CameraModel) -> Array:
    """Resample rectified H x W depth at the pixels of the raw image. Pixels that it does not cover are 0."""
    size = depth.shape[1], depth.shape[0]
    columns, rows = _compute_remap_table(rectified_camera.stretch(size), raw_camera.stretch(size))
    return cv2.remap(depth, columns, rows, cv2.INTER_NEAREST)


@lru_cache(maxsize=2)
def _compute_remap_table(rectified_camera: CameraModel, raw_camera: CameraModel) -> Array:
    fx, fy, cx, cy = rectified_camera.intrinsics
    pixels = np.nan_to_num(raw_camera.get_rays() * (fx, fy) + (cx, cy), nan=-1)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)


def validate_depth_frame_id(image: Any, depth: Any) -> None:
    """Raise NotRegisteredError unless both messages have the same `frame_id`."""
    color_frame, depth_frame = image.header.frame_id, depth.header.frame_id
    if color_frame.lstrip("/") != depth_frame.lstrip("/"):  # some ROS 1 drivers write a leading slash
        raise NotRegisteredError(f"its frame_id is '{depth_frame}', and colour's is '{color_frame}'")


def validate_depth_camera(color: CameraModel, depth_info: Any, rectified: bool) -> None:
    """Raise NotRegisteredError if `depth_info` is calibrated and differs from the colour camera."""
    if depth_info is None or max(depth_info.k[0], depth_info.p[0]) <= 1:
        return
    try:
        depth = decode_camera_info(depth_info, color.size[::-1], rectified)
    except CalibrationError as error:
        raise NotRegisteredError(f"in its camera_info, {error}") from None
    tolerance = _INTRINSICS_TOLERANCE * color.intrinsics.fx
    if any(abs(first - second) > tolerance for first, second in zip(depth.intrinsics, color.intrinsics)):
        raise NotRegisteredError(
            f"its camera_info has {_format_intrinsics(depth)}, and colour's has {_format_intrinsics(color)}"
        )


def _format_intrinsics(camera: CameraModel) -> str:
    return " ".join(f"{name}={value:.0f}" for name, value in camera.intrinsics._asdict().items())
