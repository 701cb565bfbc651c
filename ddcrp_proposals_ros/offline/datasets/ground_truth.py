"""The ground truth of one labelled frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from .mask_set import MaskSet

MIN_OBJECT_PIXELS = 100


@dataclass(frozen=True)
class GroundTruth:
    """The K objects that are evaluated. Objects below `MIN_OBJECT_PIXELS` become ignore regions."""

    objects: MaskSet
    ids: Array  # K label values
    boxes: Array  # K x 4: x0, y0, x1, y1
    areas: Array  # K pixel counts
    ignored: Array  # bool per region of `objects`: neither object nor background

    @classmethod
    def from_labels(cls, labels: Array, ignore: Array | None = None) -> "GroundTruth":
        """Build from H x W `labels` (0 is background) and an H x W `ignore` mask. Raise ValueError if sizes differ."""
        if ignore is not None:
            if ignore.shape != labels.shape:
                raise ValueError(f"the ignore mask has shape {ignore.shape}, but the labels have {labels.shape}")
            labels = np.where((ignore != 0) & (labels == 0), -1, labels.astype(np.int64))
        masks, ids = MaskSet.from_labels(labels)
        return cls._select_objects(masks, ids, ids < 0)

    @classmethod
    def from_masks(cls, masks: MaskSet, is_crowd: Sequence[bool]) -> "GroundTruth":
        """Build from masks that may overlap. Those with `is_crowd` set become ignore regions."""
        return cls._select_objects(masks, np.arange(1, len(masks) + 1), np.array(is_crowd, bool))

    @classmethod
    def _select_objects(cls, masks: MaskSet, ids: Array, is_ignored: Array) -> "GroundTruth":
        areas = masks.compute_areas()
        is_object = ~is_ignored & (areas >= MIN_OBJECT_PIXELS)
        objects = MaskSet(masks.region_labels, masks.membership[is_object])
        ignored_regions = np.any(masks.membership[~is_object], axis=0) & ~np.any(objects.membership, axis=0)
        return cls(objects, ids[is_object], objects.compute_boxes(), areas[is_object], ignored_regions)
