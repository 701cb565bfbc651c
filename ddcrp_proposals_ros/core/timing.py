"""Per-stage durations, recorded by a decorator so that the algorithm contains no timing code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from time import perf_counter
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_stage_durations: ContextVar[dict[str, float] | None] = ContextVar("stage_durations", default=None)


@contextmanager
def record_stage_durations() -> Iterator[dict[str, float]]:
    """Yield a dict that receives the seconds of each `timed_stage` that this thread calls within the block."""
    durations: dict[str, float] = {}
    token = _stage_durations.set(durations)
    try:
        yield durations
    finally:
        _stage_durations.reset(token)


def timed_stage(stage_name: str) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Return a decorator that adds each call's duration to `stage_name`, inside `record_stage_durations` only."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def call_timed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            start_time = perf_counter()
            result = function(*args, **kwargs)
            if (durations := _stage_durations.get()) is not None:
                durations[stage_name] = durations.get(stage_name, 0.0) + perf_counter() - start_time
            return result

        return call_timed

    return decorate
