"""Training images for the pixel network, from labelled or unlabelled frames."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ....core.arrays import Array
from ....core.images import resize_nearest
from ....core.proposer import Proposer
from ...datasets import LabelledFrame
from ...io.sequences import ImageFrame
from .. import views
from ..sources import Progress, is_fully_labelled
from .augmentation import CANVAS_SIZE
from .label_maps import BACKGROUND, FIRST_SEGMENT, UNLABELLED

_WORKING_PIXELS = 1024 * 768
_MIN_PROMPT_SCORE = 0.5


class TrainingImage(NamedTuple):
    pixels: Array  # H x W x 4 uint8, at most `CANVAS_SIZE` a side: RGB, and the values of `label_maps`
    has_classes: bool  # whether its objects are all the instances of COCO's classes, and no others
    source: str

    def count_objects(self) -> int:
        return int(np.count_nonzero(np.bincount(self.pixels[..., 3].ravel())[UNLABELLED + 1 : FIRST_SEGMENT]))


def read_training_images(
    frames: Sequence[ImageFrame], partly_labelled: Collection[str], sam_model: str, progress: Progress
) -> list[TrainingImage]:
    """Read frames. In an unlabelled one, SAM outlines the objects that `accurate` finds, and segments the rest.

    Args:
        frames: Unreadable ones are reported to `progress` and skipped.
        partly_labelled: See `is_fully_labelled`.
        sam_model: See `SamLabeller`. It is loaded only if a frame is unlabelled.
        progress: Advanced once per frame.
    """
    if not all(isinstance(frame, LabelledFrame) for frame in frames):
        from .sam_labels import SamLabeller  # transformers is slow to import

        sam, proposer = SamLabeller(sam_model), Proposer("accurate", object_score=_MIN_PROMPT_SCORE)

    def read_image(frame: ImageFrame) -> TrainingImage:
        if isinstance(frame, LabelledFrame):
            view = views.View.from_frame(frame, is_fully_labelled(frame, partly_labelled), [], _WORKING_PIXELS)
            return TrainingImage(_encode_view(view), views.get_segment_path(frame).exists(), frame.source)
        proposals = proposer.propose(frame.rgb())
        boxes = proposals.boxes[proposals.objects] / np.tile(proposals.frame.input_shape[::-1], 2)
        rgb = _resize_to_canvas(proposals.frame.rgb)
        return TrainingImage(np.dstack([rgb, sam.label_image(rgb, boxes.tolist())]), False, str(frame.path.parent))

    images = []
    for frame in frames:
        try:
            images.append(read_image(frame))
            progress.advance()
        except (ValueError, OSError) as error:
            progress.skip(error)
    return images


def _resize_to_canvas(rgb: Array) -> Array:
    width, height = (max(1, round(side * CANVAS_SIZE / max(rgb.shape[:2]))) for side in rgb.shape[1::-1])
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)


def _encode_view(view: views.View) -> Array:
    rgb = _resize_to_canvas(view.frame.rgb)
    labels = resize_nearest(view.labels, (rgb.shape[1], rgb.shape[0]))
    conditions = [labels >= views.FIRST_SEGMENT, labels > 0, labels == views.BACKGROUND]
    values = [labels - views.FIRST_SEGMENT, labels % (FIRST_SEGMENT - 1) + 1, np.full_like(labels, BACKGROUND)]
    return np.dstack([rgb, np.select(conditions, values, UNLABELLED).astype(np.uint8)])
