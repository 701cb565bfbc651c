"""Writing a rosbag2 directory that Humble and every later distribution can open."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from .records import Topic, get_ros2_typestore
from .recovery.streams import zstd

WriteFunction = Callable[[Topic, int, bytes], None]  # topic, recording time in nanoseconds, CDR data

_ZSTD_LEVEL = 2  # 20% faster than rosbags' level 3, for files up to 3% larger
_INFINITE_DURATION = QosTime(0, 0)
_LATCHED_QOS = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _INFINITE_DURATION, _INFINITE_DURATION, QosLiveliness.AUTOMATIC, _INFINITE_DURATION, False,
)  # fmt: skip


@contextmanager
def open_bag_writer(
    directory: Path, topics: Iterable[Topic], custom_data: Mapping[str, str]
) -> Iterator[WriteFunction]:
    """Create `directory` and yield a function that writes one message. `custom_data` goes into metadata.yaml."""
    writer = Writer(directory, version=8, storage_plugin=StoragePlugin.MCAP)  # Humble cannot parse version 9's QoS
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)  # per chunk, so the file stays seekable
    for key, value in custom_data.items():
        writer.set_custom_data(key, value)
    with writer:
        cast(McapWriter, writer.storage).compressor = partial(zstd.compress, level=_ZSTD_LEVEL)
        connections = {
            # Without a profile, `ros2 bag play` publishes reliable and volatile, as the node does.
            topic: writer.add_connection(
                *topic, typestore=get_ros2_typestore(), offered_qos_profiles=[_LATCHED_QOS] if topic.is_latched else []
            )
            for topic in topics
        }
        yield lambda topic, time, data: writer.write(connections[topic], time, data)
