"""Evaluation of `segment` on frames with reference segmentations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..datasets import SegmentedFrame
from ..parallel import get_worker_settings, map_loaded
from .partition_metrics import score_partition
from .summary import Summary


def score_segmenter(
    frames: Sequence[SegmentedFrame], settings: Mapping[str, Any], jobs: int = 1, scheduler: str | None = None
) -> Iterator[tuple[SegmentedFrame, dict[str, float] | Exception]]:
    """Yield each frame with the result of `score_partition`, or with the exception that prevented scoring it.

    Args:
        frames: The frames with reference segmentations.
        settings: The keyword arguments of `segment`.
        jobs: The number of worker processes.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
    """
    score_image = partial(_segment_and_score, get_worker_settings(settings, jobs, scheduler))
    return map_loaded(score_image, frames, lambda frame: (frame.rgb(), frame.read_partitions()), jobs, scheduler)


def summarise_splits(scored_frames: Iterable[tuple[SegmentedFrame, dict[str, float]]]) -> dict[str, Summary]:
    """Return the mean metrics and the median region count of each directory, so that train and test stay separate."""
    splits = defaultdict(list)
    for frame, scores in scored_frames:
        splits[f"{frame.source}/{frame.scene}"].append(scores)
    return {
        name: {
            "frames": len(rows),
            **{key: float(np.mean([row[key] for row in rows])) for key in ("pri", "voi", "covering")},
            "median_regions": round(np.median([row["regions"] for row in rows])),
        }
        for name, rows in splits.items()
    }


def _segment_and_score(settings: dict[str, Any], rgb: Array, partitions: list[Array]) -> dict[str, float] | Exception:
    from ...core.segmentation.segmenter import segment

    labels = segment(rgb, **settings)
    try:
        return score_partition(labels, partitions)
    except ValueError as error:
        return error
