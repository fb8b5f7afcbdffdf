"""Running independent jobs on the machine's cores, or on a Dask cluster."""

import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from ecmicro.core.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10
# Threads start without the caller's context, so a job's own jobs stay where that job runs.
_CLIENT: ContextVar[Any] = ContextVar("client", default=None)


def core_count() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        yield


@functools.lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and they change only with an import."""
    return ThreadpoolController()


def map_parallel(work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
    """Return ``work(job)`` for every job, in order.

    Jobs run in threads, which start at once and share arrays, so ``work`` should spend its time
    in NumPy or in Numba kernels compiled with ``nogil=True``.
    """
    jobs = list(jobs)
    return list(stream_parallel(work, jobs, len(jobs))) if len(jobs) > 1 else [*map(work, jobs)]


def stream_parallel(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], ahead: int = 0
) -> Iterator[Outcome]:
    """Yield what `map_parallel` returns, holding one job for each core, or ``ahead`` if more."""
    pool = ThreadPoolExecutor(core_count())
    # Each worker already has a core to itself, so BLAS threads would only compete with it.
    with one_blas_thread():
        try:
            yield from _in_order(lambda job: pool.submit(work, job), jobs, max(ahead, core_count()))
        finally:
            pool.shutdown(cancel_futures=True)


def stream_anywhere(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], ahead: int = 0
) -> Iterator[Outcome]:
    """Yield what `stream_parallel` does, from the `cluster` if there is one.

    ``work`` may run in another process, and again if a worker dies, so it must change nothing.
    """
    if (client := _CLIENT.get()) is None:
        yield from stream_parallel(work, jobs, ahead)
        return
    # As a task, the work is sent once and outlives the worker that holds it.
    shared = client.submit(_Parcel(work).open, pure=False)
    threads = sum(client.nthreads().values())
    yield from _in_order(
        lambda job: client.submit(_Parcel(job).hand_to, shared, pure=False), jobs, 2 * threads
    )


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Send parts of bills, per-zone fits and model searches to a Dask scheduler, if one is named.

    Its workers need the same ecmicro. They receive bills with hashed accounts, and no files.

    Parameters
    ----------
    scheduler
        An address such as ``tcp://host:8786``, or None for this machine's cores.

    Returns
    -------
    context manager
        Work is shared while its block runs. The results are the same either way.

    Examples
    --------
    >>> import ecmicro as ec
    >>> with ec.cluster(None):  # or ec.cluster("tcp://host:8786")
    ...     panel = ec.read_usage(ec.simulate_city(30).usage)
    >>> len(panel.area_ids)
    30
    """
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. Run: pip install "ecmicro[dask]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Check the address, such as "
            "tcp://host:8786."
        ) from None
    token = _CLIENT.set(client)
    try:
        with client, _quiet_about_size():
            if not client.nthreads():
                raise InputError(f"The Dask scheduler at {scheduler!r} has no workers. Start some.")
            yield
    finally:
        _CLIENT.reset(token)


def _quiet_about_size() -> Any:
    """Parts go through the scheduler on purpose, so that it can hand them to another worker."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})


class _Parcel:
    """Keeps Dask from looking inside a job for tasks of its own."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content

    def hand_to(self, work: Callable[[Any], Any]) -> Any:
        return work(self.content)


def _in_order(submit: Callable[[Job], Any], jobs: Iterable[Job], ahead: int) -> Iterator[Any]:
    waiting: deque[Any] = deque()
    for job in jobs:
        waiting.append(submit(job))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
