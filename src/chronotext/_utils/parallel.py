"""Independent jobs on local threads. Compiled loops release the GIL, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import Advance, task

Item = TypeVar("Item")
Output = TypeVar("Output")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_stop_signals: ContextVar[tuple[threading.Event, ...]] = ContextVar("stop_signals", default=())


def thread_count() -> int:
    """Return the number of threads that the calling job may use."""
    if chosen := _threads.get():
        return chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Allow `count` threads inside the block. None changes nothing."""
    if count is not None and count < 1:
        raise ChronotextError(f"{option('threads')}: {count} is too few. Pass 1 or more.")
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


@contextmanager
def cancelled_by(stop: threading.Event) -> Iterator[None]:
    """Make `raise_if_cancelled` raise, for work begun inside the block, once `stop` is set."""
    token = _stop_signals.set((*_stop_signals.get(), stop))
    try:
        yield
    finally:
        _stop_signals.reset(token)


def raise_if_cancelled() -> None:
    """End this job if Ctrl-C or a failed sibling has made it pointless. Long loops call this."""
    if any(signal.is_set() for signal in _stop_signals.get()):
        raise CancelledError


def parallel_map(
    job: Callable[[Item], Output], items: Iterable[Item], description: str | None = None
) -> list[Output]:
    """Return `job` of each item, in order. Jobs that start jobs divide the threads among them."""
    if description is None:
        return _run(job, list(items), lambda _amount: None)
    items = list(items)
    with task(description, len(items)) as advance:
        return _run(job, items, advance)


def _run(job: Callable[[Item], Output], items: list[Item], advance: Advance) -> list[Output]:
    def run_one(item: Item) -> Output:
        raise_if_cancelled()
        output = job(item)
        advance(1)
        return output

    threads = thread_count()
    workers = min(threads, len(items))
    if workers <= 1:
        return [run_one(item) for item in items]

    stop = threading.Event()

    def in_worker(item: Item) -> Output:
        _threads.set(threads // workers)
        _stop_signals.set((*_stop_signals.get(), stop))
        return run_one(item)

    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(copy_context().run, in_worker, item) for item in items]
            return [future.result() for future in futures]
        finally:
            stop.set()


def chunks(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of at most `size`. A count of zero gives one empty slice."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


class Broadcast:
    """Marks a large, unchanging object, which a cluster sends to each worker only once."""
