"""The progress bar, and the counts of processed and skipped frames."""

import sys
import threading
import time
from collections import Counter
from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm

_BAR_DELAY = 0.5  # seconds before the bar appears; Humble's tqdm has no `delay` argument
_MAX_LISTED_WARNINGS = 5


def print_warning(text: str) -> None:
    """Write a line to stderr. While a bar may be visible, use `Progress.warn` instead."""
    print(text, file=sys.stderr)


class Progress:
    """Use it in a `with` block, then return `finish()` from the command."""

    def __init__(self, total: int | None, unit: str = "frame") -> None:
        self.done_count = 0
        self.skipped_count = 0
        self._warning_counts: Counter[str] = Counter()
        self._total, self._unit = total, unit
        self._start_time = time.monotonic()
        self._bar: tqdm | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def report_compilation(self) -> AbstractContextManager[Any]:
        """Return a context that prints a notice when Numba starts compiling, since the bar stalls meanwhile."""
        from ..core.compilation import COMPILATION_MESSAGE, on_compile

        return on_compile(cache(lambda: self.warn(COMPILATION_MESSAGE)))

    def count_warning(self, text: str) -> None:
        """Count a warning about the current frame. `finish` prints each distinct one once, with its count."""
        self._warning_counts[text] += 1

    def advance(self) -> None:
        """Count a processed frame."""
        self.done_count += 1
        self._update_bar()

    def skip(self, reason: object, frame_name: object = "") -> None:
        """Report and count an invalid frame. Raise ValueError instead if it is the only frame."""
        message = str(reason) if str(frame_name) in str(reason) else f"{frame_name}: {reason}"
        if self._total == 1:
            raise ValueError(message)
        self.skipped_count += 1
        self.warn(f"skipped {message}")
        self._update_bar()

    def print(self, text: str) -> None:
        """Write a line to stdout without corrupting the bar."""
        self._write_line(text, sys.stdout)

    def warn(self, text: str) -> None:
        """Write a line to stderr without corrupting the bar."""
        self._write_line(text, sys.stderr)

    def require_frames(self, source: object) -> None:
        """Raise ValueError if no frame was processed. Call it before an output is committed."""
        if not self.done_count:
            raise ValueError(f"{source}: no frame could be used ({self.skipped_count} skipped)")

    def finish(self) -> int:
        """Print the summary and return the exit status."""
        for text, count in self._warning_counts.most_common(_MAX_LISTED_WARNINGS):
            print_warning(text if self.done_count == 1 else f"in {count} of {self.done_count} frames, {text}")
        if unlisted_counts := [count for _, count in self._warning_counts.most_common()[_MAX_LISTED_WARNINGS:]]:
            print_warning(f"and {sum(unlisted_counts)} more warnings")
        plural = "" if self.done_count == 1 else "s"
        print(f"{self.done_count} frame{plural} done, {self.skipped_count} skipped", file=sys.stderr)
        return 0 if self.done_count else 1

    def _update_bar(self) -> None:
        if self._bar is not None:
            self._bar.update()
        elif self._total != 1 and time.monotonic() > self._start_time + _BAR_DELAY:
            from tqdm import tqdm  # short runs and --help do not need it

            tqdm.set_lock(threading.RLock())  # its default lock is a semaphore, which leaks after an interrupt
            interval = 0.1 if sys.stderr.isatty() else 5.0  # seconds; a log file gets few updates
            count = self.done_count + self.skipped_count
            self._bar = tqdm(total=self._total, initial=count, unit=self._unit, mininterval=interval, leave=False)

    def _write_line(self, text: str, stream: TextIO) -> None:
        # tqdm.write redraws the bar, which is needed only if the stream shares a terminal with it.
        if self._bar is not None and (stream is sys.stderr or stream.isatty()):
            self._bar.write(text, stream)
        else:
            print(text, file=stream)
        stream.flush()
