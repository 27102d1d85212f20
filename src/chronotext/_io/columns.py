"""Which columns hold the text, the labels and the date.

A column that was asked for wins, and then one that the model remembers. Among the others, a full
column beats a nearly empty one; what was there when the label was given beats what came later; a
record's own field beats a nested one; and a usual name beats an unusual one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import polars as pl

from chronotext._data.date_column import join_date_parts, share_of_dates
from chronotext._data.doubts import Subject, doubt
from chronotext._data.read_options import NONE, ReadOptions, Roles, as_typed
from chronotext._io.association import are_related
from chronotext._io.candidates import (
    SHORT_TEXT,
    WORKFLOW,
    Candidate,
    list_candidates,
    output_columns,
)
from chronotext._io.column_names import (
    DATE,
    LABEL,
    PATENT_CODES,
    TEXT,
    TITLE,
    is_named,
    name_rank,
    name_words,
)
from chronotext._io.labels import doubt_several_fields, is_indicator
from chronotext._io.nested import ColumnResolver, as_prose
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, quote_all, quoted
from chronotext._utils.progress import note

Names = tuple[str, ...]
SortKey = Callable[[Candidate], tuple[float, ...]]

# Set by hand. A column is nearly empty if it has this share of the fullest rival's values.
_NEARLY_EMPTY = 0.25
# The ranks of the names "label", "category" and "topic"; and that of "type" or "team", which may
# be the label or only metadata.
_PLAIN_LABEL_RANKS = 0, 2, 4
_SURE_LABEL_RANK, _WEAK_LABEL_RANK = 2, 6
_UNNAMED_RANK = 100
_MIN_ROWS_TO_TEST, _TESTED_ROWS = 20, 2_000
_DATE_PARTS = (
    {"year", "yr", "yyyy", "jahr", "annee", "ano", "anno", "年"},
    {"month", "mon", "mm", "monat", "mois", "mes", "mese", "月"},
    {"day", "dd", "tag", "jour", "dia", "giorno", "日"},
)


def choose_columns(
    table: pl.DataFrame,
    source: str,
    options: ReadOptions,
    remembered: ReadOptions,
    reserved: Sequence[str] = (),
) -> Roles:
    """Return the columns of each role, with a note of them. There may be no label and no date."""
    chooser = _ColumnChooser(table, source, options, remembered, reserved)
    text = chooser.choose("text", chooser.infer_text)
    date = _in_date_order(chooser.choose("date", chooser.infer_date), source)
    label = chooser.choose("label", chooser.infer_label)
    is_named_one_by_one = options.label_names and "*" not in "".join(options.label_names)
    if len(label) > 1 and is_named_one_by_one and label != remembered.label_names:
        doubt_several_fields([chooser.resolver.column(name) for name in label], source)
    roles = {"text": text, "label": label, "date": date}
    roles |= {role: chooser.chosen.get(role, ()) for role in ("id", "weight")}
    note(f"{source}: {_describe_roles(roles)}.")
    return roles


def choose_text(
    table: pl.DataFrame, source: str, options: ReadOptions, remembered: ReadOptions
) -> Names:
    """Return only the text columns, for rows that are to be predicted."""
    chooser = _ColumnChooser(table, source, ReadOptions(text=options.text), remembered)
    return chooser.choose("text", chooser.infer_text)


def _describe_roles(roles: Roles) -> str:
    parts = []
    for role, names in roles.items():
        if names and role == "weight":
            parts.append(f"training weights from {quoted(names[0])}")
        elif names:
            parts.append(f"{role} from {quote_all(names, 4)}")
        elif role in ("text", "label", "date"):
            parts.append(f"no {role} column")
    return "; ".join(parts)


def unknown_column(source: str, name: str, role: str, table: pl.DataFrame) -> ChronotextError:
    """Return the error for a column that was asked for and is not there."""
    names = [candidate.name for candidate in list_candidates(table)]
    prefix = name.partition(".")[0] + "."
    names.sort(key=lambda other: not other.startswith(prefix))
    return ChronotextError(
        f"{source}: has no column {quoted(name)}. "
        f"Pass {option(role)} one of {quote_all(names, 30)}."
    )


class _ColumnChooser:
    """Gives each role its columns, which no later role can then have."""

    def __init__(
        self,
        table: pl.DataFrame,
        source: str,
        options: ReadOptions,
        remembered: ReadOptions,
        reserved: Sequence[str] = (),
    ) -> None:
        self.table, self.source, self.options = table, source, options
        self.resolver = ColumnResolver(table)
        self.remembered = remembered.roles
        self.chosen: dict[str, Names] = {"predictions": tuple(reserved)}
        self.outputs = output_columns(table.columns)
        for role, names in options.roles.items():
            if names:
                self.chosen[role] = self._find_given(role, names)
        for role, names in self.remembered.items():
            present = tuple(filter(None, map(self._find_remembered, names)))
            is_free = role == "id" or self._taken().isdisjoint(present)
            # The model's own "label_1" must not be mistaken for the "label_1" of its predictions.
            is_free = is_free and not any(re.match(r"label_\d", n) for n in self.outputs & {*names})
            if names and len(present) == len(names) and is_free:
                self.chosen.setdefault(role, present)

    def choose(self, role: str, infer: Callable[[], Names]) -> Names:
        """Return the columns of `role`, inferring them unless they were given or remembered."""
        if role not in self.chosen:
            names = self.chosen[role] = infer()
            if names and self.remembered[role]:
                note(
                    f"{self.source}: the model took its {role} from "
                    f"{quote_all(self.remembered[role], 4)}, so here it is {quote_all(names, 4)}. "
                    f"If not, pass {option(role)}."
                )
        return self.chosen[role]

    def infer_text(self) -> Names:
        free = [each for each in self._free() if each.name not in self.remembered["label"]]
        named = [each for each in free if each.is_named_text]
        unnamed = [each for each in free if each not in named and each.is_unnamed_text]
        strong = named + [each for each in unnamed if each.is_prose]
        later = self._written_later(strong)
        is_sparse = _sparse_among(strong)

        def tier(each: Candidate) -> tuple[float, ...]:
            is_later = each in later or (each.is_written_later and each not in strong)
            is_other = each.is_of_another_record or (each.is_categorical and bool(each.owners))
            # The same words in every row are instructions, or describe the whole file.
            is_other = is_other or (each.is_constant and each.rank(TEXT) != 0)
            return is_other, is_sparse(each), is_later, each.depth(TEXT, TITLE)

        best_tier = min(map(tier, strong), default=None)
        leaders = [each for each in named if tier(each) == best_tier]
        others = [each for each in unnamed if best_tier is None or tier(each) <= best_tier]
        longest = max((each.mean_length for each in others), default=0)
        # A title alone is the text only if no other column is plainly longer.
        if leaders and (
            any(map(_is_body, leaders))
            or longest <= max(SHORT_TEXT, *(each.mean_length for each in leaders))
        ):
            return self._title_and_body(leaders[0], named, later, tier)
        if others:
            others.sort(key=lambda each: (tier(each), -each.mean_length))
            best, *rest = others
            close = [each for each in rest if each.mean_length > 0.7 * best.mean_length]
            if leaders and best.is_list_of_terms:
                best, close = leaders[0], [best]
            elif self.remembered["text"] and not best.is_prose and self.table.width > 1:
                close = [each for each in self._free() if each is not best and each.has_words]
            self._report("text", [best], [*close, *filter(_is_body, named)], is_guess=True)
            return (best.name,)
        for each in free:
            if each.rank(TEXT) == 0 and not each.has_objects:
                return (each.name,)
        if self.chosen["predictions"]:
            return ()
        raise ChronotextError(
            f"{self.source}: no column holds text. Name one with {option('text')}; "
            f"there are {quote_all(each.name for each in self._candidates)}."
        )

    def _title_and_body(
        self, leader: Candidate, named: list[Candidate], later: list[Candidate], tier: SortKey
    ) -> Names:
        """Return the best title and the best body among those that go with `leader`."""

        def goes_with_leader(each: Candidate) -> bool:
            if each.is_of_another_record != leader.is_of_another_record:
                return False
            if each.is_constant and not leader.is_constant and each.rank(TEXT) != 0:
                return False
            if each in later and leader not in later:
                return False
            # A nested field is the document's if every document has a value of its own there.
            is_unique = each.distinct_share * each.fill > 0.9 and bool(each.owners)
            return each.depth(TEXT, TITLE) <= leader.depth(TEXT, TITLE) or is_unique

        def key(each: Candidate) -> tuple[float, ...]:
            rank = _rank_or_last(each.rank(TEXT if _is_body(each) else TITLE))
            return *tier(each), rank, "." in each.name

        fitting = sorted(filter(goes_with_leader, named), key=lambda c: (key(c), -c.mean_length))
        titles = [each for each in fitting if not _is_body(each)]
        bodies = [each for each in fitting if _is_body(each)]
        if not bodies:
            own = [each for each in named if each in titles and tier(each) == tier(titles[0])]
            chosen = own[:2]
        elif bodies[0].rank(TEXT) == 0 and not bodies[0].owners and tier(bodies[0]) <= tier(leader):
            chosen = bodies[:1]  # A column called "text" is all of it.
        else:
            chosen = titles[:1] + bodies[:1]
        tied = [each for each in bodies[1:] if key(each) == key(bodies[0])]
        rivals = [each for each in named if _is_body(each) and each not in chosen]
        if bodies and bodies[0].is_written_later and titles:
            # A single comment under a title is a review, while an answer may follow the label.
            self._report("text", chosen, titles[:1], "comment" not in name_words(bodies[0].field))
        elif tied or not bodies or bodies[0].rank(TEXT) != 0:
            is_guess = bool(tied) or leader.depth(TEXT, TITLE) > 0
            self._report("text", chosen, tied or rivals, is_guess)
        return tuple(each.name for each in chosen)

    def _written_later(self, texts: list[Candidate]) -> list[Candidate]:
        """Return the comments and the like, unless they are themselves the documents."""
        later = [each for each in texts if each.is_written_later]
        if any(WORKFLOW.intersection(name_words(name)) for name in self.table.columns):
            return later
        earlier = [c for c in texts if c not in later and not c.depth(TEXT, TITLE)]
        if any(each.is_named_text and _is_body(each) for each in earlier):
            return later
        if any(each.distinct_share > 0.5 for each in earlier):
            # A single comment under a title may well be a review.
            return [c for c in later if c.owners or "comment" not in name_words(c.field)]
        return []

    def infer_date(self) -> Names:
        def is_named_date(each: Candidate) -> bool:
            # A column called "date" is the date even if it is faulty: its faults must be reported.
            if each.rank(DATE) == 0:
                return True
            return each.rank(DATE) is not None and share_of_dates(each.cells, numbers=True) >= 0.5

        free = [each for each in self._free() if each.name == each.root]
        dates = [*filter(is_named_date, free)]
        if not any(each.fill > 0.5 and not each.is_later_event for each in dates):
            unnamed = (each for each in free if each not in dates)
            dates += [each for each in unnamed if share_of_dates(each.cells, numbers=False) >= 0.7]
        is_sparse = _sparse_among(dates)

        def key(each: Candidate) -> tuple[float, ...]:
            tier = each.is_of_another_record, is_sparse(each), each.is_later_event
            return *tier, each.rank(DATE) is None, each.depth(DATE), _rank_or_last(each.rank(DATE))

        dates.sort(key=key)
        parts = _find_date_parts(free)
        if parts and (not dates or dates[0].name in parts or any(key(dates[0])[:3])):
            return parts
        if not dates:
            return ()
        best, *rivals = dates
        tied = [each for each in rivals if key(each) == key(best) and not _same_days(each, best)]
        if tied or best.rank(DATE) != 0:
            self._report("date", [best], tied or rivals, is_guess=bool(tied))
        return (best.name,)

    def infer_label(self) -> Names:
        free, is_same_export = self._free(), self.remembered["text"] == self.chosen["text"]
        if self.remembered["label"]:
            # The model's label column is missing. Only a plain name may stand in for it.
            plain = (0,) if is_same_export else (0, _SURE_LABEL_RANK)
            free = [each for each in free if each.rank(LABEL) in plain and not each.owners]
        indicators = self._indicator_group(free)
        ranks = self._label_ranks(free, indicators)
        if not ranks and is_same_export:
            return ()  # The same export as before, without its labels: nothing else will do.
        unnamed = [each for each in free if each not in ranks and each not in indicators]
        unnamed = [
            c for c in unnamed if c.is_unnamed_label or (not indicators and self._is_flag(c))
        ]
        labels = [*ranks, *indicators[:1], *unnamed]

        unfit = [c for c in labels if c.is_of_another_record or c.is_written_later]
        # With no date and nothing else, a table of statements and their "status" is no tracker.
        is_plain = len(labels) == 1 and not self.chosen["date"]
        unfit = [c for c in unfit if c not in indicators and (c.owners or not is_plain)]
        labels = [each for each in labels if each not in unfit]
        if not labels:
            if unfit:
                warn(
                    f"{self.source}: took no label. {quote_all((c.name for c in unfit), 4)} may "
                    f"be set later, or describe something else. Choose with {option('label')}."
                )
            return ()

        scores = _score_labels(labels, ranks, indicators)
        best, *others = sorted(labels, key=scores.__getitem__)
        others = [each for each in others if not each.is_related(best)]
        chosen = indicators if best in indicators else [best]
        score, follows_text = scores[best], cache(self._follows_text)

        def is_rival(each: Candidate) -> bool:
            rank = ranks.get(each, _UNNAMED_RANK)
            if each.name == f"{best.name}_2" and best not in indicators:  # Two of one name.
                is_same = each.column.equals(best.column, check_names=False)
                return not is_same and each.name not in self._with_repeats(best.name)
            if scores[each].is_last_resort and (each in ranks or not each.has_label_hint):
                return False
            if scores[each].is_sparse and not score.is_sparse and rank > _SURE_LABEL_RANK:
                return False
            if best in ranks and not _yields_to(rank, best, score) and scores[each] != score:
                return False
            if each in ranks or each.has_label_hint:
                return True
            if each.is_numeric and best in ranks:
                return False
            return follows_text(each) or not follows_text(best)

        if rivals := [*filter(is_rival, others)]:
            self._report("label", chosen, rivals, is_guess=True)
        elif best not in ranks and (score.is_last_resort or not any(map(follows_text, chosen))):
            doubt(
                "label",
                f"{self.source}: no column is named as the label, and {quoted(best.name)} may only "
                f"describe the documents. If it is the label, pass {as_typed('label', best.name)}; "
                f"if there is none, {option('label', NONE)}.",
            )
        elif ranks.get(best) != 0:
            self._report("label", chosen, others, is_guess=False)
        if best in indicators:
            return tuple(each.name for each in indicators)
        return self._with_repeats(best.name)

    def _follows_text(self, each: Candidate) -> bool:
        """Return whether the text says something about the column, or is too little to tell."""
        if not self.chosen["text"] or each.has_label_hint or len(self.table) < _MIN_ROWS_TO_TEST:
            return True
        sample = ColumnResolver(self.table.gather_every(max(len(self.table) // _TESTED_ROWS, 1)))
        texts = as_prose(sample.column(self.chosen["text"][-1]))
        return are_related(texts, as_prose(sample.column(each.name)))

    def _label_ranks(
        self, free: list[Candidate], indicators: list[Candidate]
    ) -> dict[Candidate, int]:
        """Return the candidates that have a label's name, each with how sure a sign that is."""
        has_codes = self.options.ipc_level and any(is_named(c.field, PATENT_CODES) for c in free)
        usual = PATENT_CODES if has_codes else LABEL
        ranks: dict[Candidate, int] = {}
        roots = set()
        for each in free:
            rank = each.rank(usual)
            if rank is None and each.owners:  # As in "category.slug".
                rank = name_rank(f"{each.owners[-1]} {each.field}", usual)
            if rank is None and not has_codes and each.holds_label_codes:
                rank = _WEAK_LABEL_RANK - 1
            if rank is None or each.root in roots:
                continue
            if rank == 0 or (each.fill and not each.is_bookkeeping and each not in indicators):
                # Where both "category" and "category_id" would do, people can read the first.
                ranks[each] = rank + 1 if name_words(each.field)[-1:] == ("id",) else rank
                roots.add(each.name)
        return ranks

    def _indicator_group(self, free: list[Candidate]) -> list[Candidate]:
        """Return the columns of 0 and 1, if there are several and they are not mere flags."""
        columns = [c for c in free if c.name == c.root and not c.is_of_another_record]
        group = [each for each in columns if is_indicator(self.table[each.name])]
        flags = [c for c in group if c.is_bookkeeping or c.is_written_later or c.is_id]
        varying = [c for c in group if c not in flags and self.table[c.name].n_unique() > 1]
        is_group = len(group) > 1 and 2 * len(flags) < len(group)
        return group if is_group and (varying or len(self.table) < 10) else []

    def _is_flag(self, each: Candidate) -> bool:
        """Return whether it is a column of yes and no, be the table too short for it to repeat."""
        if each.name != each.root or each.is_bookkeeping or each.is_id:
            return False
        return not each.is_constant and is_indicator(self.table[each.name])

    def _with_repeats(self, name: str) -> Names:
        """Add the columns of the same name: some trackers give each of a row's labels one."""
        if not re.search(r"(?i)(labels|tags|components|component/s|categories)$", name):
            return (name,)
        pattern = re.compile(rf"{re.escape(name)}_\d+")
        return (name, *(each.name for each in self._free() if pattern.fullmatch(each.name)))

    def _find_given(self, role: str, names: Names) -> Names:
        columns: list[str] = []
        for name in names:
            if matching := self._matching(name):
                columns += matching
            elif all(groups := [self._matching(part) for part in name.split(",")]):
                columns += chain(*groups)
            elif name in self.remembered[role] and self.resolver.may_hold(name):
                columns.append(name)
            elif name != NONE or role == "text":
                raise unknown_column(self.source, name, role, self.table)
        if role in ("id", "weight") and len(columns) > 1:
            raise ChronotextError(f"{option(role)}: names {len(columns)} columns. Pass one.")
        return tuple(dict.fromkeys(columns))

    def _matching(self, name: str) -> list[str]:
        """Return the column of this name, or those that fit it as a pattern with *."""
        if column := self.resolver.find(name):
            return [column]
        return [each for each in self.table.columns if "*" in name and fnmatchcase(each, name)]

    def _find_remembered(self, name: str) -> str | None:
        return name if self.resolver.may_hold(name) else self.resolver.find(name)

    def _taken(self) -> set[str]:
        """Return the columns that have a role. The id may have another too: it can be the text."""
        return {name for role, names in self.chosen.items() if role != "id" for name in names}

    def _free(self) -> list[Candidate]:
        taken = self._taken() | self.outputs
        return [each for each in self._candidates if each.name not in taken]

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return list_candidates(self.table)

    def _report(
        self,
        role: Subject,
        chosen: Sequence[Candidate],
        rivals: Sequence[Candidate],
        is_guess: bool,
    ) -> None:
        """Name the rivals, if there are any. Stop where the choice is really a guess."""
        if not rivals:
            return
        names = quote_all((each.name for each in rivals), 4)
        if not is_guess:
            note(f"{self.source}: the {role} could also be {names}; see {option(role)}.")
            return
        first = as_typed(role, ",".join(each.name for each in chosen))
        doubt(
            role,
            f"{self.source}: the {role} could be {quote_all((c.name for c in chosen), 4)}, or else "
            f"{names}. Choose with {first} or {as_typed(role, rivals[0].name)}.",
        )


