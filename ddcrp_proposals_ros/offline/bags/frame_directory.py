"""A directory of image files as the `Recording` of a camera driver."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from ...core.arrays import Array
from ...core.geometry.camera import CalibrationError, CameraModel
from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND
from ...ros.encoding.images import create_image_message
from ..io.poses import WORLD_FRAME
from ..io.sequences import ImageFrame
from .camera_topics import CameraTopics
from .recording import Recording
from .records import CAMERA_INFO, IMAGE, MAX_TIME, TF_MESSAGE, Record, Topic
from .serialization import serialize_message

TF_TOPIC = Topic("/tf", TF_MESSAGE)
# The names of the RealSense driver.
OPTICAL_FRAME = "camera_color_optical_frame"
DIRECTORY_TOPICS = CameraTopics(
    Topic("/camera/color/image_raw", IMAGE),
    Topic("/camera/aligned_depth_to_color/image_raw", IMAGE),
    Topic("/camera/color/camera_info", CAMERA_INFO),
    Topic("/camera/aligned_depth_to_color/camera_info", CAMERA_INFO),
)


class FrameDirectory(Recording):
    """Frame k has the stamp and recording time `start_time` + k / `fps`. An unreadable frame is one invalid record.

    Raises:
        ValueError: poses.txt is malformed.
    """

    def __init__(self, path: Path, frames: Sequence[ImageFrame], fps: float) -> None:
        super().__init__(path)
        self._frames = frames
        self._fps = fps
        self.start_time = NANOSECONDS_PER_SECOND  # not 0, which tf2 reads as "latest"
        has_depth = any(frame.depth_path for frame in frames)
        self.topics = DIRECTORY_TOPICS if has_depth else DIRECTORY_TOPICS._replace(depth=None, depth_info=None)
        self.message_counts = Counter(dict.fromkeys(self.topics.to_dict().values(), len(frames)))
        if pose_count := sum(frame.pose_file.get_pose(frame.name) is not None for frame in frames if frame.pose_file):
            self.message_counts[TF_TOPIC] = pose_count
        if frames[0].pose_file and pose_count < len(frames):
            self.add_warning(f"{path}: poses.txt has no pose for {len(frames) - pose_count} of {len(frames)} frames")

    def get_frame_time(self, index: int) -> int:
        """Return the stamp of frame `index` in nanoseconds. A multiple of a rounded period would drift."""
        return self.start_time + round(index * NANOSECONDS_PER_SECOND / self._fps)

    def read_records(self, topics: Collection[Topic], start: int = 0, stop: int = MAX_TIME) -> Iterator[Record]:
        for index, frame in enumerate(self._frames if topics else []):
            time = self.get_frame_time(index)
            if not start <= time < stop:
                continue
            try:
                messages = self._create_messages(frame, Time(nanoseconds=time).to_msg())
            except (ValueError, OSError) as error:
                if self.topics.image in topics:
                    yield Record(self.topics.image, time, b"", error=str(error))
                continue
            for topic, message in messages.items():
                if topic in topics:
                    yield Record(topic, time, serialize_message(message, topic.type))

    def _create_messages(self, frame: ImageFrame, stamp: Any) -> dict[Any, Any]:
        """Return a frame's messages by topic. The colour image is last, so that the others precede it."""
        rgb, depth, pose = frame.rgb(), frame.read_depth(), frame.camera_pose
        # In the usual frame, tf2 would interpolate a pose that poses.txt omits, however far apart the frames are.
        is_unposed = pose is None and TF_TOPIC in self.message_counts
        header = Header(stamp=stamp, frame_id=f"{OPTICAL_FRAME}_without_pose" if is_unposed else OPTICAL_FRAME)
        try:
            camera = frame.get_camera_model((rgb.shape[1], rgb.shape[0]))
        except CalibrationError as error:
            camera = None
            self.add_warning(f"{self.path}: {error}")
        messages = {self.topics.camera_info: _create_camera_info(camera, rgb.shape, header)}
        if pose is not None:
            messages[TF_TOPIC] = _create_tf_message(pose, header)
        if depth is not None:
            messages[self.topics.depth_info] = _create_camera_info(camera, depth.shape, header)
            messages[self.topics.depth] = create_image_message(
                depth, "32FC1" if depth.dtype.kind == "f" else "16UC1", header
            )
        return messages | {self.topics.image: create_image_message(rgb, "rgb8", header)}


def _create_camera_info(camera: CameraModel | None, shape: tuple[int, ...], header: Header) -> CameraInfo:
    """Without a camera model the matrices are zero, which denotes an uncalibrated camera."""
    info = CameraInfo(header=header, width=shape[1], height=shape[0])
    if camera:
        fx, fy, cx, cy = camera.stretch((info.width, info.height)).intrinsics
        info.distortion_model, info.d = camera.distortion_model, list(camera.distortion) or [0.0] * 5
        info.k = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
        info.r = np.eye(3).ravel()
        info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return info


def _create_tf_message(pose: Array, header: Header) -> Any:
    stamped = TransformStamped(header=Header(stamp=header.stamp, frame_id=WORLD_FRAME), child_frame_id=header.frame_id)
    translation, rotation = stamped.transform.translation, stamped.transform.rotation
    translation.x, translation.y, translation.z = pose[:3, 3].tolist()
    rotation.x, rotation.y, rotation.z, rotation.w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    return TF_TOPIC.message_class(transforms=[stamped])
