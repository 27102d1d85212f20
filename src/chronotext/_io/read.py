"""A source of any kind to a `Corpus`."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus
from chronotext._data.date_column import read_dates
from chronotext._data.dates import NO_DAY
from chronotext._data.labels import normalise_label
from chronotext._data.read_options import LimitKeywords, ReadOptions
from chronotext._data.values import as_text, joined_texts
from chronotext._io.chunks import CHUNK_ROWS, Chunk, common_schema, conformed, filled_schema, joined
from chronotext._io.columns import choose_columns, choose_text, describe_columns
from chronotext._io.labels import read_labels
from chronotext._io.source import read_chunks, source_name
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.messages import quote_all, quoted
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import note


def read(
    source: Any,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    date: str | None = None,
    date_format: str | None = None,
    day_first: bool | None = None,
    label_separator: str | None = None,
    ipc_level: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quotes: bool | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    language: str | None = None,
    skip_bad_rows: bool = False,
    **limits: Unpack[LimitKeywords],
) -> Corpus:
    """Read a file, a folder, a glob, a list of those, or a pandas, Polars or Arrow table.

    Whatever is not given is found from the data. Each keyword is the command line's flag of the
    same name. The limits are `max_document_mb`, `max_labels`, `max_nesting` and `max_expansion`.

    >>> corpus = read({"Opened": ["13/01/2020"], "Topic": ["toner"], "Body": ["It leaks."]})
    >>> corpus.labels, corpus.dates
    (['toner'], [datetime.date(2020, 1, 13)])
    """
    reading = ReadOptions.from_keywords(
        text=text,
        label=label,
        date=date,
        date_format=date_format,
        day_first=day_first,
        label_separator=label_separator,
        ipc_level=ipc_level,
        encoding=encoding,
        separator=separator,
        quotes=quotes,
        header_row=header_row,
        sheet=sheet,
        language=language,
        skip_bad_rows=skip_bad_rows,
        **limits,
    )
    return read_corpus(source, reading)


def read_corpus(source: Any, reading: ReadOptions, remembered: ReadOptions | None = None) -> Corpus:
    """`reading` is obeyed. `remembered`, from earlier data, settles what this data leaves open."""
    if isinstance(source, Corpus):
        return source
    remembered = remembered or ReadOptions()
    whole = joined(list(read_chunks(source, reading, remembered)))
    return build_corpus(whole, source_name(source), reading, remembered)


def build_corpus(whole: Chunk, name: str, reading: ReadOptions, remembered: ReadOptions) -> Corpus:
    table, places = whole.table, whole.locations
    reading = replace(reading, **whole.decided)
    reading = choose_columns(table, name, reading, remembered)
    note(f"{name}: {describe_columns(reading)}.")

    days, bad_dates = np.full(len(table), NO_DAY, np.int32), np.zeros(len(table), np.bool_)
    if reading.date is not None:
        days, bad_dates, reading = read_dates(table[reading.date], places, reading, remembered)
    labels, labelled, bad_labels, reading = read_labels(table, places, reading, remembered)
    texts = joined_texts(table, reading.text)
    corpus = Corpus(texts, labels, labelled, days, table, reading, name, places)
    bad = bad_dates | bad_labels
    return corpus.take(~bad) if bad.any() else corpus


@dataclass(frozen=True, eq=False)
class Batch:
    table: pl.DataFrame
    texts: pl.Series


def stream_rows(
    source: Any, reading: ReadOptions, remembered: ReadOptions | None = None
) -> Iterator[Batch]:
    """All batches have the same columns. No date or label is parsed, so none can be at fault."""
    if isinstance(source, Corpus):
        for rows in chunks(len(source), CHUNK_ROWS):
            yield Batch(source.table[rows], source.texts[rows])
        return
    remembered = remembered or ReadOptions()
    names: tuple[str, ...] = ()
    for table in stream_tables(source, reading, remembered):
        if not names:
            names = choose_text(table, source_name(source), reading, remembered)
            note(f"{source_name(source)}: text from {quote_all(names)}.")
        for part in table.iter_slices(CHUNK_ROWS):
            yield Batch(part, joined_texts(part, names))


def stream_tables(
    source: Any, reading: ReadOptions, remembered: ReadOptions | None = None
) -> Iterator[pl.DataFrame]:
    """All have the same columns and types."""
    pieces = read_chunks(source, reading, remembered or ReadOptions())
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


_HEADINGS = {"old", "new", "from", "to", "source", "target", "before", "after", "label"}


def read_label_map(path: StrPath) -> Mapping[str, str]:
    rows = _from_json(path) if Path(path).suffix.lower() == ".json" else _from_table(path)
    renamed: dict[str, str] = {}
    for place, old, new in rows:
        old, new = normalise_label(old), normalise_label(new)
        if not (old and new):
            raise ChronotextError(
                f"{place}: {quoted(old or new)} stands alone. "
                "Give both the old label and the new one, or withdraw a label with --retire."
            )
        if renamed.setdefault(old, new) != new:
            raise ChronotextError(
                f"{place}: {quoted(old)} already becomes {quoted(renamed[old])}. Keep one."
            )
    return renamed


def _from_table(path: StrPath) -> list[tuple[str, str, str]]:
    whole = joined(list(read_chunks(path, ReadOptions(header_row=0), ReadOptions())))
    if whole.table.width != 2:
        raise ChronotextError(
            f"{path}: has {whole.table.width} columns, not 2. "
            "Write an old label and a new one in each row."
        )
    olds, news = (as_text(column).fill_null("").to_list() for column in whole.table)
    rows = [(whole.locations.describe(row), olds[row], news[row]) for row in range(len(olds))]
    heading = f"{olds[0]} {news[0]}".lower().replace("_", " ").split() if rows else []
    return rows[1:] if _HEADINGS.issuperset(heading) else rows


def _from_json(path: StrPath) -> list[tuple[str, str, str]]:
    try:
        pairs = json.loads(Path(path).read_bytes(), parse_int=str, parse_float=str)
    except OSError as error:
        raise ChronotextError(f"{path}: cannot be read ({error.strerror}). Check it.") from None
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(new, str) for new in pairs.values()):
        raise ChronotextError(f'{path}: is no map of labels. Write it like {{"old": "new"}}.')
    return [(str(path), old, new) for old, new in pairs.items()]
