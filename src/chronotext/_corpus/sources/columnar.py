"""Parquet and Arrow files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from chronotext._base.errors import ChronotextError
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading
from chronotext._corpus.sources.files import File
from chronotext._corpus.sources.pieces import PIECE_ROWS, Piece, flattened


def read(file: File, reading: Reading, remembered: Reading) -> Iterator[Piece]:
    first = 1
    try:
        for table in _tables(file):
            places = Places.counted(file.name, len(table), first)
            yield Piece(flattened(table, file.name), places, schema_is_final=True)
            first += len(table)
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        UnicodeError,
    ) as error:
        cause = str(error).partition("\n")[0][:100]
        raise ChronotextError(
            f"{file.name}: is damaged or cut short ({cause}). Copy or export it again."
        ) from error


def _tables(file: File) -> Iterator[pl.DataFrame]:
    head = file.head(4)
    if head == b"\xff\xff\xff\xff":
        stream = file.content.read()
        if not stream.endswith(head + bytes(4)):
            raise pl.exceptions.ComputeError("its end is missing")
        yield pl.read_ipc_stream(stream)
        return
    with _on_disk(file) as path:
        scan = (pl.scan_ipc if head == b"ARRO" else pl.scan_parquet)(path, glob=False)
        # A query for each slice, since Polars keeps all that one query has mapped into memory.
        for start in range(0, scan.select(pl.len()).collect().item(), PIECE_ROWS):
            table = scan.slice(start, PIECE_ROWS).collect()
            if table.is_empty():
                raise pl.exceptions.ComputeError("it has fewer rows than it says")
            yield table


@contextmanager
def _on_disk(file: File) -> Iterator[Path]:
    if getattr(file.content, "name", None) == file.name:
        yield Path(file.name).absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "table")).open("wb") as copy:
            shutil.copyfileobj(file.content, copy)
        yield path
