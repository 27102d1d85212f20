"""Metadata columns as documents of their own, in which each value is one token."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from chronotext._data.values import as_text
from chronotext._features.dataset import Dataset, DocumentStore
from chronotext._features.tokens import Tokens
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quote_all, quoted

# What separates the values in a cell. The quotes are those of a list that was saved as JSON.
_SEPARATOR = re.compile(r"""[|;]|^\s*\[\s*["']|["']\s*,\s*["']|["']\s*\]\s*$|^\s*\[\s*\]\s*$""")


def metadata_of(documents: Dataset, columns: tuple[str, ...]) -> Dataset:
    """Return the same rows, whose tokens are like `applicants=acme b.v.`."""
    store = documents.store

    def make_store() -> DocumentStore:
        cells = [_terms(name, _column(store.table, name)) for name in columns]
        lists = [[term for cell in row for term in cell] for row in zip(*cells, strict=True)]
        metadata, tokens = DocumentStore(store.texts, store.days), Tokens.from_lists(lists)
        for each in (metadata, metadata.with_folding("lower")):  # Both foldings share the tokens.
            each.cached("tokens", lambda: tokens)
        return metadata

    return replace(documents, store=store.cached(("metadata", columns), make_store))


def _column(table: pl.DataFrame | None, name: str) -> pl.Series:
    names = [] if table is None else table.columns
    matches = [each for each in names if each.strip().casefold() == name.strip().casefold()]
    if table is None or not matches:
        remedy = f"There are {quote_all(names)}." if names else "Pass a table that has it."
        if "," in name:
            remedy = f"Name each column on its own. {remedy}"
        raise ChronotextError(f"{option('meta')}: the data has no column {quoted(name)}. {remedy}")
    return table[name if name in matches else matches[0]]


def _terms(name: str, column: pl.Series) -> list[list[str]]:
    cells = as_text(column).fill_null("").to_list()
    terms = {cell: [f"{name}={value}" for value in _values(cell)] for cell in set(cells)}
    return [terms[cell] for cell in cells]


def _values(cell: str) -> list[str]:
    """Split a cell into values. A number reads the same as text, an integer or a float.

    >>> _values("ACME  B.V. | 7.0"), _values('["Ng, A.", "Li, B."]')
    (['acme b.v.', '7'], ['ng, a.', 'li, b.'])
    """
    parts = _SEPARATOR.split(unicodedata.normalize("NFKC", cell).casefold())
    values = (re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(part.split())) for part in parts)
    return [value for value in values if value]
