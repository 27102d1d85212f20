"""The model file, and the newest sound model that it has held."""

import datetime
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

from chronotext._model.model import Model
from chronotext._server.served import LoadedModel
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.memory import release_memory
from chronotext._utils.progress import note

_SECONDS_BETWEEN_LOOKS = 0.25


class ModelReloader:
    """A request takes `served` once, and keeps that model to its end: a swap needs no lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._stamp_now()
        self.served = LoadedModel(Model.load(path))
        self.swaps = self.refusals = 0
        self.stale = False

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def keep_looking() -> None:
            while not stop.wait(_SECONDS_BETWEEN_LOOKS):
                self.look()

        threading.Thread(target=copy_context().run, args=[keep_looking], daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def look(self) -> None:
        # The stamp is taken first, so that a file that is still being copied is read again.
        if (stamp := self._stamp_now()) == self._stamp:
            return
        self._stamp, time = stamp, f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}"
        try:
            self.served = LoadedModel(Model.load(self.path))
        except Exception as error:  # Whatever is wrong with the new model, the old one still works.
            cause = error if isinstance(error, ChronotextError) else f"{self.path}: {error!r}."
            self.refusals, self.stale = self.refusals + 1, True
            warn(f"{cause} At {time}, model {self.served.model.id} goes on serving.")
        else:
            self.swaps, self.stale = self.swaps + 1, False
            note(f"Since {time}, model {self.served.model.id} is serving.")
        release_memory()

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
