"""poses.txt: the camera pose of each frame of a sequence."""

import math
import re
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from .files import prefix_errors
from .images import IMAGE_SUFFIXES

WORLD_FRAME = "world"  # the frame of the poses

_COLUMNS = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]
_QUATERNION_NORM_TOLERANCE = 0.02  # allows rounding to two decimals


class PoseFile:
    """Lines of `NAME tx ty tz qx qy qz qw`. The file is parsed on first use, so only commands that need it fail."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get_pose(self, frame_name: str) -> Array | None:
        """Return the 4 x 4 transform from the frame's optical frame to the world, or None if it has none.

        Raises:
            ValueError: The file is malformed. The message names the line.
        """
        from scipy.spatial.transform import Rotation  # slow to import

        values = self._values.get(_normalize_name(frame_name))
        if values is None:
            return None
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
        return pose

    @cached_property
    def _values(self) -> dict[str, list[float]]:
        poses: dict[str, list[float]] = {}
        with prefix_errors(self.path):
            for line_number, line in enumerate(self.path.read_text("utf-8-sig").splitlines(), 1):
                try:
                    if entry := _parse_line(line):
                        name, values = entry
                        if poses.setdefault(_normalize_name(name), values) != values:
                            raise ValueError(f"a second, different pose for {name}")
                except ValueError as error:
                    raise ValueError(f"line {line_number}: {error}") from None
        return poses


def _parse_line(line: str) -> tuple[str, list[float]] | None:
    """Return the name and the seven values, or None for a comment, a header or a frame whose tracking was lost."""
    line = re.sub(r"(^|\s)#.*", "", line).strip()
    fields = re.findall(r"[^\s,;]+", line)
    if not fields or [field.lower() for field in fields[1:]] == _COLUMNS:
        return None
    if len(fields) != 8:
        fields = line.rsplit(maxsplit=7)  # the name may contain spaces
    try:
        values = [float(field) for field in fields[1:]]
    except ValueError:
        values = []
    if len(values) != 7:
        raise ValueError(f"expected 'NAME {' '.join(_COLUMNS)}' with decimal points, not {line!r}")
    if not all(map(math.isfinite, values)):
        return None
    if abs((norm := math.hypot(*values[3:])) - 1) > _QUATERNION_NORM_TOLERANCE:
        raise ValueError(f"the last four values must be a unit quaternion (qx qy qz qw), but their norm is {norm:.3g}")
    return fields[0], values


def _normalize_name(name: str) -> str:
    """Map 000017, 17, 17.0 and rgb/000017.jpg to one key."""
    if name.lower().endswith(IMAGE_SUFFIXES):
        name = Path(name).stem
    if number := re.fullmatch(r"(\d+)(?:\.(\d*?)0*)?", name):
        return f"{int(number[1])}.{number[2] or ''}"
    return name
