"""Cells to labels. Each different cell is parsed once."""

import ast
import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import NONE, ReadOptions
from chronotext._data.values import as_text
from chronotext._io.ipc import is_code_column, truncate_codes
from chronotext._utils.arrays import Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise, quote_all, quoted
from chronotext._utils.progress import note

_YES, _NO = ("1", "1.0", "true", "yes", "x"), ("0", "0.0", "false", "no")
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_UNSEEN = "\u200b\ufeff"

# None is an unlabelled document; an empty list is one to which no label applies.
Names = list[str] | None


def read_labels(
    table: pl.DataFrame, places: RowLocations, reading: ReadOptions, remembered: ReadOptions
) -> tuple[Labels, Mask, Mask, ReadOptions]:
    """The labels, who is labelled, the rows to skip, and `reading` with what was decided."""
    cells = _cells_of(table, reading.label_names)
    distinct = cells.unique(maintain_order=True).to_list()
    numbers = {cell: number for number, cell in enumerate(distinct)}
    kind_of_row = np.array([numbers[cell] for cell in cells.to_list()], np.int64)
    title = f"{places.source}, column {quote_all(reading.label_names, 3)}"

    reading = _with_rules(reading, remembered, distinct, title)
    separator = _separator(reading, remembered, distinct, title)
    is_written = [table[name].dtype for name in reading.label_names] == [pl.String]
    with_lists = not (is_written and reading.label_separator == NONE)
    parsed = [_parse(cell, separator, with_lists, reading.ipc_level) for cell in distinct]
    bad = np.array([cell.fault != "" for cell in parsed], np.bool_)[kind_of_row]
    if bad.any() and not reading.skip_bad_rows:
        row = int(bad.argmax())
        raise ChronotextError(
            f"{places.describe(row, cells.name)}: {parsed[kind_of_row[row]].fault}. "
            "Correct it, or pass --skip-bad-rows."
        )
    if bad.any():
        rows = f"{pluralise(bad.sum(), 'row')} ({places.describe_rows(bad)})"
        warn(f"{title}: skipped {rows} with labels that could not be read.")

    lists = [cell.names or [] for cell in parsed]
    whole = remembered.whole_number_labels
    if whole is None:
        whole = all(_WHOLE_NUMBER.fullmatch(name) for names in lists for name in names)
    if whole:
        lists = [[_as_whole_number(name) for name in names] for names in lists]
    several = any(cell.names is not None and len(set(cell.names)) != 1 for cell in parsed)
    several = several or bool(remembered.multi_label)
    kinds = Labels.from_lists(lists, several)
    _warn_of_lookalikes(kinds.names, title, reading)
    labelled = np.array([cell.names is not None for cell in parsed], np.bool_)[kind_of_row]
    if labelled.any():
        reading = replace(reading, multi_label=several, whole_number_labels=whole)
    return kinds.take(kind_of_row), labelled, bad, reading


def is_indicator(column: pl.Series) -> bool:
    """Whether `column` says only yes and no, as in one column for each label."""
    for cells in (column.head(100), column):
        if not (words := _lowered(cells)).drop_nulls().is_in([*_YES, *_NO]).all():
            return False
    return words.null_count() < len(words)


def _lowered(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().str.to_lowercase().replace("", None)


def _cells_of(table: pl.DataFrame, names: tuple[str, ...]) -> pl.Series:
    """One text cell for each row. Several columns become a list in JSON."""
    if not names:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True)
    if len(names) == 1:
        return as_text(table[names[0]])
    columns = [table[name] for name in names]
    if all(is_indicator(column) or not _lowered(column).count() for column in columns):
        answers = pl.DataFrame([_lowered(column) for column in columns])
        items: list[pl.Expr] = [
            pl.when(pl.nth(index).is_in(_YES)).then(pl.lit(json.dumps(name)))
            for index, name in enumerate(names)
        ]
    else:
        answers = pl.DataFrame([as_text(column).replace("", None) for column in columns])
        items = [
            pl.lit(pl.Series([cell and json.dumps(cell) for cell in column], dtype=pl.String))
            for column in answers
        ]
    as_json = "[" + pl.concat_str(items, separator=",", ignore_nulls=True) + "]"
    is_answered = pl.any_horizontal(pl.all().is_not_null())
    return answers.select(pl.when(is_answered).then(as_json).alias(names[0])).to_series()


