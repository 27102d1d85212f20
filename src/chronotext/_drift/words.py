"""The words behind the drift: rising, falling, and those that changed label."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats, Ints
from chronotext._base.results import Section, Table
from chronotext._charts.charts import SHUFFLED, Chart, Lines
from chronotext._corpus.days import date_of
from chronotext._corpus.periods import Periods
from chronotext._drift.analysis import Analysis
from chronotext._drift.term_search import BETWEEN, EARLY, LATE, TermSearch
from chronotext._drift.timeline import Timeline, ratio
from chronotext._execution.jobs import run_jobs

_KEPT, _LISTED, _DRAWN = 25, 8, 6
_AROUND = 60
# Even if no shuffle finds any, weaker changes of label than this z-score are not listed.
_WEAKEST_MOVE = 3.5


@dataclass(frozen=True)
class Example:
    date: datetime.date
    labels: list[str]
    text: str  # the part around the word

    def __str__(self) -> str:
        return f"{', '.join([str(self.date), *self.labels[:3]])}: “{self.text}”"


@dataclass(frozen=True, eq=False)
class Term:
    term: str
    strength: float
    early: float  # the share of the early era's documents that hold it
    late: float
    curve: Floats  # the same share, by period
    example: Example


@dataclass(frozen=True, eq=False)
class MovedTerm:
    term: str
    strength: float
    old_label: str
    new_label: str
    old_curve: Floats  # of the documents that hold the term, the share with that label
    new_curve: Floats
    old_example: Example
    example: Example


@dataclass(frozen=True, eq=False, repr=False)
class Words(Analysis):
    """Only words that are stronger than the strongest under any shuffle of the dates."""

    periods: list[str]
    early: str
    late: str
    rising_terms: list[Term]
    falling_terms: list[Term]
    changed_terms: list[MovedTerm] | None  # None without labels
    growth_shuffled: float
    change_shuffled: float | None

    def records(self) -> Sequence[object]:
        kinds: dict[str, Sequence[Term | MovedTerm]] = {
            "rising": self.rising_terms,
            "falling": self.falling_terms,
            "changed label": self.changed_terms or [],
        }
        return [
            {"kind": kind, "term": term.term, "strength": term.strength}
            for kind, terms in kinds.items()
            for term in terms
        ]

    def sections(self) -> list[Section]:
        columns = "word", self.early, self.late, "example"
        tables = [
            Table(
                f"{title}: share of documents",
                columns,
                [(t.term, f"{t.early:.1%}", f"{t.late:.1%}", _short(t)) for t in terms[:_LISTED]],
            )
            for title, terms in self._trends().items()
        ]
        rows = [(t.term, t.old_label, t.new_label, _short(t)) for t in self.changed_terms or []]
        tables.append(Table("Words that changed label", columns, rows[:_LISTED]))
        return [*(table for table in tables if table.rows), *self.absences()]

    def absences(self) -> list[str]:
        kinds = {
            "rose": self.rising_terms,
            "fell": self.falling_terms,
            "changed label": self.changed_terms,
        }
        missing = " or ".join(verb for verb, terms in kinds.items() if terms == [])
        return [f"No word {missing} more than some do with {SHUFFLED}."] if missing else []

    def groups(self) -> dict[str, list[Chart]]:
        """A small chart of each of the strongest words, by kind."""

        def small(term: str, examples: str, series: dict[str, Floats]) -> Chart:
            return Lines(
                term,
                examples,
                self.periods,
                series,
                from_zero=True,
                height=120,
                number_format=".1%",
            )

        groups = {
            title: [small(t.term, str(t.example), {"": t.curve}) for t in terms[:_DRAWN]]
            for title, terms in self._trends().items()
        }
        groups["Words that changed label"] = [
            small(
                t.term,
                f"{t.old_example} Then {t.example}",
                {t.old_label: t.old_curve, t.new_label: t.new_curve},
            )
            for t in (self.changed_terms or [])[:_DRAWN]
        ]
        return groups

    def charts(self) -> list[Chart]:
        return [chart for charts in self.groups().values() for chart in charts]

    def _trends(self) -> dict[str, list[Term]]:
        return {"Rising words": self.rising_terms, "Falling words": self.falling_terms}


def moving_words(timeline: Timeline) -> Words:
    """The eras are the first and the last third of the periods."""
    filled = np.unique(timeline.periods)
    early, late = filled[: (third := max(round(len(filled) / 3), 1))], filled[-third:]
    era_of = np.full(len(timeline.names), BETWEEN)
    era_of[early], era_of[late] = EARLY, LATE
    eras, shuffles = era_of[timeline.periods], [era_of[each] for each in timeline.shuffles()]
    search = TermSearch(timeline)
    found = _Describer(timeline, search, eras)

    growth = search.growth(eras)
    floor = float(max(np.abs(search.growth(each)).max(initial=0) for each in shuffles))
    changed = moves_floor = None
    if timeline.labels.names:
        moves, *chance = run_jobs(search.label_moves, [eras, *shuffles], "Following words")
        moves_floor = float(max(each.strengths.max(initial=0) for each in chance))
        changed = [
            found.moved(column, moves.strengths[column], moves.old[column], moves.new[column])
            for column in _strongest(moves.strengths, max(moves_floor, _WEAKEST_MOVE))
        ]
    names = (
        Periods((timeline.edges[e[0]], timeline.edges[e[-1] + 1])).names for e in (early, late)
    )
    [early_name], [late_name] = names
    return Words(
        periods=timeline.names,
        early=early_name,
        late=late_name,
        rising_terms=[found.term(n, growth[n], LATE) for n in _strongest(growth, floor)],
        falling_terms=[found.term(n, -growth[n], EARLY) for n in _strongest(-growth, floor)],
        changed_terms=changed,
        growth_shuffled=floor,
        change_shuffled=moves_floor,
    )


def _strongest(strengths: Floats, floor: float) -> list[int]:
    order = np.argsort(-strengths.round(9), kind="stable")[:_KEPT]
    return [int(column) for column in order if strengths[column] > floor + 1e-9]


class _Describer:
    """Gives a word its curves and its examples."""

    def __init__(self, timeline: Timeline, search: TermSearch, eras: Ints) -> None:
        self.timeline, self.words, self.eras = timeline, search.words, eras
        self.holders = search.presence.tocsc()

    def term(self, column: int, strength: float, era: int) -> Term:
        rows = self._rows(column)
        shares = ratio(np.bincount(self.eras[rows], minlength=3), np.bincount(self.eras)).tolist()
        curve = ratio(self._by_period(rows), self.timeline.sizes)
        example = self._example(column, rows[self.eras[rows] == era])
        return Term(
            self.words[column], float(strength), shares[EARLY], shares[LATE], curve, example
        )

    def moved(self, column: int, strength: float, old: int, new: int) -> MovedTerm:
        rows, labels = self._rows(column), self.timeline.labels
        was, now = (np.intersect1d(rows, labels.rows[labels.ids == each]) for each in (old, new))
        among = self._by_period(rows[self.timeline.labelled[rows]])
        return MovedTerm(
            term=self.words[column],
            strength=float(strength),
            old_label=labels.names[old],
            new_label=labels.names[new],
            old_curve=ratio(self._by_period(was), among),
            new_curve=ratio(self._by_period(now), among),
            old_example=self._example(column, was[self.eras[was] == EARLY]),
            example=self._example(column, now[self.eras[now] == LATE]),
        )

    def _rows(self, column: int) -> Ints:
        return np.sort(self.holders.indices[slice(*self.holders.indptr[column : column + 2])])

    def _by_period(self, rows: Ints) -> Ints:
        return np.bincount(self.timeline.periods[rows], minlength=len(self.timeline.names))

    def _example(self, column: int, rows: Ints) -> Example:
        one = self.timeline.take(rows[[len(rows) // 2]])
        text = excerpt(one.documents.texts[0], self.words[column], _AROUND)
        return Example(date_of(one.documents.days[0]), one.labels.to_lists()[0], text)


def excerpt(text: str, word: str, around: int) -> str:
    """
    >>> excerpt("Concatenate this:\\n the cat sat on the mat", "cat", 6)
    '…the cat sat…'
    """
    text, escaped = " ".join(text.split()), re.escape(word)
    found = re.search(rf"(?<!\w){escaped}(?!\w)", text, re.I) or re.search(escaped, text, re.I)
    begin, end = found.span() if found else (0, 0)
    before, after = text[:begin], text[end:]
    if len(before) > around:
        before = "…" + re.sub(r"^[!-~]{0,15} ", "", before[-around:])
    if len(after) > around:
        after = re.sub(r" [!-~]{0,15}$", "", after[:around]) + "…"
    return before + text[begin:end] + after


def _short(term: Term | MovedTerm) -> str:
    return excerpt(term.example.text, term.term, _AROUND // 2)
