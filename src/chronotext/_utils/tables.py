"""Tables for a terminal of any width. Headings and text may wrap, but a number never does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

_GAP, _NARROWEST_TEXT = 3, 12


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    numeric: bool

    @cached_property
    def widest(self) -> int:
        return max(map(cell_len, [self.heading, *self.cells]))

    @cached_property
    def narrowest(self) -> int:
        if not self.numeric:
            return min(self.widest, _NARROWEST_TEXT)
        words = [min(cell_len(word), _NARROWEST_TEXT) for word in self.heading.split()]
        return max([*words, *map(cell_len, self.cells)], default=0)


def grids(columns: Sequence[Column], width: int) -> Iterator[Table]:
    """As many tables as it takes, each beginning with the first column."""
    part: list[Column] = []
    for column in columns:
        if len(part) > 1 and sum(each.narrowest + _GAP for each in [*part, column]) > width + 1:
            yield _grid(part, width)
            part = part[:1]
        part.append(column)
    yield _grid(part, width)


def _grid(columns: Sequence[Column], width: int) -> Table:
    tight = sum(column.widest + _GAP for column in columns) > width + 1
    headed = any(column.heading for column in columns)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=headed)
    for column in columns:
        grid.add_column(
            Text(column.heading),
            justify="right" if column.numeric else "left",
            overflow="fold",
            width=column.narrowest if tight and column.numeric else None,
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*map(Text, row))
    return grid
