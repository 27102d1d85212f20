"""What the studies of D'hondt et al. (2014) share: equal samples, scores and paired tests.

A study turns each model's out-of-time predictions into `ConfusionCounts` by interleaved groups of
documents, and computes all its figures from those counts.
"""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import date_of
from chronotext._data.label_map import LabelMap
from chronotext._data.periods import approximate_time
from chronotext._data.splits import PeriodSample, equal_sample_size, sample_periods, sampled_rows
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.scores import Scores, scores_of
from chronotext._evaluation.significance import Estimate, interleaved, t_margin
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method
from chronotext._methods.registry import describe_method
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Floats, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import command_name, option, pluralise, quote_all
from chronotext._utils.progress import note
from chronotext._utils.results import Result

# In the paper's corpus a fifth of the labels hold four fifths of the documents.
LARGE_LABEL_SHARE = 0.2

_DAYS_IN_UNIT = {"year": 365.25, "quarter": 91.3, "month": 30.4, "week": 7}


@dataclass(frozen=True)
class StudyRow(Scores):
    """The `Scores` of one fitted model on one test period."""

    micro_low: float
    micro_high: float
    """The ends of the 95 % interval of micro F1."""
    large_f1: float
    small_f1: float
    """Micro F1 over the commonest fifth of the labels, and over the others."""
    train_first: str
    train_last: str
    """The first and the last period that the model was trained on."""
    train_start: datetime.date
    train_end: datetime.date
    """The first and the last day of those periods."""
    train_documents: int
    """The number of training documents."""
    test_period: str
    """The period that the model was tested on."""
    test_documents: int
    """The number of test documents."""


@dataclass(frozen=True)
class F1Difference:
    """One model's micro F1 minus another's."""

    size: float
    """The difference."""
    margin: float
    """Half the width of its 95 % interval."""

    @classmethod
    def between(cls, first: ConfusionCounts, second: ConfusionCounts) -> "F1Difference":
        """Return the paired difference of two models that were tested on the same documents."""
        difference = Estimate.of(first, "micro_f1") - Estimate.of(second, "micro_f1")
        return cls(difference.value, difference.margin())

    @classmethod
    def mean(cls, differences: Sequence["F1Difference"]) -> "F1Difference":
        """Average differences on separate test sets.

        Their spread also reflects the noise of the training samples, and may widen the margin.
        """
        sizes, count = np.array([each.size for each in differences]), len(differences)
        margin = math.hypot(*(each.margin for each in differences)) / count
        if count > 2:
            margin = max(margin, t_margin(float(sizes.std(ddof=1)) / math.sqrt(count), count))
        return cls(float(sizes.mean()), margin)

    @property
    def is_gain(self) -> bool:
        """Whether the difference is significantly above zero."""
        return self.size > self.margin

    @property
    def is_loss(self) -> bool:
        """Whether the difference is significantly below zero."""
        return self.size < -self.margin


@dataclass(frozen=True, repr=False)
class Study(Result):
    """The attributes that the results of all the studies have."""

    method: str
    """The method and its settings."""
    periods: list[str]
    left_out: list[str]
    """The periods that were studied, and the periods that had too few documents."""
    per_period: int
    """The number of documents in each period's sample."""
    advice: list[str]
    """The findings, in sentences."""
    _sampling: str