def _with_rules(
    reading: ReadOptions, remembered: ReadOptions, cells: list[str | None], title: str
) -> ReadOptions:
    filled = [cell for cell in cells if cell and cell.strip()]
    separator = reading.label_separator or remembered.label_separator
    level = reading.ipc_level
    if level is None and (remembered.ipc_level or is_code_column(reading.label, filled)):
        level = remembered.ipc_level or "class"
        note(f"{title}: patent codes are cut to their {level}. Change that with --ipc-level.")
    return replace(reading, label_separator=separator, ipc_level=level)


def _separator(
    reading: ReadOptions, remembered: ReadOptions, cells: list[str | None], title: str
) -> str | None:
    if reading.label_separator is not None:
        return None if reading.label_separator == NONE else reading.label_separator
    barred = next((cell for cell in cells if cell and "|" in cell), None)
    if barred and remembered.multi_label is False and not reading.ipc_level:
        warn(
            f"{title}: {quoted(barred)} counts as one label, since the model gives one to each "
            'document. If it is several, pass --label-separator "|".'
        )
        return None
    if barred and not reading.ipc_level and not remembered.multi_label:
        note(f'{title}: "|" parts the labels. To keep them whole, pass --label-separator none.')
    return "|"


@dataclass(frozen=True)
class _Cell:
    names: Names
    fault: str = ""


def _parse(cell: str | None, separator: str | None, with_lists: bool, level: str | None) -> _Cell:
    cell = _tidy(cell or "")
    if not cell:
        return _Cell(None)
    items = _list_items(cell) if with_lists else None
    if with_lists and items is None and re.match(r"\[\s*['\"]", cell):
        return _Cell(None, f"{quoted(cell)} is a broken list of labels")
    names = cell.split(separator) if separator else [cell]
    names = list(filter(None, map(_tidy, names if items is None else items)))
    if level:
        try:
            names = [code for name in names for code in truncate_codes(name, level)]
        except ValueError as error:
            return _Cell(None, str(error))
    return _Cell(names if names or items is not None else None)


def _list_items(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python, NumPy, R or PostgreSQL write one."""
    if cell.startswith('c("'):
        cell = cell[1:]
    if cell[0] + cell[-1] not in ("[]", "()", "{}"):
        return None
    try:
        value = json.loads(cell, parse_float=str, parse_int=str)
        return _names_in(value if isinstance(value, list) or not value else [value])
    except (ValueError, RecursionError):
        pass
    inside = cell[1:-1]
    if not _QUOTED.sub("", inside).strip(", \n"):
        try:
            with warnings.catch_warnings(
                action="ignore"
            ):  # Of odd escapes, which stay as they are.
                return [ast.literal_eval(item) for item in _QUOTED.findall(inside)]
        except (SyntaxError, ValueError):
            return None
    if cell[0] == "[" and re.fullmatch(r"[-0-9.\s]+", inside):
        return inside.split()
    # "(none)" and "[bug] [ui]" are labels with brackets in them, not lists.
    if cell[0] == "(" or re.search(r"[][{}']", _QUOTED.sub("", inside)):
        return None
    return [item.strip('" ') for item in re.findall(r'(?:"[^"]*"|[^,])+', inside)]


def _names_in(items: Iterable[object]) -> list[str]:
    # Trackers give each label as an object with a name.
    named = (item.get("name", item) if isinstance(item, dict) else item for item in items)
    return [n if isinstance(n, str) else json.dumps(n) for n in named if n is not None]


def _tidy(name: str) -> str:
    whole = name.encode(errors="replace").decode()  # An escape can spell half a character.
    return unicodedata.normalize("NFC", whole).strip().strip(_UNSEEN).strip()


def _as_whole_number(name: str) -> str:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name


def _warn_of_lookalikes(names: tuple[str, ...], title: str, reading: ReadOptions) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    if groups := [group for group in spellings.values() if len(group) > 1]:
        more = f" (and {pluralise(len(groups) - 1, 'more such group')})" if groups[1:] else ""
        how = "in letter case" if len(set(map(str.casefold, groups[0]))) == 1 else "slightly"
        warn(
            f"{title}: {quote_all(groups[0], 4)} differ only {how}{more}, and count as "
            "different labels. If they are one, spell them alike."
        )
    known = set(names)
    for mark in ";," if reading.label_separator is None else "":
        joint = (n for n in names if mark in n and any(p.strip() in known for p in n.split(mark)))
        if example := next(joint, None):
            warn(
                f"{title}: {quoted(example)} counts as one label. "
                f'If it is several, pass --label-separator "{mark}".'
            )
