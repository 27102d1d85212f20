"""What the studies of D'hondt et al. (2014) share: equal samples, scores and paired tests.

A study turns each model's out-of-time predictions into `ConfusionCounts` by interleaved groups of
documents. Its figures are functions of those.
"""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import date_of
from chronotext._data.label_map import LabelMap
from chronotext._data.labels import Labels
from chronotext._data.periods import approximate_time
from chronotext._data.splits import PeriodSample, equal_sample_size, sample_periods, sampled_rows
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.scores import Scores, scores_of
from chronotext._evaluation.significance import Estimate, interleaved, t_margin
from chronotext._features.dataset import Dataset
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Floats, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import command_name, option, pluralise, quote_all
from chronotext._utils.progress import note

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
    """One model's micro F1 less another's."""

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

        Their spread includes the noise of the training samples, so it may widen the margin.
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


# Samples


def draw_samples(
    dataset: Dataset, config: TrainConfig, per_period: int | None, min_periods: int, purpose: str
) -> tuple[list[PeriodSample], list[str]]:
    """Return equal samples of the periods, and the names of the periods that are too small."""
    if not dataset.dated:
        raise ChronotextError(
            f"{purpose}: the documents have no dates. Name a column with {option('date')}."
        )
    days = dataset.days
    periods = config.parse_periods().divide(days)
    size = equal_sample_size(days, periods, per_period, min_periods, purpose)
    sizes = zip(periods.names, periods.sizes(days), strict=True)
    left_out = [name for name, count in sizes if 0 < count < size]
    return sample_periods(days, dataset.labels, periods, size, config.seed), left_out


def sample_corpus(
    corpus: Corpus, config: TrainConfig, per_period: int
) -> tuple[Corpus, TrainConfig]:
    """Return equal samples of the periods with their labels mapped, and a config that maps none."""
    config.label_map.warn_of_unknown_labels(corpus.label_sets.names)
    corpus = config.training_rows(config.label_map.apply(corpus))
    config = replace(config, label_map=LabelMap(), min_tokens=0)
    dataset = config.make_dataset(corpus)
    samples, left_out = draw_samples(
        dataset, config, per_period, min_periods=2, purpose=option("per_period")
    )
    note(describe_samples(samples, left_out))
    return corpus.take(np.sort(dataset.rows[sampled_rows(samples)])), config


def describe_samples(samples: Sequence[PeriodSample], left_out: Sequence[str]) -> str:
    """Return the sentences that say what was sampled."""
    text = (
        f"Sampled {len(samples[0].rows):,} documents from each of "
        f"{pluralise(len(samples), 'period')}, {samples[0].name} to {samples[-1].name}."
    )
    if left_out:
        text += f" Left out, with too few documents: {quote_all(left_out)}."
    return text


def describe_protocol() -> str:
    """Return the sentences that keep a study's findings from being read as advice."""
    return (
        "This follows the protocol of D'hondt et al. (2014): small models on equal samples of "
        f"each period, scored by micro F1. For advice on your own model, use "
        f"{command_name('plan')}."
    )


def describe_span(samples: Sequence[PeriodSample], periods: int) -> str:
    """Spell a number of periods as "15 years" or, if irregular, as "3 periods (20 months)"."""
    period_days = float(np.median([sample.end - sample.start for sample in samples]))
    for unit, unit_days in _DAYS_IN_UNIT.items():
        units = round(period_days / unit_days)
        if units and abs(period_days / unit_days - units) < 0.03:
            return pluralise(periods * units, unit)
    if period_days < _DAYS_IN_UNIT["month"]:
        return pluralise(round(periods * period_days), "day")
    return f"{pluralise(periods, 'period')} ({approximate_time(periods * period_days)})"


# Scores and tests


def count_predictions(predictions: OutOfTimePredictions, names: tuple[str, ...]) -> ConfusionCounts:
    """Count by interleaved groups, with the labels numbered as in `names` for every model."""
    truth, predicted = predictions.truth.reindex(names), predictions.predicted.reindex(names)
    return interleaved(replace(predictions, truth=truth, predicted=predicted))


def large_labels(labels: Labels) -> Mask:
    """Mark the commonest fifth of the labels."""
    ranks = np.argsort(np.argsort(-labels.counts(), kind="stable"))
    return ranks < math.ceil(LARGE_LABEL_SHARE * np.count_nonzero(labels.counts()))


def study_scores(counts: ConfusionCounts, is_large: Mask) -> dict[str, Any]:
    """Return the fields of a `StudyRow` that are scores."""
    total, (low, high) = counts.total(), Estimate.of(counts, "micro_f1").interval()
    return scores_of(total) | {
        "micro_low": low,
        "micro_high": high,
        "large_f1": _micro_f1_over(total, is_large),
        "small_f1": _micro_f1_over(total, ~is_large),
    }


def split_fields(
    train: Sequence[PeriodSample], train_documents: int, test: PeriodSample
) -> dict[str, Any]:
    """Return the fields of a `StudyRow` that say what was trained on and tested."""
    return {
        "train_first": train[0].name,
        "train_last": train[-1].name,
        "train_start": date_of(train[0].start),
        "train_end": date_of(train[-1].end - 1),
        "train_documents": train_documents,
        "test_period": test.name,
        "test_documents": len(test.rows),
    }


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

    Among twenty tests one is significant by chance; two in a row rarely are.
    """
    pairs = zip(flags, [*flags[1:], True], strict=False)
    return next((position for position, pair in enumerate(pairs) if all(pair)), None)


def _micro_f1_over(total: ConfusionCounts, labels: Mask) -> float:
    size = float((total.support + total.predicted)[0, labels].sum())
    return 2 * float(total.true_positives[0, labels].sum()) / size if size else math.nan
