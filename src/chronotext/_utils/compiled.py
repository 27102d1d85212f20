"""Hot loops: compiled by Numba on first use, cached on disk, and run without the GIL.

The cache replaces Numba's own, which runs damaged machine code, fails on a full disk, ignores a
read-only folder, and takes a third of a second to start. That needs Numba's private API, so
pyproject.toml bounds its version.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import atomic_write
from chronotext._utils.progress import note
from chronotext._version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []  # the dispatchers of every module that has been imported

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NOTICE_FILE = f"compiled-{__version__}-{numba.__version__}"


def compiled(function: Function) -> Function:
    """Make a function a kernel. It may call other kernels."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = _KernelCache(function)
    KERNELS.append(kernel)
    return cast(Function, kernel)


def save_failure() -> str | None:
    """Return why this process could not cache some kernel, if that has happened."""
    return _KernelCache.failure


class _KernelCache(NullCache):  # type: ignore[misc]
    """Keeps a file for each signature. The checksum covers the source, so stale code fails it."""

    failure: str | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = Path(inspect.getfile(function))

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        name = self._file_name(signature, context)
        for folder in _folders(self._source):
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == self._checksum(name, payload):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, "pass large arrays as arguments"
        name = self._file_name(signature, result.target_context)
        payload = serialize.dumps(result._reduce())
        try:
            _save(self._source, name, self._checksum(name, payload) + payload)
        except OSError as error:
            if _KernelCache.failure is None:
                _KernelCache.failure = (
                    f"{error.filename}: cannot keep the compiled code ({error.strerror}), so each "
                    "run compiles again. Make room, or name another folder in NUMBA_CACHE_DIR."
                )
                note(_KernelCache.failure)

    def _file_name(self, signature: Any, context: Any) -> str:
        processor, python = context.codegen().magic_tuple(), sys.implementation.cache_tag
        target = (signature, processor, python, bool(numba.config.BOUNDSCHECK))
        digest = hashlib.sha256(repr(target).encode()).hexdigest()[:16]
        return f"{self._source.stem}.{self._function.__name__}.{digest}.kernel"

    def _checksum(self, name: str, payload: bytes) -> bytes:
        origin = f"{name} {__version__} {numba.__version__}".encode()
        return hashlib.sha256(origin + _code_digest(self._function) + payload).digest()


@cache
def _code_digest(function: Callable[..., Any]) -> bytes:
    """Hash a function's file, and the constants and functions that are compiled into it."""
    digest = hashlib.sha256(_source_digest(Path(inspect.getfile(function))))
    for name in function.__code__.co_names:
        value: Any = function.__globals__.get(name)
        if isinstance(value, int | float | str | bytes | tuple):
            digest.update(repr(value).encode())
        elif inspect.isfunction(called := getattr(value, "__wrapped__", None)):
            digest.update(_code_digest(called))  # a kernel, or one of Numba's intrinsics
    return digest.digest()


@cache
def _source_digest(source: Path) -> bytes:
    return hashlib.sha256(source.read_bytes()).digest()


def _folders(source: Path) -> Iterator[Path]:
    """Yield the folders that may hold the kernels of a source file, the preferred one first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    else:
        yield source.parent / "__pycache__"
    from chronotext._utils.cache import cache_folder

    yield cache_folder() / "compiled"


def _save(source: Path, name: str, content: bytes) -> None:
    """Write to the first folder that allows it, or raise the first folder's error."""
    errors = []
    for folder in _folders(source):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / name) as file:
                file.write(content)
            return
        except (OSError, ChronotextError) as error:
            cause: Any = error.__cause__ or error
            errors.append(OSError(cause.errno, cause.strerror, str(folder)))
    raise errors[0]


@cache
def _announce_compiling() -> None:
    """Explain the wait for compilation, only once for each cache folder."""
    if any(os.access(folder / _NOTICE_FILE, os.F_OK) for folder in _folders(Path(__file__))):
        return
    note(
        "Compiling for this machine. Each new kind of work takes some seconds longer the first "
        "time, unless `chronotext compile` has prepared them all."
    )
    with suppress(OSError):
        _save(Path(__file__), _NOTICE_FILE, b"")
