"""A source of any kind to a `Corpus`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import read_dates
from chronotext._data.days import NO_DAY
from chronotext._data.read_options import Limits, ReadOptions, label_fields
from chronotext._data.values import joined_texts
from chronotext._io.columns import choose_columns, describe_columns
from chronotext._io.labels import read_labels
from chronotext._io.pieces import Piece, joined
from chronotext._io.source import name_of, read_pieces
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
    **limits: int,
) -> Corpus:
    """Read a file, a folder, a glob, a list of those, or a pandas, Polars or Arrow table.

    Whatever is not given is found from the data. Each keyword is the command line's flag of the
    same name. The limits are `max_document_mb`, `max_labels`, `max_nesting` and `max_expansion`.

    >>> corpus = read({"Opened": ["13/01/2020"], "Topic": ["toner"], "Body": ["It leaks."]})
    >>> corpus.labels, corpus.dates
    (['toner'], [datetime.date(2020, 1, 13)])
    """
    reading = ReadOptions(
        text=_names(text),
        **label_fields(_names(label)),
        date=date,
        date_format=date_format,
        day_first=day_first,
        label_separator=label_separator,
        ipc_level=ipc_level,
        encoding=encoding,
        separator=separator,
        quotes=quotes,
        header_row=header_row,
        sheet=None if sheet is None else str(sheet),
        language=language,
        skip_bad_rows=skip_bad_rows,
        limits=Limits(**limits),
    )
    return read_corpus(source, reading)


def read_corpus(source: Any, reading: ReadOptions, remembered: ReadOptions | None = None) -> Corpus:
    """`reading` is obeyed. `remembered`, from earlier data, settles what this data leaves open."""
    if isinstance(source, Corpus):
        return source
    remembered = remembered or ReadOptions()
    whole = joined(list(read_pieces(source, reading, remembered)))
    return corpus_of(whole, name_of(source), reading, remembered)


def corpus_of(whole: Piece, name: str, reading: ReadOptions, remembered: ReadOptions) -> Corpus:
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


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if given is None else (given,) if isinstance(given, str) else tuple(given)