class _LabelScore(NamedTuple):
    """What speaks against a column as the label, the gravest first."""

    is_last_resort: bool
    is_sparse: bool
    kind: int  # 0 for a usual name, 1 for indicator columns, 2 for a hint in the name, or else 3
    depth: int
    rank: int  # of its name; among those with no usual name, numbers come last


def _score_labels(
    labels: list[Candidate], ranks: dict[Candidate, int], indicators: list[Candidate]
) -> dict[Candidate, _LabelScore]:
    has_varied_name = any(each in ranks and not each.is_constant for each in labels)

    def is_last_resort(each: Candidate) -> bool:
        if each not in ranks:
            return each.is_provenance and each not in indicators
        # A "category" with one value is a file of one label, unless a "component" varies.
        is_plain_name = not each.owners and ranks[each] in _PLAIN_LABEL_RANKS
        is_file_of_one_label = is_plain_name and (ranks[each] == 0 or not has_varied_name)
        return each.is_constant and not is_file_of_one_label

    rivals = [each for each in labels if not is_last_resort(each)]
    is_sparse, is_sparse_by_name = _sparse_among(rivals), _sparse_among(ranks.keys() & rivals)

    def score(each: Candidate) -> _LabelScore:
        if each in indicators:
            return _LabelScore(is_last_resort=False, is_sparse=False, kind=1, depth=0, rank=0)
        # A few rows of a column called "label" are the start of the labelling.
        sparse = is_sparse_by_name if name_words(each.field) == ("label",) else is_sparse
        if each in ranks:
            kind, depth, rank = 0, each.depth(LABEL), ranks[each]
        else:
            kind, depth, rank = 2 if each.has_label_hint else 3, each.depth(), int(each.is_numeric)
        return _LabelScore(is_last_resort(each), sparse(each), kind, depth, rank)

    return {each: score(each) for each in labels}


