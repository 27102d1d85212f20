"""Prediction on a cluster: a worker reads each part and writes its output, whole or not at all.

A receipt beside each output says what it was made from, so that a second run does only the rest.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.parts import Part
from chronotext._io.read import stream_tables
from chronotext._io.source import NoRowsError
from chronotext._io.write import has_table_suffix, table_writer
from chronotext._utils.cache import fingerprint
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, atomic_write, check_output, is_stream
from chronotext._utils.messages import pluralise
from chronotext._utils.progress import note


class RowCounts(Protocol):
    @property
    def documents(self) -> int: ...
    @property
    def needs_review(self) -> int | None: ...


Write = Callable[[list[str], Path], RowCounts]  # from the paths of one part to its output


@dataclass(frozen=True)
class _Job:
    part: Part
    output: Path
    purpose: str  # changes with the part, the model and the options

    @property
    def receipt(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")

    def finished(self) -> tuple[int, int] | None:
        with suppress(OSError, ValueError, TypeError):
            purpose, size, rows, doubtful = json.loads(self.receipt.read_bytes())
            if purpose == self.purpose and (not rows or self.output.stat().st_size == size):
                return rows, doubtful or 0
        return None

    def run(self, write: Write) -> None:
        # An output must never lie beside the receipt of an older one.
        self.receipt.unlink(missing_ok=True)
        try:
            written = write(self.part.checked_paths(), self.output)
            facts = [self.output.stat().st_size, written.documents, written.needs_review]
        except NoRowsError:
            self.output.unlink(missing_ok=True)
            facts = [0, 0, 0]
        with atomic_write(self.receipt) as file:
            file.write(json.dumps([self.purpose, *facts]).encode())


def write_parts(write: Write, key: object, parts: list[Part], output: StrPath) -> tuple[int, int]:
    """To a folder with a file for each part; or to one file, if `output` is named like one."""
    if output == "-" or is_stream(output):
        with tempfile.TemporaryDirectory(prefix=".chronotext-", dir=".") as folder:
            return _to_file(write, key, parts, Path(folder), output)
    path = Path(output)
    if has_table_suffix(path) and not path.is_dir():
        check_output(path, *(file for part in parts for file in part.paths))
        return _to_file(write, key, parts, path.with_name(f".{path.name}.parts"), output)
    names = _output_names(parts)
    _check_folder(path, names, parts, parts[0].source)
    return _to_folder(write, key, parts, path, names, output)


def _to_file(
    write: Write, key: object, parts: list[Part], folder: Path, output: StrPath
) -> tuple[int, int]:
    names = [f"{number}.parquet" for number in range(len(parts))]
    written = _to_folder(write, key, parts, folder, names, output)
    files = [folder / name for name in names if (folder / name).exists()]
    with table_writer(output) as append:
        for table in stream_tables(files, ReadOptions(limits=parts[0].reading.limits)):
            append(table)
    shutil.rmtree(folder)
    return written


def _to_folder(
    write: Write, key: object, parts: list[Part], folder: Path, names: list[str], told_as: StrPath
) -> tuple[int, int]:
    jobs = [
        _Job(part, folder.absolute() / name, fingerprint(part.identity, key))
        for part, name in zip(parts, names, strict=True)
    ]
    try:
        for job in jobs:
            job.output.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ChronotextError(
            f"{told_as}: cannot be written ({error.strerror}). Choose another place."
        ) from None
    left = [job for job in jobs if job.finished() is None]
    if len(left) < len(jobs):
        note(
            f"An earlier run finished {len(jobs) - len(left):,} of {pluralise(len(jobs), 'part')}."
        )
    if left:
        cluster = current_cluster()
        cluster.share(write)
        cluster.map(lambda job: job.run(write), left, "Predicting")
    found = [written for job in jobs if (written := job.finished())]
    if len(found) < len(jobs):
        raise ChronotextError(
            f"{told_as}: what the workers wrote cannot be seen here. "
            "Write to storage that has the same path on every machine."
        )
    for draft in folder.rglob(".*.????????.part"):  # of workers that were killed
        draft.unlink(missing_ok=True)
    if not (rows := sum(rows for rows, _ in found)):
        raise NoRowsError.of(parts[0].source)
    return rows, sum(to_review for _, to_review in found)


def _output_names(parts: list[Part]) -> list[str]:
    """Each part's own, below the folder that they share. A format that is only read becomes CSV."""
    paths = [Path(part.paths[0]) for part in parts]
    root = os.path.commonpath([path.parent for path in paths])
    return [f"{path.relative_to(root)}{'' if has_table_suffix(path) else '.csv'}" for path in paths]


def _check_folder(folder: Path, names: list[str], parts: list[Part], source: str) -> None:
    """Whoever reads the folder must find each row once, and nothing else."""
    real, wanted = folder.resolve(), {folder / name for name in names}
    if len(wanted) < len(names):
        raise ChronotextError(f"{source}: two parts would have the same output. Rename one.")
    if any(real in Path(path).resolve().parents for part in parts for path in part.paths):
        raise ChronotextError(f"{folder}: holds the input, which would be lost. Name another.")
    for path in folder.rglob("*"):
        if path.is_file() and not path.name.startswith(".") and path not in wanted:
            raise ChronotextError(
                f"{path}: is the output of no part of {source}. Remove it, or name another folder."
            )
