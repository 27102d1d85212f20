"""What every reader gives: a table, a piece at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from chronotext._data.locations import RowLocations
from chronotext._data.values import as_text
from chronotext._io.header import distinct_names
from chronotext._utils.arrays import Mask

CHUNK_BYTES = 4 * 2**20
CHUNK_ROWS = 20_000

Schema = dict[str, pl.DataType]


@dataclass(frozen=True, eq=False)
class Chunk:
    table: pl.DataFrame
    locations: RowLocations
    # Fields of `Reading` that the reader settled, such as the encoding.
    decided: Mapping[str, Any] = field(default_factory=dict)
    # Whether all later pieces are sure to have the same columns and types.
    schema_is_final: bool = False

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return replace(self, table=self.table.filter(rows), locations=self.locations.take(rows))


def joined(pieces: Sequence[Chunk]) -> Chunk:
    if len(pieces) == 1:
        return pieces[0]
    schema = common_schema(filled_schema(piece.table) for piece in pieces)
    table = pl.concat([conformed(piece.table, schema) for piece in pieces])
    return Chunk(
        table, RowLocations.concatenate([piece.locations for piece in pieces]), pieces[0].decided
    )


def flattened(table: pl.DataFrame, file: str) -> pl.DataFrame:
    """`table` with each nested field as a column of its own, named by its dotted path."""

    def leaves(column: pl.Series) -> list[pl.Series]:
        if column.dtype != pl.Struct:
            return [column]
        fields = (part.alias(f"{column.name}.{part.name}") for part in column.struct.unnest())
        return [leaf for part in fields for leaf in leaves(part)]

    columns = [leaf for column in table for leaf in leaves(column)]
    names = distinct_names([column.name for column in columns], file)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def filled_schema(table: pl.DataFrame) -> Schema:
    """The types of the columns; an empty column could be of any."""
    return {c.name: pl.Null() if c.null_count() == len(c) else c.dtype for c in table}


def common_schema(schemas: Iterable[Schema]) -> Schema:
    """Every column of any of `schemas`. One whose types differ becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types.setdefault(name, set()).add(dtype)
    return {name: _common_type(found - {pl.Null()}) for name, found in types.items()}


def conformed(table: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in table or table[name].null_count() == len(table):
            return pl.Series(name, [], dtype).extend_constant(None, len(table))
        return as_text(table[name]) if dtype == pl.String else table[name].cast(dtype)

    if list(table.schema.items()) == list(schema.items()):
        return table
    return pl.DataFrame([column(name, dtype) for name, dtype in schema.items()])


def _common_type(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return types.pop()
    return pl.Float64() if types == {pl.Int64(), pl.Float64()} else pl.String()
