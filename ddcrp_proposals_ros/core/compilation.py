"""Notification of Numba compilation, so that programs can report why a first start is slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core.event import Listener, install_listener

COMPILATION_MESSAGE = (
    "compiling the kernels: this takes up to a minute on the first start, and later starts load them from a cache"
)


def on_compile(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context manager that calls `callback` at each kernel cache miss inside it, on any thread."""
    return install_listener("numba:compile", _CompileListener(callback))


class _CompileListener(Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _event: Any) -> None:
        self._callback()

    def on_end(self, _event: Any) -> None:
        pass