@dataclass(frozen=True, eq=False)
class EqualSamples:
    """An equally large sample of each period of a dataset."""

    dataset: Dataset
    periods: list[PeriodSample]
    left_out: list[str]  # the names of the periods that are too small

    @classmethod
    def draw(
        cls, dataset: Dataset, config: TrainConfig, size: int | None, min_periods: int, purpose: str
    ) -> "EqualSamples":
        """Sample the periods of `config`. Error messages begin with `purpose`."""
        if not dataset.dated:
            raise ChronotextError(
                f"{purpose}: the documents have no dates. Name a column with {option('date')}."
            )
        days = dataset.days
        periods = config.parse_periods().divide(days)
        size = equal_sample_size(days, periods, size, min_periods, purpose)
        sizes = zip(periods.names, periods.sizes(days), strict=True)
        left_out = [name for name, count in sizes if 0 < count < size]
        return cls(
            dataset, sample_periods(days, dataset.labels, periods, size, config.seed), left_out
        )

    @property
    def size(self) -> int:
        return len(self.periods[0].rows)

    def documents(self, *periods: PeriodSample) -> Dataset:
        return self.dataset.take(sampled_rows(periods))

    def count(self, predictions: OutOfTimePredictions) -> ConfusionCounts:
        """Count by interleaved groups, with the labels numbered alike for every model."""
        names = self.dataset.labels.names
        truth, predicted = predictions.truth.reindex(names), predictions.predicted.reindex(names)
        return interleaved(replace(predictions, truth=truth, predicted=predicted))

    def describe(self) -> str:
        text = (
            f"Sampled {self.size:,} documents from each of {pluralise(len(self.periods), 'period')}"
            f", {self.periods[0].name} to {self.periods[-1].name}."
        )
        if self.left_out:
            text += f" Left out, with too few documents: {quote_all(self.left_out)}."
        return text

    def span(self, periods: int) -> str:
        """Spell a number of periods as "15 years" or, if irregular, as "3 periods (20 months)"."""
        period_days = float(np.median([sample.end - sample.start for sample in self.periods]))
        for unit, unit_days in _DAYS_IN_UNIT.items():
            units = round(period_days / unit_days)
            if units and abs(period_days / unit_days - units) < 0.03:
                return pluralise(periods * units, unit)
        if period_days < _DAYS_IN_UNIT["month"]:
            return pluralise(round(periods * period_days), "day")
        return f"{pluralise(periods, 'period')} ({approximate_time(periods * period_days)})"

    def study_fields(self, method: Method, only: Sequence[PeriodSample] = ()) -> dict[str, Any]:
        """Return the fields of a `Study`, except its advice. It may cover `only` some periods."""
        return {
            "method": describe_method(method),
            "periods": [sample.name for sample in only or self.periods],
            "left_out": self.left_out,
            "per_period": self.size,
            "_sampling": self.describe(),
        }

    def row_fields(
        self, counts: ConfusionCounts, train: Sequence[PeriodSample], test: PeriodSample
    ) -> dict[str, Any]:
        """Return the fields of a `StudyRow`, for a model of the samples `train`."""
        total, (low, high) = counts.total(), Estimate.of(counts, "micro_f1").interval()
        return scores_of(total.score) | {
            "micro_low": low,
            "micro_high": high,
            "large_f1": _micro_f1_over(total, self._is_large),
            "small_f1": _micro_f1_over(total, ~self._is_large),
            "train_first": train[0].name,
            "train_last": train[-1].name,
            "train_start": date_of(train[0].start),
            "train_end": date_of(train[-1].end - 1),
            "train_documents": len(train) * self.size,
            "test_period": test.name,
            "test_documents": len(test.rows),
        }

    @cached_property
    def _is_large(self) -> Mask:
        """The mask of the commonest fifth of the labels."""
        counts = self.documents(*self.periods).labels.counts()
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        return ranks < math.ceil(LARGE_LABEL_SHARE * np.count_nonzero(counts))


def sample_corpus(
    corpus: Corpus, config: TrainConfig, per_period: int
) -> tuple[Corpus, TrainConfig]:
    """Return equal samples of the periods with their labels mapped, and the config for them."""
    config.label_map.warn_of_unknown_labels(corpus.label_sets.names)
    corpus = config.training_rows(config.label_map.apply(corpus))
    config = for_prepared_corpus(config)
    samples = EqualSamples.draw(
        config.make_dataset(corpus), config, per_period, 2, option("per_period")
    )
    note(samples.describe())
    return corpus.take(np.sort(samples.documents(*samples.periods).rows)), config


def for_prepared_corpus(config: TrainConfig) -> TrainConfig:
    """Return the config for a corpus whose labels are mapped and whose short texts are dropped."""
    mapped_names: dict[str, list[str]] = {}
    for label, names in (config.label_names or {}).items():
        if new_label := config.label_map.rename(label):
            mapped_names.setdefault(new_label, []).extend(names)
    label_names = None if config.label_names is None else mapped_names
    return replace(config, label_map=LabelMap(), min_tokens=0, label_names=label_names)


def describe_protocol() -> str:
    """Return a note that a study describes the data, and that advice comes from `plan`."""
    return (
        "This follows the protocol of D'hondt et al. (2014): small models on equal samples of "
        f"each period, scored by micro F1. For advice on your own model, use "
        f"{command_name('plan')}."
    )


def label_f1(counts: ConfusionCounts) -> Floats:
    """Return each label's F1, or NaN where no test document has the label."""
    total = counts.total()
    return np.where(total.support[0] > 0, total.f1[0], np.nan)


def wilcoxon_p(differences: Floats) -> float:
    """Return the p-value of the two-sided signed-rank test. Zeros and NaN are dropped."""
    from scipy.stats import wilcoxon

    differences = differences[np.abs(differences) > 1e-12]
    if not len(differences):
        return 1.0
    return float(wilcoxon(differences, correction=True, method="approx").pvalue)


def first_sustained(flags: Sequence[bool]) -> int | None:
    """Return the first position where `flags` is true twice running, or at its very end.

    One test in twenty is significant by chance, but two in a row rarely are.
    """
    pairs = zip(flags, [*flags[1:], True], strict=False)
    return next((position for position, pair in enumerate(pairs) if all(pair)), None)


def _micro_f1_over(total: ConfusionCounts, labels: Mask) -> float:
    size = float((total.support + total.predicted)[0, labels].sum())
    return 2 * float(total.true_positives[0, labels].sum()) / size if size else math.nan
