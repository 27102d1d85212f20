"""Independent jobs on local threads. Compiled loops release the GIL, so threads are enough."""

import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import TypeVar

from chronotext._utils.context import assigning
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import task

Item = TypeVar("Item")
Output = TypeVar("Output")

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # versions 2 and 1

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_stop_signals: ContextVar[tuple[threading.Event, ...]] = ContextVar("stop_signals", default=())


def thread_count() -> int:
    """Return the number of threads that the calling job may use."""
    if chosen := _threads.get():
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota() or sys.maxsize)


def _cpu_quota() -> int | None:
    """Return the cores that a container may keep busy, rounded up, or None without a limit."""
    # joblib.cpu_count does this too, but its import would slow every start by a tenth of a second.
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is spelled "max", or -1.
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


def using_threads(count: int | None) -> AbstractContextManager[None]:
    """Allow `count` threads inside the block. None changes nothing."""
    refuse_after_fork()
    if count is not None and count < 1:
        raise ChronotextError(f"{option('threads')}: {count} is too few. Pass 1 or more.")
    return assigning(_threads, count or _threads.get())


def cancelled_by(stop: threading.Event) -> AbstractContextManager[None]:
    """Make `raise_if_cancelled` raise, for work begun inside the block, once `stop` is set."""
    return assigning(_stop_signals, (*_stop_signals.get(), stop))


def raise_if_cancelled() -> None:
    """End this job after Ctrl-C, or after a parallel job has failed. Long loops call this."""
    if any(signal.is_set() for signal in _stop_signals.get()):
        raise CancelledError


def parallel_map(
    job: Callable[[Item], Output], items: Iterable[Item], description: str | None = None
) -> list[Output]:
    """Return `job` of each item, in order. Jobs that start jobs divide the threads among them.

    With a `description`, progress is shown.
    """
    items = list(items)
    threads = thread_count() if len(items) > 1 else 1
    workers = min(threads, len(items))

    def run(item: Item) -> Output:
        raise_if_cancelled()
        output = job(item)
        advance(1)
        return output

    def run_in_worker(item: Item) -> Output:
        _threads.set(threads // workers)
        return run(item)

    progress = task(description, len(items)) if description else nullcontext(lambda _: None)
    with progress as advance:
        if workers <= 1:
            return [run(item) for item in items]
        stop = threading.Event()
        with cancelled_by(stop), ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(copy_context().run, run_in_worker, item) for item in items]
                return [future.result() for future in futures]
            finally:
                stop.set()


def chunks(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of at most `size`. A count of zero gives one empty slice."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


class Broadcast:
    """Marks a large, unchanging object, which a cluster sends to each worker only once."""


class _Fork:
    """Polars' threads do not survive a fork, and a child would wait for them for ever."""

    parent_had_threads = False
    threads_are_lost = False

    @classmethod
    def before(cls) -> None:
        cls.parent_had_threads = False
        for name in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # The thread may have ended.
                cls.parent_had_threads |= bool(re.match(rb"polars-\d", name.read_bytes()))

    @classmethod
    def in_child(cls) -> None:
        cls.threads_are_lost |= cls.parent_had_threads


if sys.platform == "linux":  # Elsewhere, Python does not fork by default.
    os.register_at_fork(before=_Fork.before, after_in_child=_Fork.in_child)


def refuse_after_fork() -> None:
    """Raise an error in a forked process where work would hang."""
    if _Fork.threads_are_lost:
        raise ChronotextError(
            "this process was forked after its parent had used Polars, whose threads it lacks. "
            'Start processes with multiprocessing.get_context("spawn"), or only load the model '
            "before the fork, and do not read, fit or predict."
        )
