"""The careful CSV parser: one record at a time, so that it can mend a row or name its fault."""

import re
from dataclasses import dataclass
from enum import Enum, auto

_DOUBLED = r'"((?:[^"]++|"")*+)"'
_BACKSLASHED = r'"((?:[^"\\]++|\\.)*+)"'


@dataclass(frozen=True)
class Dialect:
    # None where each line is one cell.
    separator: str | None
    newline: str = "\n"
    # None where quotes count wherever they pair up.
    quotes: bool | None = None


class Quoting(Enum):
    SOUND = auto()
    # A cell begins with a quote that does not enclose it, and was taken as part of the text.
    STRAY = auto()
    # The text ends inside a quoted cell.
    OPEN = auto()


@dataclass(frozen=True)
class Record:
    cells: list[str]
    end: int
    quoting: Quoting


class Parser:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.separator = dialect.separator or dialect.newline
        line_end = r"\r*\n|\r*\Z" if dialect.newline == "\n" else r"\r\n?|\Z"
        between = re.escape(dialect.separator) if dialect.separator else "(?!)"
        ending = rf"(?:({between})|{line_end})"
        padding = "" if dialect.separator == " " else " *+"
        self.doubled = re.compile(padding + _DOUBLED + padding + ending)
        self.backslashed = re.compile(padding + _BACKSLASHED + padding + ending, re.DOTALL)
        self.unclosed = re.compile(r'"(?:[^"]++|"")*+\Z')
        self.bare = re.compile(rf"([^{re.escape(self.separator + dialect.newline)}]*+){ending}")

    def record(self, text: str, start: int, width: int | None = None) -> Record:
        """The record at `start`. Where it can be read in several ways, one of `width` cells."""
        end = text.find(self.dialect.newline, start) + 1 or len(text)
        line = text[start:end].rstrip("\r\n")
        if self.dialect.newline == "\r" and text.startswith("\n", end):
            end += 1
        plain = line.split(self.separator)
        if '"' not in line or self.dialect.quotes is False:
            return Record(plain, end, Quoting.SOUND)

        record = self._cells(text, start, self.doubled)
        fits = width in (None, len(record.cells))
        if fits and record.quoting is Quoting.SOUND:
            if record.end > end and self.swallows_rows(text[start : record.end]):
                return Record(plain, end, Quoting.STRAY)
            return record
        if '\\"' in text[start : record.end]:
            other = self._cells(text, start, self.backslashed)
            if other.quoting is Quoting.SOUND and width in (None, len(other.cells)):
                return other
        # Where cells are seldom quoted, the quotes are likelier to be text than the row wrong.
        seldom_quoted = self.separator == "\t" and not self.dialect.quotes
        if seldom_quoted and not fits and len(plain) == width and record.quoting != Quoting.OPEN:
            return Record(plain, end, Quoting.STRAY)
        return record

    def swallows_rows(self, record: str) -> bool:
        """Whether the lines of `record` are rows of their own, joined by two stray quotes."""
        lines = record.rstrip("\r\n").split(self.dialect.newline)
        first, *others = rows = [line.split(self.separator) for line in lines]
        if self.dialect.quotes or len(first) < 2 or any(len(row) != len(first) for row in others):
            return False
        # Commas in prose line up by chance, but not with a date in the same place on each line.
        has_dates = any(all(map(_DATE.fullmatch, column)) for column in zip(*rows, strict=True))
        return bool(others) and (has_dates or (self.separator == "\t" and '""' not in record))

    def _cells(self, text: str, position: int, quoted: re.Pattern[str]) -> Record:
        cells, quoting = [], Quoting.SOUND
        while True:
            if match := quoted.match(text, position):
                is_doubled = quoted is self.doubled
                cell = match[1].replace('""', '"') if is_doubled else _ESCAPE.sub(r"\1", match[1])
            else:
                match = self.bare.match(text, position)
                assert match  # It takes whatever comes before the next separator or line end.
                cell = match[1] if match[2] else match[1].rstrip("\r")
                if cell.startswith('"') and quoting is not Quoting.OPEN:
                    quoting = Quoting.OPEN if self.unclosed.match(text, position) else Quoting.STRAY
            cells.append(cell)
            position = match.end()
            if not match[2]:
                return Record(cells, position, quoting)


_ESCAPE = re.compile(r'\\(["\\])')
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[\dT :.+Z-]*\r?")
