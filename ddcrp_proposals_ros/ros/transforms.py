"""A transform buffer with tf2's semantics. Does not import ROS, so that it serves recordings as well as the node."""

import math
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from .decoding.timestamps import NANOSECONDS_PER_SECOND, get_stamp

MAX_FRAME_COUNT = 2000  # beyond it, the least recently updated dynamic frame is dropped
MAX_SAMPLE_COUNT = 10_000  # per frame: 10 s at 1 kHz
_MAX_REORDERING = NANOSECONDS_PER_SECOND  # a stamp further behind its predecessor means that time jumped back
_QUATERNION_TOLERANCE = 0.01  # on the squared norm, as in tf2
_MAX_LISTED_FRAMES = 8


class TransformError(ValueError):
    """No transform is available between two frames. The message names both."""

    def __init__(self, target_frame: str, source_frame: str, cause: str) -> None:
        # The stamp is omitted, so that callers can count and throttle equal messages.
        super().__init__(f"no transform from '{source_frame}' to '{target_frame}': {cause}")


class _Sample(NamedTuple):
    stamp: int
    parent: str
    translation: tuple[float, ...]
    quaternion: tuple[float, ...]  # x, y, z, w


@dataclass
class _History:
    """The transforms from one frame to its parent, by ascending stamp."""

    is_static: bool
    samples: list[_Sample] = field(default_factory=list)
    update_index: int = 0  # the buffer's update count at the last insertion
    jump_index: int = 0  # the same, at the last backward jump in time


class _Edge(NamedTuple):
    """The samples on either side of a stamp."""

    before: _Sample
    after: _Sample
    history: _History


