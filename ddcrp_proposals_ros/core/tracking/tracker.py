"""Track creation, update and deletion."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from .ids import IdAllocator
from .matching import match_tracks
from .motion import MotionEstimator
from .templates import TEMPLATE_DTYPE, compute_ious, compute_mean_colours, create_templates, find_visible_points

if TYPE_CHECKING:
    from ..geometry.boxes import Box3D
    from ..proposals import Proposals

_TEMPLATE_IOU = 0.65  # above this, a mask is the same appearance as a template
_MAX_COLOUR_CHANGE_IN_PAUSE = 30.0  # RGB distance
_WEIGHT_DECAY = 0.93  # per frame
_MAX_TEMPLATES_PER_TRACK = 3
_MAX_RETAINED_TEMPLATES = 500  # bounds the time per frame and the number of ids in use
_DISCOUNTED_MISS = 0.25  # the cost of a miss while the object is among the proposals or outside the image


@dataclass
class _Track:
    miss_count: int = 0  # consecutive frames
    miss_cost: float = 0.0  # the same, with discounted misses
    box: "Box3D | None" = None


class Tracker:
    """Assigns the entries of `Proposals.objects` ids from 1 to 65535 that persist from frame to frame.

    A track stores several templates of its object, so it survives a segmentation that alternates between part and
    whole. Templates are warped by the camera's motion and snap to any proposal that matches them.

    Args:
        max_missed_frames: A track is deleted after this many frames without its object, or up to four times as many
            while a proposal still matches it or it is outside the image.

    Raises:
        ValueError: If `max_missed_frames` is negative.
    """

    def __init__(self, max_missed_frames: int = 10) -> None:
        if max_missed_frames < 0:
            raise ValueError(f"max_missed_frames must be at least 0, got {max_missed_frames}")
        self.max_missed_frames = max_missed_frames
        self._id_allocator = IdAllocator()
        self.reset()

    def reset(self) -> None:
        """Delete all tracks. The id counter continues, so that an old id does not refer to a new object."""
        self._tracks: dict[int, _Track] = {}
        self._templates = np.zeros(0, TEMPLATE_DTYPE)
        self._motion_estimator = MotionEstimator()

    def update(self, proposals: "Proposals", is_after_pause: bool = False) -> Array:
        """Process the next frame, and return the uint16 id of each entry of `proposals.objects`.

        With `is_after_pause`, objects may have been exchanged since the previous frame, so only the tracks whose
        mask and colour are unchanged continue.
        """
        templates, object_indices = self._templates, np.asarray(proposals.objects, np.intp)
        templates["points"] = self._motion_estimator.warp_points(proposals.frame.rgb, templates["points"])
        templates["weight"] *= _WEIGHT_DECAY
        ious, colours = compute_ious(templates, proposals), compute_mean_colours(templates, proposals)
        has_match = ious.max(axis=1, initial=0) > _TEMPLATE_IOU
        if is_after_pause:
            is_kept = has_match & (np.linalg.norm(templates["colour"] - colours, axis=1) < _MAX_COLOUR_CHANGE_IN_PAUSE)
            templates, ious, colours, has_match = (array[is_kept] for array in (templates, ious, colours, has_match))
        match_indices = ious[has_match].argmax(axis=1) if has_match.any() else np.zeros(0, np.intp)
        observed = create_templates(proposals, np.concatenate([object_indices, match_indices]))
        detections, matches = observed[: len(object_indices)], observed[len(object_indices) :]

        object_ious = ious[:, object_indices]
        ids = match_tracks(templates, detections, object_ious, colours)
        ids[ids == 0] = [self._create_track() for _ in range(np.count_nonzero(ids == 0))]
        visible_fractions = find_visible_points(templates).mean(axis=1)
        discounted_ids = templates["track_id"][has_match | (visible_fractions < 0.5)]
        self._count_misses(set(ids.tolist()), set(discounted_ids.tolist()))

        # A detection replaces the similar templates of its track, and inherits their weight.
        is_visible = visible_fractions > _TEMPLATE_IOU
        is_replaced = (templates["track_id"][:, None] == ids) & (object_ious > _TEMPLATE_IOU) & is_visible[:, None]
        detections["track_id"], detections["weight"] = ids, 1 + templates["weight"] @ is_replaced
        for field in ("points", "area"):
            templates[field][has_match & is_visible] = matches[field][is_visible[has_match]]
        self._store_templates(detections, templates[~is_replaced.any(axis=1)])
        return ids

    def is_alive(self, track_id: int) -> bool:
        """Return whether the track exists and has been missed for at most `max_missed_frames` frames."""
        return track_id in self._tracks and self._tracks[track_id].miss_count <= self.max_missed_frames

    def align_box(self, track_id: int, box: "Box3D") -> "Box3D":
        """Return `box` with the axis signs of the previous box passed for `track_id`."""
        track = self._tracks[track_id]
        track.box = box if track.box is None else box.align_to(track.box)
        return track.box

    def _create_track(self) -> int:
        track_id = self._id_allocator.allocate_id(self._tracks)
        self._tracks[track_id] = _Track()
        return track_id

    def _count_misses(self, detected_ids: set[int], discounted_ids: set[int]) -> None:
        for track_id, track in self._tracks.items():
            if track_id in detected_ids:
                track.miss_count, track.miss_cost = 0, 0.0
            else:
                track.miss_count += 1
                track.miss_cost += _DISCOUNTED_MISS if track_id in discounted_ids else 1

    def _store_templates(self, detections: Array, previous: Array) -> None:
        """Keep `detections` and the highest-weighted `previous` templates; delete tracks left without a template."""
        template_counts = dict.fromkeys(detections["track_id"].tolist(), 1)
        retained_indices: list[int] = []
        for index in np.argsort(-previous["weight"], kind="stable")[:_MAX_RETAINED_TEMPLATES].tolist():
            track_id = int(previous["track_id"][index])
            count = template_counts.get(track_id, 0)
            if self._tracks[track_id].miss_cost <= self.max_missed_frames and count < _MAX_TEMPLATES_PER_TRACK:
                template_counts[track_id] = count + 1
                retained_indices.append(index)
        self._templates = np.concatenate([detections, previous[retained_indices]])
        self._tracks = {track_id: self._tracks[track_id] for track_id in template_counts}
