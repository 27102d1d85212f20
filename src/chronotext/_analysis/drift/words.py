"""The words behind the drift: rising, falling, and those that changed label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._analysis.drift.analysis import DriftAnalysis, span_name
from chronotext._analysis.drift.term_search import BETWEEN, EARLY, LATE, TermSearch
from chronotext._analysis.drift.terms import Describer, MovedTerm, Term, excerpt
from chronotext._analysis.drift.timeline import Timeline
from chronotext._utils.arrays import Floats
from chronotext._utils.charts import SHUFFLED, Chart, LineChart
from chronotext._utils.parallel import parallel_map
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_KEPT, _LISTED, _DRAWN = 25, 8, 6
_AROUND_IN_TABLES = 30
# Even if no shuffle finds any, weaker changes of label than this z-score are not listed.
_WEAKEST_MOVE = 3.5


@json_keys(
    "periods",
    "early",
    "late",
    "rising_terms",
    "falling_terms",
    "changed_terms",
    "growth_shuffled",
    "change_shuffled",
)
@dataclass(frozen=True, eq=False, repr=False)
class Words(DriftAnalysis):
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
            return LineChart(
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
    found = Describer(timeline, search, eras)

    growth = search.growth(eras)
    floor = float(max(np.abs(search.growth(each)).max(initial=0) for each in shuffles))
    changed = moves_floor = None
    if timeline.labels.names:
        moves, *chance = parallel_map(search.label_moves, [eras, *shuffles], "Following words")
        moves_floor = float(max(each.strengths.max(initial=0) for each in chance))
        changed = [
            found.moved(column, moves.strengths[column], moves.old[column], moves.new[column])
            for column in _strongest(moves.strengths, max(moves_floor, _WEAKEST_MOVE))
        ]
    return Words(
        periods=timeline.names,
        early=span_name(timeline.edges, early[0], early[-1] + 1),
        late=span_name(timeline.edges, late[0], late[-1] + 1),
        rising_terms=[found.term(n, growth[n], LATE) for n in _strongest(growth, floor)],
        falling_terms=[found.term(n, -growth[n], EARLY) for n in _strongest(-growth, floor)],
        changed_terms=changed,
        growth_shuffled=floor,
        change_shuffled=moves_floor,
    )


def _strongest(strengths: Floats, floor: float) -> list[int]:
    order = np.argsort(-strengths.round(9), kind="stable")[:_KEPT]
    return [int(column) for column in order if strengths[column] > floor + 1e-9]


def _short(term: Term | MovedTerm) -> str:
    return excerpt(term.example.text, term.term, _AROUND_IN_TABLES)
