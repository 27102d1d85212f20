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
from typing import Any, NamedTuple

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
from chronotext._data.locations import RowLocations, bad_rows_error
from chronotext._data.read_options import NONE, ReadOptions, as_typed
from chronotext._data.values import as_text, to_builtin, value_to_text
from chronotext._io.column_names import ID, is_named
from chronotext._io.ipc import is_code_column, truncate_codes
from chronotext._io.nested import parse_nested
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise, quote_all, quote_pairs, quoted
from chronotext._utils.progress import note

_YES, _NO = ("1", "1.0", "true", "yes", "x"), ("0", "0.0", "false", "no")
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*(?:e-[0-9]+)?")
# Set by hand. A scale of ratings, even in half points, has no more values than this.
MAX_RATINGS = 21
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_BROKEN_LIST = re.compile(r"""\[\s*(?:\{\s*)?['"]|\{\s*(?:"[^"]*"|'[^']*')\s*:""")
_ZERO_WIDTH = "\u200b\ufeff"
# The fields of an object that may hold its label. The first field that is present is used.
_LABEL_KEYS = ("name", "label", "labels", "choices", "display_name", "title", "term", "value")

# The labels in a cell: None if it is unlabelled, and empty if no label applies.
Names = list[str] | None


@dataclass(frozen=True)
class ParsedLabels:
    """The labels of a table's rows."""

    labels: Labels
    labelled: Mask
    bad: Mask  # the rows to skip
    inferred: dict[str, Any]  # fields of `ReadOptions`


class _Cell(NamedTuple):
    """The labels in one cell, or why they cannot be read."""

    names: Names
    fault: str = ""


def read_labels(
    columns: Sequence[pl.Series],
    locations: RowLocations,
    options: ReadOptions,
    remembered: ReadOptions,
) -> ParsedLabels:
    """Parse the label columns, of which there may be none."""
    column_names = [column.name for column in columns]
    place = f"{locations.source}, column {quote_all(column_names, 3)}"
    cells, cell_ids = _distinct_cells(columns, len(locations.numbers))

    level = options.ipc_level or _infer_ipc_level(column_names, cells, remembered, place)
    given_separator = options.label_separator or remembered.label_separator
    separator = given_separator or ("|" if level else _infer_separator(cells, remembered, place))
    keep_whole = given_separator == NONE and [each.dtype for each in columns] == [pl.String]
    parsed = [_parse_cell(cell, separator, keep_whole) for cell in cells]
    if level:
        parsed = _truncate_codes(parsed, cell_ids, level, locations, place)
    bad = np.array([bool(cell.fault) for cell in parsed], np.bool_)[cell_ids]
    if bad.any() and not options.skip_bad_rows:
        row, filled = int(bad.argmax()), np.array([cell is not None for cell in cells])[cell_ids]
        fault = f"{locations.describe(row, column_names[0])}: {parsed[cell_ids[row]].fault}"
        remedy = option("ipc_level") if level else option("label_separator", NONE)
        raise bad_rows_error(fault, int(bad.sum()), int(filled.sum()), "Correct it", remedy)
    locations.warn_skipped(bad, ",".join(column_names), "labels that could not be read")

    # An answer that is given now overrides the opposite answer that the model remembers.
    missing = {*remembered.missing_label} - {*options.real_label} | {*options.missing_label}
    real = tuple(sorted({*remembered.real_label, *options.real_label} - missing))
    lists = _without_missing(_from_vectors([cell.names for cell in parsed], place), missing)
    whole_numbers = remembered.whole_number_labels
    if whole_numbers is None:
        whole_numbers = all(map(_WHOLE_NUMBER.fullmatch, chain(*filter(None, lists))))
    if whole_numbers:
        lists = [names and [*map(_as_whole_number, names)] for names in lists]
    labels = Labels.from_lists(names or [] for names in lists)
    if not level:
        labels = merge_variants(labels, np.bincount(cell_ids), real, place)
    is_labelled = np.array([names is not None for names in lists], np.bool_)
    multi_label = bool(remembered.multi_label or (labels.sizes[is_labelled] != 1).any())
    labels = replace(labels, multi_label=multi_label)
    if not (given_separator or level):
        _doubt_joined_labels(labels, place)
        if remembered.multi_label is None:
            _doubt_intervals(cells, lists, place)
    if remembered.multi_label is None:  # A model that has learned labels has settled this.
        _doubt_continuous_values(labels, real, place)

    inferred: dict[str, Any] = {
        "label_separator": given_separator,
        "ipc_level": level,
        "missing_label": tuple(sorted(missing)),
        "real_label": real,
    }
    if is_labelled.any():
        inferred |= {"multi_label": multi_label, "whole_number_labels": whole_numbers}
    return ParsedLabels(labels.take(cell_ids), is_labelled[cell_ids], bad, inferred)


