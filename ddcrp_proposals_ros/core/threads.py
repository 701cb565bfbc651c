"""Parallel execution of kernels, which release the GIL.

Numba's threading layers either busy-wait while idle or abort under concurrent use, so they are not used. Callers split
work into the same tasks for every thread count, which keeps results independent of it.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, overload

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
First = TypeVar("First")
Second = TypeVar("Second")
Third = TypeVar("Third")


def limit_opencv_threads(thread_count: int) -> None:
    """Reduce OpenCV's thread pool to `thread_count`. The pool is process-wide, so it is never enlarged."""
    if cv2.getNumThreads() > thread_count:
        cv2.setNumThreads(thread_count)


def limit_library_threads(thread_count: int) -> None:
    """Make OpenCV and BLAS single-threaded and limit OpenMP. This is process-wide, so only programs call it."""
    # `ThreadPool` already uses `thread_count` threads, and these libraries' workers busy-wait between calls.
    cv2.setNumThreads(1)
    threadpool_limits(1, user_api="blas")
    threadpool_limits(thread_count, user_api="openmp")


class ThreadPool:
    """Fork-join on a `ThreadPoolExecutor`, with the calling thread as one of the `thread_count` workers.

    The caller runs every task that no other worker has started, so nested calls cannot deadlock.
    """

    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count
        self._executor = ThreadPoolExecutor(thread_count - 1, "ddcrp") if thread_count > 1 else None

    def __reduce__(self) -> tuple[type["ThreadPool"], tuple[int]]:
        return ThreadPool, (self.thread_count,)

    @overload
    def run(self, first: Callable[[], First], second: Callable[[], Second], /) -> tuple[First, Second]: ...
    @overload
    def run(
        self, first: Callable[[], First], second: Callable[[], Second], third: Callable[[], Third], /
    ) -> tuple[First, Second, Third]: ...
    @overload
    def run(self, *tasks: Callable[[], First]) -> tuple[First, ...]: ...

    def run(self, *tasks: Callable[[], Any]) -> tuple[Any, ...]:
        """Run the tasks concurrently, and return their results in order. A task's exception propagates."""
        futures: dict[int, Future[Any]] = {}
        if self._executor:
            with suppress(RuntimeError):  # executors reject tasks once the main thread has returned
                futures = {index: self._executor.submit(task) for index, task in enumerate(tasks) if index > 0}
        results = {index: task() for index, task in enumerate(tasks) if index not in futures or futures[index].cancel()}
        return tuple(results[index] if index in results else futures[index].result() for index in range(len(tasks)))

    def map(self, function: Callable[[Item], First], items: Iterable[Item]) -> tuple[First, ...]:
        """Apply `function` to the items concurrently, and return the results in order."""
        return self.run(*(partial(function, item) for item in items))


SINGLE_THREAD = ThreadPool(1)
