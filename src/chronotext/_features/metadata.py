"""Metadata columns as documents of their own, in which each value is one token."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from chronotext._data.values import as_text
from chronotext._features.dataset import Dataset, DocumentStore
from chronotext._features.tokens import Tokens
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quote_all, quoted

# What parts the values in a cell; the quotes are those of a list that was saved as JSON.
_SEPARATOR = re.compile(r"""[|;]|^\s*\[\s*["']|["']\s*,\s*["']|["']\s*\]\s*$|^\s*\[\s*\]\s*$""")


def metadata_of(documents: Dataset, columns: tuple[str, ...]) -> Dataset:
    """The same rows, whose tokens are like `applicants=acme b.v.`."""
    whole = documents.store

    def make() -> DocumentStore:
        cells = [_terms(name, _column(whole.table, name)) for name in columns]
        lists = [[term for cell in row for term in cell] for row in zip(*cells, strict=True)]
        values = DocumentStore(whole.texts, whole.days)
        values.cached("tokens", lambda: Tokens.from_lists(lists))
        return values

    return replace(documents, store=whole.cached(("metadata", columns), make))


def _column(table: pl.DataFrame | None, name: str) -> pl.Series:
    names = [] if table is None else table.columns
    alike = [each for each in names if each.strip().casefold() == name.strip().casefold()]
    if table is None or not alike:
        others = f"There are {quote_all(names)}." if names else "Pass a table that has it."
        raise ChronotextError(f"--meta: the data has no column {quoted(name)}. {others}")
    return table[name if name in alike else alike[0]]


def _terms(name: str, column: pl.Series) -> list[list[str]]:
    cells = as_text(column).fill_null("").to_list()
    terms = {cell: [f"{name}={value}" for value in _values(cell)] for cell in set(cells)}
    return [terms[cell] for cell in cells]


def _values(cell: str) -> list[str]:
    """A number reads the same whether a file gave it as text, an integer or a float.

    >>> _values("ACME  B.V. | 7.0"), _values('["Ng, A.", "Li, B."]')
    (['acme b.v.', '7'], ['ng, a.', 'li, b.'])
    """
    parts = _SEPARATOR.split(unicodedata.normalize("NFKC", cell).casefold())
    values = (re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(part.split())) for part in parts)
    return [value for value in values if value]
