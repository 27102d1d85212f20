"""Dates as day numbers."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronotext._base.arrays import Flags
from chronotext._corpus.cells.values import as_series, as_text
from chronotext._corpus.days import NO_DAY
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading


def parse_days(values: Any) -> NDArray[np.int32]:
    dates = as_text(as_series(values, "dates")).str.slice(0, 10).str.to_date("%Y-%m-%d")
    return dates.cast(pl.Int32).fill_null(NO_DAY).to_numpy()


def parse_span(value: object) -> tuple[int, int]:
    start = np.datetime64(str(value))
    first, after = np.array([start, start + 1]).astype("datetime64[D]").astype(int)
    return int(first), int(after) - 1


def read_dates(
    column: pl.Series, places: Places, reading: Reading, remembered: Reading
) -> tuple[NDArray[np.int32], Flags, Reading]:
    return parse_days(column), np.zeros(len(column), np.bool_), reading
