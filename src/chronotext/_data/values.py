"""Any sequence as a column, and any column as text."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.column_names import LABEL, rank
from chronotext._utils.errors import ChronotextError

_SURROGATE = re.compile("[\ud800-\udfff]")


def as_series(values: Any, name: str) -> pl.Series:
    """`values` may be a list, or a sequence of NumPy, pandas, Polars or Arrow."""
    if len(shape := getattr(values, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise ChronotextError(f"{name}: has the shape {shape}. Pass one column.")
        values = values.to_series() if isinstance(values, pl.DataFrame) else np.ravel(values)
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ChronotextError(
            f"{name}: is one {type(values).__name__}. Pass a list, with one for each document."
        )
    if type(values).__module__.startswith("pyarrow"):
        return pl.Series(values).alias(name)
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind in "biufM":
        array = np.asarray(values)
        array = array.astype("datetime64[us]") if dtype.kind == "M" else array
        return pl.Series(name, array, nan_to_null=True)
    return series_of(name, [_plain(value) for value in values])


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values as a column of their common type, or else of text. Nothing is lost."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        items = {type(item) for value in values if value for item in value}
        dtype: Any = pl.List(pl.Int64 if items == {int} else pl.String)
        is_uniform = items <= {str} or items == {int}
    elif kinds == {int, float}:
        # Among labels, 5 beside 4.5 must stay the 5 that it is in an export without any 4.5.
        is_exact = all(abs(value) < 2**53 for value in values if value)
        dtype, is_uniform = pl.Float64, is_exact and rank(name, LABEL) is None
    else:
        types = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
        dtype = types.get(next(iter(kinds), str))
        is_uniform = len(kinds) <= 1 and dtype is not None
    if is_uniform:
        try:
            return pl.Series(name, values, dtype)
        except (OverflowError, TypeError, UnicodeError, pl.exceptions.PolarsError):
            pass  # Numbers too large, or halves of characters: both can still be text.
    return pl.Series(name, [_text_of(value) for value in values], pl.String)


def as_text(column: pl.Series) -> pl.Series:
    """Lists and other nested values become JSON."""
    dtype = column.dtype
    if dtype == pl.String:
        return column
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, [_text_of(_plain(v)) for v in column.to_list()], pl.String)
    return (column.fill_nan(None) if dtype.is_float() else column).cast(pl.String)


def has_content(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.contains(r"\S").fill_null(False)
    return column.is_not_null()


def joined_texts(table: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """The columns `names` as one text for each row."""
    parts = [_prose(table[name]) for name in names]
    if len(parts) == 1:
        return parts[0].fill_null("") if parts[0].has_nulls() else parts[0]
    filled = [pl.lit(part.replace("", None)) for part in parts]
    return pl.select(text=pl.concat_str(filled, separator="\n", ignore_nulls=True)).to_series()


def _prose(column: pl.Series) -> pl.Series:
    return column.list.join(" ") if column.dtype == pl.List(pl.String) else as_text(column)


def _plain(value: Any) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    # The gaps of pandas are known by name, which saves importing it.
    is_gap = type(value).__name__ in ("NAType", "NaTType")
    return None if is_gap or (isinstance(value, float) and math.isnan(value)) else value


def _text_of(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # A text cut in the middle of an emoji leaves half a character, which UTF-8 cannot hold.
    return _SURROGATE.sub("\ufffd", str(value))
