"""Prediction on a cluster: a worker reads each part and writes its output, whole or not at all.

A receipt beside each output says what it was made from, so that a second run does only the rest.
"""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.parts import Part, note_resumed
from chronotext._io.chunks import NoRowsError
from chronotext._io.read import stream_tables
from chronotext._io.write import has_table_suffix, table_writer
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, atomic_write, check_output, is_stream


class RowCounts(Protocol):
    @property
    def documents(self) -> int: ...
    @property
    def needs_review(self) -> int | None: ...


Write = Callable[[list[str], Path], RowCounts]  # from the paths of one part to its output


class _Receipt(NamedTuple):
    fingerprint: str
    size: int  # of the output, in bytes
    documents: int
    needs_review: int | None


@dataclass(frozen=True)
class _Job:
    part: Part
    output: Path
    fingerprint: str  # changes with the part, the model and the options

    @property
    def receipt_path(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")

    def earlier_receipt(self) -> _Receipt | None:
        """Return the receipt of an earlier run, if that did this very job."""
        with suppress(OSError, msgspec.DecodeError):
            receipt = msgspec.json.decode(self.receipt_path.read_bytes(), type=_Receipt)
            is_whole = not receipt.documents or self.output.stat().st_size == receipt.size
            if receipt.fingerprint == self.fingerprint and is_whole:
                return receipt
        return None

    def run(self, write: Write, marker: Path) -> _Receipt:
        """Write the output on a worker, which must see the `marker` that the client has made."""
        if not marker.exists():
            raise ChronotextError(
                f"{marker.parent}: a worker cannot see it. "
                "Write to storage that has the same path on every machine."
            )
        # An output must never lie beside the receipt of an older one.
        self.receipt_path.unlink(missing_ok=True)
        try:
            counts = write(self.part.checked_paths(), self.output)
            size = self.output.stat().st_size
            receipt = _Receipt(self.fingerprint, size, counts.documents, counts.needs_review)
        except NoRowsError:
            self.output.unlink(missing_ok=True)
            receipt = _Receipt(self.fingerprint, size=0, documents=0, needs_review=0)
        with atomic_write(self.receipt_path) as file:
            file.write(msgspec.json.encode(receipt))
        return receipt


def write_parts(write: Write, key: object, parts: list[Part], output: StrPath) -> tuple[int, int]:
    """Write a folder with a file for each part, or one file if `output` is named like one.

    Return the number of rows, and of those that need review. `key` names all that the outputs
    depend on beside their parts.
    """
    if output == "-" or is_stream(output):
        with tempfile.TemporaryDirectory(prefix=".chronotext-", dir=".") as folder:
            receipts = _write_file(write, key, parts, Path(folder), output)
    elif has_table_suffix(path := Path(output)) and not path.is_dir():
        check_output(path, *(file for part in parts for file in part.paths))
        receipts = _write_file(write, key, parts, path.with_name(f".{path.name}.parts"), output)
    else:
        names = _output_names(parts)
        _check_folder(path, names, parts)
        receipts = _write_folder(write, key, parts, path, names, shown_as=output)
    rows = sum(receipt.documents for receipt in receipts)
    return rows, sum(receipt.needs_review or 0 for receipt in receipts)


def _write_file(
    write: Write, key: object, parts: list[Part], folder: Path, output: StrPath
) -> list[_Receipt]:
    names = [f"{number}.parquet" for number in range(len(parts))]
    receipts = _write_folder(write, key, parts, folder, names, shown_as=output)
    files = [folder / name for name, each in zip(names, receipts, strict=True) if each.documents]
    with table_writer(output) as append:
        for table in stream_tables(files, ReadOptions(limits=parts[0].options.limits)):
            append(table)
    shutil.rmtree(folder)
    return receipts


def _write_folder(
    write: Write, key: object, parts: list[Part], folder: Path, names: list[str], shown_as: StrPath
) -> list[_Receipt]:
    # NFS remembers for a while that a name was missing. So workers return their receipts, which
    # the client has looked for before, and shared storage is proved by a name that is new.
    folder = folder.absolute()
    marker = folder / f".marker.{secrets.token_hex(4)}.part"
    jobs = [
        _Job(part, folder / name, part.fingerprint(key))
        for part, name in zip(parts, names, strict=True)
    ]
    try:
        for job in jobs:
            job.output.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    except OSError as error:
        raise ChronotextError(
            f"{shown_as}: cannot be written ({error.strerror or error}). Choose another place."
        ) from None
    receipts = {job.output: receipt for job in jobs if (receipt := job.earlier_receipt())}
    note_resumed(len(receipts), len(jobs))
    if remaining := [job for job in jobs if job.output not in receipts]:
        cluster = current_cluster()
        cluster.broadcast(write)
        new_receipts = cluster.map(lambda job: job.run(write, marker), remaining, "Predicting")
        receipts.update(zip((job.output for job in remaining), new_receipts, strict=True))
    for leftover in folder.rglob(".*.????????.part"):  # markers, and drafts of killed workers
        leftover.unlink(missing_ok=True)
    if not any(receipt.documents for receipt in receipts.values()):
        raise NoRowsError.of(parts[0].source)
    return [receipts[job.output] for job in jobs]


def _output_names(parts: list[Part]) -> list[str]:
    """Return each part's name below their common folder. A format that is only read gets `.csv`."""
    paths = [Path(part.paths[0]) for part in parts]
    root = os.path.commonpath([path.parent for path in paths])
    return [f"{path.relative_to(root)}{'' if has_table_suffix(path) else '.csv'}" for path in paths]


def _check_folder(folder: Path, names: list[str], parts: list[Part]) -> None:
    """Refuse a folder whose reader would not find each row once, and nothing else."""
    source, outputs = parts[0].source, {folder / name for name in names}
    if len(outputs) < len(names):
        raise ChronotextError(f"{source}: two parts would have the same output. Rename one.")
    resolved = folder.resolve()
    if any(resolved in Path(path).resolve().parents for part in parts for path in part.paths):
        raise ChronotextError(f"{folder}: holds the input, which would be lost. Name another.")
    for path in folder.rglob("*"):
        if path.is_file() and not path.name.startswith(".") and path not in outputs:
            raise ChronotextError(
                f"{path}: is the output of no part of {source}. Remove it, or name another folder."
            )
