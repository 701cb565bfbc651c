"""Conversion of proposals and boxes to `vision_msgs` detections."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection3D, ObjectHypothesis, ObjectHypothesisWithPose

if TYPE_CHECKING:
    from ...core.geometry.boxes import Box3D
    from ...core.proposals import Proposals

ATTRIBUTE_NAMES = ("truncated", "occluded", "supported", "split")


def create_result(class_id: str, score: float = 0.0) -> ObjectHypothesisWithPose:
    return ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=class_id, score=score))


def set_box_2d(detection: Detection2D, corners: Sequence[float]) -> None:
    """Set `bbox` from x0, y0, x1, y1 in pixels, with x1 and y1 exclusive."""
    x0, y0, x1, y1 = corners
    box = detection.bbox
    box.center.position.x, box.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
    box.size_x, box.size_y = float(x1 - x0), float(y1 - y0)


def set_box_3d(detection: Detection3D, box: "Box3D") -> None:
    """Set `bbox`, and the pose of every result to its centre."""
    pose, size = detection.bbox.center, detection.bbox.size
    pose.position.x, pose.position.y, pose.position.z = box.center.tolist()
    pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w = box.quaternion.tolist()
    size.x, size.y, size.z = box.size.tolist()
    for result in detection.results:
        result.pose.pose = pose


class DetectionPool:
    """Reusable messages: refilling 200 detections is 20 times faster than constructing them.

    The messages that a method returns are valid until its next call.
    """

    def __init__(self) -> None:
        self._detections_2d: list[Detection2D] = []
        self._attributes: list[Detection2D] = []
        self._detections_3d: dict[int, Detection3D] = {}

    def fill_detections_2d(
        self, proposals: "Proposals", object_ids: dict[int, int], header: Header
    ) -> list[Detection2D]:
        """Return one detection per proposal. `object_ids` maps proposal index to id."""
        detections = _reserve_detections(self._detections_2d, len(proposals), ("object", "likelihood"))
        rows = zip(detections, proposals.boxes.tolist(), proposals.scores.tolist(), proposals.likelihoods.tolist())
        for index, (detection, corners, score, likelihood) in enumerate(rows):
            detection.header = header
            detection.id = str(object_ids.get(index, ""))
            detection.results[0].hypothesis.score = score
            detection.results[1].hypothesis.score = likelihood
            set_box_2d(detection, corners)
        return detections

    def fill_attributes(self, proposals: "Proposals", object_ids: dict[int, int], header: Header) -> list[Detection2D]:
        """Return one detection per object, with one result per attribute."""
        detections = _reserve_detections(self._attributes, len(object_ids), ATTRIBUTE_NAMES)
        attributes = proposals.compute_attributes(proposals.objects)
        for row, (detection, (index, object_id)) in enumerate(zip(detections, object_ids.items())):
            detection.header, detection.id = header, str(object_id)
            for result, name in zip(detection.results, ATTRIBUTE_NAMES):
                result.hypothesis.score = float(getattr(attributes, name)[row])
            set_box_2d(detection, proposals.boxes[index].tolist())
        return detections

    def fill_detection_3d(
        self, slot: int, box: "Box3D", class_id: str, score: float, detection_id: str, header: Header
    ) -> Detection3D:
        """Return a 3D detection. Each `slot` is a separate message."""
        if slot not in self._detections_3d:
            self._detections_3d[slot] = Detection3D(results=[create_result(class_id)])
        detection = self._detections_3d[slot]
        detection.header, detection.id = header, detection_id
        detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score = class_id, score
        set_box_3d(detection, box)
        return detection


def _reserve_detections(pool: list[Detection2D], count: int, class_ids: Sequence[str]) -> list[Detection2D]:
    while len(pool) < count:
        pool.append(Detection2D(results=[create_result(class_id) for class_id in class_ids]))
    return pool[:count]
