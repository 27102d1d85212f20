"""Infers the label column from names and values, and stops where the choice is only a guess."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import NamedTuple

import polars as pl

from chronotext._data.doubts import doubt
from chronotext._data.read_options import NONE, ReadOptions, as_typed
from chronotext._io.association import Association
from chronotext._io.column_inference import (
    UNNAMED_RANK,
    Names,
    envelope_of,
    report_rivals,
    sparse_among,
)
from chronotext._io.column_names import (
    LABEL,
    PATENT_CODES,
    is_named,
    name_rank,
    name_words,
    word_set,
)
from chronotext._io.column_profile import ColumnProfile
from chronotext._io.labels import is_indicator
from chronotext._io.nested import ColumnResolver, as_prose
from chronotext._utils.messages import option, quote_all

# The ranks of the names "category" and "topic"; and of "type" or "team", which may be metadata.
_SURE_RANK, _PLAIN_RANK, _WEAK_RANK = 2, 4, 6
# All are set by hand.
_TRUTH = word_set("label gold truth true human correct corrected actual final")
_MIN_ROWS_TO_TEST, _TESTED_ROWS = 20, 2_000
_MAX_RIVALS, _MAX_PATHS_TESTED = 4, 20


class _Drawbacks(NamedTuple):
    """What speaks against a column as the label, the gravest first."""

    is_last_resort: bool
    is_sparse: bool
    is_unnamed: bool
    is_single_column: bool  # unnamed, and not one of several columns of 0 and 1
    depth: int
    rank: int  # of its name; among unnamed columns, numbers come last


def infer_label(
    table: pl.DataFrame,
    free: list[ColumnProfile],
    text: Names,
    source: str,
    options: ReadOptions,
    remembered: ReadOptions,
) -> Names:
    """Return the label column, several that hold the labels together, or none."""
    is_same_export = remembered.text == text
    if remembered.label_names:  # That column is missing, and only a sure name may replace it.
        sure = (0,) if is_same_export else (0, _SURE_RANK)
        free = [
            c for c in free if c.rank(LABEL) in sure and not c.depth(envelope=envelope_of(text))
        ]
    free = [c for c in free if not (c.is_of_another_record or (c.is_written_later and c.path[1:]))]
    indicators = _indicator_group(table, free)
    ranks = _name_ranks([each for each in free if each not in indicators], options)
    if is_same_export and not ranks:
        return ()
    unnamed = [
        each
        for each in free
        if each not in ranks and each not in indicators and each.name == each.root
        if each.is_unnamed_label or (not indicators and _is_flag(table, each))
    ]
    if not (labels := [*ranks, *indicators[:1], *unnamed]):
        return ()

    follows_text = _association_test(table, text, indicators)
    drawbacks = _weigh(labels, ranks, indicators, envelope_of(text))
    labels.sort(key=drawbacks.__getitem__)
    # Among equal columns with no usual name, the first that the text predicts is best.
    equals = [c for c in labels if c not in ranks and drawbacks[c] == drawbacks[labels[0]]]
    best = next(filter(follows_text, equals), labels[0])
    chosen = indicators if best in indicators else [best, *_repeats(best, free)]
    others = [
        c for c in labels if not (c in chosen or c.is_same_field(best) or _is_code_for(c, best))
    ]
    own = drawbacks[best]
    rivals = [each for each in free if each not in chosen and _contradicts(each, best, own)]
    if not rivals:
        close = (each for each in others if _is_rival(each, best, drawbacks, follows_text))
        rivals = [*islice(close, _MAX_RIVALS)]
    is_unrelated = (own.is_unnamed or own.depth > 0) and not any(map(follows_text, chosen))
    if is_unrelated:  # A field inside a list may be the label, though it has no usual name.
        nested = (c for c in free if c.name != c.root and c not in ranks and c.is_unnamed_label)
        if found := next(filter(follows_text, islice(nested, _MAX_PATHS_TESTED)), None):
            chosen, rivals = [found], chosen
    names = tuple(each.name for each in chosen)
    if (is_unrelated or own.is_last_resort) and not rivals:
        doubt(
            "label",
            f"{source}: no column is named as the label, and {quote_all(names, 4)} may only "
            f"describe the documents. If it is the label, pass "
            f"{as_typed('label', ','.join(names))}; if there is none, {option('label', NONE)}.",
        )
    elif rivals or ranks.get(best) != 0:
        report_rivals("label", chosen, rivals or others, source, is_guess=bool(rivals))
    return names


def _association_test(
    table: pl.DataFrame, text: Names, indicators: list[ColumnProfile]
) -> Callable[[ColumnProfile], bool]:
    """Return a test of whether the text predicts a column. With too few rows, all columns pass."""

    sample = ColumnResolver(table.gather_every(max(len(table) // _TESTED_ROWS, 1)))
    association = cache(lambda: Association(as_prose(sample.column(text[-1]))))

    @cache
    def follows_text(each: ColumnProfile) -> bool:
        if not text or len(table) < _MIN_ROWS_TO_TEST:
            return True
        values = as_prose(sample.column(each.name))
        return association().predicts(values.fill_null("") if each in indicators else values)

    return follows_text


def _is_rival(
    each: ColumnProfile,
    best: ColumnProfile,
    drawbacks: dict[ColumnProfile, _Drawbacks],
    follows_text: Callable[[ColumnProfile], bool],
) -> bool:
    """Return whether `each` is so good a choice that taking `best` would be a guess."""
    own, other = drawbacks[best], drawbacks[each]
    if other.is_last_resort or (other.depth > own.depth and other.rank >= own.rank):
        return False
    if other.is_sparse and not own.is_sparse and other.rank > _SURE_RANK:
        return False
    is_weak = own.is_sparse or own.depth > 0 or own.rank >= _WEAK_RANK
    if not other.is_unnamed:
        is_sure = own.rank <= _SURE_RANK or is_named(best.field, PATENT_CODES)
        return other == own or other.rank < own.rank or is_weak or not is_sure
    if not is_weak or (each.is_numeric and not own.is_unnamed):
        return False
    return follows_text(each) or not follows_text(best)


def _name_ranks(free: list[ColumnProfile], options: ReadOptions) -> dict[ColumnProfile, int]:
    """Return the columns that have a label's name, each with the rank of that name."""
    has_codes = options.ipc_level and any(is_named(each.field, PATENT_CODES) for each in free)
    usual = PATENT_CODES if has_codes else LABEL
    ranks: dict[ColumnProfile, int] = {}
    for each in free:
        rank = each.rank(usual)
        if rank is None:  # As in "category.slug".
            rank = name_rank(" ".join(each.path[-2:]), usual)
        if rank is None or any(each.root == other.name for other in ranks):
            continue
        if rank == 0 or (each.fill and not each.is_bookkeeping):
            # Where both "category" and "category_id" would do, people can read the first.
            ranks[each] = rank + (name_words(each.field)[-1:] == ("id",))
    return ranks


