"""Task executors: local threads, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

Task = Callable[[], Any]

_CLUSTER_TIMEOUT = 10  # seconds, for the scheduler and again for its first worker


class Executor(NamedTuple):
    worker_count: int
    submit: Callable[[Task], Task]  # returns a function that blocks until the task's result is available


@contextmanager
def open_thread_executor(jobs: int) -> Iterator[Executor]:
    """Use `jobs` threads, or one per core for -1. Kernels release the GIL, so processes would only add pickling."""
    if jobs == -1:
        from joblib import cpu_count  # respects CPU affinity and container quotas

        jobs = cpu_count()
    if jobs < 1:
        raise ValueError(f"jobs must be at least 1, or -1 for one per core, not {jobs}")
    executor = ThreadPoolExecutor(jobs)
    try:
        yield Executor(jobs, lambda task: executor.submit(task).result)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for kernels to compile


@contextmanager
def open_dask_executor(address: str) -> Iterator[Executor]:
    """Connect to a Dask scheduler. Raise ValueError if it is unreachable, lacks this package, or drops a task."""
    try:
        import dask
        import distributed
    except ImportError:
        raise ValueError("--scheduler needs Dask: install the `dask` extra (make env EXTRAS=dask)") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks of the errors raised below

    def wait_for_result(future: Any) -> Any:
        try:
            return future.result()
        except (ImportError, RuntimeError) as error:
            raise ValueError(f"{address}: the workers need this version of ddcrp_proposals_ros: {error}") from None
        except (CancelledError, distributed.KilledWorker) as error:
            raise ValueError(f"{address}: the cluster cancelled a task: {error}") from None

    try:
        client = distributed.Client(address, timeout=_CLUSTER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"{address}: cannot connect to a Dask scheduler: {error}") from None
    # Each task contains its frame, which would trigger Dask's warning about large graphs.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
        try:
            client.wait_for_workers(1, _CLUSTER_TIMEOUT)
        except TimeoutError:
            raise ValueError(f"{address}: the cluster has no workers") from None
        worker_count = sum(client.nthreads().values())
        yield Executor(worker_count, lambda task: partial(wait_for_result, client.submit(task, pure=False)))
