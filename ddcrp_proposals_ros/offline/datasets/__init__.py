"""Labelled datasets: scene directories and COCO JSON files."""

from pathlib import Path

from .directories import list_dataset_images, list_labelled_frames, read_segmentation_dataset
from .frames import LabelledFrame, SegmentedFrame, subsample_frames
from .ground_truth import MIN_OBJECT_PIXELS, GroundTruth
from .mask_set import MaskSet

__all__ = [
    "LAYOUT_DESCRIPTION",
    "MIN_OBJECT_PIXELS",
    "GroundTruth",
    "LabelledFrame",
    "MaskSet",
    "SegmentedFrame",
    "list_dataset_images",
    "read_dataset",
    "read_segmentation_dataset",
    "subsample_frames",
]

LAYOUT_DESCRIPTION = "scene directories with rgb/NAME.jpg and label/NAME.png, or a COCO JSON file"


def read_dataset(path: Path | str, images: Path | None = None, required: bool = True) -> list[LabelledFrame]:
    """Return the frames that have instance labels.

    A frame's source is the parent directory of its scene. Each scene under `sequences` is its own source.

    Args:
        path: A scene directory, any ancestor of scene directories, or a COCO JSON file.
        images: The image directory of a COCO file. By default the conventional locations are searched.
        required: Whether a directory without labelled frames is an error.

    Raises:
        ValueError: A file is malformed, or there are no frames and `required` is set.
    """
    path = Path(path)
    if path.is_file():
        from .coco import read_coco  # needs pycocotools, which rosdep does not install

        return read_coco(path, images)
    frames = list_labelled_frames(path)
    if required and not frames:
        raise ValueError(f"{path}: no frames with labelled objects; expected {LAYOUT_DESCRIPTION}")
    return frames
