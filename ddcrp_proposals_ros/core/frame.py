"""One validated camera frame at the working resolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .depth import DepthError, normalize_depth
from .geometry.camera import CalibrationError, CameraModel, Intrinsics
from .images import MAX_PIXELS, downscale_rgb, validate_aligned_image, validate_rgb
from .timing import timed_stage


@dataclass(frozen=True)
class Frame:
    """All arrays have the working resolution and are copies, so the caller may reuse its buffers."""

    rgb: Array  # H x W x 3 uint8
    depth: Array | None  # H x W float32 metres, NaN where invalid; None without usable depth
    camera: CameraModel | None  # never None if `depth` is not
    ignore: Array | None  # H x W bool
    input_shape: tuple[int, int]
    up: Array | None = None  # the unit vector against gravity, in the optical frame
    depth_error: str | None = None  # why `depth` is None although the caller passed one

    @staticmethod
    @timed_stage("frame")
    def from_arrays(
        rgb: Array, depth: Array | None = None, intrinsics: CameraModel | Sequence[float] | None = None,
        ignore: Array | None = None, working_pixels: int = MAX_PIXELS, up: ArrayLike | None = None,
    ) -> "Frame":  # fmt: skip
        """Validate and normalise the arguments of `Proposer.propose`, at no more than `working_pixels` pixels.

        Implausible calibration or depth values give a frame without depth, with the cause in `depth_error`.

        Raises:
            ValueError: An argument has the wrong shape or dtype, or `depth` is given without `intrinsics`.
        """
        rgb = validate_rgb(rgb)
        height, width = rgb.shape[:2]
        scale = min(1.0, math.sqrt(working_pixels / (height * width)))
        columns, rows = (min(max(1, round(side * scale)), working_pixels) for side in (width, height))
        size = columns, rows
        if depth is not None:
            if intrinsics is None:
                raise ValueError("depth needs intrinsics: (fx, fy, cx, cy) or a CameraModel of the colour image")
            depth = validate_aligned_image("depth", np.ma.filled(depth, 0), rgb)
        camera, metres, depth_error = None, None, None
        try:
            if intrinsics is not None:
                camera = _get_camera_model(intrinsics, (width, height)).stretch(size)
                metres = None if depth is None else camera.mask_invalid_rays(normalize_depth(depth, size))
        except (CalibrationError, DepthError) as error:
            depth_error = None if depth is None else str(error)
        if ignore is not None:
            # A working pixel is ignored if any input pixel in it is.
            ignore = (validate_aligned_image("ignore", ignore, rgb) != 0).astype(np.float32, order="C")
            ignore = cv2.resize(ignore, size, interpolation=cv2.INTER_AREA) > 0
        return Frame(downscale_rgb(rgb, size), metres, camera, ignore, (height, width), _normalize_up(up), depth_error)

    @property
    def shape(self) -> tuple[int, int]:
        """The working resolution as (height, width)."""
        return self.rgb.shape[0], self.rgb.shape[1]

    @property
    def intrinsics(self) -> Intrinsics | None:
        """The pinhole parameters of `camera`, without its distortion."""
        return self.camera.intrinsics if self.camera else None


def _get_camera_model(intrinsics: CameraModel | Sequence[float], size: tuple[int, int]) -> CameraModel:
    if isinstance(intrinsics, CameraModel):
        return intrinsics.resize(size)
    return CameraModel.from_intrinsics(Intrinsics.from_values(intrinsics), size)


def _normalize_up(up: ArrayLike | None) -> Array | None:
    if up is None:
        return None
    vector = np.asarray(up, float)
    if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < math.inf:
        raise ValueError(f"up must be a finite, non-zero vector (x, y, z) in the optical frame, not {up!r}")
    return vector / np.linalg.norm(vector)
