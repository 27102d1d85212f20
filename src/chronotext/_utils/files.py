"""Atomic writes, and the checks on an output that come before any long work."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from chronotext._utils.errors import ChronotextError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block succeeds, and is removed otherwise."""
    try:
        with Path(path).open("wb") if is_stream(path) else _temporary_file_for(Path(path)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error) from error


def is_stream(path: StrPath) -> bool:
    """Return whether `path` is a pipe or a device, which is written to but never replaced."""
    with suppress(OSError):
        return Path(path).is_fifo() or Path(path).is_char_device()
    return False


def check_output(path: StrPath | None, *inputs: object) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input.

    An input may be a file, a folder, a glob, "-" for standard input, or a list of those.
    Anything else, such as a table in memory, is ignored.
    """
    if path is None or path == "-" or is_stream(path):
        return
    try:
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise ChronotextError(f"{path}: is a folder. Name a file to write.")
        if not target.parent.is_dir():
            raise ChronotextError(f"{path}: its folder does not exist. Create it first.")
        exists = target.exists()
    except OSError as error:
        raise _unwritable(path, error) from error
    if not os.access(target.parent, os.W_OK) or (exists and not os.access(target, os.W_OK)):
        raise ChronotextError(f"{path}: is read-only. Choose another place.")
    if exists and any(_is_part_of(target, source) for source in inputs):
        raise ChronotextError(f"{path}: is also an input, and would be lost. Name another output.")


@contextmanager
def _temporary_file_for(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _is_part_of(target: Path, source: object) -> bool:
    if isinstance(source, list | tuple):
        return any(_is_part_of(target, each) for each in source)
    if not isinstance(source, str | os.PathLike):
        return False
    with suppress(OSError):
        if source == "-":
            return os.path.samestat(target.stat(), os.fstat(0))
        names = [source] if Path(source).exists() else glob.glob(str(source), recursive=True)  # noqa: PTH207
        return any(path.samefile(name) for name in names for path in (target, *target.parents))
    return False


def _unwritable(path: StrPath, error: OSError) -> ChronotextError:
    return ChronotextError(
        f"{path}: cannot be written ({error.strerror or error}). Choose another place."
    )