def _weigh(
    labels: list[ColumnProfile],
    ranks: dict[ColumnProfile, int],
    indicators: list[ColumnProfile],
    envelope: set[str],
) -> dict[ColumnProfile, _Drawbacks]:
    has_varied_name = any(not each.is_constant for each in ranks)

    def is_last_resort(each: ColumnProfile) -> bool:
        if each not in ranks:
            return each not in indicators and (each.is_provenance or each.is_written_later)
        # A "category" with one value is a file of one label, unless a "component" varies.
        is_plain_name = ranks[each] in (_SURE_RANK, _PLAIN_RANK) and len(each.path) == 1
        is_file_of_one_label = ranks[each] == 0 or (is_plain_name and not has_varied_name)
        return each.is_written_later or (each.is_constant and not is_file_of_one_label)

    fit = [each for each in labels if not is_last_resort(each)]
    is_sparse, is_sparse_among_named = sparse_among(fit), sparse_among(ranks.keys() & fit)

    def drawbacks(each: ColumnProfile) -> _Drawbacks:
        # A few rows of a column called "label" are the start of the labelling.
        sparse = is_sparse_among_named if name_words(each.field) == ("label",) else is_sparse
        return _Drawbacks(
            is_last_resort=is_last_resort(each),
            is_sparse=sparse(each) and each not in indicators,
            is_unnamed=each not in ranks,
            is_single_column=each not in ranks and each not in indicators,
            depth=0 if ranks.get(each) == 0 else each.depth(LABEL, envelope=envelope),
            rank=ranks.get(each, UNNAMED_RANK + each.is_numeric),
        )

    return {each: drawbacks(each) for each in labels}


def _contradicts(each: ColumnProfile, best: ColumnProfile, own: _Drawbacks) -> bool:
    """Return whether a column seems to be another version of the labels, and differs from them."""
    is_named_so = _TRUTH.intersection(name_words(each.field)) or (own.rank and each.rank(LABEL))
    # Next to "label", a column under another name is likelier to be a classifier's output.
    if own.is_unnamed or not (is_named_so or (own.rank and best.has_letters_in_most_cells)):
        return False
    labels, cells = as_prose(best.column), as_prose(each.column)
    is_alike = each.cells.is_in(best.cells.implode()).sum() > 0.8 * len(each.cells)
    is_namesake = each.name == f"{best.name}_2"
    return (is_alike or is_namesake) and (cells != labels).sum() > 0.02 * len(labels)


def _is_code_for(each: ColumnProfile, best: ColumnProfile) -> bool:
    """Return whether a column of numbers matches a column of names one to one."""
    if not each.is_numeric or best.is_numeric:
        return False
    pairs = pl.DataFrame({"code": as_prose(each.column), "name": as_prose(best.column)})
    return pairs.n_unique() == pairs["code"].n_unique() == pairs["name"].n_unique()


def _indicator_group(table: pl.DataFrame, free: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns of 0 and 1, if there are several and most are not administrative flags."""
    group = [c for c in free if c.name == c.root and is_indicator(table[c.name])]
    flags = [c for c in group if c.is_bookkeeping or c.is_written_later or c.is_id]
    varying = [c for c in group if c not in flags and table[c.name].n_unique() > 1]
    is_group = len(group) > 1 and 2 * len(flags) < len(group)
    return group if is_group and (varying or len(table) < 10) else []


def _is_flag(table: pl.DataFrame, each: ColumnProfile) -> bool:
    """Return whether a column says yes and no, even if it has too few rows to repeat them."""
    is_unfit = each.is_bookkeeping or each.is_id or each.is_constant
    return not is_unfit and is_indicator(table[each.name])


def _repeats(best: ColumnProfile, free: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the later columns of the same plural name: each may hold one of a row's labels."""
    is_plural = re.search(r"(?i)[^aisu]s$", best.name)
    return [c for c in free if is_plural and re.fullmatch(rf"{re.escape(best.name)}_\d+", c.name)]
