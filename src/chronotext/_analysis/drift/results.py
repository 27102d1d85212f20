"""The results of the verdict, the causes and the words, with their sentences and tables."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from chronotext._analysis.drift import charts, constants
from chronotext._data.splits import MIN_LABELLED_PERIOD_SIZE
from chronotext._evaluation.metrics import METRICS
from chronotext._utils.arrays import Floats
from chronotext._utils.charts import SHUFFLED, Chart, ChartedResult
from chronotext._utils.messages import format_points, join_with_and
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

DriftType = Literal["none", "gradual", "sudden", "recurring"]

_EXPLANATIONS = {
    "label shares": "labels that are hard, or were rare, have grown",
    "new vocabulary": "later documents use words that the model never saw",
    "words that changed label": "familiar words have come to go with other labels",
}
CAUSE_NAMES = tuple(_EXPLANATIONS)
_REMAINDER_NOTE = (
    "The third cause is what the other two leave. It includes the help that near-copies of "
    "training documents give to a random test set."
)
_LISTED_PERIODS = 6
_LISTED_TERMS = 8
_CHARTED_TERMS = 6
_TABLE_CONTEXT = 30  # characters to each side of the word


class Measure(NamedTuple):
    """One figure of an analysis, and the same figure with shuffled dates."""

    name: str
    value: float
    shuffled: float


class DriftAnalysis(ChartedResult):
    """The base of the results that `drift` returns."""

    def measures(self) -> list[Measure]:
        """Return the few figures that sum the analysis up."""
        return []


@json_keys(without=("z_score",))
@dataclass(frozen=True, eq=False)
class Signal:
    """The drift in one thing: the words, the label shares, or the words of each label."""

    name: str
    """Which of the three it is."""
    drift_type: DriftType
    """The verdict on this signal alone."""
    distance: float
    shuffled: float
    """The triangular discrimination between the two ends of the change, from 0 to 1, and the same
    with shuffled dates."""
    change_points: list[datetime.date]
    """The first day of each new state, if the drift is sudden."""
    similar_periods: list[list[str]]
    """The two groups of stretches that alternate, if the drift is recurring."""
    during: str | None
    """The stretch that holds most of a gradual change, unless it takes most of the time."""
    periods: list[str]
    """The periods of `course`, each named by its beginning."""
    course: Floats
    """Each period's position between the two states, which are 0 and 1."""
    z_score: float
    """How many standard deviations the change lies above shuffled dates."""

    @property
    def size(self) -> str:
        """The distance in a word: slight, moderate or strong."""
        return next(name for least, name in constants.SIZE_NAMES.items() if self.distance >= least)

    def describe(self) -> str:
        """Return the kind of drift and its time, as a phrase."""
        if self.drift_type == "sudden":
            return f"sudden, around {join_with_and(self.change_points)}"
        return f"gradual, mostly in {self.during}" if self.during else self.drift_type


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(DriftAnalysis):
    """Whether a corpus drifts, and in what way."""

    drift_type: DriftType
    """The kind of drift."""
    change_points: list[datetime.date]
    """The first day of each new state, if the drift is sudden."""
    similar_periods: list[list[str]]
    """The two groups of stretches that alternate, if the drift is recurring."""
    signals: list[Signal]
    """The things that were watched. The one that decided comes first."""

    def records(self) -> Sequence[object]:
        fields = "name", "drift_type", "distance", "shuffled"
        return [{field: getattr(signal, field) for field in fields} for signal in self.signals]

    def headline(self) -> str:
        """Return the kind and the size of the drift."""
        if self.drift_type == "none":
            return "No drift: no change over time is both clear and large enough to matter."
        main = self.signals[0]
        return f"The drift is {main.describe()}. It is {main.size}, and shows most in {main.name}."

    def sentences(self) -> list[str]:
        sentences = [self.headline()]
        if self.similar_periods:
            one, other = map(list_periods, self.similar_periods)
            sentences.append(f"These resemble each other: {one}. Between them: {other}.")
        for signal in self.signals[1:]:
            differs = signal.drift_type not in ("none", "gradual", self.drift_type)
            if differs and signal.z_score >= constants.MIN_MENTIONED_Z:
                sentences.append(f"In {signal.name} it is {signal.describe()}.")
        return sentences

    def table(self) -> Table:
        rows = [(s.name, s.describe(), s.distance, s.shuffled) for s in self.signals]
        note = "Distance between the two ends of the change: 0 is the same, 1 is nothing in common."
        return Table("What drifts", ("in", "drift", "distance", SHUFFLED), rows, note)

    def sections(self) -> list[Section]:
        return [*self.sentences(), self.table()]

    def charts(self) -> list[Chart]:
        if self.drift_type == "none":
            return []
        main = self.signals[0]
        return [charts.course_chart(main.name, main.periods, main.course)]


