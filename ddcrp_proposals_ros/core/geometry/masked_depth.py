"""A depth image together with one object's mask."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from .camera import CameraModel


class MaskedDepth(NamedTuple):
    """A depth image, and an object's mask cropped to its bounding box plus one pixel of zero padding."""

    depth: Array  # H x W float32 metres
    camera: CameraModel
    mask: Array  # uint8
    left: int  # the image column of the mask's first column, -1 at the image border
    top: int

    @classmethod
    def from_mask(cls, depth: Array, camera: CameraModel, mask: Array, origin: tuple[int, int]) -> "MaskedDepth":
        """`mask` is the whole frame, or a crop at `origin` (x, y). Raises ValueError if it is outside the frame."""
        mask = np.ascontiguousarray(mask, bool).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        left, top = int(origin[0]) + x, int(origin[1]) + y
        if not (0 <= left <= depth.shape[1] - width and 0 <= top <= depth.shape[0] - height):
            raise ValueError(f"the mask extends outside the working frame of {depth.shape[1]}x{depth.shape[0]} pixels")
        padded = np.zeros((height + 2, width + 2), np.uint8)
        padded[1:-1, 1:-1] = mask[y : y + height, x : x + width]
        return cls(depth, camera, padded, left - 1, top - 1)

    def get_frame_arrays(self) -> tuple[Array, Array, int]:
        """Return the `depth`, `rays` and `image_width` arguments of the kernels in `mask_kernels`."""
        return self.depth.reshape(-1), self.camera.get_rays().reshape(-1, 2), self.depth.shape[1]
