"""The object that a point or a box refers to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array
from .geometry.boxes import Box3D
from .geometry.frame_geometry import FrameGeometry
from .images import resize_nearest, scale_boxes


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """One object, inferred from a prompt. Its mask need not be among the ranked proposals."""

    score: float  # from 0 to 1
    cropped_mask: Array  # at the working resolution, inside its bounding box
    origin: tuple[int, int]  # the crop's top left pixel (x, y)
    geometry: FrameGeometry

    def __repr__(self) -> str:
        return f"<Selection: box {self.box.tolist()}, score {self.score:.2f}>"

    @cached_property
    def mask(self) -> Array:
        """H x W bool, at the input resolution."""
        mask, (left, top, right, bottom) = np.zeros(self.geometry.frame.shape, bool), self._working_box
        mask[top:bottom, left:right] = self.cropped_mask
        return resize_nearest(mask, self.geometry.frame.input_shape[::-1])

    @cached_property
    def box(self) -> Array:
        """x0, y0, x1, y1 in input pixels; x1 and y1 are exclusive."""
        return scale_boxes(self._working_box[None], self.geometry.frame.shape, self.geometry.frame.input_shape)[0]

    @cached_property
    def box_3d(self) -> Box3D | None:
        """The oriented bounding box, or None if too few pixels have depth."""
        return self.geometry.compute_box(self.cropped_mask, self.origin)

    @cached_property
    def points(self) -> Array:
        """M x 3 float32 metres, in the optical frame."""
        return self.geometry.extract_points(self.cropped_mask, self.origin)

    @cached_property
    def _working_box(self) -> Array:
        return np.concatenate([self.origin, np.add(self.origin, self.cropped_mask.shape[::-1])])


def crop_mask(members: Array, superpixels: Array, box: Array) -> tuple[Array, tuple[int, int]]:
    """Return the mask of the superpixels `members` (S bool) inside `box`, and the crop's origin (x, y)."""
    left, top, right, bottom = box.tolist()
    return members.take(superpixels[top:bottom, left:right]), (left, top)
