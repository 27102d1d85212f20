"""Parquet and Arrow files."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from polars.exceptions import ComputeError, PanicException, PolarsError

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._io.chunks import CHUNK_ROWS, Chunk, flattened
from chronotext._io.files import File
from chronotext._utils.errors import ChronotextError

_STREAM_START = b"\xff\xff\xff\xff"
_STREAM_END = _STREAM_START + bytes(4)
_SILENCING = threading.Lock()
_TRIAL = """
import sys, polars
if sys.argv[2] == "stream":
    polars.read_ipc_stream(open(sys.argv[1], "rb"))
else:
    for batch in polars.scan_ipc(sys.argv[1], glob=False).collect_batches():
        batch.rechunk().write_ipc(None)
"""


def read(file: File, reading: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    first = 1
    try:
        for table in _tables(file):
            places = RowLocations.from_count(file.name, len(table), first)
            yield Chunk(flattened(table, file.name), places, schema_is_final=True)
            first += len(table)
    except (PolarsError, PanicException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0][:100]
        raise ChronotextError(
            f"{file.name}: is damaged or cut short ({cause}). Copy or export it again."
        ) from error


def _tables(file: File) -> Iterator[pl.DataFrame]:
    head = file.head(4)
    with _on_disk(file) as path:
        if head == _STREAM_START:
            _try_apart(path, "stream")
            if not (stream := path.read_bytes()).endswith(_STREAM_END):
                raise ComputeError("its end is missing")
            yield pl.read_ipc_stream(stream)
            return
        if head == b"ARRO":
            _try_apart(path, "file")
        scan = (pl.scan_ipc if head == b"ARRO" else pl.scan_parquet)(path, glob=False)
        # A query for each slice, since Polars keeps all that one query has mapped into memory.
        for start in range(0, _collected(scan.select(pl.len())).item(), CHUNK_ROWS):
            table = _collected(scan.slice(start, CHUNK_ROWS))
            if table.is_empty():
                raise ComputeError("it has fewer rows than it says")
            yield table


def _try_apart(path: Path, kind: str) -> None:
    """Polars trusts the sizes in an Arrow file, and a wrong one ends the process that reads it."""
    trial = [sys.executable, "-P", "-c", _TRIAL, str(path), kind]
    if subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        raise ComputeError("it is not valid Arrow")


def _collected(query: pl.LazyFrame) -> pl.DataFrame:
    """Damage can make Polars panic, which prints a backtrace before it raises its error."""
    with _SILENCING, Path(os.devnull).open("wb") as nowhere:
        standard_error = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            return query.collect()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)


@contextmanager
def _on_disk(file: File) -> Iterator[Path]:
    if getattr(file.content, "name", None) == file.name:
        yield Path(file.name).absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "table")).open("wb") as copy:
            shutil.copyfileobj(file.content, copy)
        yield path
