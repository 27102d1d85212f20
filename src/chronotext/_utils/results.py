"""What all results share: each lists its sentences and tables once, and shows them anywhere."""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chronotext._utils.messages import escape_controls
from chronotext._utils.serialisation import to_json

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console


@dataclass(frozen=True)
class Table:
    """Rows for people. Floats show three decimals; None and NaN show as missing."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""

    @classmethod
    def first(
        cls, most: int, title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> "Table":
        """No more rows than can be read at a glance."""
        note = f"{len(rows) - most:,} more are in --json." if len(rows) > most else ""
        return cls(title, columns, rows[:most], note)

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], int | float | None) for row in self.rows)


Section = str | Table


class Result(ABC):
    """Base of the frozen dataclasses that the library returns. Give them `repr=False`."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The sentences and tables that a person reads."""

    def records(self) -> Sequence[object]:
        """The rows of `to_table`: dataclasses or dicts."""
        return [self]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        fields: dict[str, Any] = to_json(self)
        return fields

    def to_table(self) -> "pl.DataFrame":
        """The main rows, as a Polars table."""
        import polars as pl

        return pl.DataFrame(
            [to_json(record) for record in self.records()], infer_schema_length=None
        )

    def __repr__(self) -> str:
        from rich.console import Console

        console = Console(width=100, color_system=None, force_jupyter=False)
        return render_sections(self.sections(), console)

    def _repr_html_(self) -> str:
        return "".join(map(_as_html, self.sections()))


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else escape_controls(str(value))


def render_sections(sections: Sequence[Section], console: "Console") -> str:
    """Return the sections as `console` would print them."""
    with console.capture() as captured:
        print_sections(sections, console)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def print_sections(sections: Sequence[Section], console: "Console") -> None:
    from rich.text import Text

    from chronotext._utils.tables import Column, grids

    for index, section in enumerate(sections):
        if index and Table in (type(section), type(sections[index - 1])):
            console.print()
        if isinstance(section, str):
            console.print(Text(escape_controls(section)))
            continue
        columns = [
            Column(
                escape_controls(name),
                [cell_text(row[at]) for row in section.rows],
                section.is_numeric(at),
            )
            for at, name in enumerate(section.columns)
        ]
        console.print(Text(escape_controls(section.title), style="bold"))
        for part, grid in enumerate(grids(columns, console.width)):
            if part:
                console.print()
            console.print(grid)
        if section.note:
            console.print(Text(escape_controls(section.note), style="dim"))


def _as_html(section: Section) -> str:
    def tag(name: str, value: object) -> str:
        return f"<{name}>{html.escape(cell_text(value))}</{name}>"

    if isinstance(section, str):
        return tag("p", section)
    head = "".join(tag("th", name) for name in section.columns)
    body = "".join(f"<tr>{''.join(tag('td', cell) for cell in row)}</tr>" for row in section.rows)
    note = tag("p", section.note) if section.note else ""
    return f"<table>{tag('caption', section.title)}<tr>{head}</tr>{body}</table>{note}"