def _yields_to(rival_rank: int, best: Candidate, score: _LabelScore) -> bool:
    """Return whether a label that has a usual name is in doubt beside a rival of this rank."""
    if score.rank == 0 and not score.is_sparse:
        return False
    if score.rank >= _WEAK_LABEL_RANK or score.depth > 0 or score.is_sparse:
        return True
    # Only the surest names, such as "category", settle it against another usual name.
    is_sure = score.rank <= _SURE_LABEL_RANK or is_named(best.field, PATENT_CODES)
    return rival_rank < (score.rank if is_sure else _UNNAMED_RANK)


def _sparse_among(rivals: Iterable[Candidate]) -> Callable[[Candidate], bool]:
    """Return a test of whether a column is nearly empty, beside the fullest of `rivals`."""
    fullest = max((each.fill for each in rivals if not each.is_of_another_record), default=0)
    return lambda each: each.fill < _NEARLY_EMPTY * fullest


def _same_days(one: Candidate, other: Candidate) -> bool:
    """Return whether two columns of dates begin alike in most rows, and so differ only in time."""
    first, second = (as_prose(each.column).str.head(len("2020-01-13")) for each in (one, other))
    return 2 * int((first == second).sum()) > len(first)


def _is_body(named: Candidate) -> bool:
    return named.rank(TEXT) == 0 or named.rank(TITLE) is None


