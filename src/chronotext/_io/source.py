"""Any source as a run of pieces: the one door through which all data comes in."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.read_options import ReadOptions
from chronotext._data.values import has_content
from chronotext._io.chunks import Chunk
from chronotext._io.files import File, open_files
from chronotext._io.text_files import is_document
from chronotext._utils.errors import ChronotextError, NothingNewError
from chronotext._utils.progress import Advance, task

Reader = Callable[[File, ReadOptions, ReadOptions], Iterator[Chunk]]

# Each format is a module with a `Reader`, but for these, where many files make one table.
_GATHERED = ("patent_table", "text_files")


class NoRowsError(NothingNewError):
    """No fault in one part of a folder, if others have rows."""

    @classmethod
    def of(cls, name: str) -> "NoRowsError":
        return cls(f"{name}: has no rows of data. Check that it is the right one.")


def source_name(source: Any) -> str:
    """What messages call `source`."""
    paths = source_paths(source)
    if not paths:
        return "the table"
    first = "standard input" if paths[0] == "-" else paths[0]
    return f"{first} and {len(paths) - 1} more" if paths[1:] else first


def read_chunks(source: Any, reading: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    """The rows, in order. There is at least one.

    A file's blank rows are left out. A table in memory keeps them, so that results line up with it.
    """
    name, is_empty = source_name(source), True
    try:
        with task(f"Reading {name}") as advance:
            if paths := source_paths(source):
                pieces = _file_pieces(paths, reading, remembered, advance)
                pieces = map(_without_blank_rows, pieces)
            else:
                pieces = _module("tables").read_table(source, reading)
            for piece in pieces:
                if len(piece.table):
                    _check_sizes(piece, reading)
                    is_empty = False
                    advance(len(piece.table))
                    yield piece
    except OSError as error:
        raise ChronotextError(
            f"{error.filename or name}: cannot be read ({error.strerror or error}). "
            "Check the name and its permissions."
        ) from error
    if is_empty:
        raise NoRowsError.of(name)


def source_paths(source: Any) -> list[str]:
    items = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return []


def _file_pieces(
    paths: list[str], reading: ReadOptions, remembered: ReadOptions, advance: Advance
) -> Iterator[Chunk]:
    gatherers: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for file in open_files(paths, reading.limits):
        kind = _format_of(file)
        if kind in _GATHERED:
            if kind not in gatherers:
                gatherers[kind] = _module(kind).Gatherer(reading, remembered)
            gatherers[kind].add(file, advance)
            continue
        reader: Reader = _module(kind).read
        for piece in reader(file, reading, remembered):
            yield piece if file.is_alone else _as_one_of_many(piece, spellings)
    for gatherer in gatherers.values():
        yield from gatherer.pieces()


def _module(name: str) -> Any:
    # Imported late: a CSV file should not wait for the libraries of Excel and XML.
    return import_module(f"{__package__}.{name}")


def _format_of(file: File) -> str:
    """The module that reads `file`. By content where that is sure, since names often lie."""
    head = file.head(4096)
    if head.startswith((b"PAR1\x15", b"ARROW1\0", b"\xff\xff\xff\xff")):
        return "columnar"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    if file.suffix in (".parquet", ".pq", ".arrow", ".feather", ".ipc") and head:
        return "columnar"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb"<(\?xml|!DOCTYPE|us-patent|patent-doc)", start) or file.suffix == ".xml":
        return "patent_table"
    is_json = re.match(rb'\{\s*"[^"\n]*"\s*:|\[\s*\{\s*"', start)
    if file.suffix in (".json", ".jsonl", ".ndjson") or is_json:
        return "json_records"
    return "text_files" if is_document(file) else "delimited"


def _as_one_of_many(piece: Chunk, spellings: dict[str, str]) -> Chunk:
    """Columns are spelt as in the first file that had them, so that "Text" joins "text"."""
    names = [spellings.setdefault(name.casefold(), name) for name in piece.table.columns]
    if len(set(names)) < len(names):
        names = piece.table.columns
    table = piece.table.rename(dict(zip(piece.table.columns, names, strict=True)))
    return replace(piece, table=table, schema_is_final=False)


def _without_blank_rows(piece: Chunk) -> Chunk:
    filled = np.zeros(len(piece.table), np.bool_)
    for column in piece.table:
        filled |= has_content(column).to_numpy()
        if filled.all():
            break
    return piece.keep(filled)


def _check_sizes(piece: Chunk, reading: ReadOptions) -> None:
    for column in piece.table.select(pl.selectors.string()):
        too_long = column.str.len_bytes() > reading.limits.document_bytes
        if too_long.any():
            raise reading.limits.too_long(
                piece.locations.describe(too_long.arg_true()[0], column.name)
            )
