"""Cells to labels. Each distinct cell is parsed once."""

import ast
import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.labels import Labels, find_label_separator, normalise_label, split_labels
from chronotext._data.locations import RowLocations, are_few
from chronotext._data.read_options import NONE, ReadOptions, separator_option
from chronotext._data.values import as_text, value_to_text
from chronotext._io.column_names import ID, is_named
from chronotext._io.ipc import is_code_column, truncate_codes
from chronotext._io.nested import parse_nested
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise, quote_all, quoted
from chronotext._utils.progress import note

_YES, _NO = ("1", "1.0", "true", "yes", "x"), ("0", "0.0", "false", "no")
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_BROKEN_LIST = re.compile(r"""\[\s*(?:\{\s*)?['"]|\{\s*(?:"[^"]*"|'[^']*')\s*:""")
_ZERO_WIDTH = "\u200b\ufeff"
# The fields that hold the label, where an object has others too. The first one present counts.
_LABEL_KEYS = ("name", "label", "labels", "choices", "display_name", "title", "term", "value")


@dataclass(frozen=True)
class ParsedLabels:
    """The labels of a table's rows."""

    labels: Labels
    labelled: Mask
    bad: Mask  # the rows to skip
    options: ReadOptions  # with the rules that were inferred


@dataclass(frozen=True)
class _Cell:
    """The labels in one cell."""

    names: list[str] | None  # None if it is unlabelled; empty if no label applies
    fault: str = ""


def read_labels(
    columns: Sequence[pl.Series],
    locations: RowLocations,
    options: ReadOptions,
    remembered: ReadOptions,
) -> ParsedLabels:
    """Parse the label columns, of which there may be none."""
    cells = _merge_columns(columns, len(locations.numbers))
    distinct = cells.unique(maintain_order=True)
    cell_ids = cells.replace_strict(distinct, np.arange(len(distinct))).to_numpy().astype(np.int64)
    texts = [text for text in distinct.to_list() if text and text.strip()]
    place = f"{locations.source}, column {quote_all(options.label_names, 3)}"

    options = _infer_rules(options, remembered, texts, place)
    separator = _effective_separator(options, remembered, texts, place)
    is_text_column = [column.dtype for column in columns] == [pl.String]
    parse_lists = not (is_text_column and options.label_separator == NONE)
    parsed = [_parse_cell(text, separator, parse_lists) for text in distinct.to_list()]
    if options.ipc_level:
        parsed = _truncate_codes(parsed, cell_ids, options.ipc_level, locations, place)
    bad = np.array([bool(cell.fault) for cell in parsed], np.bool_)[cell_ids]
    if bad.any() and not options.skip_bad_rows:
        row = int(bad.argmax())
        fault = f"{locations.describe(row, cells.name)}: {parsed[cell_ids[row]].fault}"
        raise ChronotextError(fault + _remedy(int(bad.sum()), cells.count(), options))
    if bad.any():
        rows = f"{pluralise(bad.sum(), 'row')} ({locations.describe_rows(bad)})"
        warn(f"{place}: skipped {rows} with labels that could not be read.")

    lists = [cell.names or [] for cell in parsed]
    whole_numbers = remembered.whole_number_labels
    if whole_numbers is None:
        whole_numbers = all(_WHOLE_NUMBER.fullmatch(name) for names in lists for name in names)
    if whole_numbers:
        lists = [[_as_whole_number(name) for name in names] for names in lists]
    multi_label = bool(remembered.multi_label) or any(
        cell.names is not None and len(set(cell.names)) != 1 for cell in parsed
    )
    labels = Labels.from_lists(lists, multi_label)
    _warn_of_lookalikes(labels.names, place)
    _warn_of_minus_one(labels.names, place, options)
    if options.label_separator is None and not options.ipc_level:
        _warn_of_joined_labels(labels, place)
    labelled = np.array([cell.names is not None for cell in parsed], np.bool_)[cell_ids]
    if labelled.any():
        options = replace(options, multi_label=multi_label, whole_number_labels=whole_numbers)
    return ParsedLabels(labels.take(cell_ids), labelled, bad, options)


def is_indicator(column: pl.Series) -> bool:
    """Return whether `column` says only yes and no, as in one column for each label."""
    for cells in (column.head(100), column):
        answers = _lowercase(cells).drop_nulls()
        if not answers.is_in([*_YES, *_NO]).all():
            return False
    return len(answers) > 0


