"""What the patent paper's studies measure, and how two models on one test set are compared."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from chronotext._analysis.studies.sampling import Sample
from chronotext._data.dates import date_of
from chronotext._data.labels import Labels
from chronotext._evaluation.metrics import ConfusionCounts, jackknife_error
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.scores import Scores, scores_of
from chronotext._utils.arrays import Floats, Mask
from chronotext._utils.serialisation import json_keys

SIGNIFICANCE = 0.05
_GROUPS = 20
# In the paper's corpus a fifth of the labels hold four fifths of the documents.
_LARGE_SHARE = 0.2


@json_keys(
    "micro_low",
    "micro_high",
    "large_f1",
    "small_f1",
    "train_first",
    "train_last",
    "train_start",
    "train_end",
    "train_documents",
    "test_period",
    "test_documents",
)
@dataclass(frozen=True)
class StudyRow(Scores):
    """One fitted model on one test period. Micro F1 has a 95 % interval."""

    micro_low: float
    micro_high: float
    large_f1: float  # micro F1 over the commonest fifth of the labels
    small_f1: float  # and over the others
    train_first: str
    train_last: str
    train_start: datetime.date
    train_end: datetime.date
    train_documents: int
    test_period: str
    test_documents: int


@json_keys("size", "margin")
@dataclass(frozen=True)
class Gap:
    """A difference in micro F1, and half the width of its 95 % interval."""

    size: float
    margin: float

    @classmethod
    def mean(cls, gaps: Sequence["Gap"]) -> "Gap":
        """Of gaps on different test sets. Their spread also shows the luck of training samples."""
        sizes, count = np.array([gap.size for gap in gaps]), len(gaps)
        margin = math.hypot(*(gap.margin for gap in gaps)) / count
        if count > 2:
            margin = max(margin, _margin(float(sizes.std(ddof=1)) / math.sqrt(count), count))
        return cls(float(sizes.mean()), margin)

    @property
    def is_gain(self) -> bool:
        return self.size > self.margin

    @property
    def is_loss(self) -> bool:
        return self.size < -self.margin


@dataclass(frozen=True, eq=False)
class Measured:
    scores: dict[str, float]
    replicates: Floats  # micro F1, with each group of the documents left out
    label_f1: Floats  # NaN for a label that no test document has

    @classmethod
    def of(
        cls, predictions: OutOfTimePredictions, names: tuple[str, ...], large: Mask
    ) -> "Measured":
        """`large` marks some of the label `names`."""
        truth, predicted = predictions.truth.reindex(names), predictions.predicted.reindex(names)
        tally = replace(predictions, truth=truth, predicted=predicted).interleaved_counts()
        total, replicates = tally.total(), tally.leave_one_out().scores("micro_f1")
        scores, margin = scores_of(total), _margin(jackknife_error(replicates), _GROUPS)
        scores["micro_low"] = max(scores["micro_f1"] - margin, 0.0)
        scores["micro_high"] = min(scores["micro_f1"] + margin, 1.0)
        scores["large_f1"], scores["small_f1"] = _pooled_f1(total, large), _pooled_f1(total, ~large)
        return cls(scores, replicates, np.where(total.support[0] > 0, total.f1[0], np.nan))

    def over(self, other: "Measured") -> Gap:
        """Paired: both were tested on the same documents."""
        error = jackknife_error(self.replicates - other.replicates)
        return Gap(self.lead(other, "micro_f1"), _margin(error, _GROUPS))

    def lead(self, other: "Measured", score: str) -> float:
        return self.scores[score] - other.scores[score]

    def macro_p(self, other: "Measured") -> float:
        return wilcoxon_p(self.label_f1 - other.label_f1)

    def row(self, train: Sequence[Sample], documents: int, test: Sample) -> dict[str, Any]:
        """The arguments of a `StudyRow`."""
        return {
            **self.scores,
            "train_first": train[0].name,
            "train_last": train[-1].name,
            "train_start": date_of(train[0].start),
            "train_end": date_of(train[-1].end - 1),
            "train_documents": documents,
            "test_period": test.name,
            "test_documents": len(test.rows),
        }


def large_labels(labels: Labels) -> Mask:
    ranks = np.argsort(np.argsort(-labels.counts(), kind="stable"))
    return ranks < math.ceil(_LARGE_SHARE * np.count_nonzero(labels.counts()))


def wilcoxon_p(differences: Floats) -> float:
    """The two-sided signed-rank test. Zeros and NaN are dropped.

    This is the normal approximation, with its corrections for ties and continuity. SciPy's own
    takes a second to import, and enumerates permutations when few labels tie.
    """
    differences = differences[np.abs(differences) > 1e-12]
    if not len(differences):
        return 1.0
    _, tie, ties = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[tie]
    distance = max(abs(float(ranks @ np.sign(differences))) - 1, 0)
    return float(2 * ndtr(-distance / np.linalg.norm(ranks)))


def holds_from(flags: Sequence[bool]) -> int | None:
    """The first place where `flags` is true twice running, or at its very end.

    Among twenty tests one is significant by chance; two in a row rarely are.
    """
    followed = zip(flags, [*flags[1:], True], strict=False)
    return next((place for place, pair in enumerate(followed) if all(pair)), None)


def _margin(error: float, count: int) -> float:
    return float(stdtrit(count - 1, 1 - SIGNIFICANCE / 2)) * error


def _pooled_f1(total: ConfusionCounts, labels: Mask) -> float:
    both = float((total.support + total.predicted)[0, labels].sum())
    return 2 * float(total.true_positives[0, labels].sum()) / both if both else math.nan
