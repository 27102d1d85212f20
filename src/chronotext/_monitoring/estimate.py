"""Micro F1 without labels, from calibrated probabilities; and corrected by any labels there are.

The correction is prediction-powered inference (Angelopoulos et al., 2023): the labelled rows
measure the probabilities' bias, and that is taken from the estimate for all rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._evaluation.forecast import Z_OF_INTERVAL
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.reference import ReferenceStats
from chronotext._monitoring import constants
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.serialisation import json_keys


@json_keys("score", "low", "high")
@dataclass(frozen=True)
class Estimate:
    """An estimated micro F1, which is accuracy where each document has one label.

    Attributes
    ----------
    score : float
        The estimate.
    low, high : float
        The ends of its 90 % interval.
    standard_error : float
        How far it may be from the truth.
    sampling_error : float
        How much it would vary between samples of unchanged documents.
    """

    score: float
    low: float
    high: float
    standard_error: float
    sampling_error: float

    @classmethod
    def around(cls, score: float, standard_error: float, sampling_error: float) -> "Estimate":
        margin = Z_OF_INTERVAL * standard_error
        middle, low, high = np.clip([score, score - margin, score + margin], 0, 1).tolist()
        return cls(middle, low, high, standard_error, sampling_error)

    def __str__(self) -> str:
        return f"{self.score:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True, eq=False)
class ScoreEstimator:
    """Estimates the score on any subset of some documents, of which a few may be labelled."""

    reference: ReferenceStats
    expected: DocumentCounts
    observed: DocumentCounts  # meaningless where a row is not `labelled`
    labelled: Mask  # taken to be a random sample

    @property
    def has_enough_labels(self) -> bool:
        return bool(self.labelled.sum() >= constants.MIN_LABELS or self.labelled.all())

    def estimate(self, rows: Ints) -> Estimate:
        if self._has_own_labels(rows):
            score, error = self._corrected(rows)
            observed = self.observed.take(rows[self.labelled[rows]])
            sampling_error = ratio_error(observed.true_positives, observed.sizes)
            # With every row labelled, what is left to doubt is how others like them would fare.
            return Estimate.around(score, error or sampling_error, sampling_error)
        expected = self.expected.take(rows)
        uncorrected = without_labels(self.reference, expected)
        if not self.has_enough_labels:
            return uncorrected
        # With too few labels of their own, the rows get the bias of all the labelled rows.
        promised, observed = self.expected.take(self.labelled), self.observed.take(self.labelled)
        bias_error = ratio_error(observed.true_positives - promised.true_positives, observed.sizes)
        return Estimate.around(
            expected.score + observed.score - promised.score,
            math.hypot(uncorrected.standard_error, bias_error),
            math.hypot(uncorrected.sampling_error, bias_error),
        )

    def overall(self, periods: Sequence[Ints]) -> Estimate:
        """Return the estimate for all rows. Periods with labels of their own are strata."""
        all_rows = np.arange(len(self.labelled))
        strata = [rows for rows in periods if self._has_own_labels(rows)]
        if not strata or self.labelled.all():
            return self.estimate(all_rows)
        if len(rest := np.setdiff1d(all_rows, np.concatenate(strata))):
            strata.append(rest)
        weights = np.array([self.expected.take(rows).sizes.sum() for rows in strata])
        weights /= weights.sum()
        estimates = [self.estimate(rows) for rows in strata]
        return Estimate.around(
            weights @ [each.score for each in estimates],
            float(np.linalg.norm(weights * [each.standard_error for each in estimates])),
            float(np.linalg.norm(weights * [each.sampling_error for each in estimates])),
        )

    def _has_own_labels(self, rows: Ints) -> bool:
        if len(rows) == len(self.labelled):
            return self.has_enough_labels
        return bool(self.labelled[rows].sum() >= min(constants.MIN_PERIOD_LABELS, len(rows)))

    def _corrected(self, rows: Ints) -> tuple[float, float]:
        """Return the prediction-powered estimate for `rows`, and its standard error."""
        sample = rows[self.labelled[rows]]
        promised, observed = self.expected.take(sample), self.observed.take(sample)
        positive_residuals = observed.true_positives - promised.true_positives
        size_residuals = observed.sizes - promised.sizes
        expected = self.expected.take(rows)
        size = max(expected.sizes.mean() + size_residuals.mean(), 1e-9)
        score = (expected.true_positives.mean() + positive_residuals.mean()) / size
        # A sample without a mistake does not prove that there is none.
        variance = max(np.var(positive_residuals - score * size_residuals), 1 / len(sample))
        unlabelled_share = 1 - len(sample) / len(rows)
        return float(score), math.sqrt(variance * unlabelled_share / len(sample)) / size


def without_labels(reference: ReferenceStats, expected: DocumentCounts) -> Estimate:
    """Return the score that the probabilities promise, less what they overpromised before."""
    score = expected.score - reference.overconfidence
    if reference.score is not None and score > reference.score:
        score = reference.score + constants.RISE_WEIGHT * (score - reference.score)
    return Estimate.around(
        score,
        standard_error=math.hypot(reference.error, expected.standard_error),
        sampling_error=ratio_error(expected.true_positives, expected.sizes),
    )


def ratio_error(numerators: Floats, denominators: Floats) -> float:
    """Return the standard error of a ratio of two sums over documents. It is never 0."""
    total = max(denominators.sum(), 1e-9)
    residuals = numerators - denominators * numerators.sum() / total
    return math.hypot(math.sqrt((residuals**2).sum()) / total, 0.5 / len(numerators))