def _rank_or_last(rank: int | None) -> int:
    return _UNNAMED_RANK if rank is None else rank


def _find_date_parts(free: list[Candidate]) -> Names:
    """Return a column of years with its months and any days, as in "pub_year" and "pub_month"."""
    groups: dict[tuple[str, ...], dict[int, Candidate]] = {}
    for each in free:
        words = name_words(each.name)
        for part, usual in enumerate(_DATE_PARTS):
            if usual.intersection(words) and not each.is_later_event:
                rest = tuple(word for word in words if word not in usual)
                groups.setdefault(rest, {}).setdefault(part, each)
    for parts in groups.values():
        if not (0 in parts and 1 in parts):
            continue
        year, month, day = parts[0], parts[1], parts.get(2)
        columns = [year, month, day] if day and day.is_numeric else [year, month]
        joined = join_date_parts([each.column for each in columns]).drop_nulls()
        if share_of_dates(joined, numbers=True) >= 0.7:
            return tuple(each.name for each in columns)
    return ()


def _in_date_order(names: Names, source: str) -> Names:
    """Put the year first, then the month and the day, if the names say which is which."""
    if len(names) > len(_DATE_PARTS):
        raise ChronotextError(
            f"{source}: {option('date')} names {len(names)} columns. "
            "Pass one, or those of the year, the month and the day."
        )
    ordered = [name for usual in _DATE_PARTS for name in names if usual & {*name_words(name)}]
    return tuple(ordered) if sorted(ordered) == sorted(names) else names
