import numpy as np

from ddcrp_proposals_ros.offline.datasets import MaskSet


def test_overlapping_masks_round_trip_with_areas_and_boxes():
    boxes = [(3, 4, 50, 60), (20, 30, 120, 90), (0, 0, 0, 0), (3, 4, 50, 60), (0, 0, 120, 90)]
    masks = np.zeros((len(boxes), 90, 120), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, boxes):
        mask[y0:y1, x0:x1] = True
    mask_set = MaskSet.from_masks(masks, (90, 120))
    assert np.array_equal(mask_set.membership[:, mask_set.region_labels], masks)
    assert np.array_equal(mask_set.compute_areas(), masks.sum(axis=(1, 2)))
    assert np.array_equal(mask_set.compute_boxes(), boxes)
