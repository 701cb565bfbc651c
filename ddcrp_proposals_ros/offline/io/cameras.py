"""Camera calibration files: camera.json, ROS calibration YAML, and a dump of a CameraInfo message."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ...core.geometry.camera import CameraModel, Intrinsics
from .files import convert_yaml_errors, prefix_errors, read_json

_EXAMPLE = '{"fx": 525, "fy": 525, "cx": 319.5, "cy": 239.5}'
_DISTORTION_KEYS = ("distortion_coefficients", "distortion", "dist_coeffs", "coeffs", "d")
_COEFFICIENT_KEYS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_COEFFICIENT_KEYS = ("k1", "k2", "k3", "k4")


class Calibration(NamedTuple):
    """The contents of a calibration file."""

    intrinsics: Intrinsics
    model: CameraModel | None  # None if the file does not state the image size
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    depth_unit: float | None = None  # metres per unit of integer depth, if the file states `depth_scale`

    def get_model(self, size: tuple[int, int]) -> CameraModel:
        """Return the camera model, taking `size` (width, height) as the calibrated size if the file states none."""
        return self.model or CameraModel.from_calibration(
            _build_matrix(self.intrinsics), self.distortion, size=size, distortion_model=self.distortion_model
        )


def read_calibration(path: Path, rectified: bool = False) -> Calibration:
    """Read a calibration file.

    Args:
        path: JSON, or YAML if the suffix is .yaml or .yml. It has either fx, fy, cx and cy, or ROS's matrices.
        rectified: Whether the images are rectified. They are then described by P, without distortion.

    Raises:
        ValueError: The file is malformed, or the calibration is implausible.
    """
    document = _read_yaml(path) if Path(path).suffix.lower() in (".yaml", ".yml") else read_json(path)
    with prefix_errors(path):
        fields = _normalize_keys(document)
        k, p = _get_numbers(fields, "camera_matrix", "k"), _get_numbers(fields, "projection_matrix", "p")
        if not k:
            if missing_keys := [key for key in Intrinsics._fields if fields.get(key) is None]:
                raise ValueError(f"missing {', '.join(missing_keys)}; expected {_EXAMPLE} or a ROS calibration YAML")
            k = _build_matrix(Intrinsics.from_values([_get_number(fields, key) for key in Intrinsics._fields]))
        if len(k) != 9:
            raise ValueError(f"the camera matrix has {len(k)} values, expected 9")
        distortion_model = str(fields.get("distortion_model") or "plumb_bob")
        distortion = () if rectified else _get_distortion(fields, distortion_model)
        size = int(_get_number(fields, "image_width", "width")), int(_get_number(fields, "image_height", "height"))
        if any(size) and min(size) < 1:
            raise ValueError(f"width and height must both be positive, not {size[0]} and {size[1]}")
        depth_unit = _convert_depth_scale(_get_number(fields, "depth_scale"))
        if not any(size):
            matrix = np.reshape(p, (3, 4)) if rectified and p else np.reshape(k, (3, 3))
            intrinsics = Intrinsics.from_values(matrix[[0, 1, 0, 1], [0, 1, 2, 2]])
            calibration = Calibration(intrinsics, None, distortion_model, distortion, depth_unit)
            if any(distortion):  # validate it now, at the size that the principal point implies
                calibration.get_model((round(2 * intrinsics.cx + 1), round(2 * intrinsics.cy + 1)))
            return calibration
        roi = _normalize_keys(fields.get("roi"))
        x, y, width, height = (int(_get_number(roi, key)) for key in ("x_offset", "y_offset", "width", "height"))
        binning = int(_get_number(fields, "binning_x")), int(_get_number(fields, "binning_y"))
        model = CameraModel.from_calibration(
            k, distortion, p or None, size=size, distortion_model=distortion_model,
            binning=binning, roi=(x, y, width, height), rectified=rectified,
        )  # fmt: skip
        return Calibration(model.intrinsics, model, depth_unit=depth_unit)


def _read_yaml(path: Path) -> Any:
    """Return the first document, since `ros2 topic echo` ends each message with `---`. Scalars stay strings."""
    with prefix_errors(path), convert_yaml_errors():
        return next(yaml.load_all(Path(path).read_bytes(), yaml.BaseLoader), None)


def _normalize_keys(mapping: Any) -> dict[str, Any]:
    """ROS 1 spells the matrices K, D and P, and ROS 2 k, d and p."""
    return {key.strip().lower(): value for key, value in mapping.items()} if isinstance(mapping, dict) else {}


def _get_numbers(fields: Mapping[str, Any], *keys: str) -> tuple[float, ...]:
    """Return the flattened value of the first of `keys` that is present, or () if none is."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            try:
                numbers = np.array(value["data"] if isinstance(value, dict) else value, float).ravel()
                if np.isfinite(numbers).all() and not isinstance(value, bool):
                    return tuple(numbers.tolist())
            except (KeyError, TypeError, ValueError):
                pass
            raise ValueError(f"{key} must be numeric, not {value!r}")
    return ()


def _get_number(fields: Mapping[str, Any], *keys: str) -> float:
    numbers = _get_numbers(fields, *keys)
    if len(numbers) > 1:
        raise ValueError(f"{keys[0]} must be one number, not {len(numbers)}")
    return numbers[0] if numbers else 0.0


def _get_distortion(fields: Mapping[str, Any], distortion_model: str) -> tuple[float, ...]:
    if coefficients := _get_numbers(fields, *_DISTORTION_KEYS):
        return coefficients
    if distortion_model == "equidistant":
        return tuple(_get_number(fields, key) for key in _FISHEYE_COEFFICIENT_KEYS)
    coefficients = tuple(_get_number(fields, key) for key in _COEFFICIENT_KEYS)
    return coefficients if any(coefficients[5:]) else coefficients[:5]


def _convert_depth_scale(depth_scale: float) -> float | None:
    """Return metres per unit. The three conventions in use have disjoint ranges."""
    if depth_scale < 0:
        raise ValueError(f"depth_scale must be positive, not {depth_scale:g}")
    if depth_scale <= 0.01:  # metres per unit, as in librealsense
        return depth_scale or None
    if depth_scale <= 10:  # millimetres per unit, as in BOP
        return depth_scale / 1000
    return 1 / depth_scale  # units per metre, as in Open3D and TUM RGB-D


def _build_matrix(intrinsics: Intrinsics) -> tuple[float, ...]:
    fx, fy, cx, cy = intrinsics
    return fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0
