"""Scores overall, by period and by label: the rows that evaluations and back-tests share."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Ints
from chronotext._base.results import Table
from chronotext._corpus.days import NO_DAY
from chronotext._corpus.labels import Labels
from chronotext._corpus.periods import PeriodRule
from chronotext._corpus.places import listed
from chronotext._validation.metrics import METRICS, Tally

_LABELS_SHOWN = 15


@dataclass(frozen=True, repr=False)
class Scores:
    """NaN where a score is undefined."""

    accuracy: float
    micro_f1: float
    macro_f1: float
    weighted_f1: float

    def values(self) -> list[float]:
        return [getattr(self, metric) for metric in METRICS]


@dataclass(frozen=True)
class PeriodScores(Scores):
    period: str
    documents: int
    thin: bool


@dataclass(frozen=True)
class LabelScores:
    label: str
    documents: int
    predicted: int
    precision: float
    recall: float
    f1: float


def scores_of(tally: Tally) -> dict[str, float]:
    """The arguments of a `Scores`."""
    return {metric: tally.score(metric) for metric in METRICS}


def by_period(truth: Labels, predicted: Labels, days: Ints, rule: PeriodRule) -> list[PeriodScores]:
    dated = days != NO_DAY
    if not dated.any():
        return []
    days = days[dated]
    periods = rule.divide(days) if rule else rule.divide(days).merging_thin(days)
    tally = Tally.of(truth.take(dated), predicted.take(dated), periods.of(days), len(periods))
    scores = np.transpose([tally.scores(metric) for metric in METRICS]).tolist()
    thin = set(periods.thin(days))
    return [
        PeriodScores(*scores[index], name, int(tally.documents[index]), index in thin)  # type: ignore[call-arg]
        for index, name in enumerate(periods.names)
    ]


def by_label(truth: Labels, predicted: Labels) -> list[LabelScores]:
    """Commonest first."""
    tally = Tally.of(truth, predicted)
    counts = tally.support[0].astype(int), tally.given[0].astype(int)
    columns = [c.tolist() for c in (*counts, tally.precision[0], tally.recall[0], tally.f1[0])]
    names = max(truth.names, predicted.names, key=len)
    rows = [LabelScores(*row) for row in zip(names, *columns, strict=True)]
    return sorted((r for r in rows if r.documents or r.predicted), key=lambda r: -r.documents)


def period_table(rows: list[PeriodScores]) -> Table:
    cells = [(row.period + " *" * row.thin, row.documents, *row.values()) for row in rows]
    note = "* Too few documents to judge." if any(row.thin for row in rows) else ""
    return Table("By period", ("period", "documents", *METRICS.values()), cells, note)


def label_table(rows: list[LabelScores]) -> Table:
    cells = [(r.label, r.documents, r.predicted, r.precision, r.recall, r.f1) for r in rows]
    columns = "label", "documents", "predicted", "precision", "recall", "F1"
    return Table.first(_LABELS_SHOWN, "By label", columns, cells)


def unseen_sentences(labels: list[str]) -> list[str]:
    sentence = f"Labels that training never saw count as errors: {listed(labels)}."
    return [sentence] if labels else []
