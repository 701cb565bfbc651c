"""Persistent object ids: the scene map's if there is one, otherwise the tracker's."""

from typing import TYPE_CHECKING

from ...core.arrays import Array
from ...core.tracking import Tracker
from ..decoding.timestamps import NANOSECONDS_PER_SECOND

if TYPE_CHECKING:
    from ...core.geometry.boxes import Box3D
    from ...core.mapping import SceneMap
    from ...core.proposals import Proposals

_MIN_PAUSE = 2 * NANOSECONDS_PER_SECOND  # between two stamps, after which objects may have been exchanged


class IdAssigner:
    """Assigns ids to the objects of one camera. Frames must be passed in order."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._previous_stamp = 0
        self._track_ids: dict[int, int] = {}  # by proposal index, for the current frame
        self._map_ids: dict[int, int] = {}  # by track id

    def assign_ids(
        self, proposals: "Proposals", stamp: int, scene_map: "SceneMap | None", camera_pose: Array | None
    ) -> dict[int, int]:
        """Update the tracker and the map, and return the id of each index in `proposals.objects`.

        An object that the map cannot associate, for lack of depth or of `camera_pose`, keeps the map id that its
        track last had.
        """
        if stamp < self._previous_stamp:
            self._tracker.reset()
        track_ids = self._tracker.update(proposals, is_after_pause=stamp - self._previous_stamp > _MIN_PAUSE)
        self._previous_stamp = stamp
        self._track_ids = dict(zip(proposals.objects.tolist(), track_ids.tolist()))
        if scene_map is None:
            return self._track_ids

        map_ids = [0] * len(self._track_ids)
        if camera_pose is not None:
            map_ids = scene_map.update(proposals, camera_pose, stamp).tolist()
        used_ids = {0, *map_ids}
        for track_id, map_id in zip(self._track_ids.values(), map_ids):
            if not map_id:
                previous_id = self._map_ids.get(track_id, 0)
                map_id = scene_map.allocate_id() if previous_id in used_ids else previous_id
                used_ids.add(map_id)
            self._map_ids[track_id] = map_id
        self._map_ids = {key: value for key, value in self._map_ids.items() if self._tracker.is_alive(key)}
        return {index: self._map_ids[track_id] for index, track_id in self._track_ids.items()}

    def align_box(self, index: int, box: "Box3D") -> "Box3D":
        """Return the box of object `index` with the axis signs that it had in the previous frame."""
        return self._tracker.align_box(self._track_ids[index], box)

    def clear_map_ids(self) -> None:
        self._map_ids = {}
