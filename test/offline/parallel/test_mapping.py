"""The ordered map, on threads and on a Dask cluster."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from ddcrp_proposals_ros.offline.parallel import map_ordered, propose_frames


def test_results_keep_input_order():
    second_is_done = threading.Event()

    def process_item(item):
        if item == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return -item

    assert list(map_ordered(process_item, range(50), jobs=2)) == [-item for item in range(50)]


@pytest.mark.parametrize("jobs", [1, 2, 5, -1])
def test_all_items_are_processed(jobs):
    for count in (0, 1, 2, 7, 16, 500):
        assert list(map_ordered(abs, range(count), jobs)) == list(range(count))


@pytest.mark.parametrize("jobs", [2, 3, 6])
def test_jobs_run_concurrently_outside_calling_thread(jobs):
    barrier = threading.Barrier(jobs, timeout=30)

    def process_item(_):
        barrier.wait()
        return threading.get_ident()

    threads = set(map_ordered(process_item, range(jobs), jobs))
    assert len(threads) == jobs and threading.get_ident() not in threads


def test_prefetch_is_bounded():
    items = iter(range(1000))
    results = map_ordered(abs, items, jobs=2)
    assert next(results) == 0
    results.close()
    assert next(items) <= 6


def test_function_error_propagates():
    with pytest.raises(ZeroDivisionError):
        list(map_ordered(lambda item: 1 / item, [2, 1, 0], jobs=2))


def test_frame_errors_are_yielded_and_settings_errors_raised():
    def load_inputs(name):
        if name == "unreadable":
            raise OSError("cannot read")
        return [np.zeros((32, 32, 3), np.uint8 if name == "valid" else float)]

    outcomes = dict(propose_frames(["unreadable", "valid", "float"], load_inputs, {}, jobs=2))
    assert [type(outcome).__name__ for outcome in outcomes.values()] == ["OSError", "Proposals", "ValueError"]
    with pytest.raises(ValueError, match="max_proposals"):
        list(propose_frames(["valid"], load_inputs, {"max_proposals": 0}))


def test_malformed_scheduler_address_is_reported():
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="nonsense://"):
        list(map_ordered(abs, [1], scheduler="nonsense://"))


def test_failing_process_joins_running_workers_before_exit():
    program = """
import threading, time
from ddcrp_proposals_ros.offline.parallel import map_ordered
started = threading.Event()
def process_item(item):
    if item == 0:
        started.wait()
        raise SystemExit(3)
    started.set()
    time.sleep(0.5)
    print("finished", flush=True)
list(map_ordered(process_item, range(2), jobs=2))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (3, "finished\n", "")
