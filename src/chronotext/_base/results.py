"""What all results share: each lists its sentences and tables once, and shows them anywhere."""

import dataclasses
import datetime
import html
import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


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
        fields: dict[str, Any] = plain(self)
        return fields

    def to_table(self) -> "pl.DataFrame":
        """The main rows, as a Polars table."""
        import polars as pl

        return pl.DataFrame([plain(record) for record in self.records()], infer_schema_length=None)

    def __repr__(self) -> str:
        from rich.console import Console

        console = Console(width=100, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            print_sections(self.sections(), console)
        return captured.get().strip("\n")

    def _repr_html_(self) -> str:
        return "".join(map(_as_html, self.sections()))


def plain(value: Any) -> Any:
    """`value` in the types of JSON, without fields whose names start with an underscore."""
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, datetime.date):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def visible(text: str) -> str:
    r"""`text` with everything that could steer a terminal spelled out.

    >>> print(visible("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or character in _DIRECTION_OVERRIDES
        else character
        for character in text
    )


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else visible(str(value))


def print_sections(sections: Sequence[Section], console: "Console") -> None:
    from rich.text import Text

    from chronotext._base.grids import Column, grids

    for index, section in enumerate(sections):
        if index and Table in (type(section), type(sections[index - 1])):
            console.print()
        if isinstance(section, str):
            console.print(Text(visible(section)))
            continue
        columns = [
            Column(
                visible(name), [cell_text(row[at]) for row in section.rows], section.is_numeric(at)
            )
            for at, name in enumerate(section.columns)
        ]
        console.print(Text(visible(section.title), style="bold"))
        for part, grid in enumerate(grids(columns, console.width)):
            if part:
                console.print()
            console.print(grid)
        if section.note:
            console.print(Text(visible(section.note), style="dim"))


def _as_html(section: Section) -> str:
    def tag(name: str, value: object) -> str:
        return f"<{name}>{html.escape(cell_text(value))}</{name}>"

    if isinstance(section, str):
        return tag("p", section)
    head = "".join(tag("th", name) for name in section.columns)
    body = "".join(f"<tr>{''.join(tag('td', cell) for cell in row)}</tr>" for row in section.rows)
    note = tag("p", section.note) if section.note else ""
    return f"<table>{tag('caption', section.title)}<tr>{head}</tr>{body}</table>{note}"
