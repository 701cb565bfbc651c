"""A Rerun recording of the camera, the masks and the scene map."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.overlays import get_id_colours

if TYPE_CHECKING:
    from ...core.mapping import SceneObject
    from ...core.proposals import Proposals

_JPEG_QUALITY = 85
_POINT_RADIUS = 0.002  # metres
_IMAGE_PLANE_DISTANCE = 0.2  # metres


class RerunWriter:
    """Logs frames under world/camera and objects under world/objects/ID. See `open_rerun_writer`."""

    def __init__(self, rerun: Any, recording: Any) -> None:
        self._rerun, self._recording = rerun, recording
        self._logged_objects: dict[int, SceneObject] = {}
        self._annotated_ids: set[int] = set()
        self._frame_count = 0
        self._first_stamp = 0.0
        recording.log("world", rerun.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)

    def add_frame(
        self, stamp: float, proposals: "Proposals", pose: Array, object_ids: Array, objects: Sequence["SceneObject"]
    ) -> None:
        """Log one frame, and the objects that changed.

        Args:
            stamp: In seconds.
            proposals: The frame's proposals, computed with intrinsics.
            pose: 4 x 4, from the optical frame to the fixed frame.
            object_ids: The result of `SceneMap.update`.
            objects: `SceneMap.objects` after the update.
        """
        if not self._frame_count:
            self._first_stamp = stamp
        self._recording.set_time("frame", sequence=self._frame_count)
        self._recording.set_time("time", duration=stamp - self._first_stamp)
        self._frame_count += 1
        self._log_camera(proposals, pose)
        self._log_masks(proposals, object_ids)
        self._log_objects(objects)

    def _log_camera(self, proposals: "Proposals", pose: Array) -> None:
        rerun, log, frame = self._rerun, self._recording.log, proposals.frame
        assert frame.intrinsics
        fx, fy, cx, cy = frame.intrinsics
        log("world/camera", rerun.Transform3D(translation=pose[:3, 3], mat3x3=pose[:3, :3]))
        pinhole = rerun.Pinhole(
            focal_length=(fx, fy), principal_point=(cx, cy), resolution=frame.shape[::-1],
            image_plane_distance=_IMAGE_PLANE_DISTANCE,
        )  # fmt: skip
        log("world/camera/image", pinhole)
        bgr = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        log("world/camera/image/rgb", rerun.EncodedImage(contents=jpeg, media_type="image/jpeg"))

    def _log_masks(self, proposals: "Proposals", object_ids: Array) -> None:
        rerun, log = self._rerun, self._recording.log
        if (ids := set(object_ids.tolist()) - {0}) != self._annotated_ids:
            self._annotated_ids = ids
            colours = get_id_colours(np.array(sorted(ids), int)).tolist()
            classes = [(object_id, str(object_id), colour) for object_id, colour in zip(sorted(ids), colours)]
            log("world/camera/image/masks", rerun.AnnotationContext([(0, "background", (0, 0, 0, 0)), *classes]))
        superpixel_ids = (object_ids @ proposals.membership[proposals.objects]).astype(np.uint16)
        log("world/camera/image/masks", rerun.SegmentationImage(superpixel_ids[proposals.working_superpixels]))

    def _log_objects(self, objects: Sequence["SceneObject"]) -> None:
        rerun, log = self._rerun, self._recording.log
        current_objects = {scene_object.id: scene_object for scene_object in objects}
        for object_id in self._logged_objects.keys() - current_objects.keys():
            log(f"world/objects/{object_id}", rerun.Clear(recursive=True))
        for object_id, scene_object in current_objects.items():
            if self._logged_objects.get(object_id) is scene_object:  # snapshots are replaced when they change
                continue
            box = scene_object.box
            boxes = rerun.Boxes3D(
                centers=[box.center], sizes=[box.size], quaternions=[rerun.Quaternion(xyzw=box.quaternion)],
                colors=get_id_colours(np.array([object_id])), labels=[f"{object_id}: {scene_object.score:.2f}"],
            )  # fmt: skip
            log(f"world/objects/{object_id}/box", boxes)
            points = rerun.Points3D(scene_object.points, colors=scene_object.colours, radii=_POINT_RADIUS)
            log(f"world/objects/{object_id}/points", points)
        self._logged_objects = current_objects


@contextmanager
def open_rerun_writer(path: Path) -> Iterator[RerunWriter]:
    """Stream a recording to an .rrd file. Raise ValueError if the Rerun SDK is not installed."""
    try:
        import rerun
    except ImportError:
        raise ValueError("--rerun needs the Rerun SDK: install the `rerun` extra (pip install rerun-sdk)") from None
    recording = rerun.RecordingStream("ddcrp_scene")
    recording.save(path)
    try:
        yield RerunWriter(rerun, recording)
    finally:
        recording.disconnect()  # flushes and closes the file