def is_indicator(column: pl.Series) -> bool:
    """Return whether `column` holds only yes and no, as an indicator column does."""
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
    # Columns that hold one set of labels share their values, and no row repeats a value.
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


def _distinct_cells(columns: Sequence[pl.Series], rows: int) -> tuple[list[Any], Ints]:
    """Return the distinct cells, and each row's index among them. Several columns give a list."""
    if not columns:
        return [None], np.zeros(rows, np.int64)
    table = pl.DataFrame([each if each.dtype.is_nested() else as_text(each) for each in columns])
    keys = table.to_series() if table.dtypes == [pl.String] else table.hash_rows()
    first_rows = keys.arg_unique()
    distinct = table[first_rows]
    ids = keys.replace_strict(keys[first_rows], np.arange(len(distinct)))
    if len(columns) == 1:
        cells = distinct.to_series().to_list()
    elif all(is_indicator(column) or not _lowercase(column).count() for column in distinct):
        cells = [
            [name for name in row if row[name] in _YES] if any(row.values()) else None
            for row in pl.DataFrame([*map(_lowercase, distinct)]).iter_rows(named=True)
        ]
    else:
        cells = [[cell for cell in row if cell] or None for row in distinct.iter_rows()]
    return cells, ids.to_numpy().astype(np.int64)


def _infer_ipc_level(
    column_names: list[str], cells: list[Any], remembered: ReadOptions, place: str
) -> str | None:
    has_codes = len(column_names) == 1 and is_code_column(column_names[0], map(str, cells[:100]))
    if not (remembered.ipc_level or has_codes):
        return None
    level = remembered.ipc_level or "class"
    note(f"{place}: patent codes are cut to their {level}. Change that with {option('ipc_level')}.")
    return level


def _infer_separator(cells: list[Any], remembered: ReadOptions, place: str) -> str:
    """Return "|", unless the model was trained on single labels and a cell has that mark."""
    example = next((cell for cell in cells if isinstance(cell, str) and "|" in cell), None)
    if example and remembered.multi_label is False:
        _doubt_separator(place, example, "|")
        return NONE
    if example and not remembered.multi_label:
        keep_whole = option("label_separator", NONE)
        note(f'{place}: "|" separates the labels. To keep them whole, pass {keep_whole}.')
    return "|"


def _parse_cell(cell: Any, separator: str, keep_whole: bool) -> _Cell:
    if isinstance(cell, list | dict):
        return _Cell([name for name in map(_clean, _label_values(cell)) if name])
    if not (text := _clean(cell or "")):
        return _Cell(None)
    if not keep_whole and (items := _parse_list(text)) is not None:
        return _Cell([name for name in map(_clean, items) if name])
    if not keep_whole and _BROKEN_LIST.match(text):
        return _Cell(None, f"{quoted(text)} is a broken list of labels")
    parts = [text] if separator == NONE else split_labels(text, separator)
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
        value = {name: item for name, item in value.items() if item is not None}
        key = next((key for key in _LABEL_KEYS if key in value), None)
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
    elif (text := value_to_text(to_builtin(value))) is not None:
        yield text


def _truncate_codes(
    cells: list[_Cell], cell_ids: Ints, level: str, locations: RowLocations, place: str
) -> list[_Cell]:
    """Cut codes to `level`. Invalid codes are ignored, unless half the rows have no other."""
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


