"""How a trained model does on labelled documents."""

from collections.abc import Sequence
from dataclasses import dataclass

from chronotext._data.corpus import Corpus
from chronotext._data.dates import day_of
from chronotext._data.periods import PeriodSpec
from chronotext._evaluation.forecast import Forecast
from chronotext._evaluation.metrics import METRICS, ConfusionCounts, resolve_metric
from chronotext._evaluation.scores import (
    LabelScores,
    PeriodScores,
    Scores,
    label_table,
    period_table,
    scores_by_label,
    scores_by_period,
    scores_of,
    unseen_sentences,
)
from chronotext._features.dataset import Dataset
from chronotext._model.model import Model
from chronotext._utils.errors import warn
from chronotext._utils.progress import task
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys


@json_keys("documents", "metric", "forecast", "periods", "labels", "unseen_labels")
@dataclass(frozen=True, repr=False)
class Evaluation(Scores, Result):
    documents: int
    metric: str
    forecast: Forecast | None
    periods: list[PeriodScores]
    labels: list[LabelScores]
    unseen_labels: list[str]

    @property
    def score(self) -> float:
        return float(getattr(self, self.metric))

    def records(self) -> Sequence[object]:
        return self.labels

    def sections(self) -> list[Section]:
        sections: list[Section] = [
            f"On {self.documents:,} documents: {METRICS[self.metric]} {self.score:.3f}.",
            *self._against_forecast(),
            *unseen_sentences(self.unseen_labels),
            Table("Overall", list(METRICS.values()), [self.values()]),
        ]
        if len(self.periods) > 1:
            sections.append(period_table(self.periods))
        return [*sections, label_table(self.labels)]

    def _against_forecast(self) -> list[str]:
        if (forecast := self.forecast) is None:
            return []
        score = getattr(self, forecast.metric)
        place = "below" if score < forecast.low else "above" if score > forecast.high else "inside"
        return [f"The forecast was {forecast!r}; the result lies {place} that interval."]


def evaluate_model(
    model: Model, corpus: Corpus, metric: str | None, periods: PeriodSpec
) -> Evaluation:
    """Score a model on a corpus whose labels are already mapped to its own."""
    history = model.history
    metric = resolve_metric(metric or history.metric, history.multi_label)
    # A document without text is predicted like any other, so it is scored like any other.
    corpus = corpus.usable(labels=True, dates=False, text=False)
    if history.last_date:
        not_later = int((corpus.days[corpus.dated] <= day_of(history.last_date)).sum())
        if not_later:
            warn(
                f"{corpus.source}: {not_later:,} of the documents are no later than the training "
                f"data, which ends on {history.last_date}, so the scores may flatter the model."
            )
    with task("Predicting"):
        predictions = model.test(Dataset.in_file_order(corpus))
    truth, predicted = predictions.truth, predictions.predicted
    return Evaluation(
        **scores_of(ConfusionCounts.from_labels(truth, predicted)),
        documents=len(corpus),
        metric=metric,
        forecast=history.forecast,
        periods=scores_by_period(truth, predicted, corpus.days, periods),
        labels=scores_by_label(truth, predicted),
        unseen_labels=predictions.unseen_labels,
    )
