"""The results that the clients pass to a planner. Does not import Numba."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox3D, Detection2D, Detection2DArray, Detection3D, Detection3DArray

from ..core.arrays import Array


@dataclass(frozen=True)
class _ReceivedDetections:
    detections: Detection2DArray

    def __len__(self) -> int:
        return len(self.detections.detections)

    @property
    def header(self) -> Header:
        return self.detections.header

    @cached_property
    def boxes(self) -> Array:
        """One row of ints per detection: x0, y0, x1, y1 in pixels; x1 and y1 are exclusive."""
        boxes = [detection.bbox for detection in self.detections.detections]
        centers = np.reshape([(box.center.position.x, box.center.position.y) for box in boxes], (-1, 2))
        sizes = np.reshape([(box.size_x, box.size_y) for box in boxes], (-1, 2))
        return np.rint(np.hstack([centers - sizes / 2, centers + sizes / 2])).astype(int)


@dataclass(frozen=True)
class ReceivedProposals(_ReceivedDetections):
    """The N proposals of one frame, by descending score. Attribute names match the library's `Proposals`."""

    superpixels: Array  # H x W uint16
    membership: Array  # N x S bool
    objects_3d: Detection3DArray | None
    cloud_message: PointCloud2 | None
    attributes: Detection2DArray | None = None

    @property
    def header_3d(self) -> Header:
        """The header of `box_3d`: in the node's `target_frame` if that is set."""
        return self.header if self.objects_3d is None else self.objects_3d.header

    @cached_property
    def scores(self) -> Array:
        return np.array([detection.results[0].hypothesis.score for detection in self.detections.detections])

    @cached_property
    def likelihoods(self) -> Array:
        return np.array([detection.results[1].hypothesis.score for detection in self.detections.detections])

    @cached_property
    def ids(self) -> Array:
        """N int: the persistent id of each proposal in `objects`, and 0 for the others."""
        return np.array([int(detection.id or 0) for detection in self.detections.detections], int)

    @property
    def objects(self) -> Array:
        """Indices of the proposals that form a non-overlapping instance segmentation."""
        return np.flatnonzero(self.ids)

    @cached_property
    def truncated(self) -> Array:
        """N floats, NaN outside `objects`: whether the object continues beyond the image."""
        return self._get_attribute("truncated")

    @cached_property
    def occluded(self) -> Array:
        """N floats, NaN outside `objects` or without depth: the fraction of the outline that is occluded."""
        return self._get_attribute("occluded")

    @cached_property
    def supported(self) -> Array:
        """N floats, NaN outside `objects` or without depth: whether it rests on a surface or another object."""
        return self._get_attribute("supported")

    @cached_property
    def split(self) -> Array:
        """N floats, NaN outside `objects`: the probability that the mask covers more than one object."""
        return self._get_attribute("split")

    def mask(self, index: int) -> Array:
        """Return the H x W bool mask of proposal `index`."""
        return self.membership[index].take(self.superpixels)

    def box_3d(self, index: int) -> BoundingBox3D | None:
        """Return the oriented box in metres, or None for a proposal that is not in `objects` or lacks depth.

        Raises:
            ValueError: The client was created without `depth=True`.
        """
        if self.objects_3d is None:
            raise ValueError("3D boxes need ProposalsClient(..., depth=True)")
        object_id = self.detections.detections[index].id
        return next((detection.bbox for detection in self.objects_3d.detections if detection.id == object_id), None)

    @property
    def cloud(self) -> Array:
        """H x W x 3 float32, metres, in the image's frame; NaN where depth is invalid."""
        if (message := self.cloud_message) is None:
            raise ValueError("points need ProposalsClient(..., depth=True, points=True)")
        return np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1)[..., :3]

    def points(self, index: int) -> Array:
        """Return the M x 3 points of `cloud` with valid depth under the mask of proposal `index`."""
        points = self.cloud[self.mask(index)]
        return points[np.isfinite(points[:, 2])]

    def _get_attribute(self, name: str) -> Array:
        if self.attributes is None:
            raise ValueError(f"{name} needs ProposalsClient(..., attributes=True) and a publisher of ~/attributes")
        values = np.full(len(self), np.nan)
        for index, detection in zip(self.objects, self.attributes.detections):
            values[index] = next(
                result.hypothesis.score for result in detection.results if result.hypothesis.class_id == name
            )
        return values


@dataclass(frozen=True)
class ReceivedSelections(_ReceivedDetections):
    """The K selections that answer one prompt, in the order of its boxes. Boxes that selected nothing are omitted."""

    labels: Array  # H x W uint16: k + 1 on selection k; where masks overlap, the smaller one
    selections_3d: Detection3DArray | None

    def mask(self, index: int) -> Array:
        """Return the H x W bool mask of selection `index`."""
        return self.labels == range(len(self))[index] + 1

    def box_3d(self, index: int) -> BoundingBox3D | None:
        """Return the oriented box in the image's frame, in metres, or None for a selection that lacks depth.

        Raises:
            ValueError: The client was created without `depth=True`.
        """
        if self.selections_3d is None:
            raise ValueError("3D boxes need SelectionClient(..., depth=True)")
        key = _get_label(self.detections.detections[index])
        keys_2d = [_get_label(detection) for detection in self.detections.detections]
        boxes = [detection.bbox for detection in self.selections_3d.detections if _get_label(detection) == key]
        # Selections with equal labels are matched by order, which is unambiguous only if each has a box.
        return boxes[keys_2d[:index].count(key)] if len(boxes) == keys_2d.count(key) else None


def _get_label(detection: Detection2D | Detection3D) -> tuple[str, str, float]:
    hypothesis = detection.results[0].hypothesis
    return detection.id, hypothesis.class_id, hypothesis.score
