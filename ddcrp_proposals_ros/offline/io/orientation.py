"""EXIF orientation, applied to images and to the camera that took them."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.geometry.camera import CameraModel, Intrinsics
from ...core.images import downscale_rgb, resize_nearest

_COMPARISON_SIZE = 160, 160  # pixels
_MIN_RELATIVE_STEP = 0.03  # between neighbouring values, for an edge
_MIN_CORRELATION_GAIN = 0.05


class Orientation(NamedTuple):
    """The transform from stored to upright pixels: a transposition, then flips. The default is the identity."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag_value: object) -> "Orientation":
        """Convert the value of EXIF tag 274. A missing or invalid value gives the identity."""
        if tag_value not in range(1, 9):
            return cls()
        return cls(tag_value in (5, 6, 7, 8), tag_value in (2, 3, 6, 7), tag_value in (3, 4, 7, 8))

    def transform_image(self, image: Array) -> Array:
        """Return the upright version of an H x W or H x W x C array."""
        image = image.swapaxes(0, 1) if self.transpose else image
        return np.ascontiguousarray(image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])

    def transform_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Convert (width, height) between the stored and the upright image."""
        return (size[1], size[0]) if self.transpose else size

    def transform_camera(self, camera: CameraModel) -> CameraModel:
        """Return the model of the upright image, given that of the stored one."""
        width, height = size = self.transform_size(camera.size)
        fx, fy, cx, cy = camera.intrinsics
        if self.transpose:
            fx, fy, cx, cy = fy, fx, cy, cx
        intrinsics = Intrinsics(fx, fy, width - 1 - cx if self.flip_x else cx, height - 1 - cy if self.flip_y else cy)
        distortion = list(camera.distortion)
        if distortion and camera.distortion_model != "equidistant":  # (p2, p1) is a vector in the image plane
            distortion[3], distortion[2] = (self._get_matrix()[:2, :2] @ (distortion[3], distortion[2])).tolist()
        return replace(camera, intrinsics=intrinsics, size=size, distortion=tuple(distortion))

    def transform_pose(self, pose: Array) -> Array:
        """Return the 4 x 4 pose of the upright image's optical frame. Raise ValueError for a mirrored image."""
        matrix = self._get_matrix()
        if np.linalg.det(matrix) < 0:
            raise ValueError("the EXIF orientation mirrors the image, which no camera pose can describe")
        return pose @ matrix.T

    def _get_matrix(self) -> Array:
        """Return the 4 x 4 transform from the stored to the upright optical frame."""
        flips = np.diag([-1.0 if self.flip_x else 1.0, -1.0 if self.flip_y else 1.0, 1.0, 1.0])
        return flips @ np.eye(4)[[1, 0, 2, 3]] if self.transpose else flips


def infer_orientation(image: Array, rgb: Array, orientation: Orientation) -> Orientation:
    """Return the transform that aligns a depth or label image without EXIF data with its colour image.

    Cameras store depth in sensor orientation, while tools that honour EXIF store it upright.

    Args:
        image: H x W depth or labels.
        rgb: The upright colour image, at any resolution.
        orientation: The colour file's EXIF orientation.

    Returns:
        The identity if the aspect ratio or the edges of `image` show that it is upright, else `orientation`.
    """
    if orientation.transpose and rgb.shape[0] != rgb.shape[1]:
        is_upright = (image.shape[0] > image.shape[1]) == (rgb.shape[0] > rgb.shape[1])
        return Orientation() if is_upright else orientation
    values = np.nan_to_num(resize_nearest(image, _COMPARISON_SIZE).astype(np.float32), posinf=0, neginf=0)
    edges = (_compute_gradient(values) > _MIN_RELATIVE_STEP * values).astype(np.float32)
    colour_edges = np.sqrt(_compute_gradient(downscale_rgb(rgb, _COMPARISON_SIZE)).max(axis=2).astype(np.float32))
    upright_correlation, sensor_correlation = (
        cv2.matchTemplate(candidate, colour_edges, cv2.TM_CCOEFF_NORMED).item()
        for candidate in (edges, orientation.transform_image(edges))
    )
    return Orientation() if upright_correlation > sensor_correlation + _MIN_CORRELATION_GAIN else orientation


def _compute_gradient(image: Array) -> Array:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
