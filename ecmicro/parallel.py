"""Running independent jobs on the machine's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def core_count() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_parallel(work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
    """Return ``work(job)`` for every job, in order.

    Jobs run in threads, which start at once and share arrays, so ``work`` should spend its time
    in NumPy or in Numba kernels compiled with ``nogil=True``.
    """
    jobs = list(jobs)
    workers = min(core_count(), len(jobs))
    if workers < 2:
        return [work(job) for job in jobs]
    pool = ThreadPoolExecutor(workers)
    # Each worker already has a core to itself, so BLAS threads would only compete with it.
    with threadpool_limits(1):
        try:
            return list(pool.map(work, jobs))
        finally:
            pool.shutdown(cancel_futures=True)
