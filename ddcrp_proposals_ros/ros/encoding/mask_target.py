"""Choice of the object on ~/mask."""

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Array
from ..config import NodeConfig

if TYPE_CHECKING:
    from ...core.proposals import Proposals
    from ...core.selection import Selection

_MAX_MISSED_FRAMES = 10
_SAME_OBJECT_IOU = 0.7  # between a selection and a tracked object
_MIN_TRACKING_IOU = 0.4  # between the masks of an untracked selection in consecutive frames
_STRIDE = 4  # masks are compared at this subsampling
_HISTORY_LENGTH = 90  # frames; covers the maximum age of a prompt at 30 Hz
_MAX_STAMP_DIFFERENCE = 250_000_000  # nanoseconds between a prompt's frame and the frame that supplies its id


class _IdImage(NamedTuple):
    stamp: int
    ids: Array  # subsampled


class MaskTarget:
    """In order of precedence: the last point prompt, unless `target_id` changed since; `target_id`; the best object.

    Only the best object is replaced when it is lost. For an object that the user chose, the mask stays empty.
    """

    def __init__(self) -> None:
        self._best_id = 0
        self._best_missed_count = 0
        self._previous_ids: list[int] = []
        self._history: deque[_IdImage] = deque(maxlen=_HISTORY_LENGTH)
        self._overridden_target_id: int | None = None  # `target_id` at the last point prompt
        self._selected_id = 0
        self._untracked_selection: Selection | None = None  # a selected object that is not in `Proposals.objects`
        self._selection_missed_count = 0

    def select(self, selection: "Selection", stamp: int, config: NodeConfig) -> int:
        """Make the `Selection` of the frame at `stamp` the target. Return its object id, or 0 if it has none."""
        nearest = min(reversed(self._history), key=lambda entry: abs(entry.stamp - stamp), default=None)
        is_usable = nearest is not None and abs(nearest.stamp - stamp) <= _MAX_STAMP_DIFFERENCE
        self._overridden_target_id = config.target_id
        self._set_selection(selection, nearest.ids if nearest and is_usable else None)
        return self._selected_id

    def invalidate_ids(self) -> None:
        """Drop the stored ids, which may denote other objects from now on. A selected object is then lost."""
        self._best_id = self._selected_id = 0
        self._history.clear()

    def update(self, proposals: "Proposals", object_ids: dict[int, int], stamp: int, config: NodeConfig) -> int | Array:
        """Advance to the next frame. Return the target's id (0 for none), or its H x W mask if it has no id."""
        ids = list(object_ids.values())
        superpixel_ids = np.array(ids, np.uint16) @ proposals.membership[list(object_ids)]
        self._history.append(_IdImage(stamp, superpixel_ids.take(proposals.superpixels[::_STRIDE, ::_STRIDE])))
        self._update_best_id(ids, config.continuous)
        if self._overridden_target_id != config.target_id:
            self._overridden_target_id = self._untracked_selection = None
            return config.target_id or self._best_id
        if self._untracked_selection is None:
            return self._selected_id
        selection = self._track_selection(self._untracked_selection, proposals)
        return self._selected_id if selection is None or self._selected_id else selection.mask

    def _update_best_id(self, ids: list[int], is_continuous: bool) -> None:
        """The target is kept through a few missed frames, as an arm may be servoing on it."""
        # Between triggers, a missing object has usually been picked up.
        is_same_scene = is_continuous and not set(ids).isdisjoint(self._previous_ids)
        self._best_missed_count = 0 if self._best_id in ids else self._best_missed_count + 1
        if self._best_missed_count > (_MAX_MISSED_FRAMES if is_same_scene and self._best_id else 0):
            self._best_id, self._best_missed_count = ids[0] if ids else 0, 0
        self._previous_ids = ids

    def _track_selection(self, previous: "Selection", proposals: "Proposals") -> "Selection | None":
        """Select again with the previous box. Return None unless that gives the same object."""
        is_same_size = previous.mask.shape == proposals.frame.input_shape
        selection = proposals.select_by_box(previous.box) if is_same_size else None
        if selection is not None and _compute_iou(selection.mask, previous.mask) >= _MIN_TRACKING_IOU:
            self._set_selection(selection, self._history[-1].ids)
            return selection
        self._selection_missed_count += 1
        if self._selection_missed_count > _MAX_MISSED_FRAMES:
            self._untracked_selection = None
        return None

    def _set_selection(self, selection: "Selection", id_image: Array | None) -> None:
        mask = selection.mask[::_STRIDE, ::_STRIDE]
        self._selected_id = 0
        if id_image is not None and id_image.shape == mask.shape:
            object_id = int(np.bincount(id_image[mask], minlength=1).argmax())
            if _compute_iou(id_image == object_id, mask) >= _SAME_OBJECT_IOU:
                self._selected_id = object_id
        self._untracked_selection = None if self._selected_id else selection
        self._selection_missed_count = 0


def _compute_iou(first_mask: Array, second_mask: Array) -> float:
    return int(np.count_nonzero(first_mask & second_mask)) / int(np.count_nonzero(first_mask | second_mask) or 1)
