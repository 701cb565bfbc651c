"""The mask quality of selections from a point and from a box."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from ...core.arrays import Array
from ..datasets import GroundTruth

if TYPE_CHECKING:
    from ...core.proposals import Proposals


def score_selections(proposals: "Proposals", ground_truth: GroundTruth) -> Array:
    """Prompt `proposals` with each object's innermost point and with its box.

    Returns:
        K x 2: the mask IoU of each object with its selection by point and by box, excluding ignored pixels.
        A prompt without a selection scores 0.
    """
    regions = ground_truth.objects.region_labels
    is_evaluated = ~ground_truth.ignored.take(regions)
    ious = np.zeros((len(ground_truth.ids), 2))
    for index, (members, box) in enumerate(zip(ground_truth.objects.membership, ground_truth.boxes.tolist())):
        left, top, right, bottom = box
        window = np.s_[top:bottom, left:right]
        mask = members.take(regions[window])
        x, y = find_innermost_pixel(mask)
        selections = proposals.select_by_point((left + x, top + y)), proposals.select_by_box(box)
        for column, selection in enumerate(selections):
            if selection is not None:
                intersection = np.count_nonzero(selection.mask[window] & mask)
                union = np.count_nonzero(selection.mask & is_evaluated) + ground_truth.areas[index] - intersection
                ious[index, column] = intersection / union
    return ious


def find_innermost_pixel(mask: Array) -> tuple[int, int]:
    """Return the (x, y) in `mask` that is farthest from its boundary. The array's edge is a boundary too."""
    distances = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    y, x = divmod(int(distances.argmax()), distances.shape[1])
    return x - 1, y - 1
