"""The stability of track ids, on labelled sequences and on simulated camera pans."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.images import resize_nearest
from ...core.proposals import Proposals
from ...core.proposer import Proposer
from ...core.tracking import Tracker
from ..datasets import LabelledFrame, MaskSet
from .frame_metrics import MATCH_IOU


def generate_pan_shifts(
    seed: int, frame_count: int = 30, max_step: int = 30, max_shift: int = 120
) -> Iterator[tuple[int, int]]:
    """Yield image shifts (x, y) that change by up to `max_step` pixels a frame and stay within `max_shift`.

    Speed and direction vary randomly, because a repeated frame would give identical proposals.
    """
    rng = np.random.default_rng(seed)
    shift, angle = np.zeros(2, int), rng.uniform(0, 2 * np.pi)
    for _ in range(frame_count):
        yield int(shift[0]), int(shift[1])
        angle += rng.normal(0, 0.15)
        if np.hypot(*shift) > max_shift - max_step:
            angle = np.arctan2(-shift[1], -shift[0])
        shift += (max_step * rng.uniform(0.7, 1) * np.array([np.cos(angle), np.sin(angle)])).astype(int)


def shift_image(image: Array, shift: tuple[int, int]) -> Array:
    """Return `image` translated by `shift` (x, y) pixels and padded with zeros."""
    transform = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(image, transform, image.shape[1::-1], flags=cv2.INTER_NEAREST)


def propose_shifted_frames(
    proposer: Proposer, frame: LabelledFrame, shifts: Iterable[tuple[int, int]], use_depth: bool
) -> Iterator[tuple[Proposals, Array]]:
    """Yield the proposals and labels of `frame` at each shift. The principal point shifts too, preserving 3D shape."""
    rgb, depth, labels = frame.rgb(), frame.read_depth() if use_depth else None, frame.read_labels()
    for shift in shifts:
        if depth is None or frame.intrinsics is None:
            proposals = proposer.propose(shift_image(rgb, shift))
        else:
            intrinsics = np.add(frame.intrinsics, (0, 0, *shift)).tolist()
            proposals = proposer.propose(shift_image(rgb, shift), shift_image(depth, shift), intrinsics)
        yield proposals, shift_image(labels, shift)


def match_labels_to_objects(proposals: Proposals, labels: Array) -> dict[int, int]:
    """Map each value of `labels` (H x W) to the index into `proposals.objects` of the mask that matches it, if any."""
    true_masks, label_values = MaskSet.from_labels(resize_nearest(labels, proposals.frame.shape[::-1]))
    masks = MaskSet(proposals.working_superpixels, proposals.membership[proposals.objects])
    intersections = masks.compute_region_overlaps(true_masks) @ true_masks.membership.T
    ious = intersections / (masks.compute_areas()[:, None] + true_masks.compute_areas() - intersections)
    return {int(label_values[column]): int(row) for row, column in np.argwhere(ious > MATCH_IOU)}


def track_labels(frames: Iterable[tuple[Proposals, Array]]) -> dict[int, list[int]]:
    """Run a `Tracker` over (proposals, labels) pairs. Return each label's track id in every frame that detects it."""
    tracker, id_histories = Tracker(), defaultdict(list)
    for proposals, labels in frames:
        ids = tracker.update(proposals)
        for label, index in match_labels_to_objects(proposals, labels).items():
            id_histories[label].append(int(ids[index]))
    return dict(id_histories)
