"""Atomic writes, and the checks on an output that come before any long work."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from chronotext._utils.errors import ChronotextError
from chronotext._utils.filesystems import StrPath as StrPath
from chronotext._utils.filesystems import draft_name, filesystem, is_url, join, sibling


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block succeeds, and is removed otherwise."""
    with (
        write_errors(path),
        Path(path).open("wb") if is_stream(path) else filesystem(path).replacing(path) as file,
    ):
        yield file


@contextmanager
def write_errors(path: StrPath) -> Iterator[None]:
    """Turn an `OSError` inside the block into one line about the output `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ChronotextError(
            f"{path}: cannot be written ({error.strerror or error}). Choose another place."
        ) from error


def is_folder(output: StrPath) -> bool:
    """Return whether `output` is a folder, or a URL that can only name one."""
    store = filesystem(output)
    if is_url(output) and (str(output).endswith("/") or str(output).count("/") == 2):
        return True
    with write_errors(output):
        return store.is_folder(output)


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
    if is_folder(path):
        raise ChronotextError(f"{path}: is a folder. Name a file to write.")
    with write_errors(path):
        exists = filesystem(path).status(path) is not None
        if is_url(path):
            _check_bucket(path)
        else:
            _check_permissions(path, exists)
    if exists and any(_is_part_of(path, source) for source in inputs):
        raise ChronotextError(f"{path}: is also an input, and would be lost. Name another output.")


def _check_permissions(path: StrPath, exists: bool) -> None:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise ChronotextError(f"{path}: its folder does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK) or (exists and not os.access(target, os.W_OK)):
        raise ChronotextError(f"{path}: is read-only. Choose another place.")


def _check_bucket(url: StrPath) -> None:
    """Write an empty object beside `url`: nothing else shows that the credentials allow it."""
    store, probe = filesystem(url), sibling(url, draft_name("probe"))
    with store.replacing(probe):
        pass
    with suppress(OSError):  # The right to write does not include the right to delete.
        store.remove(probe)


def _is_part_of(output: StrPath, source: object) -> bool:
    if isinstance(source, list | tuple):
        return any(_is_part_of(output, each) for each in source)
    if not isinstance(source, str | os.PathLike):
        return False
    if is_url(output) != is_url(source):
        return False
    if is_url(output):
        url = str(output)
        return url == source or url.startswith(join(source, "")) or fnmatchcase(url, str(source))
    target = Path(os.path.realpath(output))
    with suppress(OSError):
        if source == "-":
            return os.path.samestat(target.stat(), os.fstat(0))
        names = [source] if Path(source).exists() else glob.glob(str(source), recursive=True)  # noqa: PTH207
        return any(path.samefile(name) for name in names for path in (target, *target.parents))
    return False
