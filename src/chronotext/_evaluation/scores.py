"""Scores overall, by period and by label: the rows that evaluations and back-tests share."""

from dataclasses import dataclass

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
    """The four standard scores of some predictions. One that is undefined is NaN.

    Attributes
    ----------
    accuracy : float
        The share of the documents whose labels are all right.
    micro_f1 : float
        F1 over all labels of all documents.
    macro_f1, weighted_f1 : float
        The mean F1 of the labels that truly occur: unweighted, and weighted by their documents.
    """

    accuracy: float
    micro_f1: float
    macro_f1: float
    weighted_f1: float

    def values(self) -> list[float]:
        """Return the scores in the order above."""
        return [getattr(self, metric) for metric in METRICS]


@json_keys("period", "documents", "thin")
@dataclass(frozen=True)
class PeriodScores(Scores):
    """The `Scores` of one period's documents.

    Attributes
    ----------
    period : str
        The period's name.
    documents : int
        Its test documents.
    thin : bool
        Whether they are too few to judge by.
    """

    period: str
    documents: int
    thin: bool


@json_keys("label", "documents", "predicted", "precision", "recall", "f1")
@dataclass(frozen=True)
class LabelScores:
    """The scores of one label.

    Attributes
    ----------
    label : str
        The label.
    documents, predicted : int
        The documents that truly have it, and those that were given it.
    precision, recall, f1 : float
        Its scores, or NaN where they are undefined.
    """

    label: str
    documents: int
    predicted: int
    precision: float
    recall: float
    f1: float


def scores_of(counts: ConfusionCounts) -> dict[str, float]:
    """Return the fields of a `Scores`."""
    return {metric: counts.score(metric) for metric in METRICS}


def scores_by_period(
    truth: Labels, predicted: Labels, days: Ints, spec: PeriodSpec
) -> list[PeriodScores]:
    """Return the scores by period. Thin periods are merged, unless the user named the periods."""
    dated = days != NO_DAY
    if not dated.any():
        return []
    days = days[dated]
    periods = spec.divide(days) if spec else merge_thin(days, spec.divide(days))
    counts = ConfusionCounts.from_labels(
        truth.take(dated), predicted.take(dated), periods.index_of(days), len(periods)
    )
    scores = {metric: counts.scores(metric).tolist() for metric in METRICS}
    thin = set(thin_periods(days, periods))
    return [
        PeriodScores(
            **{metric: values[index] for metric, values in scores.items()},
            period=name,
            documents=int(counts.documents[index]),
            thin=index in thin,
        )
        for index, name in enumerate(periods.names)
    ]


def scores_by_label(truth: Labels, predicted: Labels) -> list[LabelScores]:
    """Return the scores of each label that occurs or was predicted, commonest first."""
    counts = ConfusionCounts.from_labels(truth, predicted)
    names = max(truth.names, predicted.names, key=len)
    precision, recall, f1 = counts.precision[0], counts.recall[0], counts.f1[0]
    rows = [
        LabelScores(
            label=name,
            documents=int(counts.support[0, index]),
            predicted=int(counts.predicted[0, index]),
            precision=float(precision[index]),
            recall=float(recall[index]),
            f1=float(f1[index]),
        )
        for index, name in enumerate(names)
    ]
    return sorted((r for r in rows if r.documents or r.predicted), key=lambda r: -r.documents)


def period_table(rows: list[PeriodScores]) -> Table:
    cells = [
        (f"{row.period} *" if row.thin else row.period, row.documents, *row.values())
        for row in rows
    ]
    note = "* Too few documents to judge." if any(row.thin for row in rows) else ""
    return Table("By period", ("period", "documents", *METRICS.values()), cells, note)


def label_table(rows: list[LabelScores]) -> Table:
    cells = [(r.label, r.documents, r.predicted, r.precision, r.recall, r.f1) for r in rows]
    columns = "label", "documents", "predicted", "precision", "recall", "F1"
    return Table.first(_LABELS_SHOWN, "By label", columns, cells)


def unseen_sentences(labels: list[str]) -> list[str]:
    """Return a sentence on the labels that training never saw, if there are any."""
    sentence = f"Labels that training never saw count as errors: {quote_all(labels)}."
    return [sentence] if labels else []