def _without_missing(lists: list[Names], values: set[str]) -> list[Names]:
    """Remove the values that mean "no label". A cell with nothing else is unlabelled."""
    if not (missing := set(map(variant_key, values))):
        return lists
    return [
        names and ([name for name in names if variant_key(name) not in missing] or None)
        for names in lists
    ]


def merge_variants(labels: Labels, rows: Ints, exact: Sequence[str], place: str) -> Labels:
    """Give each label its commonest plain spelling. `rows` counts the rows that have each cell."""
    counts = np.bincount(labels.ids, rows[labels.row_indices], len(labels.names))
    spellings, unwrapped = defaultdict(list), _without_preamble(labels.names)
    for name, count in zip(labels.names, counts.tolist(), strict=True):
        if name not in exact:
            is_plain = name[0].isalnum() and name[-1] not in ".,;" and name not in unwrapped
            key = variant_key(unwrapped.get(name, name))
            spellings[key].append((is_plain, count, -len(name), name))
    groups = [group for group in spellings.values() if len(group) > 1]
    variants = {name: max(group)[-1] for group in groups for *_, name in sorted(group)[:-1]}
    if not variants:
        return labels
    pairs = quote_pairs(variants, "as")
    note(f"{place}: took {pairs}. To keep one apart, pass {option('real_label')}.")
    return labels.rename(variants)


def _without_preamble(names: Sequence[str]) -> dict[str, str]:
    """Map labels such as "Category: Billing" to "Billing", if most labels occur in both forms."""
    plain = {name for name in names if ":" not in name}
    by_preamble: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in set(names) - plain:
        preamble, _, rest = name.rpartition(":")
        if (core := rest.strip(" \n\"'`{}.")) in plain:
            by_preamble[preamble][name] = core
    common = (group for group in by_preamble.values() if len(group) > max(len(plain) / 2, 1))
    return {name: core for group in common for name, core in group.items()}


def _doubt_intervals(cells: list[Any], lists: list[Names], place: str) -> None:
    """Stop at text such as [0, 5] and [6, 10]: pairs of numbers that never overlap."""
    distinct = {tuple(names) for names in lists if names}
    pairs = [names for names in distinct if len(names) > 1]
    if len(distinct) < 2 or not all(len(pair) == 2 for pair in pairs):
        return
    ends = pl.Series(list(chain(*pairs)), dtype=pl.String).cast(pl.Float64, strict=False)
    example = next((cell for cell in cells if isinstance(cell, str) and cell[:1] == "["), None)
    is_label = {names[0] for names in distinct if len(names) == 1}.intersection(chain(*pairs))
    if example and pairs and not (ends.has_nulls() or is_label):
        bounds = list(chain(*sorted(ends.reshape((-1, 2)).to_list())))
        if bounds == sorted(bounds):
            _doubt_separator(place, example, "|")


def _doubt_joined_labels(labels: Labels, place: str) -> None:
    if not (joined := find_label_separator(labels.names)):
        return
    separator, example = joined
    # If some cells are lists already, punctuation other than a semicolon is part of a name.
    if separator != "|" and (labels.sizes.max() <= 1 or separator == ";"):
        _doubt_separator(place, example, separator)


def _doubt_continuous_values(labels: Labels, real: Sequence[str], place: str) -> None:
    """Stop at many different fractions, which are likelier to be scores than classes."""
    if len(labels.names) <= MAX_RATINGS or any(map(_FRACTION.fullmatch, real)):
        return
    fractions = [*filter(_FRACTION.fullmatch, labels.names)]
    if 2 * len(fractions) > len(labels.names):
        doubt(
            "label",
            f"{place}: has {len(labels.names):,} different numbers, such as "
            f"{quoted(fractions[0])}, which could be scores. Round them to a few classes, or name "
            f"another {option('label')}. If each is a class, pass "
            f"{as_typed('real_label', fractions[0])}.",
        )


def _doubt_separator(place: str, example: str, separator: str) -> None:
    doubt(
        "label",
        f"{place}: {quoted(example)} could be several labels or one. Pass "
        f"{as_typed('label_separator', separator)} to split it, or "
        f"{option('label_separator', NONE)} to keep it whole.",
    )
