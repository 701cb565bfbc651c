"""Classification of a recording's camera topics by their content."""

from enum import Enum, auto
from typing import Any

from ...ros.decoding.images import decode_depth
from ...ros.decoding.zstd_transport import is_zstd_image, read_zstd_header
from .recording import Recording
from .records import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, OUTPUT_NAMESPACE, Topic


class TopicKind(Enum):
    COLOR = auto()
    MONO = auto()  # used only where there is no colour topic: RGB-D cameras also publish infrared
    DEPTH = auto()
    MASK = auto()
    CAMERA_INFO = auto()
    OTHER = auto()


def classify_topics(recording: Recording) -> dict[Topic, TopicKind]:
    """Return the kind of each image and camera_info topic, sorted by name. The node's own outputs are omitted."""
    return {
        topic: _classify_topic(recording, topic)
        for topic in sorted(recording.message_counts)
        if topic.type in (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO) and OUTPUT_NAMESPACE not in topic.name
    }


def _classify_topic(recording: Recording, topic: Topic) -> TopicKind:
    if topic.type == CAMERA_INFO:
        return TopicKind.CAMERA_INFO
    if topic.base_name.endswith("/ignore_mask"):
        return TopicKind.MASK
    message = next(recording.read_messages(topic), None)
    # `ros2 bag record -a` subscribes to every transport of every image. One that cannot encode it sends no data.
    if message is None or (topic.type == COMPRESSED_IMAGE and not len(message.data)):
        return TopicKind.OTHER
    if topic.type == COMPRESSED_IMAGE and "compressedDepth" in message.format + topic.name:
        return TopicKind.DEPTH
    try:
        encoding = _get_encoding(message)
    except ValueError:
        return TopicKind.OTHER
    if encoding in ("16UC1", "32FC1", "64FC1") or (encoding == "mono16" and "depth" in topic.name.lower()):
        is_lossy = topic.type == COMPRESSED_IMAGE and "jpeg" in message.format
        return TopicKind.OTHER if is_lossy else TopicKind.DEPTH
    return TopicKind.MONO if encoding in ("mono8", "mono16", "8UC1") else TopicKind.COLOR


def _get_encoding(message: Any) -> str:
    """Return the encoding of the raw image, or "" if it is unknown but not that of a depth image."""
    if hasattr(message, "encoding"):
        return message.encoding
    if is_zstd_image(message):
        return read_zstd_header(message).encoding
    if ";" in message.format:
        return message.format.partition(";")[0]
    try:  # `format` names only the codec
        return "32FC1" if decode_depth(message).dtype.kind == "f" else "mono16"
    except ValueError:
        return ""
