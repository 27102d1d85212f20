"""Values inside cells: JSON in a cell, and the dotted paths that lead through objects and lists."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from chronotext._data.values import as_text, value_to_text
from chronotext._io.column_names import name_words

# How a list or an object begins, as JSON or Python writes it.
NESTED_START = r"""^\s*(?:\[\s*(?:[\[{"']|\]\s*$)|\{\s*(?:["']|\}\s*$))"""
_NESTED_START = re.compile(NESTED_START)
_MAX_PATHS = 300
_MAX_PATH_LENGTH = 12
_MAX_LITERAL_LENGTH = 100_000


def parse_nested(cell: Any) -> Any:
    """Return the list or the object that a cell spells, or else the cell as it is.

    >>> parse_nested("[{'name': 'bug', 'default': True}]"), parse_nested("[bug] it jams")
    ([{'name': 'bug', 'default': True}], '[bug] it jams')
    """
    if not isinstance(cell, str) or not _NESTED_START.match(cell):
        return cell
    try:
        return json.loads(cell, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        if len(cell) > _MAX_LITERAL_LENGTH:
            return cell
    try:
        with warnings.catch_warnings(action="ignore"):  # Unknown escapes stay as they are.
            value = ast.literal_eval(cell.strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return cell
    return value if isinstance(value, list | dict) else cell


class ColumnResolver:
    """Finds the column that a name means: one of the table's, or one that a path leads to.

    >>> table = pl.DataFrame({"notes": ['[{"tags": ["a", "b"]}, {"tags": ["c"]}]', "[]"]})
    >>> ColumnResolver(table).column("notes.tags").to_list()
    [['a', 'b', 'c'], None]
    """

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self._names = set(table.columns)
        self._parsed: dict[str, list[Any]] = {}

    def find(self, name: str) -> str | None:
        """Return `name` as the table spells it, in whatever case and spacing; None if absent."""
        if name in self._names or name in self.fields:
            return name
        words = name_words(name)
        alike = [column for column in self.table.columns if name_words(column) == words]
        if len(alike) == 1 and words and "*" not in name:
            return alike[0]
        return name if self._root(name) and self.column(name).count() else None

    def may_hold(self, name: str) -> bool:
        """Return whether `name` is a path into a column of lists, even if all are empty."""
        if (root := self._root(name)) is None:
            return False
        cells = as_text(self.table[root].drop_nulls().head(100))
        return bool(cells.str.contains(NESTED_START).all())

    def column(self, name: str) -> pl.Series:
        """Return the column `name`. A path gives lists of text, and an unknown name nulls."""
        if name in self.fields:
            return self._with_fields(name)
        if name in self._names:
            return self.table[name]
        if (root := self._root(name)) is None:
            return pl.repeat(None, len(self.table), dtype=pl.String, eager=True).alias(name)
        path = name[len(root) + 1 :]
        lists = [[*map(value_to_text, _follow(cell, path))] or None for cell in self._cells(root)]
        return pl.Series(name, lists, pl.List(pl.String))

    def paths(self, name: str) -> list[str]:
        """Return the paths to the values in the objects of the column `name`."""
        paths: dict[str, None] = {}
        for cell in self._cells(name):
            paths.update(dict.fromkeys(_leaf_paths(cell, name, _MAX_PATH_LENGTH)))
            if len(paths) > _MAX_PATHS:
                break
        return [path for path in paths if path != name][:_MAX_PATHS]

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """For each object that was flattened, the columns of its fields."""
        fields: dict[str, list[str]] = {}
        for name in self.table.columns:
            for dot in re.finditer(r"(?<=.)\.(?=[^\d\s.])", name):
                fields.setdefault(name[: dot.start()], []).append(name)
        return {name: columns for name, columns in fields.items() if self._is_object(name, columns)}

    def _is_object(self, name: str, fields: list[str]) -> bool:
        """Return whether `fields` belong to `name`: no row has both a plain value and a field."""
        if name not in self._names:
            return True
        is_plain = self.table[name].is_not_null()
        return not any((is_plain & self.table[field].is_not_null()).any() for field in fields)

    def _with_fields(self, name: str) -> pl.Series:
        """Return the flattened fields as one column of structs; as text, if some rows are plain."""
        fields = self.table.select(pl.selectors.by_name(self.fields[name]))
        fields.columns = [field.removeprefix(f"{name}.") for field in fields.columns]
        is_filled = pl.any_horizontal(pl.all().is_not_null())
        objects = fields.select(pl.when(is_filled).then(pl.struct(pl.all())).alias(name))[name]
        if name in self._names:
            return as_text(self.table[name]).fill_null(as_text(objects))
        return objects

    def _root(self, path: str) -> str | None:
        while "." in path:
            path = path.rpartition(".")[0]
            if path in self._names:
                return path
        return None

    def _cells(self, name: str) -> list[Any]:
        if name not in self._parsed:
            self._parsed[name] = [*map(parse_nested, self.table[name].to_list())]
        return self._parsed[name]


def as_prose(column: pl.Series) -> pl.Series:
    """Return a column as text, with the items of a list of strings joined by spaces."""
    return column.list.join(" ") if column.dtype == pl.List(pl.String) else as_text(column)


def first_values(column: pl.Series) -> pl.Series:
    """Return a column with the first item in place of each list."""
    return column.list.first() if column.dtype == pl.List else column


def _follow(cell: Any, path: str) -> Iterator[Any]:
    """Yield the values at `path`, from every item of every list. A number picks one item."""
    pending = [(cell, path)]
    while pending:
        value, path = pending.pop()
        value = parse_nested(value) if path else value  # A text may itself be JSON.
        if isinstance(value, list):
            index, _, rest = path.partition(".")
            if index.isdecimal() and len(index) < 9:
                pending += [(item, rest) for item in value[int(index) : int(index) + 1]]
            else:
                pending += [(item, path) for item in reversed(value)]
        elif not path:
            if value is not None:
                yield value
        elif isinstance(value, dict):
            for key, item in value.items():
                if f"{path}.".startswith(f"{key}."):
                    pending.append((item, path[len(str(key)) + 1 :]))


def _leaf_paths(value: Any, path: str, levels: int) -> Iterator[str]:
    if not isinstance(value, list | dict):
        yield path
    elif levels and isinstance(value, list):
        for item in value[:20]:
            yield from _leaf_paths(item, path, levels - 1)
    elif levels and isinstance(value, dict):
        for key, item in value.items():
            yield from _leaf_paths(item, f"{path}.{value_to_text(key)}", levels - 1)
