"""The active node: a thread that schedules frames, prompts and scene updates."""

import math
import threading
import time
import traceback
from collections.abc import Callable

from rclpy.node import Node

from ..config import NodeConfig
from ..decoding.timestamps import format_stamp
from ..encoding.encoder import FRAME_TYPES, OutputEncoder
from ..encoding.selections import SELECTION_TYPES
from ..subscription import AdaptiveSubscription
from .diagnostics import Diagnostics
from .input_monitor import diagnose_camera_info_topic, diagnose_image_topic, get_frame_loss_hint, is_in_grace_period
from .inputs import FrameInputs
from .outputs import TOPIC_TYPES, OutputPublishers
from .persistent_inputs import PersistentInputs
from .processing import FrameProcessor
from .prompts import Prompt, PromptQueue
from .rate_monitor import RateMonitor
from .selection import transform_point
from .synchronizer import BufferedFrame
from .trigger import TriggerRequest, TriggerService

_IDLE_CHECK_PERIOD = 1.0  # seconds between validations of a frame for diagnostics, while none is requested
_POLL_PERIOD = 0.1  # seconds; maximum wait for a condition that has no event, such as a parameter change
_SELECTION_TIMEOUT = 5.0  # seconds for which prompts are still expected after their last publisher or subscriber
_MAX_LOSS_FRACTION = 0.2


