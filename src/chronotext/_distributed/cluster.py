"""The client's side: calls go out, and their values stay on the workers until they are fetched.

Calls must not change their arguments. Dask can then make any lost value again, exactly as it was.
"""

import io
import os
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import cloudpickle
from distributed import CancelledError, Future, KilledWorker
from distributed.comm import CommClosedError

from chronotext._distributed.executor import Remote, Submit
from chronotext._distributed.worker import Shared, perform
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.memory import release_memory
from chronotext._utils.parallel import Broadcast
from chronotext._utils.progress import note, task
from chronotext._version import __version__

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_COUNTS, _SECONDS_WITHOUT_WORKERS = 0.005, 1, 60
_CALLS_AHEAD = 3  # for each thread; more would only fill memory with values that must wait


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._shared: dict[int, tuple[str, object]] = {}
        self._told: set[str] = set()
        self._threads: list[int] = list(client.nthreads().values()) or [1]
        self._counted = self._staffed = time.monotonic()

    @property
    def threads(self) -> int:
        return sum(self._threads)

    def share(self, value: object) -> None:
        """Send `value` to each worker now, and with no call from here on."""
        if id(value) not in self._shared:
            name = f"chronotext-{uuid.uuid4().hex}"
            self._shared[id(value)] = name, value
            self.client.register_plugin(Shared(pickle.dumps(value, protocol=5)), name)

    def close(self) -> None:
        for name, _ in self._shared.values():
            if self.client.status == "running":
                with suppress(OSError, ValueError):
                    self.client.unregister_worker_plugin(name)

    def submit(self, function: Callable[..., Any], *arguments: Any, alone: bool = False) -> Remote:
        inputs: list[Remote] = []

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(_packer, value: object) -> int | str | None:  # noqa: N805
                if isinstance(value, Future):
                    inputs.append(value)
                    return len(inputs) - 1
                if isinstance(value, Broadcast):
                    self.share(value)
                return self._shared[id(value)][0] if id(value) in self._shared else None

        Packer(call := io.BytesIO(), protocol=5).dump((function, arguments))
        key = f"{getattr(function, '__name__', 'job').strip('_<>')}-{uuid.uuid4().hex}"
        try:
            with self._explained():
                return self.client.submit(
                    perform, __version__, call.getvalue(), alone, *inputs, key=key, fifo_timeout=0
                )
        finally:
            inputs.clear()  # The class is in a cycle, and would keep them on the workers.

    def fetch(self, remote: Remote) -> Any:
        """The value. Its call's notes and warnings are given here, each text once."""
        while not remote.done():
            self._pause()
        with self._explained():
            done = remote.result()
        for message in done.notes:
            # What is noted of one file, such as its text column, would be noted of a thousand.
            if self._is_new(message.partition(": ")[2] if os.path.isabs(message) else message):  # noqa: PTH117
                note(message)
        for message in filter(self._is_new, done.warnings):
            warn(message)
        return done.value

    def map(
        self, job: Callable[[Item], Outcome], items: Sequence[Item], title: str, alone: bool = False
    ) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        self.each(job, items, title, outcomes.__setitem__, alone)
        return [outcomes[place] for place in range(len(items))]

    def each(
        self, job: Callable[[Item], Outcome], items: Sequence[Item], title: str,
        take: Callable[[int, Outcome], None], alone: bool = False,
    ) -> None:  # fmt: skip
        """`take` gets each item's place and outcome, as they come."""
        places: dict[str, int] = {}

        def then(remote: Remote) -> None:
            take(places[remote.key], self.fetch(remote))

        with self.stage(title, len(items), then, alone) as submit:
            for place, item in enumerate(items):
                places[submit(job, item).key] = place

    @contextmanager
    def stage(
        self,
        title: str,
        total: int,
        then: Callable[[Remote], None] | None = None,
        alone: bool = False,
    ) -> Iterator[Submit]:
        """A `submit` that shows progress and keeps pace with the workers; ends when they do.

        Calls that must be `alone` in their process go one to each worker.
        """
        running: list[Remote] = []

        def wait_until_fewer(most: Callable[[], int]) -> None:
            while True:
                for remote in [remote for remote in running if remote.done()]:
                    running.remove(remote)
                    if then or remote.status != "finished":
                        (then or self.fetch)(remote)
                    advance(1)
                if len(running) < most():
                    return
                self._pause()

        def submit(function: Callable[..., Any], *arguments: Any) -> Remote:
            wait_until_fewer(lambda: len(self._threads) if alone else _CALLS_AHEAD * self.threads)
            running.append(self.submit(function, *arguments, alone=alone))
            return running[-1]

        try:
            with task(title, total) as advance:
                yield submit
                wait_until_fewer(lambda: 1)
            release_memory()
        finally:
            if running and self.client.status == "running":
                self.client.cancel(running)

    def _is_new(self, message: str) -> bool:
        is_new = message not in self._told
        self._told.add(message)
        return is_new

    def _pause(self) -> None:
        """Workers come and go. Without any, Dask would wait for ever."""
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if (now := time.monotonic()) - self._counted < _SECONDS_BETWEEN_COUNTS:
            return
        with self._explained():
            threads = list(self.client.nthreads().values())
        if threads or now - self._counted > _SECONDS_WITHOUT_WORKERS:
            self._threads, self._staffed = threads or self._threads, now
        self._counted = now
        if now - self._staffed > _SECONDS_WITHOUT_WORKERS:
            raise ChronotextError("--cluster: every worker is gone. Start some, and run again.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ChronotextError(
                "--cluster: one task ended several workers, most likely for want of memory. "
                "Give each worker more (--memory-limit) or fewer threads (--nthreads)."
            ) from error
        except Exception as error:
            lost = isinstance(error, CancelledError | CommClosedError)
            if not lost and self.client.status == "running":
                raise
            raise ChronotextError(
                "--cluster: the scheduler is gone, or has cancelled the work. "
                "Check it, and run again."
            ) from error
