"""Conversion of SIGINT, SIGHUP and SIGTERM to a KeyboardInterrupt, raised only where it can be caught."""

import os
import signal
import sys
import threading
import traceback
from types import FrameType


def install_interrupt_handlers() -> None:
    """Install the process-wide signal handlers."""
    signal.signal(signal.SIGTERM, _handle_signal)  # so that a terminated job also removes its partial output
    for signal_number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(signal_number) is not signal.SIG_IGN:  # as for background jobs, and under nohup
            signal.signal(signal_number, _handle_signal)
    sys.unraisablehook = _handle_unraisable_exception


def _handle_signal(_signal_number: int, frame: FrameType | None) -> None:
    """Defer the interrupt while LLVM loads a kernel: it calls back into Python, and crashes if the callback raises."""
    module_names = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if not any(name.startswith("llvmlite.binding") for name in module_names):
        raise KeyboardInterrupt
    _schedule_interrupt()


def _handle_unraisable_exception(unraisable: "sys.UnraisableHookArgs") -> None:
    """Repeat an interrupt that Python discarded because it was raised in a finaliser or a C callback."""
    if unraisable.exc_type is KeyboardInterrupt:
        _schedule_interrupt()
    else:
        sys.__unraisablehook__(unraisable)


def _schedule_interrupt() -> None:
    threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGTERM]).start()
