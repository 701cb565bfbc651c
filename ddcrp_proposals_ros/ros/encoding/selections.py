"""Conversion of selections to ~/selections, ~/selection_labels and ~/selections_3d."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray, ObjectHypothesisWithPose

from .detections import create_result, set_box_2d, set_box_3d
from .images import create_image_message

if TYPE_CHECKING:
    from ...core.selection import Selection

SELECTION_TYPES: dict[str, Any] = {
    "selections": Detection2DArray,
    "selection_labels": Image,
    "selections_3d": Detection3DArray,
}


class LabelledSelection(NamedTuple):
    """A selection with the `id` and `results` of the detection that prompted it."""

    selection: "Selection"
    id: str
    results: Sequence[ObjectHypothesisWithPose] = ()

    def get_results(self) -> list[ObjectHypothesisWithPose]:
        """Consumers index `results[0]`, so the selection's own score stands in for an empty list."""
        return list(self.results) or [create_result("object", float(self.selection.score))]


def encode_selections(
    entries: Sequence[LabelledSelection],
    shape: tuple[int, ...],
    has_depth: bool,
    header: Header,
    topics: Collection[str],
) -> Iterator[tuple[str, Any]]:
    """Yield (topic name, message) for `topics`, for an H x W `shape`. ~/selections_3d needs `has_depth`."""
    if "selections" in topics:
        detections = [Detection2D(header=header, results=entry.get_results(), id=entry.id) for entry in entries]
        for detection, entry in zip(detections, entries):
            set_box_2d(detection, np.asarray(entry.selection.box).tolist())
        yield "selections", Detection2DArray(header=header, detections=detections)
    if "selection_labels" in topics:
        labels = _draw_labels(entries, shape)
        yield "selection_labels", create_image_message(labels, "16UC1", header)
    if "selections_3d" in topics and has_depth:
        yield "selections_3d", _create_detections_3d(entries, header)


def _draw_labels(entries: Sequence[LabelledSelection], shape: tuple[int, ...]) -> np.ndarray:
    """Where masks overlap, the one with the smaller box is on top, so that a contained object stays visible."""
    labels = np.zeros(shape, np.uint16)
    areas = [np.prod(entry.selection.box[2:] - entry.selection.box[:2]) for entry in entries]
    for index in np.argsort(areas, kind="stable")[::-1].tolist():
        mask = replace(entries[index].selection).mask  # the original would cache a full image per box
        np.copyto(labels, np.uint16(index + 1), where=mask)
    return labels


def _create_detections_3d(entries: Sequence[LabelledSelection], header: Header) -> Detection3DArray:
    detections = []
    for entry in entries:
        if (box := entry.selection.box_3d) is not None:
            results = [ObjectHypothesisWithPose(hypothesis=result.hypothesis) for result in entry.get_results()]
            detections.append(Detection3D(header=header, results=results, id=entry.id))
            set_box_3d(detections[-1], box)
    return Detection3DArray(header=header, detections=detections)