class TransformBuffer:
    """The recent history of a transform tree. Thread-safe.

    Each edge is interpolated at the requested stamp (linear and slerp) and never extrapolated. Leading slashes are
    stripped. Unlike in tf2, stamp 0 does not mean "latest": that pose may not be the one of the image.

    Args:
        cache_duration: Seconds of history per frame.
    """

    def __init__(self, cache_duration: float = 10.0) -> None:
        self._cache_duration = round(cache_duration * NANOSECONDS_PER_SECOND)
        self._histories: dict[str, _History] = {}  # by child frame, least recently updated first
        self._invalid_frame = ""  # the child frame of the last rejected transform
        self._update_count = 0
        self._jump_index = 0  # the update count at the last backward jump in time
        self._lock = threading.Lock()

    def add_message(self, message: Any, is_static: bool) -> None:
        """Insert every transform of a `tf2_msgs/TFMessage`."""
        for transform in message.transforms:
            self.add_transform(transform, is_static)

    def add_transform(self, transform: Any, is_static: bool) -> None:
        """Insert a `geometry_msgs/TransformStamped`. As in tf2, a non-finite or unnormalised one is ignored."""
        parent, child = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
        offset, rotation = transform.transform.translation, transform.transform.rotation
        sample = _Sample(
            get_stamp(transform),
            parent,
            (offset.x, offset.y, offset.z),
            (rotation.x, rotation.y, rotation.z, rotation.w),
        )
        is_normalized = abs(math.hypot(*sample.quaternion) ** 2 - 1) < _QUATERNION_TOLERANCE
        with self._lock:
            if parent and child and parent != child and is_normalized and math.isfinite(sum(sample.translation)):
                self._insert(child, sample, is_static)
            else:
                self._invalid_frame = child

    def lookup(self, target_frame: str, source_frame: str, stamp: int) -> Array:
        """Return the 4 x 4 matrix that maps points in `source_frame` to `target_frame` at `stamp` (nanoseconds).

        Raises:
            TransformError: The frames are not connected at that stamp.
        """
        target_frame, source_frame = target_frame.lstrip("/"), source_frame.lstrip("/")
        with self._lock:
            source_frames, source_edges, source_cause = self._find_ancestors(source_frame, stamp)
            target_frames, target_edges, target_cause = self._find_ancestors(target_frame, stamp)
            ancestor = next((frame for frame in source_frames if frame in target_frames), None)
            if ancestor is None:
                cause = source_cause or target_cause or self._describe_disconnection(source_frames, target_frames)
                raise TransformError(target_frame, source_frame, cause)
            source_edges = source_edges[: source_frames.index(ancestor)]
            target_edges = target_edges[: target_frames.index(ancestor)]
            histories = [edge.history for edge in source_edges + target_edges if not edge.history.is_static]
            if any(first.update_index < second.jump_index for first in histories for second in histories):
                cause = "time jumped back, and not every transform between them has been published since"
                raise TransformError(target_frame, source_frame, cause)
        return np.linalg.solve(_compose_edges(target_edges, stamp), _compose_edges(source_edges, stamp))

    def find_root(self, frame: str) -> str | None:
        """Return the root of the tree that holds `frame`, by the newest transforms, or None if it has no parent."""
        frames = [frame.lstrip("/")]
        with self._lock:
            while (history := self._histories.get(frames[-1])) and history.samples[-1].parent not in frames:
                frames.append(history.samples[-1].parent)
        return frames[-1] if len(frames) > 1 else None

    def _insert(self, child: str, sample: _Sample, is_static: bool) -> None:
        self._update_count += 1
        history = self._histories.pop(child, None)
        if history is None or is_static or history.is_static:
            history = _History(is_static)
        self._histories[child] = history
        samples = history.samples
        if samples and sample.stamp < samples[-1].stamp - _MAX_REORDERING:
            samples.clear()  # only this frame's: two publishers of one frame must not erase the whole tree
            if history.update_index >= self._jump_index:  # otherwise another frame has revealed this jump
                self._jump_index = self._update_count
            history.jump_index = self._jump_index
        history.update_index = self._update_count
        if samples:
            expired_count = _find_index(samples, samples[-1].stamp - self._cache_duration)
            del samples[: max(expired_count, len(samples) + 1 - MAX_SAMPLE_COUNT)]
        index = _find_index(samples, sample.stamp)
        is_duplicate = index < len(samples) and samples[index].stamp == sample.stamp
        samples[index : index + is_duplicate] = [sample]
        if len(self._histories) > MAX_FRAME_COUNT:
            dynamic_frames = (frame for frame, other in self._histories.items() if not other.is_static)
            del self._histories[next(dynamic_frames, next(iter(self._histories)))]

    def _find_ancestors(self, frame: str, stamp: int) -> tuple[list[str], list[_Edge], str]:
        """Return `frame` and its ancestors, the edges between them, and why the path ends if not at a root."""
        frames = [frame]
        edges: list[_Edge] = []
        while history := self._histories.get(frame):
            samples = history.samples
            if history.is_static:
                before = after = samples[0]
            elif samples[0].stamp <= stamp <= samples[-1].stamp:
                index = _find_index(samples, stamp)
                before, after = samples[index - (samples[index].stamp > stamp)], samples[index]
            else:
                relation = "later than the newest" if stamp > samples[-1].stamp else "earlier than the oldest"
                return frames, edges, f"the stamp is {relation} transform from '{frame}' to '{samples[-1].parent}'"
            frame = before.parent
            if frame in frames:
                return frames, edges, f"the transform tree has a loop through '{frame}'"
            frames.append(frame)
            edges.append(_Edge(before, after if after.parent == frame else before, history))
        return frames, edges, ""

    def _describe_disconnection(self, source_frames: list[str], target_frames: list[str]) -> str:
        if self._invalid_frame and self._invalid_frame in (source_frames[-1], target_frames[-1]):
            return f"the transform of '{self._invalid_frame}' is invalid (not finite, or no unit quaternion)"
        if not self._histories:
            return "no transform has been received"
        roots = {history.samples[-1].parent for history in self._histories.values()} - self._histories.keys()
        for frame in (source_frames[-1], target_frames[-1]):
            if frame not in roots:
                return f"frame '{frame}' is unknown (tree roots: {', '.join(sorted(roots)[:_MAX_LISTED_FRAMES])})"
        return f"they are in separate trees, with the roots '{source_frames[-1]}' and '{target_frames[-1]}'"


def _find_index(samples: list[_Sample], stamp: int) -> int:
    """Return the index of the first sample at or after `stamp`."""
    return bisect_left(samples, (stamp,))


def _compose_edges(edges: list[_Edge], stamp: int) -> Array:
    """Return the 4 x 4 matrix from the first edge's child to the last edge's parent."""
    product = np.eye(4)
    for before, after, _ in edges:
        quaternion, translation = np.array(before.quaternion), np.array(before.translation)
        if after is not before:
            fraction = (stamp - before.stamp) / (after.stamp - before.stamp)
            quaternion = _slerp(quaternion, np.array(after.quaternion), fraction)
            translation = translation + fraction * (np.array(after.translation) - translation)
        product = _create_matrix(translation, quaternion) @ product
    return product


# SciPy's Rotation would do the next two, but importing it costs the node 40 MB and 0.6 s.
def _slerp(first: Array, second: Array, fraction: float) -> Array:
    """Interpolate two quaternions along the shorter arc. The result is not normalised."""
    first, second = first / math.hypot(*first), second / math.hypot(*second)
    cosine = float(first @ second)
    angle = max(math.acos(min(1.0, abs(cosine))), 1e-9)
    return math.sin((1 - fraction) * angle) * first + math.copysign(math.sin(fraction * angle), cosine) * second


def _create_matrix(translation: Array, quaternion: Array) -> Array:
    x, y, z, w = (quaternion / math.hypot(*quaternion)).tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0, 0, 0, 1],
        ]
    )
