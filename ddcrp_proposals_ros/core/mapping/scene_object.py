"""The immutable results of a `SceneMap`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..geometry.boxes import Box3D
from ..images import resize_nearest

if TYPE_CHECKING:
    from ..proposals import Proposals

MAX_VIEW_SIDE = 128  # pixels
_VIEW_MARGIN = 0.15  # of the mask's longer side


class ObjectView(NamedTuple):
    """An image crop around an object."""

    stamp: Any  # of the frame
    rgb: Array  # h x w x 3 uint8, at most `MAX_VIEW_SIDE` pixels a side
    mask: Array  # h x w bool
    box: tuple[int, int, int, int]  # the crop's x0, y0, x1, y1 in input pixels, the last two exclusive


@dataclass(frozen=True, eq=False, repr=False)
class SceneObject:
    """A snapshot of one object of the map. Coordinates are in metres, in the fixed frame."""

    id: int  # from 1 to 65535
    score: float  # from 0 to 1: the weighted mean, over the views of it, of the matching proposal's score
    observation_count: int  # the frames in which a proposal matched it
    box: Box3D
    points: Array  # M x 3 float32, fused over views
    colours: Array  # M x 3 uint8 RGB
    first_stamp: Any
    last_stamp: Any
    best_view: ObjectView

    def __repr__(self) -> str:
        center, size = self.box.center.round(3).tolist(), self.box.size.round(3).tolist()
        return f"<SceneObject {self.id}: score {self.score:.2f}, center {center}, size {size}>"


def crop_view(proposals: "Proposals", index: int, stamp: Any) -> ObjectView:
    """Return the crop around proposal `index`."""
    frame = proposals.frame
    (height, width), (input_height, input_width) = frame.shape, frame.input_shape
    left, top, right, bottom = proposals.working_boxes[index].tolist()
    margin = round(_VIEW_MARGIN * max(right - left, bottom - top))
    left, top = max(left - margin, 0), max(top - margin, 0)
    right, bottom = min(right + margin, width), min(bottom + margin, height)
    scale = min(1.0, MAX_VIEW_SIDE / max(right - left, bottom - top))
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    rgb = cv2.resize(frame.rgb[top:bottom, left:right], size, interpolation=cv2.INTER_LINEAR)
    mask = proposals.membership[index].take(resize_nearest(proposals.working_superpixels[top:bottom, left:right], size))
    x0, x1 = (round(x * input_width / width) for x in (left, right))
    y0, y1 = (round(y * input_height / height) for y in (top, bottom))
    return ObjectView(stamp, np.ascontiguousarray(rgb), mask, (x0, y0, x1, y1))
