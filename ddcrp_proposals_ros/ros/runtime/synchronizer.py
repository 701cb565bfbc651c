"""The frame buffer between the executor and the frame thread.

message_filters is not used: it cannot fall back to colour, wait for transforms, or look up a past frame.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..config import NodeConfig
from ..decoding.timestamps import NANOSECONDS_PER_SECOND, find_nearest, get_stamp
from ..poses import FramePoses
from .compression import compress_color, compress_losslessly, count_bytes

INPUT_TIMEOUT = 1.2  # seconds for which a frame waits for depth or a transform: the documented 1 s, plus jitter
HISTORY_DURATION = 2.5  # seconds for which a prompt can refer to a frame: the documented 2 s, plus transport
_FALLBACK_DELAY = 0.05  # seconds for which a frame still waits after a timeout, in case the input has resumed
_COMPRESSION_DELAY = 0.2  # seconds after a frame is consumed; clicks and fast detectors get the original pixels
_MAX_BUFFER_BYTES = 512 << 20  # per stream; INPUT_TIMEOUT of 1080p colour at 60 Hz


@dataclass(eq=False)
class ReceivedMessage:
    message: Any
    stamp: int  # nanoseconds
    arrival_time: float  # time.monotonic()
    ros_time: int  # the node's clock at arrival, nanoseconds
    is_compressed: bool = False

    @classmethod
    def from_message(cls, message: Any, ros_time: int) -> "ReceivedMessage":
        return cls(message, get_stamp(message), time.monotonic(), ros_time)

    def compress(self, compress_message: Callable[[Any], Any]) -> None:
        if not self.is_compressed:
            self.message, self.is_compressed = compress_message(self.message), True


@dataclass(eq=False)
class BufferedFrame:
    image: ReceivedMessage
    depth: ReceivedMessage | None = None
    is_consumed: bool = False  # processed or skipped
    poses: tuple[NodeConfig, FramePoses] | None = None  # a complete lookup, and the parameters that it used
    compression_time: float = math.inf  # time.monotonic() from which the history may compress the messages

    def consume(self) -> None:
        if not self.is_consumed:
            self.is_consumed, self.compression_time = True, time.monotonic() + _COMPRESSION_DELAY


class Requirement:
    """An input that frames wait for, until it has been missing for INPUT_TIMEOUT. Used by the frame thread only."""

    def __init__(self, is_satisfied: Callable[[BufferedFrame], bool]) -> None:
        self.is_satisfied = is_satisfied
        self._wait_start: float | None = None
        self._satisfied_arrival_time = -math.inf

    def restart_timeout(self) -> None:
        self._wait_start = None

    def get_deadline(self, frames: Sequence[BufferedFrame], now: float) -> float:
        """Return until when to wait, given that no unconsumed frame in `frames` is satisfied."""
        for frame in reversed(frames):
            arrival_time = frame.image.arrival_time
            if arrival_time <= self._satisfied_arrival_time or now - arrival_time > INPUT_TIMEOUT:
                break
            if frame.is_consumed and self.is_satisfied(frame):  # the input has resumed, with a tolerable delay
                self._satisfied_arrival_time, self._wait_start = arrival_time, None
        if self._wait_start is None:
            self._wait_start = now
        return self._wait_start + INPUT_TIMEOUT


class FrameSynchronizer:
    """Pairs colour with depth, yields the newest frame that has its inputs, and keeps a history for prompts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._frames: deque[BufferedFrame] = deque()
        self._depths: deque[ReceivedMessage] = deque()
        self._has_stream_restarted = False
        self._is_degraded = False  # the last frame was yielded without a required input
        self._depth_lag = 0.0
        self.keeps_history = False

    @property
    def depth_lag(self) -> float:
        """Seconds by which the last depth stamp was behind the colour stamps, if it was received recently."""
        with self._lock:
            return self._depth_lag if self._depths else 0.0

    def add_image(self, image: ReceivedMessage, sync_tolerance: float) -> None:
        with self._lock:
            if not self._frames or image.arrival_time - self._frames[-1].image.arrival_time > INPUT_TIMEOUT:
                self._has_stream_restarted = True
            self._frames.append(BufferedFrame(image))
            self._drop_expired_frames()
            self._drop_expired_depths(image.arrival_time)
            depth = find_nearest(image.stamp, self._depths, sync_tolerance, key=lambda entry: entry.stamp)
            if depth is not None:
                self._pair(self._frames[-1], depth)

    def add_depth(self, depth: ReceivedMessage, sync_tolerance: float) -> None:
        with self._lock:
            self._depths.append(depth)
            self._drop_expired_depths(depth.arrival_time)
            if self._frames:
                self._depth_lag = (self._frames[-1].image.stamp - depth.stamp) / NANOSECONDS_PER_SECOND
            frame = find_nearest(depth.stamp, self._frames, sync_tolerance, key=lambda entry: entry.image.stamp)
            if frame is not None:
                self._pair(frame, depth)

    def get_frames(self) -> list[BufferedFrame]:
        """Return the buffered frames, oldest first."""
        with self._lock:
            return list(self._frames)

    def skip_frames(self) -> None:
        with self._lock:
            for frame in self._frames:
                frame.consume()

    def compress_history(self) -> None:
        """Compress the frames that only a late prompt can still need: raw, 640x480 RGB-D would take 115 MB."""
        now = time.monotonic()
        for frame in self.get_frames() if self.keeps_history else ():
            if now >= frame.compression_time:
                frame.image.compress(compress_color)
                if frame.depth is not None:
                    frame.depth.compress(compress_losslessly)

    def take_frame(self, requirements: Sequence[Requirement]) -> tuple[BufferedFrame | None, float]:
        """Consume the frames up to the newest one that satisfies `requirements`, less those that have timed out.

        Returns:
            That frame and 0, or None and the seconds after which the result changes without new input.
        """
        with self._lock:
            frames, has_restarted, self._has_stream_restarted = list(self._frames), self._has_stream_restarted, False
        candidates = [frame for frame in frames if not frame.is_consumed]
        if not candidates:
            return None, math.inf
        now, is_degraded = time.monotonic(), False
        for requirement in requirements if has_restarted else ():
            requirement.restart_timeout()
        for requirement in requirements:
            if satisfied := list(filter(requirement.is_satisfied, candidates)):
                requirement.restart_timeout()
                candidates = satisfied
                continue
            deadline = max(requirement.get_deadline(frames, now), candidates[0].image.arrival_time + _FALLBACK_DELAY)
            if now < deadline:
                return None, deadline - now
            is_degraded = True
        for frame in frames[: frames.index(candidates[-1]) + 1]:
            frame.consume()
        self._is_degraded = is_degraded
        return candidates[-1], 0.0

    def _pair(self, frame: BufferedFrame, depth: ReceivedMessage) -> None:
        """Pair mutually nearest messages: at 60 Hz, the neighbouring frames are within the tolerance too."""
        owner = next((other for other in self._frames if other.depth is depth), None)
        distance = _get_distance(frame.image, depth)
        if owner is not None and _get_distance(owner.image, depth) <= distance:
            return
        if frame.depth is not None and _get_distance(frame.image, frame.depth) <= distance:
            return
        frame.depth = depth
        while self._depths[0] is not depth:
            self._depths.popleft()

    def _drop_expired_frames(self) -> None:
        frames, newest = self._frames, self._frames[-1].image
        max_age = HISTORY_DURATION if self.keeps_history else INPUT_TIMEOUT
        # A consumed frame is needed by prompts, or to detect that a missing input has resumed.
        keeps_consumed = self.keeps_history or self._is_degraded
        byte_count = sum(map(_count_bytes, frames))
        while len(frames) > 2 or (len(frames) > 1 and self.keeps_history):  # `_pair` needs the previous frame
            oldest = frames[0]
            is_expired = newest.arrival_time - oldest.image.arrival_time > max_age or (
                self.keeps_history and newest.stamp - oldest.image.stamp > max_age * NANOSECONDS_PER_SECOND
            )
            if not (is_expired or byte_count > _MAX_BUFFER_BYTES or (oldest.is_consumed and not keeps_consumed)):
                break
            byte_count -= _count_bytes(frames.popleft())

    def _drop_expired_depths(self, now: float) -> None:
        """Stamps repeat when a bag loops, so depth that arrived long before an image does not belong to it."""
        depths = self._depths
        while depths and (
            now - depths[0].arrival_time > INPUT_TIMEOUT
            or len(depths) * count_bytes(depths[-1].message) > _MAX_BUFFER_BYTES
        ):
            depths.popleft()


def _get_distance(image: ReceivedMessage, depth: ReceivedMessage) -> tuple[int, float]:
    """The arrival times break ties, for drivers that set no stamps."""
    return abs(image.stamp - depth.stamp), abs(image.arrival_time - depth.arrival_time)


def _count_bytes(frame: BufferedFrame) -> int:
    return count_bytes(frame.image.message) + (count_bytes(frame.depth.message) if frame.depth else 0)
