"""What runs on a worker: a call that the client has packed, and the values that it refers to."""

import io
import pickle
import threading
from contextlib import nullcontext
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from distributed import WorkerPlugin, get_worker

from chronotext import _version
from chronotext._utils.errors import ChronotextError, collected_warnings
from chronotext._utils.parallel import using_threads
from chronotext._utils.progress import Listener, listening

_UNPACKING, _WHOLE_WORKER = threading.Lock(), threading.Lock()


@dataclass
class Done(Listener):
    """A call's value, with what it told of on the way."""

    value: Any = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(message)

    def __sizeof__(self) -> int:
        """By this Dask chooses what to spill to disk, and which of a task's inputs to move."""
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.value, protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


class Shared(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to those that come later."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def value(self) -> Any:
        with _UNPACKING:
            if self.packed:
                self._value, self.packed = pickle.loads(self.packed), b""
        return self._value


def perform(version: str, call: bytes, alone: bool, *inputs: Done) -> Done:
    """A call that must be `alone` in its process has all of the worker's threads."""
    worker, done = get_worker(), Done()
    check_version(worker.address, _version.__version__, version)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: int | str) -> Any:
            return inputs[name].value if isinstance(name, int) else worker.plugins[name].value()

    def run() -> Any:
        collected_warnings.set(done.warnings)
        with listening(done), using_threads(worker.state.nthreads if alone else 1):
            function, arguments = Unpacker(io.BytesIO(call)).load()
            return function(*arguments)

    with _WHOLE_WORKER if alone else nullcontext():
        done.value = Context().run(run)
    return done


def check_version(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = "no chronotext" if found is None else f"chronotext {found}"
        raise ChronotextError(
            f"--cluster: the worker at {worker} has {has}, and this is {wanted}. "
            f"Install the same there: pip install 'chronotext[cluster]=={wanted}'"
        )
