"""Datasets in the SOURCE/SCENE/{rgb,label,depth,ignore} layout."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...core.arrays import Array
from ..io.cameras import read_calibration
from ..io.files import get_natural_sort_key
from ..io.images import DEPTH_SUFFIXES, list_images, read_labels
from ..io.sequences import find_calibration_file, find_pose_file, index_images
from .frames import LabelledFrame, SegmentedFrame


@dataclass(frozen=True)
class _DirectoryFrame(LabelledFrame):
    label_path: Path
    ignore_path: Path | None

    def read_labels(self) -> Array:
        labels = read_labels(self.label_path)
        return self.infer_orientation(labels, self.label_path).transform_image(labels)

    def read_ignore_mask(self) -> Array | None:
        if self.ignore_path is None:
            return None
        orientation = self.infer_orientation(read_labels(self.label_path), self.ignore_path)  # stored like the labels
        return orientation.transform_image(read_labels(self.ignore_path) != 0)


def list_labelled_frames(path: Path) -> list[LabelledFrame]:
    """Return the frames under `path` that have a label/NAME.png. The list may be empty."""
    return [frame for scene in _iterate_scenes(path) for frame in _iterate_labelled_frames(scene)]


def read_segmentation_dataset(path: Path | str) -> list[SegmentedFrame]:
    """Return the frames under `path` that have segmentations, label/NAME_K.png. The list may be empty."""
    return [frame for scene in _iterate_scenes(Path(path)) for frame in _iterate_segmented_frames(scene)]


def list_dataset_images(path: Path) -> list[Path]:
    """Return the colour images of all scenes under `path`, labelled or not."""
    return [image for scene in _iterate_scenes(path) for image in list_images(scene / "rgb")]


def _iterate_scenes(path: Path) -> Iterator[Path]:
    if (path / "rgb").is_dir():
        yield Path(os.path.abspath(path))  # gives "." a name, without resolving symbolic links
    elif not path.is_file():
        directories = (entry for entry in path.iterdir() if entry.is_dir() and not entry.name.startswith("."))
        for directory in sorted(directories, key=get_natural_sort_key):
            yield from _iterate_scenes(directory)


def _iterate_labelled_frames(scene: Path) -> Iterator[LabelledFrame]:
    label_paths, ignore_paths = index_images(scene / "label"), index_images(scene / "ignore")
    depth_paths = index_images(scene / "depth", DEPTH_SUFFIXES)
    calibration_path, pose_file = find_calibration_file(scene), find_pose_file(scene)
    calibration = read_calibration(calibration_path) if label_paths and calibration_path else None
    in_sequence = scene.parent.name == "sequences"
    source = scene.name if in_sequence else scene.parent.name
    for image in list_images(scene / "rgb"):
        if (name := image.stem) in label_paths:
            yield _DirectoryFrame(
                image, depth_paths.get(name), calibration, source, scene.name, in_sequence,
                label_paths[name], ignore_paths.get(name), pose_file=pose_file,
            )  # fmt: skip


def _iterate_segmented_frames(scene: Path) -> Iterator[SegmentedFrame]:
    images = index_images(scene / "rgb")
    partition_paths: dict[str, list[Path]] = {}
    for stem, path in index_images(scene / "label").items():
        name, _, annotator = stem.rpartition("_")
        if stem not in images and name in images and annotator.isdecimal():
            partition_paths.setdefault(name, []).append(path)
    for name, paths in partition_paths.items():
        yield SegmentedFrame(images[name], None, None, scene.parent.name, scene.name, tuple(paths))
