"""Conversion of 3D detections to RViz markers."""

import numpy as np
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from vision_msgs.msg import Detection3D
from visualization_msgs.msg import Marker, MarkerArray

from ...core.arrays import Array
from ...core.overlays import get_id_colours

_TEXT_HEIGHT = 0.03  # metres


def create_marker_array(
    objects: list[Detection3D], plane: Detection3D | None, header: Header, up: Array
) -> MarkerArray:
    """Return a cube and a caption per object, coloured as in the debug image, that replace the previous markers.

    Captions are offset along the unit vector `up`.
    """
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for detection in objects:
        object_id = int(detection.id)
        red, green, blue = (get_id_colours(np.array([object_id]))[0] / 255).tolist()
        markers.append(_create_cube(detection, "objects", object_id, ColorRGBA(r=red, g=green, b=blue, a=0.5)))
        markers.append(_create_caption(detection, object_id, up))
    if plane is not None:
        markers.append(_create_cube(plane, "support_plane", 0, ColorRGBA(r=0.6, g=0.6, b=0.6, a=0.3)))
    return MarkerArray(markers=markers)


def _create_cube(detection: Detection3D, namespace: str, marker_id: int, color: ColorRGBA) -> Marker:
    box = detection.bbox
    return Marker(
        header=detection.header,
        ns=namespace,
        id=marker_id,
        type=Marker.CUBE,
        pose=box.center,
        scale=box.size,
        color=color,
    )


def _create_caption(detection: Detection3D, object_id: int, up: Array) -> Marker:
    center, size = detection.bbox.center.position, detection.bbox.size
    x, y, z = (up * (max(size.x, size.y, size.z) / 2 + _TEXT_HEIGHT) + (center.x, center.y, center.z)).tolist()
    return Marker(
        header=detection.header,
        ns="captions",
        id=object_id,
        type=Marker.TEXT_VIEW_FACING,
        pose=Pose(position=Point(x=x, y=y, z=z)),
        scale=Vector3(z=_TEXT_HEIGHT),
        color=ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0),
        text=f"{object_id}:{detection.results[0].hypothesis.score:.2f}",
    )
