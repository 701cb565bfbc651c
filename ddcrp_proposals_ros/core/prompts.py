"""The interface of inference from a point or a box, and the steps that its models share. Values are working pixels."""

from typing import NamedTuple, Protocol

import cv2
import numpy as np

from .arrays import Array
from .selection import crop_mask
from .superpixels.extraction import Superpixels

Box = tuple[int, int, int, int]  # x0, y0, x1, y1

_RING_STEP, _RING_COUNT = 0.2, 10  # in squared radius, where the ellipse inside a box has radius 1


class InferredMask(NamedTuple):
    mask: Array  # bool, cropped to its bounding box
    origin: tuple[int, int]  # the crop's top left pixel (x, y)
    score: float

    @classmethod
    def from_members(cls, members: Array, superpixels: Superpixels, score: float) -> "InferredMask":
        """`members` is S bool."""
        boxes = superpixels.boxes[members]
        box = np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
        return cls(*crop_mask(members, superpixels.labels, box), score)


class PromptModel(Protocol):
    """A frame's posterior before suppression and filters, so that a prompt reaches objects of any rank."""

    def infer_from_point(self, superpixel: int) -> InferredMask | None:
        """Return the object that contains `superpixel`, or None if that is background or ignored."""

    def infer_from_box(self, box: Box) -> InferredMask | None:
        """Return the object that `box` most probably bounds, or None if all of the box is ignored."""

    def predict_split(self, membership: Array) -> Array:
        """Return the probability that each of N x S masks covers more than one object."""


class BoxPieces(NamedTuple):
    """The units of decision for a box. A piece is the part of a superpixel in one elliptical ring of the box.

    So the box itself shapes the mask where the posterior is uninformative.
    """

    box: Box
    labels: Array  # the crop `box`, as `superpixel * _RING_COUNT + ring`
    values: Array  # the distinct `labels`, without those of ignored pixels
    areas: Array

    @classmethod
    def from_box(cls, superpixels: Superpixels, box: Box) -> "BoxPieces":
        x0, y0, x1, y1 = box
        rows, columns = (
            np.square((2 * np.arange(side, dtype=np.float32) + 1) / side - 1) / _RING_STEP
            for side in (y1 - y0, x1 - x0)
        )
        labels = superpixels.labels[y0:y1, x0:x1].astype(np.intp) * _RING_COUNT
        labels += (rows[:, None] + columns).astype(np.intp)
        areas = np.bincount(labels.ravel())
        values = np.flatnonzero(areas)
        values = values[values // _RING_COUNT != superpixels.ignored_label]
        return cls(box, labels, values, areas[values])

    @property
    def squared_radii(self) -> Array:
        return (self.values % _RING_COUNT + 0.5) * _RING_STEP

    def group_by_superpixel(self) -> tuple[Array, Array, Array]:
        """Return the superpixels in the box, their areas inside it, and each piece's index into both."""
        indices, rows = np.unique(self.values // _RING_COUNT, return_inverse=True)
        return indices, np.bincount(rows, self.areas), rows

    def infer_mask(self, probabilities: Array) -> InferredMask:
        """Return the mask with the highest expected IoU, which is its score, given each piece's probability."""
        selected, expected_iou = maximize_expected_iou(probabilities, self.areas)
        is_selected = np.zeros(self.labels.max() + 1, bool)
        is_selected[self.values[selected]] = True
        mask = is_selected.take(self.labels)
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        origin = self.box[0] + left, self.box[1] + top
        return InferredMask(mask[top : top + height, left : left + width], origin, expected_iou)


def compute_box_overlaps(boxes: Array, box: Array) -> tuple[Array, Array]:
    """Return the IoU of N x 4 `boxes` with `box`, and the fraction of each inside it. Boxes are x0, y0, x1, y1."""
    sides = np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0)
    intersections, areas = sides[:, 0] * sides[:, 1], (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) + 1e-6
    return intersections / (areas + (box[2] - box[0]) * (box[3] - box[1]) - intersections), intersections / areas


def maximize_expected_iou(probabilities: Array, areas: Array) -> tuple[Array, float]:
    """Return the indices of the most probable regions, as many as maximise the expected IoU, and that IoU."""
    order = np.argsort(-probabilities, kind="stable")
    intersections = np.cumsum((probabilities * areas)[order])
    expected_ious = intersections / (np.cumsum(areas[order]) + intersections[-1] - intersections)
    return order[: expected_ious.argmax() + 1], float(expected_ious.max())
