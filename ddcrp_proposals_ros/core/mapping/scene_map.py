"""The scene map's interface, and the order of its steps."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..tracking.ids import IdAllocator
from .alignment import MapAligner
from .association import Association
from .change_detection import ChangeDetector
from .description import update_descriptions
from .fusion import create_hypotheses, fuse_matches
from .hypothesis import Hypothesis
from .hypothesis_selection import select_objects
from .observation import MIN_CELL_COUNT, Observation
from .point_kernels import compile_kernels
from .scene_object import SceneObject
from .table import HypothesisTable
from .transforms import validate_pose

if TYPE_CHECKING:
    from ..proposals import Proposals

MAX_OBJECTS_LIMIT = 20000  # with the unconfirmed hypotheses, this leaves 16-bit ids free
MAX_HYPOTHESES_IN_VIEW = 128

_EXPIRY_FRAMES = 200


class SceneMap:
    """Fuses the proposals of posed RGB-D frames into persistent objects in a fixed, z-up frame.

    Overlapping hypotheses accumulate evidence from all proposals, and the best non-overlapping ones are the objects.
    An object is removed when depth shows free space in its position, never because it is occluded or out of view.
    The map follows drift and jumps of the fixed frame. An instance is not thread-safe, but its results are immutable.

    Args:
        max_objects: Beyond this many objects, the one that was observed longest ago is dropped.

    Raises:
        ValueError: If `max_objects` is not from 1 to 20000.
    """

    def __init__(self, max_objects: int = 2000) -> None:
        if not 1 <= max_objects <= MAX_OBJECTS_LIMIT:
            raise ValueError(f"max_objects must be from 1 to {MAX_OBJECTS_LIMIT}, got {max_objects}")
        self.max_objects = max_objects
        self._id_allocator = IdAllocator()
        self.reset()

    @staticmethod
    def warm_up() -> None:
        """Compile or load the map's kernels now, so that the first `update` does not."""
        compile_kernels()

    def reset(self) -> None:
        """Empty the map. The id counter continues, so that an old id does not refer to a new object."""
        self.frame_count = 0
        self._table = HypothesisTable(self._id_allocator)
        self._aligner = MapAligner(self._table)
        self._change_detector = ChangeDetector(self._table)

    @property
    def objects(self) -> list[SceneObject]:
        """The confirmed objects, by descending score."""
        table = self._table
        snapshots = [item.snapshot or item.create_snapshot(table.poses[slot]) for slot, item in table.confirmed.items()]
        return sorted(snapshots, key=lambda snapshot: -snapshot.score)

    def allocate_id(self) -> int:
        """Return an id that no object of the map has, for a detection that the map cannot associate."""
        return self._table.allocate_id()

    def update(self, proposals: "Proposals", camera_pose: ArrayLike, stamp: Any = None) -> Array:
        """Fuse one frame into the map. A frame without depth changes nothing.

        Args:
            proposals: The result of `Proposer.propose`.
            camera_pose: 4 x 4, from the optical frame to the fixed frame, in metres.
            stamp: Any value, stored as `first_stamp`, `last_stamp` and `best_view.stamp`. By default the frame index.

        Returns:
            The uint16 id of each entry of `proposals.objects`; 0 where it is not associated. Non-zero ids are
            distinct. A new object has its id at once, and appears in `objects` when further frames confirm it.

        Raises:
            ValueError: If `camera_pose` is not a finite rigid transform.
        """
        pose = validate_pose(camera_pose)
        stamp = self.frame_count if stamp is None else stamp
        self.frame_count += 1
        if proposals.frame.depth is None:
            return np.zeros(len(proposals.objects), np.uint16)
        observation, table = Observation(proposals, stamp, self.frame_count, self._aligner.margin), self._table
        to_camera, slots, is_reliable = self._aligner.align_frame(observation, pose)
        hypotheses = self._limit_hypotheses_in_view(slots)
        local_to_camera = to_camera @ table.poses[[hypothesis.slot for hypothesis in hypotheses]]
        association = Association(observation, hypotheses, local_to_camera)
        if is_reliable:
            self._change_detector.remove_departed(association, to_camera)
            table.update_samples(fuse_matches(table, association, local_to_camera))
            self._add_new_masks(association, to_camera, is_over_limit=table.is_used[slots].sum() > len(hypotheses))
            for hypothesis in select_objects(table, association):
                self._change_detector.replace_stale_duplicate(hypothesis, self.frame_count)
            update_descriptions(table, association, to_camera)
        assignments = association.assign_objects()
        ids = [table.ensure_id(item) if item and item in table else 0 for item in assignments]
        if self.frame_count % _EXPIRY_FRAMES == 0:
            self._remove_expired_hypotheses()
        self._enforce_capacity()
        return np.array(ids, np.uint16)

    def _add_new_masks(self, association: Association, to_camera: Array, is_over_limit: bool) -> None:
        """Create hypotheses for the unmatched masks, and let those on unmapped surfaces continue a departed object."""
        observation, row_count = association.observation, len(association.hypotheses)
        mapped_areas = association.intersections.max(axis=0, initial=0)
        # Small masks may belong to the hypotheses beyond the limit, and must not duplicate them.
        min_area = max(MIN_CELL_COUNT, float(np.median(association.areas))) if is_over_limit else MIN_CELL_COUNT
        created = create_hypotheses(self._table, association, np.linalg.inv(to_camera), min_area)
        self._table.update_samples(created)
        for hypothesis, index in zip(created, association.mask_indices[row_count:]):
            if index < observation.object_count and mapped_areas[index] < 0.3 * observation.areas[index]:
                previous = self._change_detector.reidentify(hypothesis, self.frame_count)
                if previous and previous in association.hypotheses:
                    association.exclude_row(association.hypotheses.index(previous))

    def _limit_hypotheses_in_view(self, slots: Array) -> list[Hypothesis]:
        """Return the first `MAX_HYPOTHESES_IN_VIEW` of `slots`, after deleting weak unconfirmed ones to make room."""
        hypotheses = [self._table.hypotheses[slot] for slot in slots.tolist()]
        if (excess := len(hypotheses) - MAX_HYPOTHESES_IN_VIEW) > 0:
            unconfirmed = [hypothesis for hypothesis in hypotheses if not hypothesis.is_confirmed]
            for hypothesis in sorted(unconfirmed, key=lambda item: item.score)[:excess]:
                self._table.remove_hypothesis(hypothesis)
            hypotheses = [hypothesis for hypothesis in hypotheses if hypothesis in self._table]
        return hypotheses[:MAX_HYPOTHESES_IN_VIEW]

    def _remove_expired_hypotheses(self) -> None:
        """Delete the unconfirmed hypotheses that no proposal has matched for `_EXPIRY_FRAMES` frames."""
        table = self._table
        is_expired = table.is_used & (table.last_frames < self.frame_count - _EXPIRY_FRAMES)
        is_expired[list(table.confirmed)] = False
        for slot in np.flatnonzero(is_expired).tolist():
            table.remove_hypothesis(table.hypotheses[slot])

    def _enforce_capacity(self) -> None:
        """Drop the least recently observed objects, and unconfirmed hypotheses, beyond the limit on each."""
        table = self._table
        unconfirmed_excess = len(table.hypotheses) - len(table.confirmed) - self.max_objects - MAX_HYPOTHESES_IN_VIEW
        for is_confirmed, excess in (True, len(table.confirmed) - self.max_objects), (False, unconfirmed_excess):
            if excess > 0:
                is_candidate = table.is_used & (not is_confirmed)
                is_candidate[list(table.confirmed)] = is_confirmed
                slots = np.flatnonzero(is_candidate)
                for slot in slots[np.argsort(table.last_frames[slots], kind="stable")[:excess]].tolist():
                    table.remove_hypothesis(table.hypotheses[slot])
