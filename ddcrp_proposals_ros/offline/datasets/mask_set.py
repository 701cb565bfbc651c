"""A compact representation of overlapping masks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array


@dataclass(frozen=True)
class MaskSet:
    """N masks as unions of S disjoint regions, such as superpixels. Mask i is `membership[i][region_labels]`."""

    region_labels: Array  # H x W integers from 0 to S - 1
    membership: Array  # N x S bool

    @classmethod
    def from_labels(cls, labels: Array) -> tuple["MaskSet", Array]:
        """Return one mask per non-zero value of an H x W label image, and those values."""
        values = np.unique(labels)
        return cls(np.searchsorted(values, labels), np.eye(len(values), dtype=bool)[values != 0]), values[values != 0]

    @classmethod
    def from_masks(cls, masks: Iterable[Array], shape: tuple[int, ...]) -> "MaskSet":
        """Build the set by partition refinement. Raise ValueError if a mask does not have `shape` (H, W)."""
        region_labels = np.zeros(shape, np.int32)
        membership: Array = np.zeros((0, 1), bool)
        for mask in masks:
            if mask.shape != shape:
                raise ValueError(f"a mask of shape {mask.shape} does not fit an image of shape {shape}")
            refined_labels = 2 * region_labels + (mask != 0)
            is_used = np.bincount(refined_labels.ravel()) > 0
            region_labels = (np.cumsum(is_used, dtype=np.int32) - 1)[refined_labels]
            parents, is_inside = np.divmod(np.flatnonzero(is_used), 2)
            membership = np.vstack([membership[:, parents], is_inside == 1])
        return cls(region_labels, membership)

    def __len__(self) -> int:
        return len(self.membership)

    def compute_areas(self) -> Array:
        """Return each mask's pixel count."""
        return self.membership @ np.bincount(self.region_labels.ravel(), minlength=self.membership.shape[1])

    def compute_boxes(self) -> Array:
        """Return N x 4 boxes (x0, y0, x1, y1), with x1 and y1 exclusive. An empty mask gets zeros."""
        from scipy import ndimage  # slow to import

        slices = ndimage.find_objects(self.region_labels.astype(np.int32) + 1, self.membership.shape[1])
        is_present = np.array([region_slice is not None for region_slice in slices])
        region_boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in filter(None, slices)])
        boxes = np.zeros((len(self), 4), int)
        for box, members in zip(boxes, self.membership[:, is_present]):
            if members.any():
                box[:2], box[2:] = region_boxes[members, :2].min(axis=0), region_boxes[members, 2:].max(axis=0)
        return boxes

    def compute_region_overlaps(self, other: "MaskSet") -> Array:
        """Return N x S_other pixel counts: each mask's intersection with each region of `other`.

        Raises:
            ValueError: The two sets have different image sizes.
        """
        if self.region_labels.shape != other.region_labels.shape:
            (height, width), (other_height, other_width) = self.region_labels.shape, other.region_labels.shape
            raise ValueError(f"the image is {width}x{height}, but its labels are {other_width}x{other_height}")
        region_count, other_count = self.membership.shape[1], other.membership.shape[1]
        pair_indices = self.region_labels.astype(np.intp) * other_count + other.region_labels
        intersections = np.bincount(pair_indices.ravel(), minlength=region_count * other_count)
        return self.membership.astype(float) @ intersections.reshape(region_count, other_count).astype(float)
