"""The ~/trigger service."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future
from std_srvs.srv import Trigger

from ..config import NodeConfig
from ..decoding.timestamps import NANOSECONDS_PER_SECOND
from .synchronizer import BufferedFrame, ReceivedMessage

SERVICE_QOS = QoSProfile(depth=1000)  # the default depth of 10 drops the rest of a burst of requests

_MAX_STAMP_AGE = 60.0  # seconds; a stamp that is older on arrival is on another clock than the node's
# Stamps on another clock cannot separate the latency from the clock offset, so this upper bound is assumed.
_DEFAULT_CAMERA_LATENCY = 2.0  # seconds
_RESPONSE_PERIOD = 0.01  # seconds between responses; a client's default queue holds only 10


@dataclass(eq=False)
class TriggerRequest:
    arrival_time: float  # time.monotonic()
    ros_time: int  # nanoseconds
    future: Any  # a Future of (success, message)
    frame_problems: Sequence[str] = ()  # why the last frame did not answer this request


class TriggerService:
    """Requests wait without blocking the executor. One frame answers all requests that precede its exposure."""

    def __init__(self, node: Node, on_request: Callable[[], str | None], on_response: Callable[[bool], None]) -> None:
        """Both callbacks run on the executor's thread.

        `on_request` runs before a request is timed, and returns a reason to reject it or None. `on_response` gets
        `success` before responses are sent.
        """
        self._node, self._prepare_request, self._on_response = node, on_request, on_response
        self._lock = threading.Lock()
        self._requests: list[TriggerRequest] = []
        self._responses: deque[tuple[Future, tuple[bool, str]]] = deque()
        self._response_timer: Any = None
        self.unanswered_count = 0  # requests that are pending, claimed, or queued for their response
        node.create_service(
            Trigger, "~/trigger", self._on_request, qos_profile=SERVICE_QOS, callback_group=ReentrantCallbackGroup()
        )

    @property
    def has_requests(self) -> bool:
        return bool(self._requests)

    def match_requests(self, frame: BufferedFrame, config: NodeConfig) -> list[TriggerRequest]:
        """Return the pending requests that precede the exposure of the frame's colour and depth."""
        with self._lock:
            requests = self._requests.copy()
        is_simulated = bool(requests) and bool(self._node.get_parameter("use_sim_time").value)
        images = [frame.image, frame.depth] if frame.depth else [frame.image]
        matched = []
        for request in requests:
            reasons = [_describe_staleness(request, image, config.camera_latency, is_simulated) for image in images]
            if any(reasons):
                request.frame_problems = [reason for reason in reasons if reason][:1]
            else:
                matched.append(request)
        return matched

    def claim_requests(self, requests: Iterable[TriggerRequest]) -> list[TriggerRequest]:
        """Return those of `requests` that are still pending. They no longer time out: call `respond`."""
        with self._lock:
            candidates = set(requests)
            claimed = [request for request in self._requests if request in candidates]
            self._requests = [request for request in self._requests if request not in candidates]
        return claimed

    def respond(self, requests: Sequence[TriggerRequest], success: bool, message: str) -> None:
        """Answer claimed requests, from any thread."""
        if requests and (executor := self._node.executor):
            executor.create_task(self._queue_responses, requests, success, message)

    def expire_requests(self, timeout: float, get_problems: Callable[[], list[str]]) -> None:
        """Fail the requests older than `timeout` seconds, naming the causes."""
        now = time.monotonic()
        for request in self.claim_requests(entry for entry in self._requests if now - entry.arrival_time >= timeout):
            causes = dict.fromkeys([*request.frame_problems, *get_problems()]) or ["no frame has been processed"]
            self._queue_responses([request], False, f"timed out after {timeout:g} s: {' | '.join(causes)}")

    def fail_requests(self, reason: str) -> None:
        self.respond(self.claim_requests(self._requests), False, reason)

    async def _on_request(self, _request: Any, response: Any) -> Any:
        node, reason = self._node, self._prepare_request()
        request = TriggerRequest(time.monotonic(), node.get_clock().now().nanoseconds, Future(executor=node.executor))
        if reason:
            self._queue_responses([request], False, reason)
        else:
            with self._lock:
                self._requests.append(request)
        self.unanswered_count += 1
        response.success, response.message = await request.future
        self.unanswered_count -= 1
        return response

    def _queue_responses(self, requests: Sequence[TriggerRequest], success: bool, message: str) -> None:
        self._on_response(success)
        self._responses.extend((request.future, (success, message)) for request in requests)
        if self._response_timer is None:
            clock = Clock(clock_type=ClockType.STEADY_TIME)
            self._response_timer = self._node.create_timer(_RESPONSE_PERIOD, self._send_response, clock=clock)
            self._send_response()

    def _send_response(self) -> None:
        if self._responses:
            future, result = self._responses.popleft()
            future.set_result(result)
        elif self._response_timer is not None:
            self._node.destroy_timer(self._response_timer)
            self._response_timer = None


def _describe_staleness(
    request: TriggerRequest, image: ReceivedMessage, camera_latency: float, is_simulated: bool
) -> str | None:
    """Return why `image` may have been exposed before `request`, or None if it was exposed after."""
    stamp_age = (image.ros_time - image.stamp) / NANOSECONDS_PER_SECOND
    min_age = -1.0 if is_simulated else 0.0  # /clock is sampled, so it can lag behind a simulated camera
    is_clock_running = 0 < request.ros_time <= image.ros_time
    if not camera_latency and image.stamp and is_clock_running and min_age <= stamp_age <= _MAX_STAMP_AGE:
        if image.arrival_time >= request.arrival_time and image.stamp > request.ros_time:
            return None
        if image.ros_time == request.ros_time:
            return "no frame was exposed after the call: the simulated clock is paused"
        return (
            f"no frame was exposed after the call: frames arrive {stamp_age:.1f} s after their stamps. "
            "Raise trigger_timeout, or set camera_latency if the camera's clock is offset"
        )
    latency = camera_latency or _DEFAULT_CAMERA_LATENCY
    if image.arrival_time - latency >= request.arrival_time:
        return None
    return (
        f"no frame arrived {latency:g} s or more after the call, as required for stamps that are not on the node's "
        "clock. Lower camera_latency or raise trigger_timeout"
    )
