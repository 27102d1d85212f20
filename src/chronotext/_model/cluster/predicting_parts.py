"""Prediction on a cluster: a worker reads each part and writes its output, whole or not at all.

A receipt beside each output says what it was made from, so that a second run does only the rest.
"""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chronotext._base.errors import ChronotextError
from chronotext._base.files import AnyPath, check_output, is_stream, replacing
from chronotext._corpus.parts import Part, parts_of
from chronotext._corpus.places import counted
from chronotext._corpus.reading import Reading
from chronotext._corpus.sources.source import NoRowsError, name_of
from chronotext._corpus.stream import stream_tables
from chronotext._corpus.write import names_a_table, writing_table
from chronotext._execution.executor import current_cluster
from chronotext._execution.progress import note
from chronotext._methods.kept import fingerprint
from chronotext._model.predicting import Predicting, Written


@dataclass(frozen=True)
class _Job:
    part: Part
    output: Path
    purpose: str  # changes with the part, the model and the options

    @property
    def receipt(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")

    def finished(self) -> Written | None:
        with suppress(OSError, ValueError, TypeError):
            purpose, size, rows, doubtful = json.loads(self.receipt.read_bytes())
            if purpose == self.purpose and (not rows or self.output.stat().st_size == size):
                return Written(rows, str(self.output), doubtful)
        return None

    def run(self, predicting: Predicting) -> None:
        # An output must never lie beside the receipt of an older one.
        self.receipt.unlink(missing_ok=True)
        try:
            written = predicting.write(self.part.checked_paths(), self.output)
            facts = [self.output.stat().st_size, written.documents, written.needs_review]
        except NoRowsError:
            self.output.unlink(missing_ok=True)
            facts = [0, 0, 0]
        with replacing(self.receipt) as file:
            file.write(json.dumps([self.purpose, *facts]).encode())


def predict_parts(predicting: Predicting, source: Any, output: AnyPath) -> Written:
    """To a folder with a file for each part; or to one file, if `output` is named like one."""
    parts = parts_of(source, predicting.reading, predicting.model.reading)
    if output == "-" or is_stream(output):
        with tempfile.TemporaryDirectory(prefix=".chronotext-", dir=".") as folder:
            return _to_file(predicting, parts, Path(folder), output)
    path = Path(output)
    if names_a_table(path) and not path.is_dir():
        check_output(path, *(file for part in parts for file in part.paths))
        return _to_file(predicting, parts, path.with_name(f".{path.name}.parts"), output)
    names = _output_names(parts)
    _check_folder(path, names, parts, name_of(source))
    return _to_folder(predicting, parts, path, names, output)


def _to_file(predicting: Predicting, parts: list[Part], folder: Path, output: AnyPath) -> Written:
    names = [f"{number}.parquet" for number in range(len(parts))]
    written = _to_folder(predicting, parts, folder, names, output)
    files = [folder / name for name in names if (folder / name).exists()]
    with writing_table(output) as write:
        for table in stream_tables(files, Reading(limits=predicting.reading.limits)):
            write(table)
    shutil.rmtree(folder)
    return written


def _to_folder(
    predicting: Predicting, parts: list[Part], folder: Path, names: list[str], told_as: AnyPath
) -> Written:
    options = predicting.model.digest, predicting.top, predicting.explain, predicting.min_confidence
    jobs = [
        _Job(part, folder.absolute() / name, fingerprint(part.identity, *options))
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
        note(f"An earlier run finished {len(jobs) - len(left):,} of {counted(len(jobs), 'part')}.")
    if left:
        cluster = current_cluster()
        cluster.share(predicting)
        cluster.map(lambda job: job.run(predicting), left, "Predicting")
    found = [written for job in jobs if (written := job.finished())]
    if len(found) < len(jobs):
        raise ChronotextError(
            f"{told_as}: what the workers wrote cannot be seen here. "
            "Write to storage that has the same path on every machine."
        )
    for draft in folder.rglob(".*.????????.part"):  # of workers that were killed
        draft.unlink(missing_ok=True)
    if not (rows := sum(written.documents for written in found)):
        raise NoRowsError.of(parts[0].source)
    doubtful = sum(written.needs_review or 0 for written in found)
    return Written(rows, str(told_as), None if predicting.min_confidence is None else doubtful)


def _output_names(parts: list[Part]) -> list[str]:
    """Each part's own, below the folder that they share. A format that is only read becomes CSV."""
    paths = [Path(part.paths[0]) for part in parts]
    root = os.path.commonpath([path.parent for path in paths])
    return [f"{path.relative_to(root)}{'' if names_a_table(path) else '.csv'}" for path in paths]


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
