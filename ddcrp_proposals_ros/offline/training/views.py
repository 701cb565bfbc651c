"""Labelled frames at the working resolution."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.frame import Frame
from ...core.geometry.camera import CalibrationError
from ...core.images import resize_nearest
from ..datasets import LabelledFrame
from ..io.images import read_labels
from ..io.sequences import ImageFrame
from .pixels import label_maps

# Labels other than object ids. In a partly labelled frame, the pixels outside the objects are UNLABELLED.
IGNORED, UNLABELLED, BACKGROUND = -2, -1, 0
FIRST_SEGMENT = 1000  # labels from here on are SAM segments, which may or may not be objects


def get_segment_path(frame: ImageFrame) -> Path:
    """Return the path of a frame's optional SAM label map, whose values are those of `pixels.label_maps`."""
    return frame.path.parent.parent / "segments" / f"{frame.name}.png"


@dataclass(frozen=True)
class View:
    """A frame and its instance labels."""

    frame: Frame
    labels: Array  # H x W int32, at the resolution of `frame`

    @classmethod
    def from_frame(
        cls,
        labelled_frame: LabelledFrame,
        is_fully_labelled: bool,
        background_polygons: list[Array],
        working_pixels: int,
    ) -> "View":
        """Read a frame and downscale it to the working resolution.

        Args:
            labelled_frame: The frame to read.
            is_fully_labelled: Whether pixels outside the objects are `BACKGROUND`, and not `UNLABELLED`.
            background_polygons: N x 2 int32 input pixels (x, y). Enclosed pixels outside the objects are `BACKGROUND`.
            working_pixels: The maximum pixel count of the result.

        Returns:
            The view. As in `Proposer.propose`, it has no depth if the calibration is implausible.

        Raises:
            ValueError: An image is malformed, or differs in size from the colour image.
            OSError: A file is unreadable.
        """
        rgb, labels, ignore = labelled_frame.rgb(), labelled_frame.read_labels(), labelled_frame.read_ignore_mask()
        height, width = rgb.shape[:2]
        for name, image in (("label image", labels), ("ignore mask", ignore)):
            if image is not None and image.shape != (height, width):
                raise ValueError(
                    f"{labelled_frame.path}: the {name} is {image.shape[1]}x{image.shape[0]}, "
                    f"but the colour image is {width}x{height}"
                )
        try:
            camera = labelled_frame.get_camera_model((width, height))
        except CalibrationError:
            camera = None
        depth = labelled_frame.read_depth() if camera else None
        frame = Frame.from_arrays(rgb, depth, camera, working_pixels=working_pixels)
        fill_labels = np.full(labels.shape, BACKGROUND if is_fully_labelled else UNLABELLED, np.int32)
        if ignore is not None:
            fill_labels[ignore] = IGNORED
        for polygon in background_polygons:
            cv2.fillPoly(fill_labels, [polygon], (BACKGROUND,))
        if (path := get_segment_path(labelled_frame)).exists():
            segments = resize_nearest(read_labels(path), (width, height)).astype(np.int32)
            np.copyto(fill_labels, segments + FIRST_SEGMENT, where=segments >= label_maps.FIRST_SEGMENT)
            fill_labels[segments == label_maps.BACKGROUND] = BACKGROUND
        object_ids = np.searchsorted(np.unique(np.append(labels, 0)), labels)  # consecutive, whatever the file's ids
        labels = np.where(labels > 0, np.where(object_ids < FIRST_SEGMENT, object_ids, IGNORED), fill_labels)
        return cls(frame, resize_nearest(labels.astype(np.int32), frame.shape[::-1]))