@dataclass(frozen=True)
class Cause:
    """One part of the loss on later documents."""

    name: str
    """The cause."""
    loss: float
    """The score that it costs. A negative loss is a gain."""
    shuffled: float
    """The mean size of this loss when the test documents' dates are shuffled."""


@dataclass(frozen=True, eq=False, repr=False)
class Causes(DriftAnalysis):
    """Why a `plain` model does worse on later documents than on those of its own time."""

    metric: str
    """The metric of the scores."""
    tested_from: str
    """The date on which the later documents begin."""
    past_score: float
    future_score: float
    """The scores on held-out documents of the model's own time, and on the later ones."""
    total: Cause
    """Their difference."""
    causes: list[Cause]
    """The three parts that add up to it."""

    @property
    def main_cause(self) -> Cause | None:
        """The cause of the largest part, or None if the whole loss may be chance."""
        if self.total.loss <= constants.MIN_LOSS_RATIO * self.total.shuffled:
            return None
        return max(self.causes, key=lambda cause: cause.loss)

    def records(self) -> Sequence[object]:
        return [*self.causes, self.total]

    def sentences(self) -> list[str]:
        scores = (
            f"A plain model trained before {self.tested_from} has a {METRICS[self.metric]} of "
            f"{self.past_score:.3f} on documents of its own time, and {self.future_score:.3f} "
            "on later ones"
        )
        main = self.main_cause
        if main is None:
            return [f"{scores}: no loss beyond chance."]
        return [
            f"{scores}: a loss of {format_points(self.total.loss)}.",
            f"The main cause is {main.name} ({format_points(main.loss)}): "
            f"{_EXPLANATIONS[main.name]}.",
        ]

    def table(self) -> Table:
        # Adding zero turns -0.0 into 0.0.
        rows = [(c.name, round(c.loss, 3) + 0.0, c.shuffled) for c in (*self.causes, self.total)]
        columns = "cause", f"{METRICS[self.metric]} lost", SHUFFLED
        return Table("The cause of the loss", columns, rows, _REMAINDER_NOTE)

    def sections(self) -> list[Section]:
        return [*self.sentences(), self.table()]

    def charts(self) -> list[Chart]:
        losses = {cause.name: cause.loss for cause in self.causes}
        shuffled = [cause.shuffled for cause in self.causes]
        return [charts.causes_chart(losses, shuffled, METRICS[self.metric], _REMAINDER_NOTE)]


@dataclass(frozen=True)
class Example:
    """A document that shows a word in use."""

    date: datetime.date
    """The document's date."""
    labels: list[str]
    """Its labels."""
    text: str
    """The part of it around the word."""

    def __str__(self) -> str:
        return f"{', '.join([str(self.date), *self.labels[:3]])}: “{self.text}”"


@dataclass(frozen=True, eq=False)
class Term:
    """A word that rose or fell."""

    term: str
    """The word."""
    strength: float
    """The G statistic of its change."""
    early: float
    late: float
    """The share of the early and of the late documents that hold it."""
    curve: Floats
    """The same share in each period."""
    example: Example
    """A document from the time in which it was common."""


@dataclass(frozen=True, eq=False)
class MovedTerm:
    """A word that went with one label, and came to go with another."""

    term: str
    """The word."""
    strength: float
    """The z-score of its change."""
    old_label: str
    new_label: str
    """Its early and its late label."""
    old_curve: Floats
    new_curve: Floats
    """Of each period's documents that hold the word, the share with that label."""
    old_example: Example
    example: Example
    """An early document with the old label, and a late one with the new."""


