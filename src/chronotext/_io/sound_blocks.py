"""The fast CSV parser. Polars mends some faults in silence, so it gets only what has none."""

import numpy as np
import polars as pl

from chronotext._io.records import Parser
from chronotext._utils.arrays import Ints

_QUOTE, _LF, _CR = b'"\n\r'


def read_sound(block: bytes, parser: Parser, width: int) -> tuple[pl.DataFrame, int] | None:
    """The whole records of `block`, one row each, and where they end.

    None unless they follow RFC 4180 and each has `width` cells or is empty.
    """
    dialect = parser.dialect
    if dialect.separator is None or dialect.newline != "\n":
        return None
    data, separator = np.frombuffer(block, np.uint8), ord(dialect.separator)
    marks = _positions(data, (_QUOTE, _LF, _CR, separator))
    kinds = data[marks]
    is_quote = (kinds == _QUOTE) & (dialect.quotes is not False)
    is_outside = np.cumsum(is_quote, dtype=np.uint8) % 2 == 0
    record_ends = np.flatnonzero((kinds == _LF) & is_outside)
    if not len(record_ends):
        return None
    count = record_ends[-1] + 1
    marks, kinds = marks[:count], kinds[:count]
    is_quote, is_outside = is_quote[:count], is_outside[:count]

    # Each cell's quotes must stand at its ends. A doubled quote closes and opens again.
    opening, closing = marks[is_quote & ~is_outside], marks[is_quote & is_outside]
    returns = marks[(kinds == _CR) & is_outside]
    if not (
        np.isin(data[opening[opening > 0] - 1], (separator, _LF, _QUOTE)).all()
        and np.isin(data[closing + 1], (separator, _LF, _CR, _QUOTE)).all()
        and (data[returns + 1] == _LF).all()
    ):
        return None

    ends = marks[record_ends] + 1
    starts = np.concatenate([[0], ends[:-1]])
    cells = 1 + np.diff(np.cumsum((kinds == separator) & is_outside)[record_ends], prepend=0)
    is_empty = ends - starts == 1 + (data[ends - 2] == _CR)
    if not ((cells == width) | is_empty).all():
        return None

    lines = np.diff(np.cumsum(kinds == _LF)[record_ends], prepend=0)
    separators = np.diff(np.cumsum(kinds == separator)[record_ends], prepend=0)
    for index in np.flatnonzero((lines > 1) & (separators == lines * (width - 1))):
        if parser.swallows_rows(block[starts[index] : ends[index]].decode(errors="replace")):
            return None

    # With a header of ours in front, no data is mistaken for a byte order mark or for zlib.
    header = dialect.separator.join(["_" if dialect.separator != "_" else "-"] * width)
    try:
        table = pl.read_csv(
            b"".join([header.encode(), b"\n", memoryview(block)[: ends[-1]]]),
            has_header=False,
            separator=dialect.separator,
            quote_char=None if dialect.quotes is False else '"',
            schema={f"column_{number}": pl.String for number in range(width)},
        )[1:]
    except pl.exceptions.PolarsError:
        return None
    return (table, int(ends[-1])) if len(table) == len(ends) else None


def _positions(data: Ints, wanted: tuple[int, ...]) -> Ints:
    step = 2**17  # Small enough for the masks to stay in the processor's cache.
    found = [np.zeros(0, np.int64)]
    for start in range(0, len(data), step):
        part = data[start : start + step]
        mask = part == wanted[0]
        for byte in wanted[1:]:
            mask |= part == byte
        found.append(np.flatnonzero(mask) + start)
    return np.concatenate(found)
