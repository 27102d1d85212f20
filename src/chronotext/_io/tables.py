"""Tables that need no parsing: Polars, pandas, Arrow, Python's containers, and databases."""

import sqlite3
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_series, list_to_series
from chronotext._io.chunks import CHUNK_BYTES, BadRows, Chunk, flatten_structs
from chronotext._io.column_names import (
    LABEL,
    TEXT,
    TITLE,
    choose_table,
    find_table,
    is_named,
    unique_names,
)
from chronotext._io.files import ExpansionBudget, File
from chronotext._io.json_records import records_to_chunks
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quoted

_NAME = "the table"
_TRIAL_ROWS, _MAX_ROWS_PER_FETCH = 100, 2_000
_COLUMNS_OF_TABLE = "SELECT name FROM pragma_table_info(?)"


def read_object(source: Any, options: ReadOptions) -> Iterator[Chunk]:
    """Yield the rows of a table, of an iterable of records or tables, or of a connection."""
    if is_connection(source):
        source = _query_connection(source, options)
    if not isinstance(source, list | tuple | Iterator) or hasattr(source, "__arrow_c_stream__"):
        table = flatten_structs(_to_polars(source), _NAME)
        yield Chunk(table, RowLocations.from_count(_NAME, len(table)), schema_is_final=True)
        return
    items = iter(source)
    first = next(items, None)
    if isinstance(first, pl.DataFrame) or hasattr(first, "iloc"):
        row = 1
        for batch in chain([first], items):
            table = flatten_structs(_to_polars(batch), _NAME)
            yield Chunk(table, RowLocations.from_count(_NAME, len(table), first=row))
            row += len(table)
    elif first is not None or (isinstance(source, list | tuple) and source):
        records = ((row, 0, record) for row, record in enumerate(chain([first], items), 1))
        bad_rows = BadRows(_NAME, options.skip_bad_rows)
        yield from records_to_chunks(records, bad_rows, options.limits)


def is_connection(source: object) -> bool:
    """Return whether `source` is a database's connection, cursor, engine or session."""
    if isinstance(source, pl.LazyFrame):
        return False
    return any(hasattr(type(source), method) for method in ("cursor", "execute", "raw_connection"))


def read(file: File, options: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    """Yield the rows of a table or a query of a SQLite file, which is opened read-only."""
    query, inferred = options.query, {}
    try:
        # The query runs in a thread, since Python handles no signal while it waits for SQLite.
        with file.on_disk() as path, _connect(path) as (connection, thread):
            if query is None:
                inferred["table"] = _choose_table(connection, file.name, options, remembered)
                query = _select_all(inferred["table"])
            cursor = thread.submit(connection.execute, query).result()
            names = unique_names([column[0] for column in cursor.description or ()], file.name)
            budget, first, length = ExpansionBudget(file, options.limits), 1, _TRIAL_ROWS
            while rows := thread.submit(cursor.fetchmany, length).result():
                columns = [
                    list_to_series(cells, name, keep_integers=is_named(name, LABEL))
                    for name, cells in zip(names, zip(*rows, strict=True), strict=True)
                ]
                # A view or a generated column can make a few bytes into many long texts.
                table = pl.DataFrame(columns)
                budget.spend(size := int(table.estimated_size()))
                yield Chunk(table, RowLocations.from_count(file.name, len(rows), first), inferred)
                first += len(rows)
                length = min(len(rows) * CHUNK_BYTES // (size + 1) + 1, _MAX_ROWS_PER_FETCH)
    except (sqlite3.Error, UnicodeError) as error:
        remedy = f"Check {option('query')}" if options.query else "Copy or export it again"
        raise ChronotextError(f"{file.name}: cannot be read ({error}). {remedy}.") from error


@contextmanager
def _connect(path: Path) -> Iterator[tuple[sqlite3.Connection, Executor]]:
    """Yield a read-only connection and a thread. Leaving the block interrupts any query."""
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
    connection.text_factory = lambda data: data.decode(errors="backslashreplace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    with closing(connection), ThreadPoolExecutor(1) as thread:
        try:
            yield connection, thread
        finally:
            connection.interrupt()


def _choose_table(
    connection: sqlite3.Connection, file: str, options: ReadOptions, remembered: ReadOptions
) -> str:
    """Return the table that was named, or else the table whose columns best suit documents."""
    listing = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"
    kinds = {name: kind for name, kind in connection.execute(listing) if name[:7] != "sqlite_"}
    if options.table is not None:
        return find_table("table", options.table, list(kinds), file)
    if remembered.table in kinds:
        return str(remembered.table)
    expected = {name.casefold() for name in options.column_names}

    def resemblance(table: str) -> tuple[int, ...]:
        names = [row[0] for row in connection.execute(_COLUMNS_OF_TABLE, [table])]
        return (
            sum(name.casefold() in expected for name in names),
            any(is_named(name, TEXT, TITLE) for name in names),
            any(is_named(name, LABEL) for name in names),
        )

    # A view is read only if it is named.
    scores = {name: resemblance(name) if kind == "table" else () for name, kind in kinds.items()}
    if not any(scores.values()):
        raise ChronotextError(f"{file}: has no tables. Check that it is the right one.")
    return choose_table("table", scores, file)


def _select_all(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))


def _query_connection(connection: Any, options: ReadOptions) -> pl.DataFrame:
    query = options.query or (options.table and _select_all(options.table))
    if not query:
        raise ChronotextError(
            f"A database connection needs {option('table')} or {option('query')}. Pass one."
        )
    try:
        return pl.read_database(query, connection, infer_schema_length=None)
    except Exception as error:  # Each driver has its own errors.
        cause = str(error).partition("\n")[0][:200]
        raise ChronotextError(f"The query {quoted(query)} failed ({cause}). Correct it.") from error


def _to_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        index = source.index
        is_meaningful = any(index.names) or index.dtype.kind == "M"
        if is_meaningful and not set(index.names) & set(source.columns):
            source = source.reset_index()
        # Converting column by column needs no pyarrow, and accepts columns of mixed types.
        return _from_columns(source)
    if isinstance(source, Mapping):
        return _from_columns(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    raise ChronotextError(
        f"A {type(source).__name__} cannot be read. "
        "Pass the name of a file, or a pandas, Polars or Arrow table."
    )


def _from_columns(source: Any) -> pl.DataFrame:
    items = list(source.items())
    names = unique_names([str(name) for name, _ in items], _NAME)
    columns = [
        as_series(values, name, keep_integers=is_named(name, LABEL))
        for name, (_, values) in zip(names, items, strict=True)
    ]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ChronotextError(
            f"{_NAME}: has columns of {min(lengths):,} and of {max(lengths):,} values. "
            "Give all the same length."
        )
    return pl.DataFrame(columns)
