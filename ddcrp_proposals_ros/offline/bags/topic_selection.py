"""Selection of one camera's topics from a recording."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from posixpath import commonpath
from typing import Any

from ...ros.decoding.camera import NotRegisteredError, get_camera_info_topic
from ...ros.decoding.frames import CameraMessages, decode_frame
from .camera_topics import CameraTopics
from .recording import Recording
from .records import TRANSPORTS, Topic
from .selection import TopicNames
from .topic_kinds import TopicKind, classify_topics

_MAX_DECODE_ATTEMPTS = 30
_MIN_MESSAGE_FRACTION = 0.9  # of the count of an image's most complete transport


def select_camera_topics(recording: Recording, use_depth: bool, names: TopicNames, image_geometry: str) -> CameraTopics:
    """Return the topics that `names` gives, and select the others by content and name.

    Raises:
        ValueError: A topic is missing or ambiguous, or depth is not registered. The message lists the candidates.
    """
    if not use_depth and names.depth:
        raise ValueError("--depth-topic needs --use-depth")
    try:
        return _select_camera_topics(recording, use_depth, names, image_geometry)
    except ValueError as error:
        raise ValueError(f"{recording.path}: {error}") from None


def _select_camera_topics(
    recording: Recording, use_depth: bool, names: TopicNames, image_geometry: str
) -> CameraTopics:
    kinds = classify_topics(recording)
    by_kind = _group_by_kind(kinds, recording.message_counts)
    infos = by_kind[TopicKind.CAMERA_INFO]
    images = [topic for topic in kinds if topic not in infos]
    if not images:
        raise ValueError("it has no topic with camera images")
    colors = by_kind[TopicKind.COLOR] or by_kind[TopicKind.MONO]
    image = _require_one("--image-topic", _resolve_name(names.image, images, colors), images)
    masks = _resolve_name(names.ignore_mask, images, by_kind[TopicKind.MASK])
    mask = _require_one("--ignore-mask-topic", masks, images) if masks else None
    color_infos = _resolve_name(names.camera_info, infos, _find_camera_infos(image, infos, images))
    if not use_depth:
        return CameraTopics(image, None, _get_if_unique(color_infos), None, mask)

    depths = _resolve_name(names.depth, images, by_kind[TopicKind.DEPTH])
    if not depths:
        raise ValueError(f"there is no depth among {_format_names(images)}; pass --depth-topic or --no-use-depth")
    info = _require_one("--camera-info-topic", color_infos, infos)
    cameras = {
        depth: CameraTopics(image, depth, info, _get_if_unique(_find_camera_infos(depth, infos, images)), mask)
        for depth in depths
    }
    errors = {depth: _find_registration_error(recording, camera, image_geometry) for depth, camera in cameras.items()}
    if all(errors.values()):
        raise ValueError("; ".join(f"{depth.name}: {error}" for depth, error in errors.items()))
    return cameras[_require_one("--depth-topic", [depth for depth in depths if not errors[depth]], images)]


def _group_by_kind(kinds: dict[Topic, TopicKind], message_counts: Mapping[Topic, int]) -> dict[TopicKind, list[Topic]]:
    """Keep one transport per image: the first in `TRANSPORTS` on which the recorder did not drop many messages."""
    transports = defaultdict(list)
    for topic, kind in kinds.items():
        transports[kind, topic.base_name].append(topic)
    by_kind = defaultdict(list)
    for (kind, _), topics in transports.items():
        min_count = _MIN_MESSAGE_FRACTION * max(message_counts[topic] for topic in topics) - 1
        complete_topics = (topic for topic in topics if message_counts[topic] >= min_count)
        by_kind[kind].append(min(complete_topics, key=lambda topic: TRANSPORTS.index(topic.transport)))
    return by_kind


def _resolve_name(name: str | None, available: list[Topic], defaults: list[Topic]) -> list[Topic]:
    """Return the topics that match `name`, which may omit the transport, or `defaults` without a name."""
    if not name:
        return defaults
    absolute_name = "/" + name.strip("/")
    for matches in (
        [topic for topic in available if topic.name == absolute_name],
        [topic for topic in defaults if topic.base_name == absolute_name],
        [topic for topic in available if topic.base_name == absolute_name],
    ):
        if matches:
            return matches
    raise ValueError(f"{name} is not among the topics of its type ({_format_names(available)})")


def _require_one(option: str, candidates: list[Topic], available: list[Topic]) -> Topic:
    if len(candidates) > 1:
        raise ValueError(f"several topics match ({_format_names(candidates)}); choose one with {option}")
    if not candidates:
        raise ValueError(f"no topic was detected for {option}; the candidates are: {_format_names(available)}")
    return candidates[0]


def _get_if_unique(candidates: list[Topic]) -> Topic | None:
    return candidates[0] if len(candidates) == 1 else None


def _find_camera_infos(image: Topic, infos: list[Topic], images: list[Topic]) -> list[Topic]:
    """Return the sibling camera_info of `image`, or else those that share no longer prefix with another image."""
    siblings = [info for info in infos if info.name == get_camera_info_topic(image.base_name)]
    return siblings or [
        info
        for info in infos
        if all(_get_common_prefix_length(info, image) >= _get_common_prefix_length(info, other) for other in images)
    ]


def _get_common_prefix_length(first: Topic, second: Topic) -> int:
    return len(commonpath([first.name, second.name]))


def _find_registration_error(
    recording: Recording, camera: CameraTopics, image_geometry: str
) -> NotRegisteredError | None:
    """Apply the node's registration checks to the first message of each topic."""
    messages: dict[str, Any] = {
        field: next(recording.read_messages(topic), None) for field, topic in camera.to_dict().items()
    }
    messages |= camera.get_rectification(image_geometry)
    for image in islice(recording.read_messages(camera.image), _MAX_DECODE_ATTEMPTS):
        try:
            problems = decode_frame(CameraMessages(**messages | {"image": image})).problems
        except ValueError:
            continue
        return next((problem for problem in problems if isinstance(problem, NotRegisteredError)), None)
    return None


def _format_names(topics: list[Topic]) -> str:
    return ", ".join(topic.name for topic in topics) or "none"
