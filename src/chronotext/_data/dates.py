"""Single dates: day numbers, counted from 1970-01-01, and the ways in which people write one."""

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
MIN_DAY = datetime.date.min.toordinal() - _EPOCH
MAX_DAY = datetime.date.max.toordinal() - _EPOCH

# A day is the calendar day as written, so the time and its offset are removed before parsing.
TIME_PATTERN = (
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
_IGNORED_WORDS = {"st", "nd", "rd", "th", "er", "of", "the", "de", "del", "z", "日", "일"} | {
    name[:length] for name in _WEEKDAYS.split() for length in range(2, len(name) + 1)
}
_CJK_UNITS = {"年", "月", "년", "월"}
_MONTHS_IN_PERIOD = {"m": 1, "q": 3, "qtr": 3, "quarter": 3, "h": 6}
_MAX_LENGTH = 60

# The first and the last day that a date means: a whole year or month is more than one.
Span = tuple[int, int]


def date_of(day: int | np.integer) -> datetime.date:
    """Return the date of a day number."""
    return datetime.date.fromordinal(int(day) + _EPOCH)


def day_of(date: datetime.date) -> int:
    """Return the day number of a date."""
    return date.toordinal() - _EPOCH


def latest_year() -> int:
    """Return the last year that two digits can mean. Documents are of the past, or nearly."""
    return datetime.date.today().year + 5


@dataclass(frozen=True)
class ParsedDate:
    """What one written date means under each order of its parts; None where it is invalid."""

    day_first: Span | None = None
    month_first: Span | None = None
    year_first: Span | None = None  # only for the likes of 20-01-13
    depends_on_order: bool = False
    has_short_year: bool = False

    @classmethod
    def unambiguous(cls, span: Span | None, has_short_year: bool = False) -> "ParsedDate":
        """Return a date that means `span` under every order."""
        return cls(span, span, span, has_short_year=has_short_year)

    @property
    def is_date(self) -> bool:
        return bool(self.day_first or self.month_first or self.year_first)


def parse_span(value: object) -> Span:
    """Return the first and the last day of one date, which may be a year, quarter or month.

    >>> [str(date_of(day)) for day in parse_span("2020Q1")]
    ['2020-01-01', '2020-03-31']
    """
    parsed = parse_date(re.sub(TIME_PATTERN, " ", str(value)).strip())
    spans = {parsed.day_first, parsed.month_first} - {None}
    if len(spans) == 1 and (span := spans.pop()):
        return span
    fault = "could have the day or the month first" if parsed.is_date else "is not a date"
    raise ChronotextError(f"{quoted(value)} {fault}. Write it as 2020-03-25, 2020-03 or 2020.")


def parse_date(text: str) -> ParsedDate:
    """Parse a date from which `TIME_PATTERN` has been removed, keeping any ambiguity.

    >>> parse_date("Mon, 13th Jan 2020") == parse_date("2020-01-13")
    True
    """
    if len(text) > _MAX_LENGTH:
        return ParsedDate()
    if not text.isascii():
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", unaccented)
    text = re.sub(r"^(\d{4}-\d\d-\d\d)[+-]\d\d:\d\d$", r"\1", text.lower())
    if re.search(r"[^\w\s,./'’-]|^-", text):
        return ParsedDate()
    tokens = re.findall(r"\d+|[^\W\d_]+", text)
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal() and token not in _CJK_UNITS]
    months = [_MONTH_NUMBERS[word] for word in words if word in _MONTH_NUMBERS]
    others = [word for word in words if word not in _MONTH_NUMBERS and word not in _IGNORED_WORDS]
    if len(tokens) == len(numbers) == 1 and len(numbers[0]) == 8:
        return ParsedDate.unambiguous(_span(text[:4], text[4:6], text[6:8]))
    if any(len(number) > 4 for number in numbers):
        return ParsedDate()
    if len(months) == 1 and not others:
        return _parse_with_month_name(months[0], numbers)
    if len(others) == 1 and len(numbers) in (2, 3) and not months:
        year_first = sorted(numbers, key=len, reverse=True)
        return ParsedDate.unambiguous(_part_of_year(others[0], year_first))
    if months or others:
        return ParsedDate()
    return _parse_numbers(numbers, has_units=bool(_CJK_UNITS & set(text)))


def _parse_with_month_name(month: int, numbers: list[str]) -> ParsedDate:
    match numbers:
        case [year] if len(year) == 4:
            return ParsedDate.unambiguous(_span(year, month))
        case [year, day] if len(year) == 4:
            return ParsedDate.unambiguous(_span(year, month, day))
        case [day, year] if len(year) in (2, 4):
            return ParsedDate.unambiguous(_span(year, month, day), has_short_year=len(year) == 2)
    return ParsedDate()


def _parse_numbers(numbers: list[str], has_units: bool) -> ParsedDate:
    match numbers:
        case [year, *rest] if len(year) == 4 and len(rest) <= 2:
            if all(len(part) <= 2 for part in rest):
                return ParsedDate.unambiguous(_span(year, *rest))
        case [month, year] if len(year) == 4:
            return ParsedDate.unambiguous(_span(year, month))
        case [first, second, last] if len(last) in (2, 4):
            year_first = None
            if len(first) == len(second) == len(last) == 2:
                year_first = _span(year=first, month=second, day=last)
            if has_units:
                return ParsedDate.unambiguous(year_first, has_short_year=True)
            return ParsedDate(
                day_first=_span(year=last, month=second, day=first),
                month_first=_span(year=last, month=first, day=second),
                year_first=year_first,
                depends_on_order=True,
                has_short_year=len(last) == 2,
            )
    return ParsedDate()


def _part_of_year(unit: str, numbers: list[str]) -> Span | None:
    """Return the span of a week, month, quarter or half, as in 2020-W03 or Q1 2020."""
    year, part, *weekday = numbers
    if unit == "w" and len(year) == 4:
        try:
            monday = day_of(datetime.date.fromisocalendar(int(year), int(part), 1))
        except ValueError:
            return None
        if not weekday:
            return monday, monday + 6
        day = monday + int(weekday[0]) - 1
        return (day, day) if monday <= day <= min(monday + 6, MAX_DAY) else None
    months = _MONTHS_IN_PERIOD.get(unit)
    has_year = len(year) == 4 or (len(year) == 2 and unit == "q")
    if not months or weekday or not has_year:
        return None
    first, last = _span(year, (int(part) - 1) * months + 1), _span(year, int(part) * months)
    return (first[0], last[1]) if first and last else None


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


def _month_numbers() -> dict[str, int]:
    """Map every month's name, and each abbreviation that fits only one month, to its number."""
    meanings: dict[str, set[int]] = {}
    for number, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for length in range(3, len(name) + 1):
                meanings.setdefault(name[:length], set()).add(number)
    return {word: min(numbers) for word, numbers in meanings.items() if len(numbers) == 1}


_MONTH_NUMBERS = _month_numbers()
