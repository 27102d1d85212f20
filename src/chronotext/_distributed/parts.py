"""A source as parts that a cluster's workers can read, each by itself and all alike."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from chronotext._data.column_names import name_words
from chronotext._data.corpus import Corpus
from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import current_cluster
from chronotext._io.chunks import Chunk
from chronotext._io.files import expand_path
from chronotext._io.read import build_corpus
from chronotext._io.source import NoRowsError, read_chunks, source_name, source_paths
from chronotext._utils.errors import ChronotextError


@dataclass(frozen=True)
class Part:
    """One file; or all the files of a source, where each may be just one document."""

    paths: tuple[str, ...]
    stamps: tuple[tuple[int, int], ...]  # their sizes and times, when the work began
    source: str
    reading: ReadOptions
    remembered: ReadOptions

    @property
    def identity(self) -> tuple[object, ...]:
        """Changes with whatever may change the rows that are read."""
        return self.paths, self.stamps, self.reading, self.remembered

    def checked_paths(self) -> list[str]:
        for path, stamp in zip(self.paths, self.stamps, strict=True):
            if not os.access(path, os.F_OK):
                raise ChronotextError(
                    f"{path}: a worker cannot see it. "
                    "Keep the data on storage that has the same path on every machine."
                )
            if Path(path).stat().st_size != stamp[0]:
                raise ChronotextError(f"{path}: has changed during the work. Run again.")
        return list(self.paths)

    def corpora(self, first: int = 0, end: int | None = None) -> Iterator[Corpus]:
        """The documents of a part from `settled_parts`, in pieces of a few thousand."""
        settled = self.remembered
        reading = replace(
            self.reading,
            text=settled.text,
            date=settled.date or "none",
            day_first=settled.day_first,
        ).with_label_names(settled.label_names or ("none",))
        for piece in islice(self._pieces(), first, end):
            whole = _with_columns(piece, settled.column_names)
            yield build_corpus(whole, self.source, reading, settled)

    def settle(self) -> ReadOptions | None:
        """How the first rows are read, if there are any."""
        for piece in self._pieces():
            decided = build_corpus(piece, self.source, self.reading, self.remembered).read_options
            # That they have one label each says nothing of the later rows.
            return replace(decided, multi_label=decided.multi_label or self.remembered.multi_label)
        return None

    def _pieces(self) -> Iterator[Chunk]:
        with suppress(NoRowsError):
            yield from read_chunks(self.checked_paths(), self.reading, self.remembered)


def parts_of(source: Any, reading: ReadOptions, remembered: ReadOptions) -> list[Part]:
    files = [Path(file) for path in source_paths(source) for file in expand_path(path)]
    if not files or not all(file.is_file() and str(file) != "-" for file in files):
        raise ChronotextError(
            f"{source_name(source)}: is no file, and a cluster's workers read the data themselves. "
            "Save it where they all see it."
        )
    is_one = any(".txt" in Path(file.name.lower()).suffixes for file in files)
    return [
        Part(
            tuple(str(file.absolute()) for file in group),
            tuple((state.st_size, state.st_mtime_ns) for state in map(Path.stat, group)),
            source_name(source),
            reading,
            remembered,
        )
        for group in ([files] if is_one else [[file] for file in files])
    ]


def settled_parts(source: Any, reading: ReadOptions, remembered: ReadOptions) -> list[Part]:
    """The first rows decide the columns, the dates' format and the labels' rules for all."""
    cluster, parts = current_cluster(), parts_of(source, reading, remembered)
    for part in parts:
        if settled := cluster.fetch(cluster.submit(part.settle)):
            return [replace(each, remembered=settled) for each in parts]
    raise NoRowsError.of(source_name(source))


def _with_columns(piece: Chunk, names: tuple[str, ...]) -> Chunk:
    """Any that it lacks are empty, as they would be if all parts were read into one table."""
    present = [name_words(name) for name in piece.table.columns]
    lacking = [pl.lit(None, pl.String).alias(n) for n in names if name_words(n) not in present]
    return replace(piece, table=piece.table.with_columns(lacking))
