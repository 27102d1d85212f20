"""Hot loops: compiled by Numba on first use, cached on disk, and run without the GIL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from chronotext._utils.progress import note

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the install nor the home folder can be written.
        kernel._cache = _QuickCache(function)
    return cast(Function, kernel)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own imports the whole compiler before it loads, which takes a third of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # A damaged cache is compiled afresh.
            self.flush()
            return None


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
