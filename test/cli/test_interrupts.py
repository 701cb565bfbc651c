"""Signals that arrive where Python cannot raise KeyboardInterrupt."""

import subprocess
import sys

PROGRAM = """
import ctypes, signal, sys, time, traceback
import numba
from ddcrp_proposals_ros.cli import generate
from ddcrp_proposals_ros.cli.main import main

@numba.njit(cache=True)
def kernel():
    return 1

def interrupt_llvm(frame, event, _):
    if event == "call" and frame.f_code.co_name == "_raw_object_cache_getbuffer":
        if any(caller.f_code.co_name == "load_overload" for caller, _ in traceback.walk_stack(frame)):
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)
            print("callback continued", file=sys.stderr)

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup

def run(args):
    exec(sys.argv[1])

generate.run = run
sys.exit(main(["generate", "unused"]))
"""


def run_as_command(directory, statements):
    """Return the exit status and stderr of a command that executes `statements`."""
    program = directory / "command.py"
    if not program.exists():  # a newer file would invalidate the kernel's cache
        program.write_text(PROGRAM)
    result = subprocess.run([sys.executable, program, statements], capture_output=True, text=True, timeout=60)
    return result.returncode, result.stderr


def test_interrupt_in_c_callback_terminates_command(tmp_path):
    callback = "ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))"
    assert run_as_command(tmp_path, f"{callback}(); time.sleep(20)") == (130, "ddcrp: interrupted\n")


def test_interrupt_is_deferred_while_llvm_loads_cached_kernel(tmp_path):
    assert run_as_command(tmp_path, "kernel()") == (0, "")
    result = run_as_command(tmp_path, "sys.setprofile(interrupt_llvm); kernel(); time.sleep(20)")
    assert result == (130, "callback continued\nddcrp: interrupted\n")


def test_hangup_removes_partial_output_and_leaks_no_semaphore(tmp_path):
    statements = f"""
from ddcrp_proposals_ros.cli.progress import Progress
from ddcrp_proposals_ros.offline.io.outputs import stage_directory
import threading
threading.Thread(target=time.sleep, args=[20]).start()  # a busy worker, which makes `main` call os._exit
with stage_directory({str(tmp_path / "out")!r}), Progress(9) as progress:
    time.sleep(0.6)
    progress.advance()
    signal.raise_signal(signal.SIGHUP)
"""
    exit_status, stderr = run_as_command(tmp_path, statements)
    assert exit_status == 130 and "1/9" in stderr and stderr.endswith("ddcrp: interrupted\n")
    assert not list(tmp_path.glob(".ddcrp-*"))
