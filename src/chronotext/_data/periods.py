"""Lengths of time, and the division of a corpus into periods."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chronotext._data.dates import MAX_DAY, MIN_DAY, date_of, parse_span
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quoted

_UNITS = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "quarter": (0, 3), "year": (0, 12)}
ROUND_LENGTHS = (
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "2y",
    "5y",
    "10y",
    "25y",
    "100y",
    "1000y",
)
_A_MONDAY = 4
_MONTHS_BEFORE_1970 = 1970 * 12


@dataclass(frozen=True)
class Duration:
    """A length of time: some days or some calendar months, never both."""

    days: int = 0
    months: int = 0

    @classmethod
    def parse(cls, value: object, name: str) -> "Duration":
        """Parse a length such as 90d. An error calls the option `name`.

        >>> Duration.parse("5y", "period"), Duration.parse("week", "period")
        (Duration(days=0, months=60), Duration(days=7, months=0))
        """
        if match := re.fullmatch(r"(\d{0,4}) *([a-z]+?)s?", str(value).strip().lower()):
            for unit, (days, months) in _UNITS.items():
                if unit.startswith(match[2]):
                    return cls(days * int(match[1] or 1), months * int(match[1] or 1))
        raise ChronotextError(
            f'{name}: "{value}" is not a length of time. Write it like 90d, 2w, 6m, quarter or 5y.'
        )

    def __bool__(self) -> bool:
        return bool(self.days or self.months)

    def before(self, day: int) -> int:
        """Return the day that lies this long before `day`."""
        month = _month_of(day) - self.months
        day_of_month = day - _first_day(_month_of(day))
        return min(_first_day(month) + day_of_month, _first_day(month + 1) - 1) - self.days

    def after(self, day: int, count: int = 1) -> int:
        """Return the day that lies `count` such lengths after `day`."""
        return Duration(-count * self.days, -count * self.months).before(day)

    def count_between(self, first: int, last: int) -> int:
        """Return how many whole lengths fit between two days."""
        if self.days:
            return (last - first) // self.days
        count = (_month_of(last) - _month_of(first)) // self.months
        return count if self.after(first, count) <= last else count - 1

    def grid(self, first: int, last: int) -> list[int]:
        """Return the calendar edges of the periods of this length that cover `first` to `last`."""
        if self.days:
            start = first - (first - _A_MONDAY) % self.days
            return list(range(start, last + self.days + 1, self.days))
        month = _month_of(first) - (_month_of(first) + _MONTHS_BEFORE_1970) % self.months
        return [*map(_first_day, range(month, _month_of(last) + self.months + 1, self.months))]


@dataclass(frozen=True)
class Periods:
    """Period `i` runs from day `edges[i]` to the day before `edges[i + 1]`."""

    edges: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def names(self) -> list[str]:
        return [
            _period_name(self.edges[index], self.edges[index + 1]) for index in range(len(self))
        ]

    @property
    def start_names(self) -> list[str]:
        """The periods' names, in which a range is shortened to its beginning."""
        return [_end_names(start, end)[0] for start, end in pairwise(self.edges)]

    def span_name(self, first: int, end: int) -> str:
        """Return the name of the periods from `first` to the one before `end`, taken as one."""
        return _period_name(self.edges[first], self.edges[end])

    def index_of(self, days: Ints) -> Ints:
        """Return the period of each day. Days outside fall in the first or the last."""
        return np.searchsorted(self.edges[1:-1], days, side="right")

    def sizes(self, days: Ints) -> Ints:
        """Return how many of `days` fall in each period."""
        return np.bincount(self.index_of(days), minlength=len(self))


@dataclass(frozen=True)
class PeriodSpec:
    """The periods that were asked for: a length, the days on which new ones begin, or neither."""

    length: Duration | None = None
    boundaries: tuple[int, ...] = ()

    @classmethod
    def parse(cls, period: str | None, boundaries: str | Sequence[object] | None) -> "PeriodSpec":
        if period is not None and boundaries is not None:
            raise ChronotextError(
                f"{option('period')} and {option('boundaries')} both set the periods. "
                "Pass only one."
            )
        if boundaries is not None:
            dates = boundaries.split(",") if isinstance(boundaries, str) else boundaries
            return cls(boundaries=tuple(sorted({parse_span(date)[0] for date in dates})))
        if period is None:
            return cls()
        length = Duration.parse(period, option("period"))
        if not length:
            raise ChronotextError(
                f"{option('period')}: {quoted(period)} is no time at all. Pass a longer one."
            )
        return cls(length)

    def __bool__(self) -> bool:
        return bool(self.length or self.boundaries)

    def divide(self, days: Ints, max_periods: int = 12) -> Periods:
        """Divide `days`: by default, at the finest round length that gives about `max_periods`."""
        first, last = int(days.min()), int(days.max())
        if self.boundaries:
            inner = [day for day in self.boundaries if first < day <= last]
            whole_years = all(_first_day(_month_of(day) // 12 * 12) == day for day in inner)
            outer = (Duration(months=12) if whole_years else Duration(days=1)).grid(first, last)
            return Periods((outer[0], *inner, outer[-1]))
        if self.length:
            return Periods(tuple(self.length.grid(first, last)))
        # A few stray dates must not make the periods coarse.
        early, late = np.quantile(days, [0.02, 0.98]).astype(int).tolist()
        for name in ROUND_LENGTHS:
            length = Duration.parse(name, option("period"))
            if len(length.grid(early, late)) <= max_periods + 1:
                break
        return Periods(tuple(length.grid(first, last)))


def approximate_time(days: float) -> str:
    """Spell a number of days in a round unit.

    >>> approximate_time(200), approximate_time(1), approximate_time(4000)
    ('7 months', '1 day', '11 years')
    """
    for unit, length in (("year", 365.25), ("month", 30.44), ("week", 7)):
        if days >= 2 * length:
            return f"{round(days / length)} {unit}s"
    return "1 day" if days < 1.5 else f"{round(days)} days"


def _month_of(day: int) -> int:
    return int(np.datetime64(int(day), "D").astype("M8[M]").astype(np.int64))


def _first_day(month: int) -> int:
    return int(np.datetime64(month, "M").astype("M8[D]").astype(np.int64))


def _period_name(start: int, end: int) -> str:
    """Name a period as briefly as its edges allow: 2020, 2020-Q1, 2020-03 or 1971–1985."""
    return " to ".join(_end_names(start, end))


def _end_names(start: int, end: int) -> list[str]:
    """Return the names of a period's two ends, or one name if both ends have the same."""
    first, last = (date_of(min(max(day, MIN_DAY), MAX_DAY)) for day in (start, end - 1))
    months = _month_of(start), _month_of(end)
    if (start, end) != tuple(map(_first_day, months)):
        names = first.isoformat(), last.isoformat()
    elif not any(month % 12 for month in months):
        return ["–".join(dict.fromkeys([str(first.year), str(last.year)]))]
    elif not any(month % 3 for month in months):
        names = f"{first.year}-Q{(first.month + 2) // 3}", f"{last.year}-Q{last.month // 3}"
    else:
        names = first.isoformat()[:7], last.isoformat()[:7]
    return list(dict.fromkeys(names))
