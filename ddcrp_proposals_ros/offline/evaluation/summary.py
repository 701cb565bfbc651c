"""JSON-serialisable summaries of frame scores. Means are over frames; for selections, over objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from .frame_metrics import MATCH_IOU, FrameScore

MAX_RANK = 200
RANKS = (1, 10, 20, 50, 100, 200)
AR_IOUS = np.arange(50, 100, 5) / 100
CALIBRATION_BIN_COUNT = 10

Summary = dict[str, Any]


def summarise_frames(frames: Sequence[FrameScore], sequences: Sequence[Sequence[FrameScore]] = ()) -> Summary:
    """Return every metric that is defined for `frames`.

    Args:
        frames: The scores of one source's frames.
        sequences: Groups of frames within which an object keeps its label, for global recall.
    """
    summary: Summary = {"frames": len(frames), "objects": sum(len(frame.object_ids) for frame in frames)}
    if not summary["objects"]:
        return summary
    nonempty_frames = [frame for frame in frames if len(frame.object_ids)]
    curves = {"precision": np.mean([_compute_precision_curve(frame) for frame in frames], axis=0)}
    curves["recall"] = _compute_recall_curve([frame.box_ious for frame in nonempty_frames])
    if nonempty_sequences := [sequence for sequence in sequences if any(len(frame.object_ids) for frame in sequence)]:
        curves["global_recall"] = np.mean(list(map(_compute_global_recall_curve, nonempty_sequences)), axis=0)
    summary |= {f"{name}_area": float(curve.sum()) for name, curve in curves.items()}
    summary |= {f"box_recall@{rank}": float(curves["recall"][rank - 1]) for rank in RANKS}
    if mask_ious := [frame.mask_ious for frame in nonempty_frames if frame.mask_ious is not None]:
        curves["mask_recall"] = _compute_recall_curve(mask_ious)
        summary |= {f"mask_recall@{rank}": float(curves["mask_recall"][rank - 1]) for rank in RANKS}
        recalls = [(ious[:100].max(axis=0, initial=0)[:, None] >= AR_IOUS).mean(axis=1) for ious in mask_ious]
        summary["ar@100"] = float(np.mean([recall.mean() for recall in recalls]))
        summary["pooled_ar@100"] = float(np.concatenate(recalls).mean())
    if object_recalls := [
        (frame.mask_ious[frame.objects] >= MATCH_IOU).any(axis=0).mean()
        for frame in nonempty_frames
        if frame.mask_ious is not None and frame.objects is not None
    ]:
        summary["object_recall"] = float(np.mean(object_recalls))
    if selection_ious := [frame.selection_ious for frame in nonempty_frames if frame.selection_ious is not None]:
        summary |= zip(("point_iou", "box_iou"), np.concatenate(selection_ious).mean(axis=0).tolist())
    if overlaps := [frame.overlap for frame in frames if frame.overlap]:
        summary |= zip(("overlap_precision", "overlap_recall", "overlap_f"), np.mean(overlaps, axis=0).tolist())
    summary |= _summarise_calibration(frames)
    return summary | {"curves": {name: curve.tolist() for name, curve in curves.items()}}


def compute_calibration(scores: Array, outcomes: Array) -> Summary:
    """Return the expected calibration error and the reliability diagram of N probabilities and N binary outcomes."""
    bins = (scores * CALIBRATION_BIN_COUNT).astype(int).clip(0, CALIBRATION_BIN_COUNT - 1)
    counts = np.bincount(bins)
    is_used = counts > 0
    counts = counts[is_used]
    mean_scores, hit_rates = (np.bincount(bins, values)[is_used] / counts for values in (scores, outcomes))
    return {
        "ece": float(np.average(abs(mean_scores - hit_rates), weights=counts)),
        "reliability": {"score": mean_scores.tolist(), "hit_rate": hit_rates.tolist(), "count": counts.tolist()},
    }


def _accumulate_over_ranks(values: Array) -> Array:
    """Return the cumulative sums over ranks 1 to `MAX_RANK`, padding or truncating `values`."""
    padded = np.zeros((MAX_RANK, *values.shape[1:]))
    padded[: len(values)] = values[:MAX_RANK]
    return padded.cumsum(axis=0)


def _find_recalled_objects(ious: Array) -> Array:
    """Return MAX_RANK x K bool: whether one of the best k proposals matches each object."""
    return _accumulate_over_ranks(ious >= MATCH_IOU) > 0


def _compute_recall_curve(frame_ious: Sequence[Array]) -> Array:
    return np.mean([_find_recalled_objects(ious).mean(axis=1) for ious in frame_ious], axis=0)


def _compute_precision_curve(frame: FrameScore) -> Array:
    is_match = frame.box_ious.max(axis=1, initial=0) >= MATCH_IOU
    return _accumulate_over_ranks(is_match) / _accumulate_over_ranks(is_match | frame.is_evaluated).clip(1)


def _compute_global_recall_curve(sequence: Sequence[FrameScore]) -> Array:
    is_recalled = np.hstack([_find_recalled_objects(frame.box_ious) for frame in sequence])
    ids = np.concatenate([frame.object_ids for frame in sequence])
    return np.mean([is_recalled[:, ids == object_id].any(axis=1) for object_id in np.unique(ids)], axis=0)


def _summarise_calibration(frames: Sequence[FrameScore]) -> Summary:
    """`ece@20` covers the best 20 only, because the many scores near zero dilute the error over all proposals."""
    predictions = [
        np.stack([frame.scores, (frame.mask_ious >= MATCH_IOU).any(axis=1)]).astype(float)[:, frame.is_evaluated]
        for frame in frames
        if frame.scores is not None and frame.mask_ious is not None and frame.is_evaluated.any()
    ]
    if not predictions:
        return {}
    top_predictions = np.hstack([columns[:, :20] for columns in predictions])
    return compute_calibration(*np.hstack(predictions)) | {"ece@20": compute_calibration(*top_predictions)["ece"]}
