"""Writes that happen whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from chronotext._base.errors import ChronotextError

AnyPath = str | os.PathLike[str]


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well, and vanishes otherwise."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise ChronotextError(
            f"{path}: cannot be written ({error.strerror or error}). Choose another place."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def check_output(path: AnyPath, *inputs: AnyPath) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input."""
    target = Path(path)
    if target.is_dir():
        raise ChronotextError(f"{path}: is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise ChronotextError(f"{path}: its folder does not exist. Create it first.")
    if target.exists() and any(Path(other).exists() and target.samefile(other) for other in inputs):
        raise ChronotextError(f"{path}: is also an input, and would be lost. Name another output.")
