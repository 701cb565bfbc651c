import threading

import pytest

from ddcrp_proposals_ros.core.threads import ThreadPool


@pytest.mark.parametrize("thread_count", [1, 2, 5])
def test_nested_calls_return_results_in_order(thread_count):
    pool = ThreadPool(thread_count)
    results = pool.map(lambda row: pool.map(lambda column: 4 * row + column, range(4)), range(6))
    assert [value for row in results for value in row] == list(range(24))


def test_tasks_run_concurrently():
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(ThreadPool(2).run(barrier.wait, barrier.wait)) == [0, 1]


@pytest.mark.parametrize("divisors", [(0, 1), (1, 0)])
def test_exception_propagates_from_any_task(divisors):
    with pytest.raises(ZeroDivisionError):
        ThreadPool(2).map(lambda divisor: 1 / divisor, divisors)
