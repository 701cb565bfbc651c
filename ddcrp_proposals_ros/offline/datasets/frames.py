"""Frames with instance labels or with ground-truth segmentations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...core.arrays import Array
from ..io.images import read_labels
from ..io.sequences import ImageFrame
from .ground_truth import GroundTruth

DatasetFrame = TypeVar("DatasetFrame", "LabelledFrame", "SegmentedFrame")


@dataclass(frozen=True)
class LabelledFrame(ImageFrame, ABC):
    """A frame with instance labels."""

    source: str
    scene: str
    in_sequence: bool  # whether an object has the same label in all frames of the scene

    @abstractmethod
    def read_labels(self) -> Array:
        """Return H x W int32 instance labels, with 0 for background."""

    @abstractmethod
    def read_ignore_mask(self) -> Array | None:
        """Return H x W bool, true on pixels that are neither object nor background, or None if there are none."""

    def read_ground_truth(self) -> GroundTruth:
        """Return the objects to evaluate against."""
        return GroundTruth.from_labels(self.read_labels(), self.read_ignore_mask())


@dataclass(frozen=True)
class SegmentedFrame(ImageFrame):
    """A frame with one ground-truth segmentation per annotator."""

    source: str
    scene: str
    partition_paths: tuple[Path, ...]

    def read_partitions(self) -> list[Array]:
        """Return each annotator's H x W int32 region labels."""
        return [read_labels(path) for path in self.partition_paths]


def subsample_frames(frames: Iterable[DatasetFrame], step: int) -> list[DatasetFrame]:
    """Return every `step`-th frame of each source, after removing duplicates."""
    sources: dict[str, dict[Path, DatasetFrame]] = {}
    for frame in frames:
        sources.setdefault(frame.source, {})[frame.path] = frame
    return [frame for source in sources.values() for frame in list(source.values())[::step]]
