"""Micro F1 without labels, from calibrated chances; and corrected by labels where there are some.

The correction is prediction-powered inference (Angelopoulos et al., 2023): the labelled rows
measure how far the chances are off, and that is taken from the estimate for all rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.reference import ReferenceStats
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.serialisation import json_keys

FEWEST_LABELS = 30
_FEWEST_FOR_A_PERIOD = 50
# Confidence also rises when documents fill with words whose meaning has moved.
_DOUBT_OF_A_RISE = 0.3
_ERRORS_IN_A_MARGIN = 1.645  # of a 90 % interval


@json_keys("score", "low", "high")
@dataclass(frozen=True)
class Estimate:
    """With a 90 % interval from `low` to `high`."""

    score: float
    low: float
    high: float
    _error: float
    _noise: float  # how much `score` would vary between samples of unchanged documents

    @classmethod
    def around(cls, score: float, error: float, noise: float) -> "Estimate":
        margin = _ERRORS_IN_A_MARGIN * error
        middle, low, high = np.clip([score, score - margin, score + margin], 0, 1).tolist()
        return cls(middle, low, high, error, noise)

    def __str__(self) -> str:
        return f"{self.score:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True, eq=False)
class Estimator:
    baseline: ReferenceStats
    expected: DocumentCounts
    counted: DocumentCounts  # meaningless where a row is not `checked`
    checked: Mask  # the labelled rows, taken to be a random sample

    @property
    def corrects(self) -> bool:
        return bool(self.checked.sum() >= FEWEST_LABELS or self.checked.all())

    def estimate(self, rows: Ints) -> Estimate:
        hoped = self.expected.take(rows)
        if self._stands_alone(rows):
            score, error = self._corrected(rows)
            labelled = self.counted.take(rows[self.checked[rows]])
            luck = standard_error(labelled.true_positives, labelled.sizes)
            # With every row labelled, what is left to doubt is how others like them would fare.
            return Estimate.around(score, error or luck, luck)
        blind = without_labels(self.baseline, hoped)
        if not self.corrects:
            return blind
        # Too few labels of its own: the chances are taken to be as far off as on all labelled rows.
        sample = np.flatnonzero(self.checked)
        hoped_there, got = self.expected.take(sample), self.counted.take(sample)
        doubt = standard_error(got.true_positives - hoped_there.true_positives, got.sizes)
        score = hoped.score + got.score - hoped_there.score
        error, noise = math.hypot(blind._error, doubt), math.hypot(blind._noise, doubt)
        return Estimate.around(score, error, noise)

    def overall(self, periods: Sequence[Ints]) -> Estimate:
        """Labels come late, so periods that have their own are not mixed with those that do not."""
        everything = np.arange(len(self.checked))
        alone = [rows for rows in periods if self._stands_alone(rows)]
        if not alone or self.checked.all():
            return self.estimate(everything)
        rest = np.setdiff1d(everything, np.concatenate(alone))
        strata = [*alone, rest] if len(rest) else alone
        shares = np.array([self.expected.take(rows).sizes.sum() for rows in strata])
        shares /= shares.sum()
        scores, errors, noises = np.transpose(
            [(each.score, each._error, each._noise) for each in map(self.estimate, strata)]
        )
        return Estimate.around(
            shares @ scores, math.hypot(*shares * errors), math.hypot(*shares * noises)
        )

    def _stands_alone(self, rows: Ints) -> bool:
        if len(rows) == len(self.checked):
            return self.corrects
        return bool(self.checked[rows].sum() >= min(_FEWEST_FOR_A_PERIOD, len(rows)))

    def _corrected(self, rows: Ints) -> tuple[float, float]:
        sample = rows[self.checked[rows]]
        everyone, hoped, got = (
            self.expected.take(rows),
            self.expected.take(sample),
            self.counted.take(sample),
        )
        extra_right, extra_size = got.true_positives - hoped.true_positives, got.sizes - hoped.sizes
        size = max(everyone.sizes.mean() + extra_size.mean(), 1e-9)
        score = (everyone.true_positives.mean() + extra_right.mean()) / size
        unlabelled_share = 1 - len(sample) / len(rows)
        # A sample without a mistake does not prove that there is none.
        variance = max(np.var(extra_right - score * extra_size), 1 / len(sample))
        return float(score), math.sqrt(variance * unlabelled_share / len(sample)) / size


def without_labels(baseline: ReferenceStats, expected: DocumentCounts) -> Estimate:
    error = math.hypot(baseline.error, expected.standard_error)
    noise = standard_error(expected.true_positives, expected.sizes)
    score = expected.score - baseline.overconfidence
    if baseline.score is not None and score > baseline.score:
        score -= _DOUBT_OF_A_RISE * (score - baseline.score)
    return Estimate.around(score, error, noise)


def standard_error(parts: Floats, wholes: Floats) -> float:
    """Of the ratio of two sums over documents. It is never 0, however few or alike they are."""
    total = max(wholes.sum(), 1e-9)
    residuals = parts - wholes * parts.sum() / total
    return math.hypot(math.sqrt((residuals**2).sum()) / total, 0.5 / len(parts))
