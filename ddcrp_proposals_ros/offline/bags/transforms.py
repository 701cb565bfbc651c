"""The transforms of a recording."""

from collections.abc import Sequence
from contextlib import suppress

from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND
from ...ros.transforms import TransformBuffer
from .recording import Recording
from .records import Topic

_CACHE_DURATION = 30.0  # seconds; covers a camera's latency and the synchroniser's lookahead
_ROOT_SEARCH_DURATION = 10 * NANOSECONDS_PER_SECOND


def select_transform_topics(recording: Recording, image_topic: Topic) -> list[Topic]:
    """Return the `tf` and `tf_static` topics of the camera's robot.

    Robots in separate namespaces often have the same frame names. So if the topics are in several namespaces, only
    those that enclose `image_topic` are used.
    """
    topics = [topic for topic in recording.get_transform_topics() if topic.name.endswith(("/tf", "/tf_static"))]
    namespaces = {topic: topic.name.rpartition("/")[0] + "/" for topic in topics}
    if len(set(namespaces.values())) == 1:
        return topics
    return [topic for topic in topics if image_topic.name.startswith(namespaces[topic])]


def create_transform_buffer(recording: Recording, topics: Sequence[Topic]) -> TransformBuffer:
    """Return a buffer with the first static transform of each frame, however late it was recorded."""
    first_transforms: dict[str, object] = {}
    for topic in topics:
        for message in recording.read_messages(topic) if topic.is_latched else []:
            for transform in message.transforms:
                first_transforms.setdefault(transform.child_frame_id.lstrip("/"), transform)
    buffer = TransformBuffer(_CACHE_DURATION)
    for transform in first_transforms.values():
        buffer.add_transform(transform, is_static=True)
    return buffer


def find_root_frame(recording: Recording, topics: Sequence[Topic], frame_id: str, start: int) -> str:
    """Return the root of the tree that holds `frame_id`, in the 10 s from the first dynamic transform after `start`.

    Raises:
        ValueError: No transform has `frame_id` as its child.
    """
    buffer, stop = create_transform_buffer(recording, topics), None
    for record in recording.read_records([topic for topic in topics if not topic.is_latched], start):
        stop = stop or record.time + _ROOT_SEARCH_DURATION
        if record.time > stop:
            break
        with suppress(ValueError):
            buffer.add_message(record.deserialize(), is_static=False)
    if (root := buffer.find_root(frame_id)) is None:
        raise ValueError(f"{recording.path}: it has no transform on /tf or /tf_static for the frame '{frame_id}'")
    return root
