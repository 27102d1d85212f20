"""Estimates micro F1 from calibrated probabilities, corrected by any labels that are known.

The correction is prediction-powered inference (Angelopoulos et al., 2023): the labelled rows
measure the probabilities' bias. The bias in the model's record is the prior, so a few labels move
the estimate only a little.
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


@json_keys(without=("standard_error", "sampling_error"))
@dataclass(frozen=True)
class EstimatedScore:
    """An estimated micro F1, which is accuracy where each document has one label."""

    score: float
    """The estimate."""
    low: float
    high: float
    """The ends of its 90 % interval."""
    standard_error: float
    """The standard error, including the uncertainty of the calibration."""
    sampling_error: float
    """The part of the standard error that comes from sampling the documents."""

    @classmethod
    def around(cls, score: float, standard_error: float, sampling_error: float) -> "EstimatedScore":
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
    observed: DocumentCounts  # meaningless where a row's label is not known
    is_known: Mask
    is_sample: Mask  # the labelled rows that are a random sample of the unlabelled ones

    def estimate(self, rows: Ints) -> EstimatedScore:
        observed = self.observed.take(rows[self.is_known[rows]])
        expected = self.expected.take(rows[~self.is_known[rows]])
        known_error = ratio_error(observed.true_positives, observed.sizes) if len(observed) else 0.0
        if not len(expected):  # Every row is labelled, so only the sampling error remains.
            return EstimatedScore.around(observed.score, known_error, known_error)
        guess = without_labels(self.reference, expected)
        usual_bias, error = expected.score - guess.score, self.reference.error
        # Labels from other periods are evidence too, but the bias differs between periods.
        is_own = np.zeros(len(self.is_sample), np.bool_)
        is_own[rows] = True
        bias, deviation, noise = self._bias(self.is_sample & ~is_own, usual_bias, error)
        deviation = max(deviation, error)
        bias, deviation, own_noise = self._bias(self.is_sample & is_own, bias, deviation)
        share = expected.sizes.sum() / max(expected.sizes.sum() + observed.sizes.sum(), 1e-9)
        guess_error = math.hypot(guess.sampling_error, noise, own_noise)
        return EstimatedScore.around(
            share * (expected.score - bias) + (1 - share) * observed.score,
            share * math.hypot(deviation, expected.standard_error),
            math.hypot(share * guess_error, (1 - share) * known_error),
        )

    def overall(self, periods: Sequence[Ints]) -> EstimatedScore:
        """Return the estimate for all rows. If some have labels, it is stratified by period."""
        all_rows = np.arange(len(self.is_known))
        whole = self.estimate(all_rows)
        if not periods or not self.is_sample.any() or self.is_known.all():
            return whole
        rest = np.setdiff1d(all_rows, np.concatenate(periods))
        strata = [rows for rows in (*periods, rest) if len(rows)]
        weights = [self.expected.take(rows).sizes.sum() for rows in strata]
        score = np.average([self.estimate(rows).score for rows in strata], weights=weights)
        return EstimatedScore.around(float(score), whole.standard_error, whole.sampling_error)

    def _bias(self, sample: Mask, mean: float, deviation: float) -> tuple[float, float, float]:
        """Update a normal prior on the probabilities' bias with the labelled rows of `sample`.

        Return the posterior's mean and standard deviation, and the sampling error of that mean.
        """
        if not sample.any():
            return mean, deviation, 0.0
        promised, observed = self.expected.take(sample), self.observed.take(sample)
        surprise = promised.score - observed.score - mean
        residuals = promised.true_positives - observed.true_positives
        # A sample without a mistake does not prove that there is none.
        noise = ratio_error(residuals, observed.sizes) ** 2 + 1 / len(observed) ** 2
        variances = deviation**2 + np.array([0, constants.BREAK_DEVIATION**2])
        logs = np.log([1 - constants.BREAK_CHANCE, constants.BREAK_CHANCE])
        logs -= (surprise**2 / (variances + noise) + np.log(variances + noise)) / 2
        chances, gains = np.exp(logs - np.logaddexp(*logs)), variances / (variances + noise)
        gain = float(chances @ gains)
        variance = chances @ (gains * noise + ((gains - gain) * surprise) ** 2)
        return mean + gain * surprise, math.sqrt(variance), gain * math.sqrt(noise)


def without_labels(reference: ReferenceStats, expected: DocumentCounts) -> EstimatedScore:
    """Return the expected score, minus the model's overconfidence in its record."""
    score = expected.score - reference.overconfidence
    if reference.score is not None and score > reference.score:
        score = reference.score + constants.RISE_WEIGHT * (score - reference.score)
    return EstimatedScore.around(
        score,
        standard_error=math.hypot(reference.error, expected.standard_error),
        sampling_error=ratio_error(expected.true_positives, expected.sizes),
    )


def ratio_error(numerators: Floats, denominators: Floats) -> float:
    """Return the standard error of a ratio of two sums over documents. It is never 0."""
    total = max(denominators.sum(), 1e-9)
    residuals = numerators - denominators * numerators.sum() / total
    return math.hypot(math.sqrt((residuals**2).sum()) / total, 0.5 / len(numerators))
