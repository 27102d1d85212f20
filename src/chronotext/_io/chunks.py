"""What every reader gives: a table, a chunk of rows at a time, and a count of its faulty rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from chronotext._data.locations import MAX_ROWS_LISTED, RowLocations, bad_rows_error, list_rows
from chronotext._data.values import as_text
from chronotext._io.column_names import unique_names
from chronotext._utils.arrays import Mask
from chronotext._utils.errors import NothingNewError, warn
from chronotext._utils.messages import pluralise

CHUNK_BYTES = 4 * 2**20
CHUNK_ROWS = 20_000
# Bad rows are counted up to this number before the file is refused, to see whether they are few.
_MAX_BAD_ROWS_COUNTED = 100

Schema = dict[str, pl.DataType]


class NoRowsError(NothingNewError):
    """A source has no rows. That is allowed in one file of a folder, if other files have rows."""

    columns: Sequence[str] = ()  # the names in its header, if it has one

    @classmethod
    def of(cls, name: str, columns: Sequence[str] = ()) -> "NoRowsError":
        error = cls(f"{name}: has no rows of data. Check that it is the right one.")
        error.columns = columns
        return error


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some consecutive rows of a source."""

    table: pl.DataFrame
    locations: RowLocations
    # The fields of `ReadOptions` that the reader inferred, such as the encoding.
    inferred: Mapping[str, Any] = field(default_factory=dict)
    # Whether all later chunks are sure to have the same columns and types.
    schema_is_final: bool = False

    @classmethod
    def concatenate(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """Join chunks into one, which has the union of their columns."""
        if len(chunks) == 1:
            return chunks[0]
        schema = common_schema(observed_schema(chunk.table) for chunk in chunks)
        table = pl.concat([cast_to_schema(chunk.table, schema) for chunk in chunks])
        locations = RowLocations.concatenate([chunk.locations for chunk in chunks])
        return cls(table, locations, chunks[0].inferred, schema_is_final=True)

    def filter(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return replace(self, table=self.table.filter(rows), locations=self.locations.take(rows))


class RowCounter:
    """Counts the rows of one file that share a fault, to give a single warning."""

    def __init__(self, file: str, template: str) -> None:
        self.file, self.template = file, template
        self.count = 0
        self.first: list[int] = []

    def add(self, number: int) -> None:
        self.count += 1
        if len(self.first) < MAX_ROWS_LISTED:
            self.first.append(number)

    def report(self) -> None:
        if self.count:
            rows = f"{pluralise(self.count, 'row')} ({list_rows(self.first, self.count)})"
            warn(f"{self.file}: {self.template.format(rows=rows)}")


class BadRows(RowCounter):
    """Counts the rows that cannot be read. Unless they are skipped, `check` refuses the first."""

    def __init__(self, file: str, skip: bool) -> None:
        super().__init__(file, "skipped {rows} that could not be read.")
        self.skip = skip
        self.fault = self.remedy = ""

    def reject(self, number: int, fault: str, remedy: str = "Correct it") -> None:
        if not self.count:
            self.fault, self.remedy = fault, remedy
        self.add(number)
        if self.count == _MAX_BAD_ROWS_COUNTED:
            self.check(number)

    def check(self, rows_read: int) -> None:
        """Raise for the first bad row. Call this before any rows are passed on."""
        if self.count and not self.skip:
            fault = f"{self.file}, row {self.first[0]}: {self.fault}"
            raise bad_rows_error(fault, self.count, rows_read, self.remedy)


def flatten_structs(table: pl.DataFrame, file: str) -> pl.DataFrame:
    """Return `table` with each nested field as a column of its own, named by its dotted path."""

    def leaves(column: pl.Series) -> list[pl.Series]:
        if column.dtype != pl.Struct:
            return [column]
        fields = (part.alias(f"{column.name}.{part.name}") for part in column.struct.unnest())
        return [leaf for part in fields for leaf in leaves(part)]

    columns = [leaf for column in table for leaf in leaves(column)]
    names = unique_names([column.name for column in columns], file)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def observed_schema(table: pl.DataFrame) -> Schema:
    """Return the types of the columns, with Null for an empty column, whose type is unknown."""
    return {column.name: column.dtype if column.count() else pl.Null() for column in table}


def common_schema(schemas: Iterable[Schema]) -> Schema:
    """Return the union of the columns of `schemas`. A column whose types differ becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types.setdefault(name, set()).add(dtype)
    return {name: _common_type(dtypes - {pl.Null()}) for name, dtypes in types.items()}


def cast_to_schema(table: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Return `table` with exactly the columns of `schema`. Missing columns are null."""

    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in table or not table[name].count():
            return pl.Series(name, [], dtype).extend_constant(None, len(table))
        return as_text(table[name]) if dtype == pl.String else table[name].cast(dtype)

    if list(table.schema.items()) == list(schema.items()):
        return table
    return pl.DataFrame([column(name, dtype) for name, dtype in schema.items()])


def _common_type(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return types.pop()
    return pl.Float64() if types == {pl.Int64(), pl.Float64()} else pl.String()
