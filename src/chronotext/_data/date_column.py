"""A column of dates to day numbers. Whatever one value leaves open, the whole column decides."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronotext._data.dates import NO_DAY, TIME, Spelling, date_of, day_of, latest_year, spelling_of
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_series, as_text
from chronotext._utils.arrays import Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise, quoted
from chronotext._utils.progress import note

_GAP = (
    r"(?i)^(?:#?n/?a|n\.a\.|nan|nat|<na>|null|none|unknown|n\.?d\.?|\\N|[-–—?.]*|0{8}"
    r"|0000-00-00.*|00[./]00[./]0000)$"
)
_ISO = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ][0-9]{2}:[0-9:.]+(?:Z|[+-][0-9:]+)?)?$"
_FIRST_DAY = day_of(datetime.date.min)
_ORDERS = ("day_first", "month_first", "year_first")
_ORDER_REMEDY = "Pass --day-first or --month-first"


def parse_days(values: Any) -> NDArray[np.int32]:
    """Day numbers of a sequence of dates, datetimes, strings or numbers; NO_DAY for a gap."""
    column = as_series(values, "dates")
    return read_dates(
        column, RowLocations.from_count("the data", len(column)), ReadOptions(), ReadOptions()
    )[0]


def share_of_dates(cells: pl.Series, numbers: bool) -> float:
    """How many of some filled text cells look like dates. Bare numbers count only if `numbers`."""
    cells = _without_gaps(cells.head(100)).drop_nulls()
    figures = cells.filter(is_number := cells.str.contains(NUMBER))
    written = _without_times(cells.filter(~is_number & (cells.str.len_bytes() < 100)))
    count = sum(spelling_of(cell).is_date for cell in written)
    if len(figures) and (numbers or days_of_numbers(figures, "yyyymmdd").null_count() == 0):
        count += len(figures) if unit_of(figures) else 0
    return count / max(len(cells), 1)


def read_dates(
    column: pl.Series, places: RowLocations, reading: ReadOptions, remembered: ReadOptions
) -> tuple[NDArray[np.int32], Mask, ReadOptions]:
    """The days, the rows to skip as unreadable, and `reading` with what was decided."""
    dates = _DateColumn(column, places, reading, remembered)
    days: NDArray[np.int32] = dates.days().fill_null(NO_DAY).to_numpy(writable=True)
    bad = (days == NO_DAY) & dates.cells.is_not_null().to_numpy()
    if bad.any() and not reading.skip_bad_rows:
        raise dates.refusal(int(bad.argmax()))
    if bad.any():
        rows = f"{pluralise(bad.sum(), 'row')} ({places.describe_rows(bad)})"
        warn(f"{dates.title}: skipped {rows} with a date that could not be read.")
    odd = (days > day_of(datetime.date(latest_year() + 50, 1, 1))) | (days == _FIRST_DAY)
    if odd.any():
        warn(
            f"{dates.title}: {date_of(days[odd][0])} may stand for an unknown date "
            f"({places.describe_rows(odd)}). If so, leave those cells empty."
        )
    return days, bad, dates.reading


class _DateColumn:
    def __init__(
        self, column: pl.Series, places: RowLocations, reading: ReadOptions, remembered: ReadOptions
    ) -> None:
        self.is_typed = column.dtype in (pl.Date, pl.Datetime)
        self.cells = _without_gaps(as_text(column.dt.date() if self.is_typed else column))
        if not self.cells.str.starts_with("-").any():
            # Only among epoch numbers from before 1970 is 0 a date, and not a gap.
            self.cells = self.cells.replace("0", None)
        self.places, self.reading, self.remembered = places, reading, remembered
        self.title = f"{places.source}, column {quoted(column.name)}"
        self.asked_format = reading.date_format
        self.order_evidence = ""

    def days(self) -> pl.Series:
        if self.asked_format and not self.is_typed:
            return self._by_format(self.asked_format)
        iso = self.cells.str.extract(_ISO).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
        iso = iso.set((iso < _FIRST_DAY).fill_null(False), None)
        rest = self.cells.set(iso.is_not_null(), None)
        if rest.null_count() == len(rest):
            return iso
        if (known := self.remembered.date_format) and known not in UNITS:
            days = self._by_format(known)
            if days.null_count() == self.cells.null_count():
                self.reading = replace(self.reading, date_format=known)
                return days
            note(f"{self.title}: the dates are not written as {known}, as the model's were.")
        is_number = rest.str.contains(NUMBER).fill_null(False)
        written = _without_times(rest.set(is_number, None))
        numbers = rest.set(~is_number, None)
        return iso.fill_null(self._of_numbers(numbers)).fill_null(self._of_spellings(written))

    def refusal(self, row: int) -> ChronotextError:
        value = self.cells[row]
        fault, remedy = "is not a date", "pass --date-format or --skip-bad-rows"
        if self.asked_format:
            fault = f"is not a date in the format {self.asked_format}"
        elif self.order_evidence and spelling_of(_without_times(self.cells[[row]])[0]).is_date:
            fault = f"cannot have {self.order_evidence}"
        place = self.places.describe(row, self.cells.name)
        return ChronotextError(f"{place}: {quoted(value)} {fault}. Correct it, or {remedy}.")

    def _by_format(self, pattern: str) -> pl.Series:
        if pattern in UNITS:
            return days_of_numbers(self.cells, pattern)
        if "%" not in pattern:
            raise ChronotextError(
                f"--date-format: {quoted(pattern)} is no format. "
                f"Pass one like %d/%m/%Y, or one of {', '.join(UNITS)}."
            )
        cells = self.cells
        if not re.search("%[HIcXT]", pattern) and not re.search(r"\d:\d", pattern):
            timeless = _without_times(cells)
            return _by_pattern(timeless, pattern).fill_null(_by_pattern(cells, pattern))
        return _by_pattern(cells, pattern)

    def _of_numbers(self, numbers: pl.Series) -> pl.Series:
        filled = numbers.drop_nulls()
        guess = unit_of(filled) if len(filled) else None
        # Bare numbers among written dates are years or serials: anything else is a slip.
        is_minority = 2 * len(filled) < len(self.cells) - self.cells.null_count()
        unit = guess or self.remembered.date_format
        if not len(filled) or unit not in UNITS or (is_minority and not guess):
            return _by_value(numbers, {})
        days = days_of_numbers(numbers, unit)
        if not is_minority:
            self.reading = replace(self.reading, date_format=unit)
        note(f"{self.title}: numbers such as {filled[0]} are read as --date-format {unit}.")
        return days.set(~fits_its_unit(numbers, unit).fill_null(False), None) if guess else days

    def _of_spellings(self, written: pl.Series) -> pl.Series:
        values = written.drop_nulls().unique(maintain_order=True)
        spellings = {value: spelling_of(value) for value in values}
        order = self._order({v: s for v, s in spellings.items() if s.has_order and s.is_date})
        if any(spelling.has_short_year for spelling in spellings.values()):
            years = f"{latest_year() - 99} to {latest_year()}"
            note(f"{self.title}: years of two digits are read as {years}.")
        spans = {value: getattr(spelling, order) for value, spelling in spellings.items()}
        return _by_value(written, {value: span[0] for value, span in spans.items() if span})

    def _order(self, spellings: dict[str, Spelling]) -> str:
        """Which of day, month and year comes first in values such as 01/02/2020."""
        if not spellings:
            return _ORDERS[0]
        asked, before = self.reading.day_first, self.remembered.day_first
        if asked is not None:
            self.order_evidence = f"the {'day' if asked else 'month'} first, as was asked"
            return _ORDERS[not asked]
        fits = {o: sum(getattr(s, o) is not None for s in spellings.values()) for o in _ORDERS}
        best = [order for order in _ORDERS if fits[order] == max(fits.values())]
        if len(best) > 1 and not any("-" in value for value in spellings):
            best = [order for order in best if order != "year_first"]  # Rare, but for dashes.
        if before is not None and _ORDERS[not before] in best:
            best = [_ORDERS[not before]]
        order = best[0]
        # Otherwise some date contradicts the order, and naming that one helps more.
        if fits[order] == len(spellings) or self.reading.skip_bad_rows:
            self._refuse_doubt(spellings, best)
        first = order.removesuffix("_first")
        proofs = (v for v, s in spellings.items() if getattr(s, order) and _is_one_sided(s))
        proof = next(proofs, None)
        self.order_evidence = f"the {first} first" + (f", as {quoted(proof)} has" if proof else "")
        if before is not None and order != _ORDERS[not before]:
            warn(f"{self.title}: dates have {self.order_evidence}, unlike the model's.")
        elif len(best) == 1:
            note(f"{self.title}: dates have {self.order_evidence}.")
        if len(best) == 1 and order != "year_first":
            self.reading = replace(self.reading, day_first=order == "day_first")
        return order

    def _refuse_doubt(self, spellings: dict[str, Spelling], orders: list[str]) -> None:
        for value, spelling in spellings.items():
            if len({getattr(spelling, order) for order in orders}) > 1:
                row = _without_times(self.cells).index_of(value) or 0
                with_year = ", or --date-format %y-%m-%d" if "year_first" in orders else ""
                parts = " or the ".join(order.removesuffix("_first") for order in orders)
                raise ChronotextError(
                    f"{self.places.describe(row, self.cells.name)}: {quoted(value)} could have the "
                    f"{parts} first, and the other dates do not settle it. "
                    f"{_ORDER_REMEDY}{with_year}."
                )


def _is_one_sided(spelling: Spelling) -> bool:
    return spelling.day_first is None or spelling.month_first is None


def _by_pattern(cells: pl.Series, pattern: str) -> pl.Series:
    days = {}
    for value in cells.drop_nulls().unique():
        try:
            days[value] = day_of(datetime.datetime.strptime(value, pattern).date())
        except (ValueError, re.error):
            continue  # Left null, and so reported with its row.
    return _by_value(cells, days)


def _by_value(cells: pl.Series, days: dict[str, int]) -> pl.Series:
    old, new = (
        pl.Series(list(days), dtype=pl.String),
        pl.Series(list(days.values()), dtype=pl.Int32),
    )
    return cells.replace_strict(old, new, default=None, return_dtype=pl.Int32)


def _without_gaps(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars(" \t\r\n\xa0\u200b\u200e\u200f\ufeff'\"")
    return cells.set(cells.str.contains(_GAP).fill_null(False), None)


def _without_times(cells: pl.Series) -> pl.Series:
    return cells.str.replace(TIME, " ").str.strip_chars()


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
