"""Throttled warnings and errors, reported to the log and on /diagnostics."""

import re
import threading
import time
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

_PUBLISH_PERIOD = 1.0  # seconds
_PROBLEM_LIFETIME = 2.5  # seconds for which a problem stays in the status after its last report
_LOG_PERIOD = 10.0  # minimum seconds between log lines for the same problem


@dataclass
class _Problem:
    message: str
    level: bytes
    report_time: float
    log_time: float


class Diagnostics:
    """Thread-safe. Report a problem on every occurrence: logging is throttled here.

    diagnostic_updater is not used because it has no wheel, and its timer stops with simulated time.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 5)
        self._lock = threading.Lock()
        self._problems: dict[str, _Problem] = {}
        self._next_publish_time = 0.0

    def report_warning(self, message: str) -> None:
        """Report a condition that degrades the output."""
        if self._record_problem(message, DiagnosticStatus.WARN):
            self._node.get_logger().warning(message)

    def report_error(self, message: str, details: str = "") -> None:
        """Report a condition that prevents all output. `details` is appended in the log only."""
        if self._record_problem(message, DiagnosticStatus.ERROR):
            self._node.get_logger().error(message + details)

    def get_problem_messages(self) -> list[str]:
        return [problem.message for problem in self._get_active_problems()]

    @property
    def is_publish_due(self) -> bool:
        return time.monotonic() >= self._next_publish_time

    def publish_status(self, activity: str, statistics: dict[str, str]) -> None:
        """Publish a status whose message lists the active problems or, without any, `activity`."""
        # The margin keeps a timer whose period divides _PUBLISH_PERIOD from missing the deadline by jitter.
        self._next_publish_time = time.monotonic() + _PUBLISH_PERIOD - 0.05
        problems = self._get_active_problems()
        status = DiagnosticStatus(
            level=problems[0].level if problems else DiagnosticStatus.OK,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: proposals",
            hardware_id="none",
            message=" | ".join(problem.message for problem in problems) or activity,
            values=[KeyValue(key=key, value=value) for key, value in ({"activity": activity} | statistics).items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _record_problem(self, message: str, level: bytes) -> bool:
        """Return whether to log the message. Messages that differ only in their numbers share one key."""
        key, now = re.sub(r"\b\d+\b", "", message), time.monotonic()
        with self._lock:
            previous = self._problems.get(key)
            log_time = previous.log_time if previous and now - previous.log_time < _LOG_PERIOD else now
            self._problems[key] = _Problem(message, level, now, log_time)
        return log_time == now

    def _get_active_problems(self) -> list[_Problem]:
        """Return the recently reported problems, by descending severity."""
        now = time.monotonic()
        with self._lock:
            self._problems = {
                key: problem for key, problem in self._problems.items() if now - problem.report_time < _LOG_PERIOD
            }
            active = [problem for problem in self._problems.values() if now - problem.report_time < _PROBLEM_LIFETIME]
        return sorted(active, key=lambda problem: problem.level, reverse=True)
