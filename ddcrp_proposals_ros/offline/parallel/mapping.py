"""A parallel map with backpressure. `Executor.map` has it only from Python 3.14, and joblib not at all."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from .executors import open_dask_executor, open_thread_executor

Item = TypeVar("Item")
Result = TypeVar("Result")

_PENDING_PER_WORKER = 3  # one running, one queued, and one finished


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int = 1, scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order.

    Args:
        function: Runs on a worker. Its exceptions propagate to the caller.
        items: Consumed in the caller's thread, at most three items per worker ahead of the results.
        jobs: The number of threads, or -1 for one per core.
        scheduler: The address of a Dask scheduler to use instead of threads.
    """
    with open_dask_executor(scheduler) if scheduler else open_thread_executor(jobs) as executor:
        pending: deque[Callable[[], Result]] = deque()
        for item in items:
            pending.append(executor.submit(partial(function, item)))
            if len(pending) >= _PENDING_PER_WORKER * executor.worker_count:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def map_loaded(
    function: Callable[..., Result],
    items: Iterable[Item],
    load: Callable[[Item], Sequence[Any]],
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[tuple[Item, Result | Exception]]:
    """Yield each item with `function(*load(item))`, or with the ValueError or OSError that `load` raised.

    `load` runs in the caller's thread, so that workers need neither ROS nor the files. See `map_ordered`.
    """
    pending_items: deque[Item] = deque()

    def load_items() -> Iterator[Sequence[Any] | Exception]:
        for item in items:
            pending_items.append(item)
            try:
                yield load(item)
            except (ValueError, OSError) as error:
                yield error

    for outcome in map_ordered(partial(_apply_function, function), load_items(), jobs, scheduler):
        yield pending_items.popleft(), outcome


def _apply_function(function: Callable[..., Result], arguments: Sequence[Any] | Exception) -> Result | Exception:
    return arguments if isinstance(arguments, Exception) else function(*arguments)
