"""Every row of a source, a batch at a time, in memory that does not grow with their number."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from typing import Any

import polars as pl

from chronotext._data.corpus import Corpus
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import joined_texts
from chronotext._io.columns import choose_text
from chronotext._io.pieces import PIECE_ROWS, common_schema, conformed, filled_schema
from chronotext._io.source import name_of, read_pieces
from chronotext._utils.messages import quote_all
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import note


@dataclass(frozen=True, eq=False)
class Batch:
    table: pl.DataFrame
    texts: pl.Series


def stream_rows(
    source: Any, reading: ReadOptions, remembered: ReadOptions | None = None
) -> Iterator[Batch]:
    """All batches have the same columns. No date or label is parsed, so none can be at fault."""
    if isinstance(source, Corpus):
        for rows in chunks(len(source), PIECE_ROWS):
            yield Batch(source.table[rows], source.texts[rows])
        return
    remembered = remembered or ReadOptions()
    names: tuple[str, ...] = ()
    for table in stream_tables(source, reading, remembered):
        if not names:
            names = choose_text(table, name_of(source), reading, remembered)
            note(f"{name_of(source)}: text from {quote_all(names)}.")
        for part in table.iter_slices(PIECE_ROWS):
            yield Batch(part, joined_texts(part, names))


def stream_tables(
    source: Any, reading: ReadOptions, remembered: ReadOptions | None = None
) -> Iterator[pl.DataFrame]:
    """All have the same columns and types."""
    pieces = read_pieces(source, reading, remembered or ReadOptions())
    first = next(pieces)
    is_final = first.schema_is_final
    tables = (piece.table for piece in chain([first], pieces))
    del first
    if is_final:
        yield from tables
        return
    # The last record may bring a new column, so all wait on disk until it has been seen.
    with tempfile.TemporaryFile() as waiting:
        sizes, schemas = [], []
        for table in tables:
            schemas.append(filled_schema(table))
            sizes.append(waiting.write(table.write_ipc(None, compression="lz4").getbuffer()))
        schema = common_schema(schemas)
        waiting.seek(0)
        for size in sizes:
            yield conformed(pl.read_ipc(BytesIO(waiting.read(size))), schema)
