"""Tables to files, a batch at a time, in the format that the file's name asks for."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO

import polars as pl

from chronotext._data.labels import Labels
from chronotext._data.values import as_text
from chronotext._io.formulas import guard
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.files import StrPath, atomic_write, is_stream
from chronotext._utils.messages import quoted

Write = Callable[[pl.DataFrame], None]
Format = Callable[[IO[bytes]], AbstractContextManager[Write]]


@contextmanager
def table_writer(path: StrPath | None) -> Iterator[Write]:
    """A function that adds rows to `path`, which appears only when the block ends well.

    None or "-" is CSV on standard output.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        with _delimited(",", sys.stdout.buffer) as write:
            yield write
        return
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix or (".csv" if is_stream(path) else "")
    if suffix not in _FORMATS:
        raise ChronotextError(
            f"{path}: the name does not say which format to write. "
            f"End it with one of {', '.join(_FORMATS)}."
        )
    with (
        atomic_write(path) as file,
        _compressed(file, name.endswith(".gz")) as target,
        _FORMATS[suffix](target) as write,
    ):
        yield write


def has_table_suffix(path: Path) -> bool:
    """Whether the name says which format to write."""
    return Path(path.name.lower().removesuffix(".gz")).suffix in _FORMATS


def label_column(labels: Labels) -> pl.Series:
    """Return each document's labels as one cell, with "|" between them."""
    return pl.Series(["|".join(names) for names in labels.to_lists()], dtype=pl.String)


def with_new_columns(table: pl.DataFrame, new: dict[str, pl.Series]) -> pl.DataFrame:
    """`table` and then `new`. No column of `table` is replaced."""
    taken = {name.casefold() for name in table.columns}
    columns = []
    for wanted, column in new.items():
        name, number = wanted, 1
        while name.casefold() in taken:
            number += 1
            name = f"{wanted}_{number}"
        if name != wanted:
            warn(f"The input has a column {quoted(wanted)}, so the new one is {quoted(name)}.")
        taken.add(name.casefold())
        columns.append(column.alias(name))
    return table.hstack(columns)


@contextmanager
def _compressed(file: IO[bytes], wanted: bool) -> Iterator[IO[bytes]]:
    if not wanted:
        yield file
        return
    import gzip

    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        yield packed  # type: ignore[misc]


@contextmanager
def _delimited(separator: str, file: IO[bytes]) -> Iterator[Write]:
    is_first = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal is_first
        names = guard(pl.Series(frame.columns, dtype=pl.String))
        cells = {name: guard(as_text(column)) for name, column in zip(names, frame, strict=True)}
        # Python does the writing, so that a full disk or a closed pipe raises its usual error.
        text = pl.DataFrame(cells).write_csv(separator=separator, include_header=is_first)
        file.write(text.encode())
        is_first = False

    yield write


@contextmanager
def _json_lines(file: IO[bytes]) -> Iterator[Write]:
    def write(frame: pl.DataFrame) -> None:
        file.write(_json_ready(frame).write_ndjson().encode())

    yield write


@contextmanager
def _json_array(file: IO[bytes]) -> Iterator[Write]:
    lead = "\n"

    def write(frame: pl.DataFrame) -> None:
        nonlocal lead
        if records := _json_ready(frame).write_ndjson().rstrip("\n"):
            file.write((lead + records.replace("\n", ",\n")).encode())
            lead = ",\n"

    file.write(b"[")
    yield write
    file.write(b"\n]\n")


def _json_ready(frame: pl.DataFrame) -> pl.DataFrame:
    foreign = (c for c in frame if "Binary" in str(c.dtype) or c.dtype == pl.Object)
    return frame.with_columns(map(as_text, foreign))


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Write]:
    # Polars cannot append to Parquet, so the batches wait on disk and are joined as a stream.
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            frame.write_parquet(packed := BytesIO(), compression="lz4")
            parts[-1].write_bytes(packed.getbuffer())

        yield write
        batches = pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()
        try:
            batches.sink_parquet(file, row_group_size=10_000)
        except pl.exceptions.ComputeError as error:  # How Polars tells of a full disk.
            raise OSError(str(error).partition("\n")[0]) from error


def _workbook(file: IO[bytes]) -> AbstractContextManager[Write]:
    from chronotext._io.workbook import writing_workbook

    return writing_workbook(file)


_FORMATS: dict[str, Format] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json_array,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
