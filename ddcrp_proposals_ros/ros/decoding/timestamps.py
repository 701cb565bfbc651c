"""Header stamps as integers, and timestamp matching. Does not import ROS."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

NANOSECONDS_PER_SECOND = 10**9

Candidate = TypeVar("Candidate")


def to_nanoseconds(stamp: Any) -> int:
    """Convert a `builtin_interfaces/Time` to nanoseconds."""
    return int(stamp.sec) * NANOSECONDS_PER_SECOND + int(stamp.nanosec)


def get_stamp(message: Any) -> int:
    """Return `message.header.stamp` in nanoseconds."""
    return to_nanoseconds(message.header.stamp)


def format_stamp(stamp: int) -> str:
    """Format nanoseconds as seconds with nine decimals."""
    return "{}.{:09d}".format(*divmod(stamp, NANOSECONDS_PER_SECOND))


def find_nearest(
    stamp: int, candidates: Iterable[Candidate], tolerance: float, key: Callable[[Candidate], int] = get_stamp
) -> Candidate | None:
    """Return the candidate whose stamp is nearest to `stamp`, or None if none is within `tolerance`.

    Args:
        stamp: Nanoseconds.
        candidates: In any order. The last one wins a tie.
        tolerance: Maximum difference in seconds; 0 requires equal stamps.
        key: Returns a candidate's stamp in nanoseconds.
    """
    nearest, max_difference = None, round(tolerance * NANOSECONDS_PER_SECOND)
    for candidate in candidates:
        if (difference := abs(key(candidate) - stamp)) <= max_difference:
            nearest, max_difference = candidate, difference
    return nearest
