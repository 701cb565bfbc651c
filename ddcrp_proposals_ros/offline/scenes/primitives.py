"""Scene description types. World coordinates are in metres, with z up and the table top at z = 0."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.arrays import Array
from ...core.geometry.camera import Intrinsics

Radii = tuple[float, float, float]
CYLINDER: Radii = (1, 1, 1)
BALL: Radii = (0, 1, 0)

_UNIT_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Material:
    """The surface appearance of a solid."""

    texture: Array  # square RGB uint8, tiled by mirroring
    period: float = 0.0  # metres that the texture covers; 0 for the solid's longest side
    gloss: float = 0.0  # specular strength, from 0 to 1
    bevel: float = 0.0  # metres over which edges are shaded as if rounded


@dataclass(frozen=True)
class Solid:
    """A box or, given `radii`, a body of revolution about z that is inscribed in that box."""

    size: Any  # 3, metres
    center: Any  # 3, metres
    material: Material
    radii: Radii | None = None  # at the bottom, middle and top, as fractions of the box's half width
    hollow: bool = False  # open at the top
    rotation: Array = field(default_factory=lambda: np.eye(3))  # columns are the solid's axes

    def transform(self, rotation: Array, translation: Any = 0.0) -> "Solid":
        """Return the solid rotated about the world origin by a 3 x 3 matrix, then translated."""
        return replace(self, center=rotation @ self.center + translation, rotation=rotation @ self.rotation)

    def get_corners(self) -> Array:
        """Return the 8 x 3 corners of the solid's box."""
        return np.asarray((_UNIT_CORNERS * self.size) @ self.rotation.T + self.center)

    def get_hull_points(self) -> Array:
        """Return N x 3 points whose convex hull approximates the solid's."""
        if not self.radii:
            return self.get_corners()
        heights, angles = np.linspace(-1, 1, 7)[:, None], np.linspace(0, 2 * np.pi, 12, endpoint=False)
        radii = np.sqrt(np.polyval(self.get_profile(), heights).clip(0))
        unit_points = np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1)
        return np.asarray((unit_points.reshape(-1, 3) / 2 * self.size) @ self.rotation.T + self.center)

    def get_profile(self) -> tuple[float, float, float]:
        """Return (a, b, c) such that the squared radius is a z^2 + b z + c, for z from -1 to 1."""
        bottom, middle, top = (radius**2 for radius in self.radii or CYLINDER)
        return (top + bottom) / 2 - middle, (top - bottom) / 2, middle


ObjectModel = list[Solid]  # the parts of one object


@dataclass(frozen=True)
class Camera:
    """A posed pinhole camera."""

    position: Array  # 3, metres
    rotation: Array  # columns are the optical axes: right, down, forward
    intrinsics: Intrinsics
    size: tuple[int, int]  # width, height

    @classmethod
    def looking_at(
        cls, target: Any, distance: float, pitch: float, yaw: float = 0.0, roll: float = 0.0,
        focal: float = 525.0, size: tuple[int, int] = (640, 480),
    ) -> "Camera":  # fmt: skip
        """Return a camera whose optical axis passes through `target`.

        Args:
            target: The world point at the image centre, in metres.
            distance: From the camera to `target`, in metres.
            pitch: The angle below the horizon, in radians.
            yaw: The rotation about the world's z axis, in radians. At 0 the camera looks along y.
            roll: The rotation about the optical axis, in radians.
            focal: The focal length, in pixels.
            size: The image's (width, height).
        """
        rotation = euler_to_matrix("ZXZ", yaw, -np.pi / 2 - pitch, roll)
        intrinsics = Intrinsics(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)
        return cls(target - distance * rotation[:, 2], rotation, intrinsics, size)

    @property
    def pose(self) -> Array:
        """The 4 x 4 transform from the optical frame to the world."""
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self.rotation, self.position
        return pose

    @property
    def projection(self) -> Array:
        """The 3 x 3 matrix from a world offset to (column, row, 1) times depth."""
        fx, fy, cx, cy = self.intrinsics
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ self.rotation.T

    def rescale(self, factor: float) -> "Camera":
        """Return the same view with the resolution multiplied by `factor`."""
        width, height = (max(1, round(side * factor)) for side in self.size)
        intrinsics = self.intrinsics.scale(width / self.size[0], height / self.size[1])
        return replace(self, intrinsics=intrinsics, size=(width, height))

    def reflect_in_table(self) -> "Camera":
        """Return the camera mirrored in the plane z = 0."""
        reflection = np.diag([1.0, 1.0, -1.0])
        return replace(self, position=reflection @ self.position, rotation=reflection @ self.rotation)


@dataclass(frozen=True)
class Scene:
    """Labelled objects, unlabelled background and a camera."""

    objects: list[ObjectModel]  # labelled 1, 2, ...
    background: list[Solid]  # the first is the table top
    camera: Camera

    @property
    def object_parts(self) -> list[Solid]:
        """The solids of all objects, in label order."""
        return [part for model in self.objects for part in model]


def euler_to_matrix(axes: str, *angles: float) -> Array:
    """Return the rotation matrix of Euler `angles` (radians) about `axes`, in SciPy's notation."""
    return np.asarray(Rotation.from_euler(axes, angles if len(angles) > 1 else angles[0]).as_matrix())
