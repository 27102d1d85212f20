"""Keeps a spreadsheet from running a cell as a formula, in a way that reading can undo.

A cell that a spreadsheet would run gets an apostrophe in front. So does one that looks guarded
already, or the reader could not tell the two apart.
"""

import polars as pl

_FORMULA = r"^'*(?:\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^'*(?:[+-]?(?:[0-9]+(?:[.,][0-9]*)*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?%?|[+-])$"


def guard(cells: pl.Series) -> pl.Series:
    """
    >>> guard(pl.Series(["=1+1", "-5", "'=1", "'tis"])).to_list()
    ["'=1+1", '-5', "''=1", "'tis"]
    """
    risky = _is_risky(cells)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def unguard(cells: pl.Series) -> pl.Series:
    if not (marked := cells.str.starts_with("'")).any():
        return cells
    return cells.str.slice(1).zip_with(marked.fill_null(False) & _is_risky(cells), cells)


def _is_risky(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
