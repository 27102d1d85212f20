"""Dates written as one number. Its size tells what it counts."""

from collections.abc import Callable

import polars as pl

NUMBER = r"^-?[0-9]+(?:[.,][0-9]+)?(?:[eE]\+?[0-9]+)?$"

_EXCEL_EPOCH = 25_569
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # The years 1 to 9999.
_PER_SECOND = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}

_Unit = Callable[[pl.Series], pl.Series]


def _digits(pattern: str, padding: str = "") -> _Unit:
    def days(cells: pl.Series) -> pl.Series:
        digits = (cells.str.extract(pattern + r"(?:\.0+)?$") + padding).str.zfill(8)
        return digits.str.to_date("%Y%m%d", strict=False).cast(pl.Int32)

    return days


def _epoch(per_second: float) -> _Unit:
    def days(cells: pl.Series) -> pl.Series:
        # Whole numbers stay whole: a float would round the last nanoseconds into the next day.
        whole = cells.cast(pl.Int64, strict=False) // int(86_400 * per_second)
        return whole.cast(pl.Float64).fill_null(_floats(cells) // (86_400 * per_second))

    return days


def _excel(cells: pl.Series) -> pl.Series:
    serials = _floats(cells).floor()
    # Excel counts a 29 February 1900 that never was.
    return (serials - _EXCEL_EPOCH + (serials < 60).cast(pl.Int8)).set(serials < 1, None)


def _decimal_year(cells: pl.Series) -> pl.Series:
    start = _digits(r"^([0-9]{3,4})(?:[.,][0-9]+)?", "0101")(cells)
    return start + (_floats(cells) % 1 * 365).floor()


UNITS: dict[str, _Unit] = {
    "year": _decimal_year,
    "yyyymm": _digits(r"^([0-9]{6})", "01"),
    "yyyymmdd": _digits(r"^([0-9]{8})(?:[0-9]{2}){0,3}"),
    "excel": _excel,
    **{f"epoch-{name}": _epoch(count) for name, count in _PER_SECOND.items()},
}


def days_of_numbers(cells: pl.Series, unit: str) -> pl.Series:
    """Null where a cell is no date in that unit."""
    days = UNITS[unit](cells).cast(pl.Float64)
    return days.set(~days.is_between(_FIRST_DAY, _LAST_DAY).fill_null(False), None).cast(pl.Int32)


def unit_of(cells: pl.Series) -> str | None:
    """What the typical one of these numbers counts; None if it is like no usual date."""
    sizes = _floats(cells).abs().sort()
    size = sizes[len(sizes) // 2]
    if 1000 <= size < 2200:
        return "year"
    if 10_000 <= size < 80_000:
        return "excel"
    if 100_000 <= size < 220_000:
        return "yyyymm" if _mostly_fit(cells, "yyyymm") else None
    if 1e6 <= size < 1e8:  # As seconds, these would all lie in the early 1970s.
        return "yyyymmdd" if 1e7 <= size < 2.2e7 and _mostly_fit(cells, "yyyymmdd") else None
    if any(1.9 <= size / 10**digits < 2.1 for digits in (9, 11, 13)):
        return "yyyymmdd"
    names = (name for name, count in _PER_SECOND.items() if 1e8 <= size / count < 1e10)
    return next((f"epoch-{name}" for name in names), None)


def fits_its_unit(cells: pl.Series, unit: str) -> pl.Series:
    """False for a number far from the size that `unit` was guessed from."""
    sizes = _floats(cells).abs()
    if unit.startswith("epoch-"):
        seconds = sizes / _PER_SECOND[unit.removeprefix("epoch-")]
        # The first weeks of 1970 are believed only beside the years around them.
        reaches_1970 = seconds.is_between(3e6, 4e8).any()
        return seconds.is_between(0 if reaches_1970 else 3e6, 2e10)
    return sizes.is_between(2200, 110_000) if unit == "excel" else sizes > 0


def _mostly_fit(cells: pl.Series, unit: str) -> bool:
    return 2 * days_of_numbers(cells, unit).null_count() <= len(cells)


def _floats(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
