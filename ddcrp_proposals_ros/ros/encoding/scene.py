"""The scene map, and its conversion to ~/scene and ~/scene_points."""

from typing import TYPE_CHECKING, Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection3D, Detection3DArray

from .detections import create_result, set_box_3d
from .images import create_cloud_message

if TYPE_CHECKING:
    from ...core.mapping import SceneMap, SceneObject

SCENE_TYPES: dict[str, Any] = {"scene": Detection3DArray, "scene_points": PointCloud2}


class SceneEncoder:
    """Owns the map. `revision` changes whenever the messages do."""

    def __init__(self) -> None:
        self.revision = 0
        self.frame_id = ""  # empty while mapping is disabled
        self._map: SceneMap | None = None
        self._header = Header()
        self._detections: dict[int, tuple[SceneObject, Detection3D]] = {}  # by object id

    @property
    def scene_map(self) -> "SceneMap | None":
        return self._map if self.frame_id else None

    def set_frame(self, frame_id: str) -> None:
        """Start an empty map in `frame_id`, or disable mapping with an empty string."""
        if self._map is None:
            from ...core.mapping import SceneMap  # not imported by a node without fixed_frame

            self._map = SceneMap()
        self.frame_id = frame_id
        self.clear(self._header.stamp)

    def clear(self, stamp: Time) -> None:
        if self._map is not None:
            self._map.reset()
        if self.revision:  # otherwise there is no message to replace
            self.mark_updated(stamp)

    def mark_updated(self, stamp: Time) -> None:
        self._header = Header(stamp=stamp, frame_id=self.frame_id.lstrip("/") or self._header.frame_id)
        self.revision += 1

    def create_message(self, topic: str) -> Any:
        """Return the message of a topic in `SCENE_TYPES`, valid until the next call."""
        objects = self._map.objects if self._map is not None else []
        return self._create_detections(objects) if topic == "scene" else self._create_cloud(objects)

    def _create_detections(self, objects: "list[SceneObject]") -> Detection3DArray:
        """Only objects that changed are converted: the map returns the same instance for the others."""
        previous, self._detections = self._detections, {}
        for scene_object in objects:
            converted_object, detection = previous.get(scene_object.id, (None, None))
            if detection is None:
                detection = Detection3D(results=[create_result("object")], id=str(scene_object.id))
            if converted_object is not scene_object:
                detection.results[0].hypothesis.score = float(scene_object.score)
                set_box_3d(detection, scene_object.box)
            detection.header = self._header
            self._detections[scene_object.id] = scene_object, detection
        return Detection3DArray(header=self._header, detections=[pair[1] for pair in self._detections.values()])

    def _create_cloud(self, objects: "list[SceneObject]") -> PointCloud2:
        points = np.concatenate([np.empty((0, 3), np.float32), *(entry.points for entry in objects)], dtype=np.float32)
        colors = np.concatenate([np.empty((0, 3), np.uint8), *(entry.colours for entry in objects)])
        labels = np.repeat(
            np.array([entry.id for entry in objects], np.int32), [len(entry.points) for entry in objects]
        )
        cloud = create_cloud_message(points[None], colors[None], labels[None], self._header)
        cloud.is_dense = True
        return cloud
