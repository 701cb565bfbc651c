"""The records that `ddcrp play` publishes, from a bag or from a frame directory."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..io.sequences import ImageFrame
from .camera_topics import CameraTopics
from .frame_directory import FrameDirectory
from .recording import Recording
from .records import Record, Topic
from .selection import FULL_RANGE, TimeRange
from .topic_kinds import TopicKind, classify_topics

ErrorCallback = Callable[[Exception], None]


class Playlist(NamedTuple):
    topics: list[Topic]
    image_topics: list[Topic]  # those whose messages count as frames
    frame_count: int | None
    read_records: Callable[[ErrorCallback], Iterator[Record]]  # one pass; the callback gets each unreadable message
    warnings: list[str]  # of the recording; reading may add lines


def create_bag_playlist(
    recording: Recording, camera: CameraTopics | None, include_depth: bool, time_range: TimeRange
) -> Playlist:
    """Return the transforms and the topics of `camera`, or of all cameras if it is None.

    Raises:
        ValueError: The recording has no colour or mono images.
    """
    if camera:
        topics, image_topics = sorted(set(camera.to_dict().values())), [camera.image]
    else:
        kinds = classify_topics(recording)
        topics = [topic for topic in kinds if include_depth or kinds[topic] is not TopicKind.DEPTH]
        image_topics = [topic for topic in kinds if kinds[topic] in (TopicKind.COLOR, TopicKind.MONO)]
    if not image_topics:
        raise ValueError(f"{recording.path}: it has no colour or mono images")
    topics += recording.get_transform_topics()

    def read_records(on_error: ErrorCallback) -> Iterator[Record]:
        for record in recording.read_with_latched(topics, *recording.get_time_bounds(time_range)):
            try:
                yield Record(record.topic, record.time, record.to_cdr())
            except ValueError as error:
                on_error(error)

    frame_count = sum(recording.message_counts[topic] for topic in image_topics)
    return Playlist(
        topics, image_topics, frame_count if time_range == FULL_RANGE else None, read_records, recording.warnings
    )


def create_directory_playlist(frames: Sequence[ImageFrame], fps: float, time_range: TimeRange) -> Playlist:
    """Return a playlist whose stamps start at the current time and keep increasing over passes, as a camera's do."""
    start, end = time_range
    frames = [frame for index, frame in enumerate(frames) if start <= index / fps < (end or float("inf"))]
    if not frames:
        raise ValueError("there is no frame between --start and --end")
    directory = FrameDirectory(frames[0].path.parent, frames, fps)
    playlist = create_bag_playlist(directory, directory.topics, True, FULL_RANGE)

    def read_records(on_error: ErrorCallback) -> Iterator[Record]:
        directory.start_time = max(directory.get_frame_time(len(frames)), time.time_ns())
        return playlist.read_records(on_error)

    return playlist._replace(read_records=read_records)