@dataclass(frozen=True, eq=False, repr=False)
class Words(DriftAnalysis):
    """The words that change more than any word does under any shuffle of the dates."""

    periods: list[str]
    """The periods of the words' curves."""
    early: str
    late: str
    """The two stretches that are compared."""
    rising_terms: list[Term]
    falling_terms: list[Term]
    """The words that became commoner and rarer, strongest first."""
    changed_terms: list[MovedTerm] | None
    """The words that changed label, or None without labels."""
    growth_shuffled: float
    """The strongest rise or fall with shuffled dates."""
    change_shuffled: float | None
    """The strongest change of label with shuffled dates."""

    def records(self) -> Sequence[object]:
        return [
            {"kind": kind, "term": term.term, "strength": term.strength}
            for kind, terms in self._by_kind("rising", "falling").items()
            for term in terms or []
        ]

    def sections(self) -> list[Section]:
        columns = "word", self.early, self.late, "example"
        tables = []
        for title, terms in self._trends().items():
            rows = [(t.term, f"{t.early:.1%}", f"{t.late:.1%}", _short_example(t)) for t in terms]
            tables.append(Table(f"{title}: share of documents", columns, rows[:_LISTED_TERMS]))
        changed = (self.changed_terms or [])[:_LISTED_TERMS]
        rows = [(t.term, t.old_label, t.new_label, _short_example(t)) for t in changed]
        tables.append(Table("Words that changed label", columns, rows))
        return [*(table for table in tables if table.rows), *self.absences()]

    def absences(self) -> list[str]:
        """Return a sentence on the kinds of word that were sought and not found, if any."""
        missing = [verb for verb, terms in self._by_kind("rose", "fell").items() if terms == []]
        if not missing:
            return []
        return [f"No word {' or '.join(missing)} more than some do with {SHUFFLED}."]

    def groups(self) -> dict[str, list[Chart]]:
        """Return a small chart of each of the strongest words, under the title of its kind."""
        return {
            **{title: self.trend_charts(terms) for title, terms in self._trends().items()},
            "Words that changed label": self.label_change_charts(),
        }

    def trend_charts(self, terms: list[Term]) -> list[Chart]:
        """Return a small chart of each of the strongest of these rising or falling words."""
        return [
            charts.term_chart(term.term, str(term.example), self.periods, {"": term.curve})
            for term in terms[:_CHARTED_TERMS]
        ]

    def label_change_charts(self) -> list[Chart]:
        """Return a small chart of each of the words that most clearly changed label."""
        return [
            charts.term_chart(
                term=term.term,
                examples=f"{term.old_example} Then {term.example}",
                periods=self.periods,
                series={term.old_label: term.old_curve, term.new_label: term.new_curve},
            )
            for term in (self.changed_terms or [])[:_CHARTED_TERMS]
        ]

    def charts(self) -> list[Chart]:
        return [chart for group in self.groups().values() for chart in group]

    def _trends(self) -> dict[str, list[Term]]:
        return {"Rising words": self.rising_terms, "Falling words": self.falling_terms}

    def _by_kind(self, rising: str, falling: str) -> dict[str, Sequence[Term | MovedTerm] | None]:
        return {
            rising: self.rising_terms,
            falling: self.falling_terms,
            "changed label": self.changed_terms,
        }


@dataclass(frozen=True, eq=False)
class LabelWords:
    """The words of one label's documents over time, for the report."""

    label: str
    documents: int
    span: str  # the periods from its first document to its last
    top_terms: dict[str, list[str]]  # by period, for some of those in which it has documents
    trends: Words | None  # None unless two periods have enough of its documents

    def sections(self) -> list[Section]:
        sections: list[Section] = []
        if self.top_terms:
            rows = [(period, ", ".join(terms)) for period, terms in self.top_terms.items()]
            note = "The words that most set its documents apart from the others of the same period."
            sections.append(Table(f"Top terms of {self.label}", ("period", "terms"), rows, note))
        else:
            sections.append(
                "No top terms: no word is commoner in its documents than in the others."
            )
        if self.trends is None:
            reason = f"that takes two periods with {MIN_LABELLED_PERIOD_SIZE} of its documents"
            return [*sections, f"No rising or falling words can be sought: {reason}."]
        return [*sections, *self.trends.sections()]


def measure_table(title: str, measures: list[Measure], note: str = "") -> Table:
    return Table(title, ("measure", "found", SHUFFLED), measures, note)


def list_periods(periods: list[str]) -> str:
    """Return the first few names, and how many more there are."""
    listed = ", ".join(periods[:_LISTED_PERIODS])
    more = len(periods) - _LISTED_PERIODS
    return f"{listed} and {more:,} more" if more > 0 else listed


def excerpt(text: str, word: str, context: int) -> str:
    """Return the word's first use in the text, with about `context` characters to each side.

    >>> excerpt("Concatenate this:\\n the cat sat on the mat", "cat", 6)
    '…the cat sat…'
    """
    text, escaped = " ".join(text.split()), re.escape(word)
    match = re.search(rf"(?<!\w){escaped}(?!\w)", text, re.I) or re.search(escaped, text, re.I)
    start, end = match.span() if match else (0, 0)
    before, after = text[:start], text[end:]
    if len(before) > context:
        before = "…" + re.sub(r"^[!-~]{0,15} ", "", before[-context:])
    if len(after) > context:
        after = re.sub(r" [!-~]{0,15}$", "", after[:context]) + "…"
    return before + text[start:end] + after


def _short_example(term: Term | MovedTerm) -> str:
    return excerpt(term.example.text, term.term, _TABLE_CONTEXT)