class Pipeline:
    """Runs from construction until `close`. Its public methods are for the executor's thread."""

    def __init__(
        self,
        node: Node,
        get_config: Callable[[], NodeConfig],
        persistent: PersistentInputs,
        encoder: OutputEncoder,
        outputs: OutputPublishers,
        trigger: TriggerService,
        diagnostics: Diagnostics,
    ) -> None:
        self._node, self._get_config, self._persistent, self._encoder = node, get_config, persistent, encoder
        self._outputs, self._trigger, self._diagnostics = outputs, trigger, diagnostics
        self._wakeup = threading.Event()
        self._is_closed = self._is_waiting = False
        self._last_frame_time = self._last_check_time = self._last_selection_time = -math.inf
        self._inputs = FrameInputs(node, get_config, persistent, self._expects_prompts, self._on_frame_input)
        try:
            self._processor = FrameProcessor(
                get_config(), self._inputs, persistent.transform_buffer, encoder, outputs, diagnostics
            )
            self._prompts = PromptQueue(node, self._inputs.synchronizer, diagnostics, self._on_prompt)
        except Exception:
            self._inputs.close()
            raise
        self._rate_monitor = RateMonitor(self._inputs.image)
        persistent.on_change = self._wake_if_waiting
        self._thread = threading.Thread(target=self._run, name="ddcrp_frames", daemon=True)
        self._thread.start()

    @property
    def subscriptions(self) -> list[AdaptiveSubscription]:
        return self._inputs.subscriptions + self._prompts.subscriptions

    @property
    def input_topics(self) -> list[str]:
        return sorted({entry.topic for entry in self._inputs.subscriptions + self._persistent.subscriptions})

    @property
    def expects_points(self) -> bool:
        """Whether a point in another frame than the image's may arrive, and need transforms."""
        points = self._prompts.subscriptions[0]
        return bool(points.publisher_count or points.received_count) and self._get_config().use_depth

    def check_inputs(self) -> tuple[str, dict[str, str]]:
        """Report the problems of the input topics. Return the activity and the statistics for diagnostics."""
        diagnostics, image, depth = self._diagnostics, self._inputs.image, self._inputs.depth
        statistics, config = self._rate_monitor.collect_statistics(), self._get_config()
        if reason := diagnose_image_topic(self._node, "image", image):
            (diagnostics.report_warning if is_in_grace_period(image) else diagnostics.report_error)(reason)
        if depth and (info := self._persistent.camera_info):
            reasons = diagnose_image_topic(self._node, "depth", depth), diagnose_camera_info_topic(info.subscription)
            for reason in filter(None, reasons):
                diagnostics.report_warning(f"colour only: {reason}")
        elif config.target_frame or config.fixed_frame:
            diagnostics.report_warning("no 3D output: target_frame and fixed_frame need use_depth:=true")
        if (loss_fraction := self._rate_monitor.loss_fraction) > _MAX_LOSS_FRACTION:
            diagnostics.report_warning(
                f"{loss_fraction:.0%} of the frames are lost in transport. {get_frame_loss_hint()}"
            )
        if not config.continuous:
            return "idle until ~/trigger is called", statistics
        is_running = self._is_mapping(config) or self._outputs.has_subscriber(TOPIC_TYPES)
        return "running" if is_running else "idle: no output has a subscriber", statistics

    @property
    def is_idle(self) -> bool:
        """Whether nothing needs frames without delay."""
        return not (self._is_frame_requested(self._get_config()) or self._expects_prompts())

    @property
    def frame_subscriptions(self) -> list[AdaptiveSubscription]:
        return self._inputs.subscriptions

    def check_fixed_frame(self) -> None:
        """Have the map of a previous `fixed_frame` withdrawn, also if no frame is processed."""
        if self._encoder.scene.frame_id != self._get_config().fixed_frame:
            self._wakeup.set()

    def discard_triggered_frame(self) -> None:
        self._prompts.triggered_frame = None

    def close(self) -> None:
        """Unsubscribe, and block until the current frame is published."""
        self._inputs.close()
        self._prompts.close()
        self._is_closed = True
        self._wakeup.set()
        self._thread.join()
        self._persistent.on_change = lambda: None

    def _expects_prompts(self) -> bool:
        """The frame history costs CPU time and memory, so it is kept only while a prompt may refer to it."""
        now = time.monotonic()
        has_publisher = any(subscription.publisher_count for subscription in self._prompts.subscriptions)
        if has_publisher or self._outputs.has_subscriber(SELECTION_TYPES):
            self._last_selection_time = now
        return now - self._last_selection_time < _SELECTION_TIMEOUT

    def _on_frame_input(self) -> None:
        """Without a consumer, the frame thread is woken only for the periodic check."""
        if self._is_frame_requested(self._get_config()) or self._is_check_due():
            self._wakeup.set()
        else:
            self._inputs.synchronizer.skip_frames()
            self._wake_if_waiting()

    def _is_frame_requested(self, config: NodeConfig) -> bool:
        if not config.continuous:
            return self._trigger.has_requests
        return self._is_mapping(config) or self._outputs.has_subscriber(FRAME_TYPES)

    def _is_check_due(self) -> bool:
        return time.monotonic() - self._last_check_time >= _IDLE_CHECK_PERIOD

    def _on_prompt(self) -> None:
        self._last_selection_time = time.monotonic()
        self._wakeup.set()

    def _wake_if_waiting(self) -> None:
        if self._is_waiting:  # /tf can have hundreds of messages per frame
            self._wakeup.set()

    def _run(self) -> None:
        """Each step does one piece of work if it can, and returns the seconds until it needs to run again."""
        steps = self._process_next_prompt, self._process_next_frame, self._publish_scene
        while not self._is_closed:
            self._wakeup.clear()
            self._is_waiting = True
            delay = min(self._run_step(step) for step in steps)
            self._is_waiting = delay < math.inf
            self._wakeup.wait(min(delay, _POLL_PERIOD) if self._is_waiting else None)

    def _run_step(self, step: Callable[[NodeConfig], float]) -> float:
        try:
            return step(self._get_config())
        except ValueError as error:
            self._diagnostics.report_error(f"frame skipped: {error}")
        except Exception as error:  # the next frame may succeed; until then, diagnostics name the cause
            self._diagnostics.report_error(f"frame skipped: unexpected {error!r}", f"\n{traceback.format_exc()}")
        self._rate_monitor.failed_count += 1
        return _POLL_PERIOD

    def _process_next_frame(self, config: NodeConfig) -> float:
        now = time.monotonic()
        is_requested = self._is_frame_requested(config)
        if not is_requested and not self._is_check_due():
            self._inputs.synchronizer.skip_frames()
            return math.inf
        if config.max_rate and (delay := self._last_frame_time + 1 / config.max_rate - now) > 0:
            return delay
        if self._persistent.ignore_mask.is_first_message_due:
            return _POLL_PERIOD
        frame, delay = self._inputs.take_frame(config)
        if frame is None:
            return delay
        self._last_check_time = now
        if not is_requested:
            self._processor.check_frame(frame, config)
        elif config.continuous:
            self._last_frame_time = now
            result = self._processor.compute_result(frame, config)
            self._processor.publish_result(result, self._outputs.get_subscribed_topics(FRAME_TYPES))
            self._rate_monitor.record_frame(frame.image.arrival_time)
        elif requests := self._trigger.match_requests(frame, config):
            self._last_frame_time = now
            self._process_requests(requests, frame, config)
        return 0.0

    def _process_requests(self, requests: list[TriggerRequest], frame: BufferedFrame, config: NodeConfig) -> None:
        """A frame that lacks a configured output is not published: the requests wait for a better one."""
        frame.compression_time = math.inf  # prompts on `triggered_frame` get the original pixels at any age
        try:
            problems = self._processor.check_frame(frame, config)
            result = None if problems else self._processor.compute_result(frame, config)
        except ValueError as error:
            for request in requests:
                request.frame_problems = [f"frame skipped: {error}"]
            raise
        if result is None or result.problems:
            for request in requests:
                request.frame_problems = result.problems if result else problems
        elif requests := self._trigger.claim_requests(requests):
            try:
                self._processor.publish_result(result, FRAME_TYPES)
            except Exception as error:
                self._trigger.respond(requests, False, f"publishing failed: {error!r}")
                raise
            self._prompts.triggered_frame = frame
            self._rate_monitor.record_frame(frame.image.arrival_time)
            self._trigger.respond(requests, True, format_stamp(frame.image.stamp))

    def _process_next_prompt(self, config: NodeConfig) -> float:
        prompt, delay = self._prompts.take_prompt(self._is_prompt_ready)
        if prompt is not None:
            self._processor.process_prompt(prompt, config)
        return delay

    def _is_prompt_ready(self, prompt: Prompt, frame: BufferedFrame) -> bool:
        if prompt.is_point and self._get_config().use_depth:
            try:
                transform_point(prompt.message, frame.image.message.header, self._persistent.transform_buffer)
            except ValueError:
                return False
        return self._inputs.is_complete(frame, self._get_config())

    def _publish_scene(self, config: NodeConfig) -> float:
        with self._outputs.lock:
            self._encoder.set_fixed_frame(config.fixed_frame)
            return self._outputs.publish_scene(self._encoder.scene)

    @staticmethod
    def _is_mapping(config: NodeConfig) -> bool:
        """The map accumulates without subscribers too, because a planner may read it later."""
        return bool(config.fixed_frame) and config.use_depth
