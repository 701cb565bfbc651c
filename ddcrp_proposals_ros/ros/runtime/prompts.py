"""~/select_point and ~/select_boxes: queues prompts, and finds the frame that each one describes."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from ..decoding.timestamps import NANOSECONDS_PER_SECOND, find_nearest, get_stamp
from ..subscription import AdaptiveSubscription
from .diagnostics import Diagnostics
from .synchronizer import HISTORY_DURATION, INPUT_TIMEOUT, BufferedFrame, FrameSynchronizer

_MAX_PENDING_PROMPTS = 32
_MAX_BOX_COUNT = 1000  # per prompt
_MAX_BACKLOG = 0.5  # seconds; beyond it the boxes of a streaming detector are dropped, as frames are
_MAX_DELAY_JITTER = 0.25  # seconds by which the delay from image to boxes varies for one detector
_STAMP_TOLERANCE = 0.001  # seconds; a detector may have converted the stamp to a float
_POINT_FRAME_TIMEOUT = 0.2  # seconds for which a point that is newer than every frame waits for the next one


@dataclass(eq=False)
class Prompt:
    message: Any  # PointStamped or Detection2DArray
    arrival_time: float  # time.monotonic()
    frame: BufferedFrame | None = None  # once known; this reference outlasts the history
    is_approximate: bool = False  # the stamp does not name `frame`

    @property
    def is_point(self) -> bool:
        return isinstance(self.message, PointStamped)

    @property
    def topic(self) -> str:
        return "select_point" if self.is_point else "select_boxes"


class PromptQueue:
    """The executor adds prompts, and the frame thread takes them."""

    def __init__(
        self, node: Node, synchronizer: FrameSynchronizer, diagnostics: Diagnostics, on_prompt: Callable[[], None]
    ) -> None:
        self._synchronizer, self._diagnostics, self._on_prompt = synchronizer, diagnostics, on_prompt
        self._lock = threading.Lock()
        self._prompts: deque[Prompt] = deque()
        self.triggered_frame: BufferedFrame | None = None  # on the latched topics; prompts may refer to it at any age
        self.subscriptions = [
            AdaptiveSubscription(node, message_type, topic, self._on_message, depth=_MAX_PENDING_PROMPTS)
            for message_type, topic in ((PointStamped, "~/select_point"), (Detection2DArray, "~/select_boxes"))
        ]

    def take_prompt(self, is_ready: Callable[[Prompt, BufferedFrame], bool]) -> tuple[Prompt | None, float]:
        """Remove the oldest prompt whose frame `is_ready` or has waited INPUT_TIMEOUT. Report those without a frame.

        Returns:
            That prompt, with its `frame` set, and 0; or None and the seconds until the next timeout.
        """
        with self._lock:
            prompts = list(self._prompts)
        delay = math.inf
        for prompt in prompts:
            elapsed_time = time.monotonic() - prompt.arrival_time
            frames = self._get_frames()
            if prompt.frame is None:
                prompt.frame = _find_exact_frame(prompt, frames)
            if prompt.frame is None and (frame := self._find_approximate_frame(prompt, frames, elapsed_time)):
                prompt.frame, prompt.is_approximate = frame, True
            frame = prompt.frame
            if (
                frame is not None
                and elapsed_time >= INPUT_TIMEOUT
                and prompt.is_approximate
                and not is_ready(prompt, frame)
            ):
                # /tf is subscribed on demand, so the frame may precede the first transform.
                prompt.frame = next((other for other in reversed(frames) if is_ready(prompt, other)), frame)
            if frame is not None and (elapsed_time >= INPUT_TIMEOUT or is_ready(prompt, frame)):
                self._remove_prompt(prompt)
                if not any(
                    _supersedes(other, prompt) and is_ready(other, other.frame) for other in prompts if other.frame
                ):
                    return prompt, 0.0
                self._diagnostics.report_warning("select_boxes ignored: boxes arrive faster than they can be answered")
            elif elapsed_time >= INPUT_TIMEOUT or (frame is None and _is_too_old(prompt, frames)):
                self._remove_prompt(prompt)
                self._diagnostics.report_warning(f"{prompt.topic} ignored: {_describe_missing_frame(prompt, frames)}")
            else:
                delay = min(
                    delay,
                    (_POINT_FRAME_TIMEOUT if elapsed_time < _POINT_FRAME_TIMEOUT else INPUT_TIMEOUT) - elapsed_time,
                )
        return None, delay

    def close(self) -> None:
        for subscription in self.subscriptions:
            subscription.close()

    def _on_message(self, message: Any) -> None:
        prompt = Prompt(message, time.monotonic())
        if not prompt.is_point and (box_count := len(message.detections)) > _MAX_BOX_COUNT:
            self._diagnostics.report_warning(
                f"select_boxes ignored: {box_count} boxes exceed the limit of {_MAX_BOX_COUNT}"
            )
            return
        prompt.frame = _find_exact_frame(prompt, self._get_frames())
        with self._lock:
            self._prompts.append(prompt)
            dropped = None
            if len(self._prompts) > _MAX_PENDING_PROMPTS:  # a streaming detector must not displace a point
                dropped = min(self._prompts, key=lambda entry: entry.is_point)
                self._prompts.remove(dropped)
        if dropped:
            self._diagnostics.report_warning(
                f"{dropped.topic} ignored: more than {_MAX_PENDING_PROMPTS} prompts are pending; send them less often"
            )
        self._on_prompt()

    def _remove_prompt(self, prompt: Prompt) -> None:
        with self._lock:
            if prompt in self._prompts:
                self._prompts.remove(prompt)

    def _get_frames(self) -> list[BufferedFrame]:
        frames = self._synchronizer.get_frames()
        return [frame, *frames] if (frame := self.triggered_frame) else frames

    def _find_approximate_frame(
        self, prompt: Prompt, frames: Sequence[BufferedFrame], elapsed_time: float
    ) -> BufferedFrame | None:
        """A zero stamp means the latest frame. A point may also be stamped with the time of a click."""
        stamp = get_stamp(prompt.message)
        if not frames or (stamp and not prompt.is_point) or _is_too_old(prompt, frames):
            return None
        if self.triggered_frame is not None:
            return self.triggered_frame
        if not stamp:
            return frames[-1]
        if stamp > frames[-1].image.stamp:
            return frames[-1] if elapsed_time >= _POINT_FRAME_TIMEOUT else None
        return find_nearest(stamp, frames, HISTORY_DURATION, key=_get_frame_stamp)


def _supersedes(later: Prompt, earlier: Prompt) -> bool:
    """Humble's rclpy does not name a message's publisher, so detectors are distinguished by their delay."""
    if later.is_point or earlier.is_point or later.frame is None or earlier.frame is None:
        return False
    prompt_interval = later.arrival_time - earlier.arrival_time
    image_interval = later.frame.image.arrival_time - earlier.frame.image.arrival_time
    return prompt_interval > _MAX_BACKLOG and abs(image_interval - prompt_interval) < _MAX_DELAY_JITTER


def _get_frame_stamp(frame: BufferedFrame) -> int:
    return frame.image.stamp


def _find_exact_frame(prompt: Prompt, frames: Sequence[BufferedFrame]) -> BufferedFrame | None:
    stamp = get_stamp(prompt.message)
    return find_nearest(stamp, frames, _STAMP_TOLERANCE, key=_get_frame_stamp) if stamp else None


def _is_too_old(prompt: Prompt, frames: Sequence[BufferedFrame]) -> bool:
    return 0 < get_stamp(prompt.message) < min(map(_get_frame_stamp, frames), default=0)


def _describe_missing_frame(prompt: Prompt, frames: Sequence[BufferedFrame]) -> str:
    if not frames:
        return "no image has been received"
    age = (frames[-1].image.stamp - get_stamp(prompt.message)) / NANOSECONDS_PER_SECOND
    if _is_too_old(prompt, frames):
        kept = (frames[-1].image.stamp - frames[0].image.stamp) / NANOSECONDS_PER_SECOND
        return f"its stamp is too old: {age:.2f} s before the newest image (limit: 2 s; buffered: {kept:.2f} s)"
    return f"no received image has its stamp, which is {-age:+.3f} s from the newest; copy the image's header"