def _lowercase(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().str.to_lowercase().replace("", None)


def _merge_columns(columns: Sequence[pl.Series], rows: int) -> pl.Series:
    """Return one text cell for each row. Several columns become a list in JSON."""
    if not columns:
        return pl.repeat(None, rows, dtype=pl.String, eager=True)
    if len(columns) == 1:
        return as_text(columns[0])
    items: list[pl.Expr]
    if all(is_indicator(column) or not _lowercase(column).count() for column in columns):
        answers = pl.DataFrame([_lowercase(column) for column in columns])
        items = [
            pl.when(pl.nth(index).is_in(_YES)).then(pl.lit(json.dumps(column.name)))
            for index, column in enumerate(columns)
        ]
    else:
        answers = pl.DataFrame([as_text(column).replace("", None) for column in columns])
        items = [
            pl.lit(pl.Series([cell and json.dumps(cell) for cell in column], dtype=pl.String))
            for column in answers
        ]
    as_json = "[" + pl.concat_str(items, separator=",", ignore_nulls=True) + "]"
    is_answered = pl.any_horizontal(pl.all().is_not_null())
    return answers.select(pl.when(is_answered).then(as_json).alias(columns[0].name)).to_series()


def _infer_rules(
    options: ReadOptions, remembered: ReadOptions, cells: list[str], place: str
) -> ReadOptions:
    level = options.ipc_level
    if level is None and (remembered.ipc_level or is_code_column(options.label, cells)):
        level = remembered.ipc_level or "class"
        note(
            f"{place}: patent codes are cut to their {level}. "
            f"Change that with {option('ipc_level')}."
        )
    separator = options.label_separator or remembered.label_separator
    return replace(options, label_separator=separator, ipc_level=level)


def _effective_separator(
    options: ReadOptions, remembered: ReadOptions, cells: list[str], place: str
) -> str | None:
    if options.label_separator is not None:
        return None if options.label_separator == NONE else options.label_separator
    example = next((cell for cell in cells if "|" in cell), None)
    if example is None or options.ipc_level or remembered.multi_label:
        return "|"
    if remembered.multi_label is False:
        warn(
            f"{place}: {quoted(example)} counts as one label, since the model gives one to each "
            f"document. If it is several, pass {separator_option('|')}."
        )
        return None
    keep_whole = option("label_separator", NONE)
    note(f'{place}: "|" separates the labels. To keep them whole, pass {keep_whole}.')
    return "|"


def _parse_cell(text: str | None, separator: str | None, parse_lists: bool) -> _Cell:
    text = _clean(text or "")
    if not text:
        return _Cell(None)
    if parse_lists and (items := _parse_list(text)) is not None:
        return _Cell([name for name in map(_clean, items) if name])
    if parse_lists and _BROKEN_LIST.match(text):
        return _Cell(None, f"{quoted(text)} is a broken list of labels")
    parts = split_labels(text, separator) if separator else [text]
    return _Cell([name for name in map(_clean, parts) if name] or None)


def _parse_list(text: str) -> list[str] | None:
    """Return the items of a list as JSON, Python, NumPy, R or PostgreSQL write one, or None."""
    if text.startswith('c("'):
        text = text[1:]
    if text[0] + text[-1] not in ("[]", "()", "{}"):
        return None
    try:
        return [*_label_values(json.loads(text, parse_float=str, parse_int=str))]
    except (ValueError, RecursionError):
        pass
    inside = text[1:-1]
    unquoted = _QUOTED.sub("", inside)
    if not unquoted.strip(", \n"):
        try:
            with warnings.catch_warnings(action="ignore"):  # Odd escapes stay as they are.
                return [ast.literal_eval(item) for item in _QUOTED.findall(inside)]
        except (SyntaxError, ValueError):
            return None
    if ":" in unquoted and not isinstance(value := parse_nested(text), str):
        return [*_label_values(value)]
    if text[0] == "[" and re.fullmatch(r"[-0-9.\s]+", inside):
        return inside.split()
    # "(none)" and "[bug] [ui]" are labels with brackets in them, not lists.
    if text[0] == "(" or re.search(r"[][{}']", unquoted) or re.match(r"\s*:", unquoted):
        return None
    return [item.strip('" ') for item in re.findall(r'(?:"[^"]*"|[^,])+', inside)]


def _label_values(value: Any) -> Iterator[str]:
    """Yield the labels in a JSON value. An object gives its values, and is never a label itself.

    >>> [*_label_values([{"id": 7, "name": "bug"}, {"a": ["ui"]}, {"new": True, "old": False}])]
    ['bug', 'ui', 'new']
    """
    if isinstance(value, list):
        for item in value:
            yield from _label_values(item)
    elif isinstance(value, dict):
        key = next((key for key in _LABEL_KEYS if value.get(key) is not None), None)
        answers = {name: str(item).lower() for name, item in value.items()}
        is_flags = len(value) > 1 or any(isinstance(item, bool) for item in value.values())
        if key:
            yield from _label_values(value[key])
        elif is_flags and all(answer in _YES + _NO for answer in answers.values()):
            yield from (str(name) for name, answer in answers.items() if answer in _YES)
        else:
            values = [item for name, item in value.items() if not is_named(str(name), ID)]
            nested = [item for item in values if isinstance(item, list | dict)]
            yield from _label_values(nested or values or list(value.values()))
    elif isinstance(value, str) and value.startswith(("{", '["', "[{")):
        inner = parse_nested(value)  # A path that ends at objects gives them as text.
        yield from [value] if inner is value else _label_values(inner)
    elif value is not None:
        yield value_to_text(value) or ""


def _truncate_codes(
    cells: list[_Cell], cell_ids: Ints, level: str, locations: RowLocations, place: str
) -> list[_Cell]:
    """Cut patent codes to `level`. Odd codes are ignored, unless half the rows have no other."""
    truncated = []
    for cell in cells:
        if cell.names:
            codes, faults = truncate_codes("|".join(cell.names), level)
            cell = _Cell(codes or None, faults[0] if faults else "")
        truncated.append(cell)
    had_codes = np.array([bool(cell.names) for cell in cells])[cell_ids]
    is_odd = np.array([bool(cell.fault) for cell in truncated])[cell_ids] & had_codes
    has_none = np.array([cell.names is None for cell in truncated])[cell_ids] & is_odd
    if has_none.any() and 2 * has_none.sum() >= had_codes.sum():
        return [_Cell(cell.names) if cell.names else cell for cell in truncated]
    if is_odd.any():
        rows = f"{pluralise(is_odd.sum(), 'row')} ({locations.describe_rows(is_odd)})"
        warn(f"{place}: ignored a code in {rows}: {truncated[cell_ids[is_odd.argmax()]].fault}.")
    return [_Cell(new.names, old.fault) for old, new in zip(cells, truncated, strict=True)]


def _remedy(bad_rows: int, all_rows: int, options: ReadOptions) -> str:
    if are_few(bad_rows, all_rows):
        return f". Correct it, or pass {option('skip_bad_rows')}."
    extent = f", and {bad_rows:,} of {all_rows:,} rows are at fault"
    if options.ipc_level:
        flags = f"{option('label')}, {option('ipc_level')} and {option('label_separator')}"
        return f"{extent}. Check {flags}."
    return f"{extent}. Correct them, or pass {option('label_separator', NONE)} to keep them whole."


def _clean(name: str) -> str:
    return normalise_label(name).strip(_ZERO_WIDTH).strip()


def _as_whole_number(name: str) -> str:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name


def _warn_of_lookalikes(names: tuple[str, ...], place: str) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    if groups := [group for group in spellings.values() if len(group) > 1]:
        more = f" (and {pluralise(len(groups) - 1, 'more such group')})" if groups[1:] else ""
        how = "in letter case" if len(set(map(str.casefold, groups[0]))) == 1 else "slightly"
        warn(
            f"{place}: {quote_all(groups[0], 4)} differ only {how}{more}, and count as "
            "different labels. If they are one, spell them alike."
        )


def _warn_of_joined_labels(labels: Labels, place: str) -> None:
    if not (joined := find_label_separator(labels.names)):
        return
    separator, example = joined
    # Where the cells are lists already, or bars have been warned of, other marks are in the names.
    if separator == "|" or (labels.sizes.max() > 1 and separator not in ",;"):
        return
    warn(
        f"{place}: {quoted(example)} counts as one label. "
        f"If it is several, pass {separator_option(separator)}."
    )


def _warn_of_minus_one(names: tuple[str, ...], place: str, options: ReadOptions) -> None:
    """Warn of -1, which often marks an unlabelled row, unless it is one end of a scale."""
    is_scale = set(names) == {"-1", "1"} or any(
        re.fullmatch(r"-[\d.]+", n) for n in {*names} - {"-1"}
    )
    if "-1" in names and not is_scale and options.label:
        warn(
            f'{place}: "-1" counts as a label. If it marks unlabelled rows, leave those cells '
            f"empty, or pass {option('where', f'{options.label}!=-1')}."
        )
