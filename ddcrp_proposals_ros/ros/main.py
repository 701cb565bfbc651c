"""Entry point of `proposals_node`. ROS and Numba are imported only after the signals are blocked."""

import gc
import os
import signal
import sys
import tempfile
import threading
import traceback

from .allocator import retain_freed_memory, use_single_arena
from .shared_memory import enlarge_shared_memory

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_STOP_TIMEOUT = 3.0  # seconds for the current frame to finish; ros2 launch escalates after 5
# Fast DDS keeps all of it resident. Every output of a 640x480 frame takes 9 MB, and larger reliable ones are resent.
_SEGMENT_BYTES = 16 << 20


def main() -> None:
    """Run the node until SIGINT or SIGTERM. Exit status: 0 after a signal, 1 after an error."""
    # Threads inherit the signal mask, so KeyboardInterrupt cannot be raised inside an import or a compilation.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    retain_freed_memory()
    use_single_arena()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's and OpenCV's BLAS workers would busy-wait during the imports
    sys.modules.setdefault("coverage", None)  # type: ignore[arg-type]  # Numba's optional import of it takes 10 MB
    stop_event, failure_event = threading.Event(), threading.Event()
    thread = threading.Thread(target=_run_node, args=(stop_event, failure_event), name="ddcrp_executor")
    thread.start()
    signal.sigwait(_STOP_SIGNALS)
    stop_event.set()
    thread.join(_STOP_TIMEOUT)
    os._exit(failure_event.is_set())  # a thread inside a kernel or the compiler cannot be interrupted


def _run_node(stop_event: threading.Event, failure_event: threading.Event) -> None:
    try:
        _spin_node(stop_event)
    except ValueError as error:
        failure_event.set()
        print(f"proposals_node: {error}", file=sys.stderr)
    except Exception:
        failure_event.set()
        traceback.print_exc()
    finally:
        gc.collect()  # the DDS participant unregisters and frees its shared memory when its last handle is collected
        os.kill(os.getpid(), signal.SIGTERM)  # wakes the main thread


def _spin_node(stop_event: threading.Event) -> None:
    gc.disable()
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from .node import ProposalsNode

    gc.freeze()  # the modules are permanent, and scanning them would slow the start and delay some frames
    gc.enable()
    try:
        rclpy.init(args=sys.argv + _get_logging_arguments(), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # invalid argument or parameter file
        raise ValueError(error) from None
    with enlarge_shared_memory(_SEGMENT_BYTES):
        node = ProposalsNode()
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stop_event.is_set():
            executor.spin_once()  # the node's timer makes this return several times per second
        node.fail_pending_triggers()
    finally:
        node.destroy_node()
        rclpy.shutdown()


def _get_logging_arguments() -> list[str]:
    """Disable file logging if the log directory is not writable; rcl would fail to initialise."""
    from rclpy.logging import get_logging_directory

    try:
        log_directory = get_logging_directory()
        log_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=log_directory).close()
    except (OSError, RuntimeError):
        return ["--ros-args", "--disable-external-lib-logs"]
    return []
