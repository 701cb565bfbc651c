"""The message of each output topic, for one frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3D, Detection3DArray
from visualization_msgs.msg import MarkerArray

from ...core.arrays import Array
from ...core.geometry.projection import compute_point_cloud
from ...core.overlays import draw_proposals
from ..config import NodeConfig
from ..poses import FramePoses
from .detections import DetectionPool
from .images import create_cloud_message, create_image_message, create_mask_message
from .markers import create_marker_array
from .object_ids import IdAssigner

if TYPE_CHECKING:
    from ...core.geometry.boxes import Box3D
    from ...core.proposals import Proposals

_IMAGE_UP = np.array([0.0, -1.0, 0.0])  # in an optical frame


@dataclass
class FrameMessages:
    """Each property is named after its topic and computed on first use. None means that nothing is published."""

    proposals: "Proposals"
    rgb: Array  # at the input resolution
    header: Header
    poses: FramePoses
    config: NodeConfig
    object_ids: dict[int, int]  # by proposal index, for `proposals.objects`
    mask_target: int | Array  # see `MaskTarget.update`
    id_assigner: IdAssigner
    pool: DetectionPool

    @cached_property
    def detections(self) -> Detection2DArray:
        detections = self.pool.fill_detections_2d(self.proposals, self.object_ids, self.header)
        return Detection2DArray(header=self.header, detections=detections)

    @property
    def superpixels(self) -> Image:
        return create_image_message(self.proposals.superpixels, "16UC1", self.header)

    @property
    def membership(self) -> Image:
        return create_mask_message(self.proposals.membership, self.header)

    @property
    def objects(self) -> Detection2DArray:
        detections = self.detections.detections
        return Detection2DArray(header=self.header, detections=[detections[index] for index in self.object_ids])

    @property
    def attributes(self) -> Detection2DArray:
        detections = self.pool.fill_attributes(self.proposals, self.object_ids, self.header)
        return Detection2DArray(header=self.header, detections=detections)

    @property
    def labels(self) -> Image:
        return create_image_message(self._id_image, "16UC1", self.header)

    @property
    def mask(self) -> Image:
        target = self.mask_target
        if isinstance(target, int):
            target = self._id_image == target if target else np.zeros(self.rgb.shape[:2], bool)
        return create_mask_message(target, self.header)

    @cached_property
    def objects_3d(self) -> Detection3DArray | None:
        if (header := self._header_3d) is None:
            return None
        detections: list[Detection3D] = []
        for index, object_id in self.object_ids.items():
            if (box := self.proposals.box_3d(index)) is not None:
                box = self._transform_box(self.id_assigner.align_box(index, box))
                score = float(self.proposals.scores[index])
                detections.append(
                    self.pool.fill_detection_3d(len(detections), box, "object", score, str(object_id), header)
                )
        return Detection3DArray(header=header, detections=detections)

    @cached_property
    def support_plane(self) -> Detection3D | None:
        if (header := self._header_3d) is None or (box := self.proposals.support_plane) is None:
            return None
        return self.pool.fill_detection_3d(-1, self._transform_box(box), "support_plane", 1.0, "", header)

    @property
    def points(self) -> PointCloud2 | None:
        if self.proposals.frame.depth is None:
            return None
        points = compute_point_cloud(self.proposals.frame, self.rgb.shape[:2])  # `proposals.cloud` would stay cached
        return create_cloud_message(points, self.rgb, self._id_image, self.header)

    @property
    def markers(self) -> MarkerArray | None:
        if self.objects_3d is None:
            return None
        up = _IMAGE_UP if self.poses.up is None else self.poses.up
        if self.poses.target is not None:
            up = self.poses.target[:3, :3] @ up
        return create_marker_array(self.objects_3d.detections, self.support_plane, self.objects_3d.header, up)

    @property
    def debug_image(self) -> Image:
        ids = np.fromiter(self.object_ids.values(), int)
        overlay = draw_proposals(self.proposals, style=self.config.debug_style, ids=ids, rgb=self.rgb)
        return create_image_message(overlay, "rgb8", self.header)

    @cached_property
    def _header_3d(self) -> Header | None:
        """The header of the boxes. None without depth, or without a transform to `target_frame`."""
        if self.proposals.frame.depth is None or (self.config.target_frame and self.poses.target is None):
            return None
        return Header(stamp=self.header.stamp, frame_id=self.config.target_frame.lstrip("/") or self.header.frame_id)

    @cached_property
    def _id_image(self) -> Array:
        ids = np.fromiter(self.object_ids.values(), np.uint16)
        return (ids @ self.proposals.membership[list(self.object_ids)]).take(self.proposals.superpixels)

    def _transform_box(self, box: "Box3D") -> "Box3D":
        return box if self.poses.target is None else box.transform(self.poses.target)
