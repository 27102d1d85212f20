"""Hot loops: compiled by Numba on first use, cached on disk, and run without the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from chronotext._execution.progress import note

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    try:
        kernel = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # Neither the install nor the home folder can be written: no cache.
        kernel = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, kernel)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when one of this package's loops is not in the cache."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("chronotext"):
            self.told = True
            note("Compiling for this machine. This takes some seconds, on the first run only.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
