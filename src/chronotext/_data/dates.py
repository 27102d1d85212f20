"""Inside the library a date is a day number, counted from 1970-01-01."""

import calendar
import datetime
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quoted

NO_DAY = int(np.iinfo(np.int32).min)
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def date_of(day: int | np.integer) -> datetime.date:
    return datetime.date.fromordinal(int(day) + _EPOCH)


def day_of(date: datetime.date) -> int:
    return date.toordinal() - _EPOCH


# A day is the calendar day as written, so the time and its offset are only in the way.
TIME = (
    r"(?i)(?:(?:^|[\s,T_:@-]+|\s(?:at|um|à)\s|\s*[上下]午\s*)\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?"
    r"(?:\s*[ap]\.?m\b\.?)?|T\d\d(?:\d\d){0,2}(?:\.\d+)?|(?:\sat)?\s\d{1,2}\s*[ap]m\b)"
    r"(?:\s*(?:Z\b|(?:UTC|GMT)?\s?[+-]\d{1,2}(?::?\d\d)?\b))?"
    r"(?:\s*(?:UTC|GMT|Uhr|(?-i:[A-Z]{1,4}T)|[a-z]+/[a-z_/]+)\b)?(?:\s*[(\[][^)\]]*[)\]])?"
)

_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday"
    " montag dienstag mittwoch donnerstag freitag samstag sonntag"
    " lundi mardi mercredi jeudi vendredi samedi dimanche"
    " lunes martes miercoles jueves viernes sabado domingo"
)
_FILLERS = {"st", "nd", "rd", "th", "er", "of", "the", "de", "del", "z", "日", "일"} | {
    name[:length] for name in _WEEKDAYS.split() for length in range(2, len(name) + 1)
}
_UNITS = {"年", "月", "년", "월"}


def _month_numbers() -> dict[str, int]:
    """Every month's name, and each abbreviation that fits only one month."""
    meanings: dict[str, set[int]] = {}
    for number, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for length in range(3, len(name) + 1):
                meanings.setdefault(name[:length], set()).add(number)
    return {word: min(numbers) for word, numbers in meanings.items() if len(numbers) == 1}


_MONTH_NUMBERS = _month_numbers()

Span = tuple[int, int]


@dataclass(frozen=True)
class Spelling:
    """The first and last day meant, for each order of day and month that gives a real date."""

    day_first: Span | None = None
    month_first: Span | None = None
    # Only for the likes of 20-01-13, whose year could stand at either end.
    year_first: Span | None = None
    has_order: bool = False
    has_short_year: bool = False

    @property
    def is_date(self) -> bool:
        return bool(self.day_first or self.month_first or self.year_first)


def spelling_of(written: str) -> Spelling:
    """`written` has had its `TIME` removed.

    >>> spelling_of("Mon, 13th Jan 2020") == spelling_of("2020-01-13")
    True
    """
    if len(written) > 60:
        return Spelling()
    if not written.isascii():
        bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", written))
        written = unicodedata.normalize("NFC", bare)
    written = re.sub(r"^(\d{4}-\d\d-\d\d)[+-]\d\d:\d\d$", r"\1", written.lower())
    if re.search(r"[^\w\s,./'’-]|^-", written):
        return Spelling()
    tokens = re.findall(r"\d+|[^\W\d_]+", written)
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal() and token not in _UNITS]
    months = [_MONTH_NUMBERS[word] for word in words if word in _MONTH_NUMBERS]
    others = [word for word in words if word not in _MONTH_NUMBERS and word not in _FILLERS]
    if any(len(number) > 4 for number in numbers):
        is_compact = len(tokens) == 1 and len(numbers[0]) == 8
        return _fixed(_span(written[:4], written[4:6], written[6:8]) if is_compact else None)
    if len(months) == 1 and not others:
        return _with_month_name(months[0], numbers)
    if len(others) == 1 and len(numbers) in (2, 3) and not months:
        return _fixed(_part_of_year(others[0], sorted(numbers, key=len, reverse=True)))
    return Spelling() if months or others else _of_numbers(numbers, written)


def _with_month_name(month: int, numbers: list[str]) -> Spelling:
    match numbers:
        case [year] if len(year) == 4:
            return _fixed(_span(year, month))
        case [year, day] if len(year) == 4:
            return _fixed(_span(year, month, day))
        case [day, year] if len(year) in (2, 4):
            return _fixed(_span(year, month, day), has_short_year=len(year) == 2)
    return Spelling()


def _of_numbers(numbers: list[str], written: str) -> Spelling:
    match numbers:
        case [year, *rest] if len(year) == 4 and len(rest) <= 2:
            return _fixed(_span(year, *rest) if all(len(part) <= 2 for part in rest) else None)
        case [month, year] if len(year) == 4:
            return _fixed(_span(year, month))
        case [first, second, year] if len(year) in (2, 4):
            is_short = len(year) == 2
            could_lead = is_short and len(first) == len(second) == 2
            leading = _span(first, second, year) if could_lead else None
            if _UNITS & set(written):
                return _fixed(leading, has_short_year=True)
            orders = _span(year, second, first), _span(year, first, second), leading
            return Spelling(*orders, has_order=True, has_short_year=is_short)
    return Spelling()


def _part_of_year(mark: str, numbers: list[str]) -> Span | None:
    year, part, *weekday = numbers
    if mark == "w" and len(year) == 4:
        try:
            date = datetime.date.fromisocalendar(int(year), int(part), int(*weekday or ["1"]))
        except ValueError:
            return None
        return day_of(date), day_of(date) + (0 if weekday else 6)
    months = {"m": 1, "q": 3, "qtr": 3, "quarter": 3, "h": 6}.get(mark)
    if not months or weekday or (len(year) != 4 and (len(year), mark) != (2, "q")):
        return None
    first, last = _span(year, (int(part) - 1) * months + 1), _span(year, int(part) * months)
    return first and last and (first[0], last[1])


def _fixed(span: Span | None, has_short_year: bool = False) -> Spelling:
    return Spelling(span, span, span, has_short_year=has_short_year)


def _span(year: str, month: str | int | None = None, day: str | None = None) -> Span | None:
    number = int(year) if len(year) > 2 else latest_year() - (latest_year() - int(year)) % 100
    try:
        if month is None:
            first, last = datetime.date(number, 1, 1), datetime.date(number, 12, 31)
        elif day is None:
            first = datetime.date(number, int(month), 1)
            last = first.replace(day=calendar.monthrange(number, first.month)[1])
        else:
            first = last = datetime.date(number, int(month), int(day))
    except ValueError:
        return None
    return day_of(first), day_of(last)


def latest_year() -> int:
    """The last year that two digits can mean. Documents are of the past, or nearly."""
    return datetime.date.today().year + 5


def parse_span(value: object) -> tuple[int, int]:
    """The first and the last day of one date, which may be a whole year, quarter or month.

    >>> [str(date_of(day)) for day in parse_span("2020Q1")]
    ['2020-01-01', '2020-03-31']
    """
    spelling = spelling_of(re.sub(TIME, " ", str(value)).strip())
    spans = {spelling.day_first, spelling.month_first} - {None}
    if len(spans) == 1 and (span := spans.pop()):
        return span
    fault = "could have the day or the month first" if spelling.is_date else "is not a date"
    raise ChronotextError(f"{quoted(value)} {fault}. Write it as 2020-03-25, 2020-03 or 2020.")
