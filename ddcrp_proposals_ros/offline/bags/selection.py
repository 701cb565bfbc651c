"""The topics and the time range that the user selects from a recording. Does not import ROS."""

from typing import NamedTuple


class TopicNames(NamedTuple):
    """The topic names that the user gave. None means automatic selection."""

    image: str | None = None
    depth: str | None = None
    camera_info: str | None = None
    ignore_mask: str | None = None


class TimeRange(NamedTuple):
    """Seconds from a recording's first message. `end` is exclusive."""

    start: float = 0.0
    end: float | None = None


FULL_RANGE = TimeRange()
