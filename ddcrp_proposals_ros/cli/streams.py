"""Protection of a command's output files against errors in writing to stdout and stderr."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast


@contextmanager
def tolerate_closed_pipes(include_stdout: bool) -> Iterator[None]:
    """Discard stderr, and optionally stdout, once its reader has exited, instead of raising BrokenPipeError."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names that the locale cannot encode
    stdout = cast(TextIO, _TolerantStream(sys.stdout)) if include_stdout else sys.stdout
    with redirect_stdout(stdout), redirect_stderr(cast(TextIO, _TolerantStream(sys.stderr))):
        yield


def discard_stream(stream: TextIO) -> None:
    """Redirect a stream's file descriptor to the null device, so that flushing it at exit succeeds."""
    with open(os.devnull, "w") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


class _TolerantStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except BrokenPipeError:
            discard_stream(self._stream)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            discard_stream(self._stream)
