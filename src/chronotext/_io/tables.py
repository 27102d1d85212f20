"""Tables that are in memory already: Polars, pandas, Arrow, columns in a dict, or records."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from chronotext._data.locations import BadRows, RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_series
from chronotext._io.chunks import Chunk, flattened
from chronotext._io.header import distinct_names
from chronotext._io.json_records import tables_of
from chronotext._utils.errors import ChronotextError

_NAME = "the table"


def read_table(source: Any, reading: ReadOptions) -> Iterator[Chunk]:
    if isinstance(source, list | tuple):
        records = ((number, 0, record) for number, record in enumerate(source, 1))
        for table, places in tables_of(records, BadRows(_NAME, False), reading.limits):
            yield Chunk(table, places)
        return
    table = flattened(_as_polars(source), _NAME)
    yield Chunk(table, RowLocations.from_count(_NAME, len(table)), schema_is_final=True)


def _as_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source if isinstance(source, pl.DataFrame) else source.collect()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        # Column by column: that needs no pyarrow, and takes columns of mixed types.
        index = source.index
        has_meaning = any(index.names) or index.dtype.kind == "M"
        if has_meaning and not set(index.names) & set(source.columns):
            return _of_columns(source.reset_index())
        return _of_columns(source)
    if isinstance(source, Mapping):
        return _of_columns(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    raise ChronotextError(
        f"A {type(source).__name__} cannot be read. "
        "Pass the name of a file, or a pandas, Polars or Arrow table."
    )


def _of_columns(source: Any) -> pl.DataFrame:
    items = list(source.items())
    names = distinct_names([str(name) for name, _ in items], _NAME)
    columns = [as_series(values, name) for name, (_, values) in zip(names, items, strict=True)]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ChronotextError(
            f"{_NAME}: has columns of {min(lengths):,} and of {max(lengths):,} values. "
            "Give all the same length."
        )
    return pl.DataFrame(columns)
