"""Clients for planners: the node's topics as one Python object per frame or prompt. Does not import Numba."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point, PointStamped
from numpy.typing import ArrayLike
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3DArray

from .decoding.raw import image_to_array
from .encoding.detections import create_result, set_box_2d
from .received import ReceivedProposals, ReceivedSelections
from .topic_group import TopicGroup

__all__ = ["ProposalsClient", "ReceivedProposals", "ReceivedSelections", "SelectionClient"]

_FRAME_QUEUE_DEPTH = 5
_PROMPT_QUEUE_DEPTH = 32


class ProposalsClient:
    """Calls `callback` with the `ReceivedProposals` of each frame, on the executor of `node`.

    A triggered frame is also received if it was published before the client was created.

    Args:
        node: The planner's node.
        callback: Called once per frame.
        source: The name of the proposals node.
        depth: Receive 3D boxes and the point cloud. Frames without them are then skipped.
        points: With `depth`, False omits the point cloud (6 MB at 640x480).
        attributes: False omits `truncated`, `occluded`, `supported` and `split`, and saves computing them.
        scene: Keep the latest ~/scene message in `self.scene`. It needs the node's `fixed_frame`.
    """

    def __init__(
        self,
        node: Node,
        callback: Callable[[ReceivedProposals], None],
        source: str = "ddcrp_proposals",
        depth: bool = False,
        points: bool = True,
        attributes: bool = True,
        scene: bool = False,
    ) -> None:
        self.scene: Detection3DArray | None = None
        self._node = node
        message_types = {"detections": Detection2DArray, "superpixels": Image, "membership": Image}
        if depth:
            message_types |= {"objects_3d": Detection3DArray} | ({"points": PointCloud2} if points else {})
        if attributes:
            message_types["attributes"] = Detection2DArray
        self._topics = TopicGroup(
            node,
            source,
            message_types,
            lambda messages: callback(_decode_proposals(messages)),
            _is_same_frame,
            _FRAME_QUEUE_DEPTH,
            latched=True,
            optional_topics=["attributes"],  # a bag of outputs may not have it
        )
        self._scene_subscription = None
        if scene:
            qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._scene_subscription = node.create_subscription(
                Detection3DArray, f"{source}/scene", self._on_scene, qos
            )

    def close(self) -> None:
        """Unsubscribe, so that the node stops computing these topics."""
        self._topics.close()
        if self._scene_subscription is not None:
            self._node.destroy_subscription(self._scene_subscription)

    def _on_scene(self, message: Detection3DArray) -> None:
        self.scene = message


class SelectionClient:
    """Sends prompts, and calls `callback` with the `ReceivedSelections` of every prompt that the node answers.

    Args:
        node: The planner's node.
        callback: Called once per answer, on the executor of `node`.
        source: The name of the proposals node.
        depth: Receive 3D boxes. Answers on frames without depth are then skipped.
    """

    def __init__(
        self,
        node: Node,
        callback: Callable[[ReceivedSelections], None],
        source: str = "ddcrp_proposals",
        depth: bool = False,
    ) -> None:
        self._node = node
        message_types = {"selections": Detection2DArray, "selection_labels": Image}
        if depth:
            message_types["selections_3d"] = Detection3DArray
        self._topics = TopicGroup(
            node,
            source,
            message_types,
            lambda messages: callback(_decode_selections(messages)),
            _is_same_response,
            _PROMPT_QUEUE_DEPTH,
            latched=False,  # a latched answer belongs to an earlier prompt
        )
        self._point_publisher = node.create_publisher(PointStamped, f"{source}/select_point", _PROMPT_QUEUE_DEPTH)
        self._box_publisher = node.create_publisher(Detection2DArray, f"{source}/select_boxes", _PROMPT_QUEUE_DEPTH)

    @property
    def is_connected(self) -> bool:
        """Whether the node has been discovered. Prompts that are sent earlier are lost."""
        return bool(self._point_publisher.get_subscription_count() and self._box_publisher.get_subscription_count())

    def select_by_point(self, point: Sequence[float], header: Header | None = None) -> None:
        """Select the object at a pixel (x, y), or at a 3D point (x, y, z) in metres in `header.frame_id`.

        `header.stamp` identifies the image. Without `header`, the point refers to the latest image and its frame.
        """
        position = Point(**dict(zip("xyz", map(float, point))))
        self._point_publisher.publish(PointStamped(header=header or Header(), point=position))

    def select_by_boxes(self, boxes: ArrayLike, header: Header | None = None, class_ids: Sequence[str] = ()) -> None:
        """Select one object per row x0, y0, x1, y1 of `boxes`, in pixels. Each selection's `id` is its row index.

        `header` is that of the image; without it, the boxes refer to the latest image.
        """
        detections = []
        for index, corners in enumerate(np.asarray(boxes, float).reshape(-1, 4).tolist()):
            results = [create_result(class_ids[index], 1.0)] if len(class_ids) else []
            detections.append(Detection2D(id=str(index), results=results))
            set_box_2d(detections[-1], corners)
        self._box_publisher.publish(Detection2DArray(header=header or Header(), detections=detections))

    def close(self) -> None:
        self._topics.close()
        self._node.destroy_publisher(self._point_publisher)
        self._node.destroy_publisher(self._box_publisher)


def _decode_proposals(messages: dict[str, Any]) -> ReceivedProposals:
    superpixels, membership = image_to_array(messages["superpixels"]), image_to_array(messages["membership"]) != 0
    optional_messages = map(messages.get, ("objects_3d", "points", "attributes"))
    return ReceivedProposals(messages["detections"], superpixels, membership, *optional_messages)


def _decode_selections(messages: dict[str, Any]) -> ReceivedSelections:
    labels = image_to_array(messages["selection_labels"])
    return ReceivedSelections(messages["selections"], labels, messages.get("selections_3d"))


def _is_same_frame(messages: dict[str, Any], is_stamp_ambiguous: bool) -> bool:
    """Where the camera sets no stamps, compare the contents that the topics have in common."""
    if messages["membership"].height != len(messages["detections"].detections):
        return False
    if not is_stamp_ambiguous:
        return True
    proposals = _decode_proposals(messages)
    if proposals.superpixels.max() >= proposals.membership.shape[1]:
        return False
    for index in range(min(3, len(proposals))):
        x, y, width, height = cv2.boundingRect(proposals.mask(index).view(np.uint8))
        if [x, y, x + width, y + height] != proposals.boxes[index].tolist():
            return False
    objects = [proposals.detections.detections[index] for index in proposals.objects]
    if proposals.attributes is not None and _get_boxes(proposals.attributes.detections) != _get_boxes(objects):
        return False
    if proposals.objects_3d is not None and not _get_scores(proposals.objects_3d.detections) <= _get_scores(objects):
        return False
    if (cloud := proposals.cloud_message) is None:
        return True
    labels = np.frombuffer(cloud.data, np.uint32).reshape(cloud.height, cloud.width, -1)[..., -1]
    return np.array_equal(labels, (proposals.ids @ proposals.membership).take(proposals.superpixels))


def _is_same_response(messages: dict[str, Any], _is_stamp_ambiguous: bool) -> bool:
    """Several prompts may share a frame, so the stamp never identifies an answer."""
    selections = _decode_selections(messages)
    detections = selections.detections.detections
    if selections.selections_3d and not _get_scores(selections.selections_3d.detections) <= _get_scores(detections):
        return False
    covered = np.zeros(selections.labels.shape, bool)
    for index, (x0, y0, x1, y1) in enumerate(selections.boxes.tolist()):
        covered[y0:y1, x0:x1] |= selections.labels[y0:y1, x0:x1] == index + 1
    return bool(covered.any()) == bool(detections) and np.array_equal(covered, selections.labels > 0)


def _get_boxes(detections: Sequence[Any]) -> list[tuple[str, Any]]:
    return [(detection.id, detection.bbox) for detection in detections]


def _get_scores(detections: Sequence[Any]) -> set[tuple[str, float]]:
    return {(detection.id, detection.results[0].hypothesis.score) for detection in detections}
