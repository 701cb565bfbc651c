"""The camera model: validation of a calibration, projection and back-projection."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..images import ASPECT_RATIO_TOLERANCE
from .distortion import COEFFICIENT_COUNTS, distort_points, undistort_points

_MIN_FOCAL_LENGTH = 1 / 16  # of the longer image side: a field of view of 166 degrees
_MAX_PIXEL_ASPECT_RATIO = 2.5
_CENTRAL_RANGE = 0.35, 0.65  # of the image sides; where an uncropped camera's principal point lies
_COMMON_ASPECT_RATIOS = 4 / 3, 16 / 9
_MIN_FIELD_OF_VIEW, _MAX_FIELD_OF_VIEW = math.radians(30), math.radians(105)  # of an uncropped RGB-D camera
_STANDARD_RESOLUTIONS = (
    (160, 120), (320, 240), (424, 240), (480, 270), (640, 360), (640, 400), (640, 480), (800, 600), (848, 480),
    (960, 540), (1024, 768), (1280, 720), (1280, 800), (1280, 960), (1280, 1024), (1600, 1200), (1920, 1080),
    (1920, 1200), (1920, 1440), (2048, 1536), (2560, 1440), (3840, 2160), (4096, 3072),
)  # fmt: skip
_MAX_CENTER_OFFSET = 0.08  # of the principal point's coordinates
_MIN_INVERTIBLE_FRACTION = 0.5  # of the image
_MAX_CACHED_PIXELS = 1920 * 1080


class CalibrationError(ValueError):
    """A calibration that cannot describe its image."""


class Intrinsics(NamedTuple):
    """A pinhole camera, in pixels. The centre of the first pixel is at (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_values(cls, values: Any) -> "Intrinsics":
        """Validate (fx, fy, cx, cy). Raises ValueError unless all are finite and the focal lengths positive."""
        numbers = np.asarray(values, dtype=float)
        if numbers.shape != (4,) or not np.isfinite(numbers).all() or numbers[:2].min() <= 0:
            raise ValueError(f"intrinsics must be (fx, fy, cx, cy) with positive focal lengths, not {values!r}")
        return cls(*numbers.tolist())

    def scale(self, x: float, y: float) -> "Intrinsics":
        """Return the intrinsics of the image resized by the factors `x` and `y`."""
        return Intrinsics(self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5)


@dataclass(frozen=True)
class CameraModel:
    """The camera of an image. `from_calibration` and `from_intrinsics` validate; the constructor does not."""

    intrinsics: Intrinsics
    size: tuple[int, int]  # width, height
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()  # empty for a pinhole camera, else padded to `COEFFICIENT_COUNTS`

    @classmethod
    def from_intrinsics(cls, intrinsics: Any, size: tuple[int, int]) -> "CameraModel":
        """Return the pinhole camera with `intrinsics` (fx, fy, cx, cy) for an image of `size` (width, height).

        Raises:
            CalibrationError: The values are implausible for that size.
        """
        intrinsics, size = Intrinsics(*map(float, intrinsics)), (int(size[0]), int(size[1]))
        if error := _describe_implausible_intrinsics(intrinsics, size):
            raise CalibrationError(error)
        return cls(intrinsics, size)

    @classmethod
    def from_calibration(
        cls, k: ArrayLike, d: ArrayLike = (), p: ArrayLike | None = None, *, size: tuple[int, int],
        distortion_model: str = "plumb_bob", binning: tuple[int, int] = (1, 1),
        roi: tuple[int, int, int, int] | None = None, rectified: bool = False,
    ) -> "CameraModel":  # fmt: skip
        """Return the camera that the fields of a sensor_msgs/CameraInfo describe.

        As in depth_image_proc, R and the translation in P are not applied: points are in the image's own frame.

        Args:
            k: The 3 x 3 camera matrix of the raw image, or its 9 values.
            d: The distortion coefficients of the raw image.
            p: The 3 x 4 projection matrix of the rectified image, or its 12 values.
            size: The calibrated (width, height), before `roi` and `binning`.
            distortion_model: "plumb_bob", "rational_polynomial" or "equidistant".
            binning: (x, y). 0 means 1.
            roi: The image's (x, y, width, height) in calibrated pixels. None or zeros: the whole sensor.
            rectified: Whether the image is described by `p`, and not by `k` and `d`.

        Raises:
            CalibrationError: The calibration is missing or implausible, or the distortion model is unsupported.
        """
        raw, projection = _read_intrinsics("K", k, 3), _read_intrinsics("P", np.zeros(12) if p is None else p, 4)
        coefficients = np.trim_zeros(np.asarray(d, float).ravel(), "b")
        # Drivers often fill in only one matrix. K stands in for an unset P, and P for K if there is no distortion.
        if rectified:
            use_projection = _is_set(projection)
        else:
            use_projection = _is_set(projection) and not _is_set(raw) and not len(coefficients)
        camera = cls.from_intrinsics(projection if use_projection else raw, size)
        if not rectified and (len(coefficients) or distortion_model == "equidistant"):
            camera = camera._add_distortion(distortion_model or "plumb_bob", coefficients)
        return camera._crop_and_bin(roi or (0, 0, 0, 0), binning)

    def resize(self, size: tuple[int, int]) -> "CameraModel":
        """Return the camera of the same image at `size` (width, height).

        Raises:
            CalibrationError: The aspect ratio differs. Cameras change it by cropping, at an unknown offset.
        """
        if tuple(size) == self.size:
            return self
        x_scale, y_scale, (fx, fy, _, _) = size[0] / self.size[0], size[1] / self.size[1], self.intrinsics
        is_uniform = math.isclose(x_scale, y_scale, rel_tol=ASPECT_RATIO_TOLERANCE)
        has_square_pixels = math.isclose(fx * x_scale, fy * y_scale, rel_tol=ASPECT_RATIO_TOLERANCE)
        if not is_uniform and not has_square_pixels:
            raise CalibrationError(
                f"the calibration is for {self.size[0]}x{self.size[1]}, which does not scale to {size[0]}x{size[1]}"
            )
        return self.stretch(size)

    def stretch(self, size: tuple[int, int]) -> "CameraModel":
        """As `resize`, for an image that is known to have been resized, so that the aspect ratio may differ."""
        intrinsics = self.intrinsics.scale(size[0] / self.size[0], size[1] / self.size[1])
        return replace(self, intrinsics=intrinsics, size=(int(size[0]), int(size[1])))

    def project(self, points: ArrayLike) -> Array:
        """Return the ... x 2 pixels (x, y) of ... x 3 points. NaN behind the camera or outside the lens model."""
        points = np.asarray(points, float)
        rays = points[..., :2] / np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
        if self.distortion:
            rays = distort_points(rays, self.distortion_model, self.distortion)
        return rays * self.intrinsics[:2] + self.intrinsics[2:]

    def back_project(self, pixels: ArrayLike, depth: ArrayLike) -> Array:
        """Return the ... x 3 points of ... x 2 `pixels` (x, y) whose z coordinates are `depth`."""
        rays = (np.asarray(pixels, float) - self.intrinsics[2:]) / self.intrinsics[:2]
        if self.distortion:
            rays = undistort_points(rays, self.distortion_model, self.distortion)
        return np.concatenate([rays, np.ones_like(rays[..., :1])], axis=-1) * np.asarray(depth)[..., None]

    def get_rays(self) -> Array:
        """Return the read-only H x W x 2 float32 (x/z, y/z) of each pixel. NaN outside the lens model."""
        return (_compute_cached_rays if math.prod(self.size) <= _MAX_CACHED_PIXELS else _compute_rays)(self)

    def mask_invalid_rays(self, depth: Array) -> Array:
        """Return H x W `depth` with NaN at the pixels that have no ray."""
        return np.where(np.isnan(self.get_rays()[..., 0]), np.float32("nan"), depth) if self.distortion else depth

    def _add_distortion(self, model: str, coefficients: Array) -> "CameraModel":
        if model not in COEFFICIENT_COUNTS:
            raise CalibrationError(f"distortion_model must be one of {', '.join(COEFFICIENT_COUNTS)}, not {model!r}")
        count = COEFFICIENT_COUNTS[model]
        if len(coefficients) > count or not np.isfinite(coefficients).all():
            raise CalibrationError(f"D must be at most {count} finite values for {model}, not {coefficients.tolist()}")
        distortion = (*coefficients.tolist(), *[0.0] * (count - len(coefficients)))
        camera = replace(self, distortion_model=model, distortion=distortion)
        if np.isfinite(camera.stretch((16, 12)).get_rays()).mean() < _MIN_INVERTIBLE_FRACTION:
            raise CalibrationError(f"D = {coefficients.tolist()} is not invertible over most of the image")
        return camera

    def _crop_and_bin(self, roi: tuple[int, int, int, int], binning: tuple[int, int]) -> "CameraModel":
        x, y, width, height = map(int, roi)
        width, height = width or self.size[0] - x, height or self.size[1] - y
        if not (0 <= x < x + width <= self.size[0] and 0 <= y < y + height <= self.size[1]):
            raise CalibrationError(f"roi {tuple(roi)} lies outside the calibrated {self.size[0]}x{self.size[1]} image")
        fx, fy, cx, cy = self.intrinsics
        binning_x, binning_y = (int(factor) or 1 for factor in binning)
        intrinsics = Intrinsics(fx, fy, cx - x, cy - y)
        if (binning_x, binning_y) != (1, 1):
            intrinsics = intrinsics.scale(1 / binning_x, 1 / binning_y)
        return replace(self, intrinsics=intrinsics, size=(max(1, width // binning_x), max(1, height // binning_y)))


def _read_intrinsics(name: str, matrix: ArrayLike, column_count: int) -> Intrinsics:
    values = np.asarray(matrix, float)
    if values.size != 3 * column_count:
        raise CalibrationError(f"{name} must have {3 * column_count} values, not {values.size}")
    values = values.reshape(3, column_count)
    return Intrinsics(*values[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())


def _is_set(intrinsics: Intrinsics) -> bool:
    """Return False for the zero or identity matrix of an uncalibrated driver."""
    return intrinsics.fx > 1


def _describe_implausible_intrinsics(intrinsics: Intrinsics, size: tuple[int, int]) -> str | None:
    (fx, fy, cx, cy), (width, height) = intrinsics, size
    if not all(map(math.isfinite, intrinsics)) or min(fx, fy) <= 0:
        return f"the calibration has no focal length (fx={fx:g}, fy={fy:g}, cx={cx:g}, cy={cy:g}): calibrate the camera"
    if max(fx, fy) < _MIN_FOCAL_LENGTH * max(size) or max(fx / fy, fy / fx) > _MAX_PIXEL_ASPECT_RATIO:
        return f"the focal length (fx={fx:g}, fy={fy:g}) is implausible in pixels for a {width}x{height} image"
    if not (0 <= cx <= width and 0 <= cy <= height):
        return f"the principal point (cx={cx:g}, cy={cy:g}) is outside the {width}x{height} image"
    if _is_for_another_resolution(intrinsics, size):
        return (
            f"the principal point (cx={cx:g}, cy={cy:g}) belongs to an image of about "
            f"{2 * cx + 1:.0f}x{2 * cy + 1:.0f}, not {width}x{height}: the calibration is for another resolution"
        )
    return None


def _is_for_another_resolution(intrinsics: Intrinsics, size: tuple[int, int]) -> bool:
    """Return whether a resize explains an off-centre principal point, and a crop does not.

    A crop is ruled out if the uncropped camera would be too wide, or if the image has a standard resolution and the
    principal point is the centre of another.
    """
    (fx, fy, cx, cy), (width, height) = intrinsics, size
    fractions = (cx + 0.5) / width, (cy + 0.5) / height
    is_off_center = max(fractions) < _CENTRAL_RANGE[0] or min(fractions) > _CENTRAL_RANGE[1]
    if not is_off_center or min(size) <= 16:  # in a tiny image, half a pixel would be off centre
        return False
    implied_size = np.array([2 * cx + 1, 2 * cy + 1])
    is_standard = (np.abs(implied_size / _STANDARD_RESOLUTIONS - 1) < _MAX_CENTER_OFFSET).all(axis=1).any()
    if is_standard and size in _STANDARD_RESOLUTIONS and 2 * math.atan(cx / fx) > _MIN_FIELD_OF_VIEW:
        return True
    aspect_ratios = width / height, *_COMMON_ASPECT_RATIOS
    is_scaled = any(math.isclose(cx + 0.5, (cy + 0.5) * ratio, rel_tol=_MAX_CENTER_OFFSET) for ratio in aspect_ratios)
    return is_scaled and 2 * math.atan(max((width - cx) / fx, (height - cy) / fy)) > _MAX_FIELD_OF_VIEW


def _compute_rays(camera: CameraModel) -> Array:
    (fx, fy, cx, cy), (width, height) = camera.intrinsics, camera.size
    rays = np.empty((height, width, 2), np.float32)
    rays[..., 0], rays[..., 1] = (np.arange(width) - cx) / fx, ((np.arange(height) - cy) / fy)[:, None]
    if camera.distortion:
        for block in np.array_split(rays, math.ceil(height / 64)):  # bounds the float64 temporaries
            block[:] = undistort_points(block, camera.distortion_model, camera.distortion)
    rays.flags.writeable = False
    return rays


_compute_cached_rays = lru_cache(maxsize=8)(_compute_rays)
