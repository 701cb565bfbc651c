"""Matching each recorded colour image with its depth image, camera_info, ignore mask and poses."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ...ros.config import NodeConfig
from ...ros.decoding.frames import CameraMessages
from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND, find_nearest, get_stamp
from ...ros.poses import NO_POSES, FramePoses, lookup_poses
from .camera_topics import CameraTopics
from .recording import Recording
from .records import CAMERA_INFO, MAX_TIME, Record, Topic
from .transforms import create_transform_buffer, select_transform_topics

MAX_DELAY = 5 * NANOSECONDS_PER_SECOND  # between the recording times of the messages of one frame
_MAX_IMAGE_REORDERING = NANOSECONDS_PER_SECOND // 4
_MAX_QUEUE_SIZE = 256 << 20  # bytes; 5 s of 640x480 rgb8 at 30 Hz take half of that


class SynchronizedFrame(NamedTuple):
    time: int  # when the colour image was recorded
    messages: CameraMessages | ValueError  # or why the colour image is unreadable
    poses: FramePoses = NO_POSES


class _Entry(NamedTuple):
    time: int
    stamp: int
    value: Any
    size: int  # bytes


class _Queue(deque[_Entry]):
    """Messages in recording order, with their total size."""

    size = 0

    def push(self, entry: _Entry) -> None:
        self.append(entry)
        self.size += entry.size

    def pop_oldest(self) -> _Entry:
        self.size -= self[0].size
        return self.popleft()

    def is_overfull(self, time: int) -> bool:
        """Return whether the oldest entry must be removed, now that a message recorded at `time` has been read."""
        return bool(self) and (self[0].time < time - MAX_DELAY or self.size > _MAX_QUEUE_SIZE)

    def find_match(self, image: _Entry, tolerance: float) -> Any:
        """Return the message nearest in stamp, or None."""
        # Stamps repeat where a driver sets none or a looping bag was recorded. The nearest recording time then wins.
        entries = sorted(self, key=lambda entry: -abs(entry.time - image.time))
        match = find_nearest(image.stamp, entries, tolerance, key=lambda entry: entry.stamp)
        return match.value if match else None


class RecordingSynchronizer:
    """Reads a camera's topics in one pass and in bounded memory. Unlike the node, it drops no frame.

    Attributes:
        transform_topics: The topics that the poses come from.
        unreadable_counts: The number of unreadable messages on each topic but the colour image's.
    """

    def __init__(self, recording: Recording, topics: CameraTopics, config: NodeConfig) -> None:
        self._recording, self._topics, self._config = recording, topics, config
        self._rectification = topics.get_rectification(config.image_geometry)
        needs_poses = config.target_frame or config.fixed_frame
        self.transform_topics = select_transform_topics(recording, topics.image) if needs_poses else []
        self._transforms = create_transform_buffer(recording, self.transform_topics)
        self._oldest_poses: FramePoses | None = None  # of the oldest image, once every lookup has succeeded
        self._images = _Queue()
        self._queues = {topic: _Queue() for topic in (topics.depth, topics.camera_info) if topic}
        self._latched_topics = {
            field: topic for field, topic in topics.to_dict().items() if field not in ("image", "depth")
        }
        # A recorder often receives the first image before the first camera_info.
        self._latest_messages: dict[Topic, Any] = {
            topic: next(recording.read_messages(topic), None) if topic.type == CAMERA_INFO else None
            for topic in self._latched_topics.values()
        }
        self.unreadable_counts: Counter[Topic] = Counter()

    def read_frames(self, start: int, stop: int) -> Iterator[SynchronizedFrame]:
        """Yield the frames whose colour image was recorded at `start` <= time < `stop`, in recording order."""
        topics = [*self._topics.to_dict().values(), *self.transform_topics]
        for record in self._recording.read_with_latched(
            topics, max(0, start - MAX_DELAY), min(MAX_TIME, stop + MAX_DELAY)
        ):
            if record.topic != self._topics.image:
                self._add_message(record)
            elif start <= record.time < stop:
                self._add_image(record)
            while self._images and (self._is_complete(self._images[0]) or self._images.is_overfull(record.time)):
                yield self._pop_frame()
            for queue in self._queues.values():
                while queue.is_overfull(self._images[0].time if self._images else record.time):
                    queue.pop_oldest()
        while self._images:
            yield self._pop_frame()

    def _add_image(self, record: Record) -> None:
        try:
            image = record.deserialize()
        except ValueError as error:
            self._images.push(_Entry(record.time, 0, error, 0))
            return
        latched = {field: self._latest_messages[topic] for field, topic in self._latched_topics.items()}
        messages = CameraMessages(image, **latched, **self._rectification)
        self._images.push(_Entry(record.time, get_stamp(image), messages, len(record.data)))

    def _add_message(self, record: Record) -> None:
        try:
            message = record.deserialize()
        except ValueError:
            self.unreadable_counts[record.topic] += 1
            return
        if record.topic in self.transform_topics:
            self._transforms.add_message(message, is_static=record.topic.is_latched)
        if record.topic in self._queues:
            self._queues[record.topic].push(_Entry(record.time, get_stamp(message), message, len(record.data)))
        if record.topic in self._latest_messages:
            self._latest_messages[record.topic] = message

    def _is_complete(self, image: _Entry) -> bool:
        """Return whether the oldest image has its poses, and no nearer depth image can follow."""
        if isinstance(image.value, ValueError):
            return True
        if self._oldest_poses is None:
            poses = lookup_poses(self._transforms, image.value.image.header, self._config)
            if poses.problems:
                return False
            self._oldest_poses = poses
        if not self._topics.depth:
            return True
        depths = self._queues[self._topics.depth]
        return bool(depths) and depths[-1].time >= image.time and depths[-1].stamp >= image.stamp

    def _pop_frame(self) -> SynchronizedFrame:
        image, poses = self._images.pop_oldest(), self._oldest_poses
        messages, self._oldest_poses = image.value, None
        if isinstance(messages, ValueError):
            return SynchronizedFrame(image.time, messages)
        if self._topics.depth and self._topics.camera_info:
            depths, tolerance = self._queues[self._topics.depth], self._config.sync_tolerance
            # A zoom lens changes the calibration, whose message may be recorded after its image.
            camera_info = self._queues[self._topics.camera_info].find_match(image, 0) or messages.camera_info
            messages = replace(messages, depth=depths.find_match(image, tolerance), camera_info=camera_info)
            min_stamp = image.stamp - round(tolerance * NANOSECONDS_PER_SECOND) - _MAX_IMAGE_REORDERING
            while depths and depths[0].stamp < min_stamp and depths[0].time < image.time:
                depths.pop_oldest()
        poses = poses or lookup_poses(self._transforms, messages.image.header, self._config)
        return SynchronizedFrame(image.time, messages, poses)
