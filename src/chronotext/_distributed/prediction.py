"""Prediction on a cluster: a worker reads each part, and writes its output atomically.

A receipt beside each output records its inputs, so that a second run skips the finished parts.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.parts import SourcePart, note_resumed
from chronotext._io.chunks import NoRowsError
from chronotext._io.read import stream_tables
from chronotext._io.write import has_table_suffix, table_writer
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import (
    StrPath,
    atomic_write,
    check_output,
    is_folder,
    is_stream,
    write_errors,
)
from chronotext._utils.filesystems import draft_name, filesystem, is_url, join, sibling


class RowCounts(Protocol):
    @property
    def documents(self) -> int: ...
    @property
    def needs_review(self) -> int | None: ...


Write = Callable[[list[str], str], RowCounts]  # from the paths of one part to its output


class _Receipt(NamedTuple):
    fingerprint: str
    size: int  # of the output, in bytes
    documents: int
    needs_review: int | None


@dataclass(frozen=True)
class _Job:
    part: SourcePart
    output: str
    fingerprint: str  # changes with the part, the model and the options

    @property
    def receipt_path(self) -> str:
        return sibling(self.output, f".{Path(self.output).name}.done")

    def earlier_receipt(self) -> _Receipt | None:
        """Return the receipt of an earlier run, if that run finished the same job."""
        with suppress(OSError, msgspec.DecodeError):
            with filesystem(self.output).reading(self.receipt_path) as file:
                receipt = msgspec.json.decode(file.read(), type=_Receipt)
            is_whole = not receipt.documents or self._output_size() == receipt.size
            if receipt.fingerprint == self.fingerprint and is_whole:
                return receipt
        return None

    def run(self, write: Write, marker: str) -> _Receipt:
        """Write the output on a worker, which must see the `marker` that the client has made."""
        store = filesystem(self.output)
        with write_errors(self.output):
            if store.status(marker) is None:
                raise ChronotextError(
                    f"{sibling(marker, '')}: a worker cannot see it. Write to object storage, or "
                    "to storage that has the same path on every machine."
                )
            store.remove(self.receipt_path)  # An output must never lie beside an older receipt.
            try:
                counts = write(self.part.checked_paths(), self.output)
                size = self._output_size()
                receipt = _Receipt(self.fingerprint, size, counts.documents, counts.needs_review)
            except NoRowsError:
                store.remove(self.output)
                receipt = _Receipt(self.fingerprint, size=0, documents=0, needs_review=0)
        with atomic_write(self.receipt_path) as file:
            file.write(msgspec.json.encode(receipt))
        return receipt

    def _output_size(self) -> int:
        status = filesystem(self.output).status(self.output)
        return status.size if status else 0


def write_parts(
    write: Write, key: object, parts: list[SourcePart], output: StrPath
) -> tuple[int, int]:
    """Write a folder with a file for each part, or one file if `output` is named like one.

    Return the number of rows, and of those that need review. `key` must cover everything that
    the outputs depend on, other than their parts.
    """
    if output == "-" or is_stream(output):
        with tempfile.TemporaryDirectory(prefix=".chronotext-", dir=".") as folder:
            receipts = _write_file(write, key, parts, folder, output)
    elif has_table_suffix(Path(output)) and not is_folder(output):
        check_output(output, *(file for part in parts for file in part.paths))
        folder = sibling(output, f".{Path(output).name}.parts")
        receipts = _write_file(write, key, parts, folder, output)
    else:
        names = _output_names(parts)
        _check_folder(output, names, parts)
        receipts = _write_folder(write, key, parts, output, names, shown_as=output)
    rows = sum(receipt.documents for receipt in receipts)
    return rows, sum(receipt.needs_review or 0 for receipt in receipts)


def _write_file(
    write: Write, key: object, parts: list[SourcePart], folder: str, output: StrPath
) -> list[_Receipt]:
    names = [f"{number}.parquet" for number in range(len(parts))]
    receipts = _write_folder(write, key, parts, folder, names, shown_as=output)
    written = zip(names, receipts, strict=True)
    files = [join(folder, name) for name, receipt in written if receipt.documents]
    with table_writer(output) as append:
        for table in stream_tables(files, ReadOptions(limits=parts[0].options.limits)):
            append(table)
    with write_errors(output):
        filesystem(folder).remove_folder(folder)
    return receipts


def _write_folder(
    write: Write,
    key: object,
    parts: list[SourcePart],
    folder: StrPath,
    names: list[str],
    shown_as: StrPath,
) -> list[_Receipt]:
    # NFS caches the absence of a file. So the client opens only the receipts that a listing shows,
    # workers return new receipts directly, and the marker that tests shared storage has a new name.
    store = filesystem(folder)
    folder = store.absolute(folder)
    marker = join(folder, draft_name("marker"))
    jobs = [
        _Job(part, join(folder, name), part.fingerprint(key))
        for part, name in zip(parts, names, strict=True)
    ]
    with write_errors(shown_as):
        for job in jobs:
            store.make_folder(sibling(job.output, ""))
        with store.replacing(marker):
            pass
        listed = {join(folder, name) for name in store.list_files(folder)}
    finished = (job for job in jobs if job.receipt_path in listed)
    receipts = {job.output: receipt for job in finished if (receipt := job.earlier_receipt())}
    note_resumed(len(receipts), len(jobs))
    if remaining := [job for job in jobs if job.output not in receipts]:
        cluster = current_cluster()
        cluster.broadcast(write)
        new_receipts = cluster.map(lambda job: job.run(write, marker), remaining, "Predicting")
        receipts.update(zip((job.output for job in remaining), new_receipts, strict=True))
    with write_errors(shown_as):
        for name in store.list_files(folder):
            if fnmatchcase(Path(name).name, ".*.????????.part"):  # a marker, or an unfinished file
                store.remove(join(folder, name))
    if not any(receipt.documents for receipt in receipts.values()):
        raise NoRowsError.of(parts[0].source)
    return [receipts[job.output] for job in jobs]


def _output_names(parts: list[SourcePart]) -> list[str]:
    """Return each part's name below their common folder. Unwritable formats get `.csv`."""
    # Without "..", no name can lead out of the output folder.
    paths = [Path(os.path.abspath(part.paths[0])) for part in parts]  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in paths])
    return [
        path.relative_to(root).as_posix() + ("" if has_table_suffix(path) else ".csv")
        for path in paths
    ]


def _check_folder(folder: StrPath, names: list[str], parts: list[SourcePart]) -> None:
    """Refuse a folder that holds the input or other files, or in which outputs would collide."""
    source, outputs = parts[0].source, set(names)
    if len(outputs) < len(names):
        raise ChronotextError(f"{source}: two parts would have the same output. Rename one.")
    if any(_lies_in(folder, path) for part in parts for path in part.paths):
        raise ChronotextError(f"{folder}: holds the input, which would be lost. Name another.")
    with write_errors(folder):
        present = filesystem(folder).list_files(folder)
    for name in present:
        if not Path(name).name.startswith(".") and name not in outputs:
            raise ChronotextError(
                f"{join(folder, name)}: is the output of no part of {source}. "
                "Remove it, or name another folder."
            )


def _lies_in(folder: StrPath, path: str) -> bool:
    if is_url(folder) or is_url(path):
        return is_url(folder) and path.startswith(join(folder, ""))
    return Path(folder).resolve() in Path(path).resolve().parents
