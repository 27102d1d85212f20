"""Cells to labels. Each distinct cell is parsed once."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.doubts import doubt
from chronotext._data.labels import (
    Labels,
    find_label_separator,
    normalise_label,
    split_labels,
    variant_key,
)
from chronotext._data.locations import RowLocations, are_few
from chronotext._data.read_options import NONE, ReadOptions, as_typed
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

# The labels in a cell: None if it is unlabelled, and empty if no label applies.
Names = list[str] | None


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

    names: Names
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

    lists = _without_missing(_from_vectors([cell.names for cell in parsed], place), options)
    whole_numbers = remembered.whole_number_labels
    if whole_numbers is None:
        whole_numbers = all(map(_WHOLE_NUMBER.fullmatch, chain(*filter(None, lists))))
    if whole_numbers:
        lists = [names and [*map(_as_whole_number, names)] for names in lists]
    labels = Labels.from_lists(names or [] for names in lists)
    if not options.ipc_level:
        labels = merge_variants(labels, np.bincount(cell_ids), options.real_label, place)
    is_labelled = np.array([names is not None for names in lists], np.bool_)
    multi_label = bool(remembered.multi_label or (labels.sizes[is_labelled] != 1).any())
    labels, labelled = replace(labels, multi_label=multi_label), is_labelled[cell_ids]
    if options.label_separator is None and not options.ipc_level:
        _doubt_joined_labels(labels, place)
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


def doubt_several_fields(columns: Sequence[pl.Series], source: str) -> None:
    """Stop at label columns that are different fields, such as a team and a priority."""
    names = [column.name for column in columns]
    values = [_lowercase(column).drop_nulls() for column in columns]
    are_numbered = len({re.sub(r"[\W_]*\d*$", "", name) for name in names}) == 1
    if are_numbered or all(is_indicator(each) or each.n_unique() < 2 for each in values):
        return
    # The columns of one set draw on the same labels, and a row does not name a label twice.
    cells = pl.DataFrame([_lowercase(column) for column in columns]).select(
        pl.concat_list(pl.all())
    )
    rows = cells.to_series().list.drop_nulls()
    repeats = int((rows.list.len() > rows.list.n_unique()).sum())
    for index, own in enumerate(values):
        shared = own.is_in(pl.concat(values[:index] + values[index + 1 :]).unique().implode())
        if 4 * shared.sum() < len(own) or 10 * repeats > len(rows):
            doubt(
                "label",
                f"{source}: {quote_all(names)} are different fields, and not one set of labels. "
                f"Train a model for each, with one {option('label')}; or, to learn them as one "
                f"set, pass {as_typed('label', ','.join(f'{name}*' for name in names))}.",
            )
            return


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
    # An answer that is given now overrides the opposite answer that the model remembers.
    missing = {*remembered.missing_label} - {*options.real_label} | {*options.missing_label}
    return replace(
        options,
        label_separator=separator,
        ipc_level=level,
        missing_label=tuple(sorted(missing)),
        real_label=tuple(sorted({*remembered.real_label, *options.real_label} - missing)),
    )


def _effective_separator(
    options: ReadOptions, remembered: ReadOptions, cells: list[str], place: str
) -> str | None:
    if options.label_separator is not None:
        return None if options.label_separator == NONE else options.label_separator
    example = next((cell for cell in cells if "|" in cell), None)
    if example is None or options.ipc_level or remembered.multi_label:
        return "|"
    if remembered.multi_label is False:
        _doubt_separator(place, example, "|")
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


@lru_cache(maxsize=2**15)
def _clean(name: str) -> str:
    return normalise_label(name).strip(_ZERO_WIDTH).strip()


def _as_whole_number(name: str) -> str:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name


def _from_vectors(lists: list[Names], place: str) -> list[Names]:
    """Read lists such as [0, 1, 1], which are all of one length, as the positions of their ones."""
    lengths = {len(names) for names in lists if names}
    if len(lengths) != 1 or lengths == {1}:
        return lists
    vectors = {tuple(names) for names in lists if names}
    if vectors == {("0", "1")}:  # The labels 0 and 1.
        return lists
    items = {item: item.lower().removesuffix(".") for item in chain(*vectors)}
    if {*items.values()} <= {*_YES, *_NO}:
        note(f"{place}: each list marks its labels with a 1, so they are numbered from 0.")
        return [
            names and [str(index) for index, item in enumerate(names) if items[item] in _YES]
            for names in lists
        ]
    if all(re.fullmatch(r"[01](\.\d*)?|[\d.]+e-\d+", item) for item in items):
        raise ChronotextError(
            f"{place}: holds scores such as [{', '.join(min(vectors)[:4])}], and not labels. "
            f"Name a column of labels with {option('label')}."
        )
    return lists


def _without_missing(lists: list[Names], options: ReadOptions) -> list[Names]:
    """Remove the values that mean "no label". A cell with nothing else is unlabelled."""
    if not (missing := set(map(variant_key, options.missing_label))):
        return lists
    return [
        names and ([name for name in names if variant_key(name) not in missing] or None)
        for names in lists
    ]


def merge_variants(labels: Labels, rows: Ints, exact: Sequence[str], place: str) -> Labels:
    """Give each label its commonest plain spelling. `rows` counts the rows that have each cell."""
    counts = np.bincount(labels.ids, rows[labels.row_indices], len(labels.names))
    spellings = defaultdict(list)
    for name, count in zip(labels.names, counts.tolist(), strict=True):
        if name not in exact:
            spellings[variant_key(name)].append(
                (name[0].isalnum() and name[-1] not in ".,;", count, -len(name), name)
            )
    groups = [group for group in spellings.values() if len(group) > 1]
    variants = {name: max(group)[-1] for group in groups for *_, name in sorted(group)[:-1]}
    if not variants:
        return labels
    pairs = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in [*variants.items()][:5])
    more = f", and {len(variants) - 5:,} more" if len(variants) > 5 else ""
    note(f"{place}: took {pairs}{more}. To keep one apart, pass {option('real_label')}.")
    return labels.rename(variants)


def _doubt_joined_labels(labels: Labels, place: str) -> None:
    if not (joined := find_label_separator(labels.names)):
        return
    separator, example = joined
    # Where the cells are lists already, other marks are parts of the names.
    if separator != "|" and (labels.sizes.max() <= 1 or separator == ";"):
        _doubt_separator(place, example, separator)


def _doubt_separator(place: str, example: str, separator: str) -> None:
    doubt(
        "label",
        f"{place}: {quoted(example)} could be several labels or one. Pass "
        f"{as_typed('label_separator', separator)} to split it, or "
        f"{option('label_separator', NONE)} to keep it whole.",
    )
