"""Scores overall, by period and by label: the rows that evaluations and back-tests share."""

from dataclasses import dataclass

import numpy as np

from chronotext._data.dates import NO_DAY
from chronotext._data.labels import Labels
from chronotext._data.periods import PeriodSpec
from chronotext._data.splits import merge_thin, thin_periods
from chronotext._evaluation.metrics import METRICS, ConfusionCounts
from chronotext._utils.arrays import Ints
from chronotext._utils.messages import quote_all
from chronotext._utils.results import Table
from chronotext._utils.serialisation import json_keys

_LABELS_SHOWN = 15


@json_keys("accuracy", "micro_f1", "macro_f1", "weighted_f1")
@dataclass(frozen=True, repr=False)
class Scores:
    """NaN where a score is undefined."""

    accuracy: float
    micro_f1: float
    macro_f1: float
    weighted_f1: float

    def values(self) -> list[float]:
        return [getattr(self, metric) for metric in METRICS]


@json_keys("period", "documents", "thin")
@dataclass(frozen=True)
class PeriodScores(Scores):
    period: str
    documents: int
    thin: bool


@json_keys("label", "documents", "predicted", "precision", "recall", "f1")
@dataclass(frozen=True)
class LabelScores:
    label: str
    documents: int
    predicted: int
    precision: float
    recall: float
    f1: float


def scores_of(tally: ConfusionCounts) -> dict[str, float]:
    """The arguments of a `Scores`."""
    return {metric: tally.score(metric) for metric in METRICS}


def scores_by_period(
    truth: Labels, predicted: Labels, days: Ints, rule: PeriodSpec
) -> list[PeriodScores]:
    dated = days != NO_DAY
    if not dated.any():
        return []
    days = days[dated]
    periods = rule.divide(days) if rule else merge_thin(days, rule.divide(days))
    tally = ConfusionCounts.from_labels(
        truth.take(dated), predicted.take(dated), periods.index_of(days), len(periods)
    )
    scores = np.transpose([tally.scores(metric) for metric in METRICS]).tolist()
    thin = set(thin_periods(days, periods))
    return [
        PeriodScores(*scores[index], name, int(tally.documents[index]), index in thin)  # type: ignore[call-arg]
        for index, name in enumerate(periods.names)
    ]


def scores_by_label(truth: Labels, predicted: Labels) -> list[LabelScores]:
    """Commonest first."""
    tally = ConfusionCounts.from_labels(truth, predicted)
    counts = tally.support[0].astype(int), tally.predicted[0].astype(int)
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
    sentence = f"Labels that training never saw count as errors: {quote_all(labels)}."
    return [sentence] if labels else []
