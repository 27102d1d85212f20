"""The separator, line end and header of a CSV file, judged from its beginning."""

import re
from dataclasses import dataclass

from chronotext._data.read_options import ReadOptions
from chronotext._io.header import TOP_ROWS, Header, find_header
from chronotext._io.records import Dialect, Parser, Record

_SEPARATORS = "\t,;|"


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: Header
    # The data begins after this many characters.
    start: int
    # The share of the rows that are as wide as the header.
    regularity: float


def find_layout(sample: str, suffix: str, reading: ReadOptions, remembered: ReadOptions) -> Layout:
    newline = _newline_of(sample)
    hint = re.match(r'"?sep=([ -~\t])"?(?=[\r\n]|\1)', sample)  # A first line that Excel obeys.
    if separator := reading.separator or (hint and hint[1] != '"' and hint[1]):
        dialect = Dialect(separator, newline, reading.quotes)
        return _layout(sample, dialect, reading, remembered, has_hint=bool(hint))

    marks = dict.fromkeys(_SEPARATORS + (remembered.separator or ""))
    dialects = [Dialect(mark, newline, reading.quotes) for mark in marks if mark in sample]
    layouts = [_layout(sample, dialect, reading, remembered) for dialect in dialects]
    tables = [layout for layout in layouts if _is_table(layout, suffix)]
    lines = _layout(sample, Dialect(None, newline, reading.quotes), reading, remembered)
    only_name = (lines.header.cells or [""])[0] or ""
    is_one_column = bool(lines.header.known_names) and not set(only_name) & set(marks)
    is_one_column &= suffix != ".txt" or len(only_name.split()) == 1
    if is_one_column:  # Unless that was a title, such as "Reviews".
        tables = [t for t in tables if t.header.known_names > 1 and t.regularity > 0.5]
    if tables:
        return max(tables, key=_merit)
    if suffix == ".txt" and not is_one_column and reading.header_row is None:
        # Lines of prose: a quotation that runs over several must not make them one document.
        return Layout(Dialect(None, newline, bool(reading.quotes)), Header(0, None, 1), 0, 1)
    return lines


def _newline_of(sample: str) -> str:
    unquoted = re.sub(r'"[^"]*(?:"|\Z)', "", sample[:100_000])
    return "\r" if len(re.findall(r"\r(?!\r*\n)", unquoted)) > unquoted.count("\n") else "\n"


def _layout(
    sample: str,
    dialect: Dialect,
    reading: ReadOptions,
    remembered: ReadOptions,
    has_hint: bool = False,
) -> Layout:
    parser, records, position = Parser(dialect), list[Record](), 0
    while position < len(sample) and len(records) < TOP_ROWS + (reading.header_row or 0):
        records.append(parser.record(sample, position))
        position = records[-1].end
    top = [[] if has_hint and not index else record.cells for index, record in enumerate(records)]
    header = find_header(top, reading, remembered)
    widths = [len(cells) for cells in top[header.rows :] if "".join(cells).strip()]
    regularity = widths.count(header.width) / len(widths) if widths else float(header.rows <= 1)
    return Layout(dialect, header, records[header.rows - 1].end if header.rows else 0, regularity)


def _is_table(layout: Layout, suffix: str) -> bool:
    """Whether the separator parts cells, and does not merely occur in lines of prose."""
    header = layout.header
    is_expected = (suffix, layout.dialect.separator) in ((".csv", ","), (".tsv", "\t"))
    may_be_prose = suffix == ".txt" and layout.dialect.separator in (",", ";")
    is_regular = layout.regularity > 0.5 and (header.known_names > 0 or not may_be_prose)
    return header.width > 1 and (is_expected or is_regular or header.known_names > 1)


def _merit(layout: Layout) -> tuple[float, ...]:
    header = layout.header
    return header.known_names > 1, layout.regularity > 0.5, header.known_names, layout.regularity
