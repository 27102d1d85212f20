"""How far scores would move with other test documents: the bootstrap, and the paper's t-test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.constants import JACKKNIFE_STRETCHES
from chronotext._evaluation.metrics import ConfusionCounts, jackknife_error
from chronotext._evaluation.predictions import OutOfTimePredictions, recency_weights
from chronotext._utils.arrays import Floats
from chronotext._utils.serialisation import json_keys

LEVEL = 0.95
_RESAMPLES, _PAPERS_RESAMPLES = 2000, 50
# Beyond this many documents, interleaved groups of them are drawn: the same spread, in less memory.
_MOST_GROUPS = 1000


class Bootstrap:
    """Every method is scored on the same resamples, so that their differences are paired."""

    def __init__(self, truth: Labels, metric: str, seed: int) -> None:
        self.truth, self.metric = truth, metric
        self.count = min(len(truth), _MOST_GROUPS)
        evenly = np.full(self.count, 1 / self.count)
        self.draws = np.random.default_rng(seed).multinomial(self.count, evenly, _RESAMPLES)

    def scores(self, runs: Sequence[Labels]) -> Floats:
        """For each resample, the mean score of the `runs`' predictions."""
        groups, draws = np.arange(len(self.truth)) % self.count, self.draws.astype(float)
        tallies = (
            ConfusionCounts.from_labels(self.truth, predicted, groups, self.count)
            for predicted in runs
        )
        return np.asarray(
            np.mean([t.weighted_sums(draws).scores(self.metric) for t in tallies], axis=0)
        )


def interval(resampled: Floats) -> tuple[float, float]:
    defined = resampled[~np.isnan(resampled)]
    if not len(defined):
        return np.nan, np.nan
    low, high = np.quantile(defined, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return low, high


@json_keys("against", "difference", "low", "high", "verdict", "t", "p")
@dataclass(frozen=True)
class Difference:
    """One method's score less another's, with the interval of a paired bootstrap."""

    against: str
    difference: float
    low: float
    high: float
    verdict: str  # worse, better or tied: by the interval
    t: float  # the paper's test: a paired t-test over 50 resamples
    p: float

    @classmethod
    def of(cls, against: str, difference: float, resampled: Floats) -> "Difference":
        from scipy.special import stdtr

        low, high = interval(resampled)
        verdict = "worse" if high < 0 else "better" if low > 0 else "tied"
        first = resampled[:_PAPERS_RESAMPLES]
        t = float(first.mean() / (first.std(ddof=1) or np.nan) * np.sqrt(len(first)))
        return cls(
            against, difference, low, high, verdict, t, float(2 * stdtr(len(first) - 1, -abs(t)))
        )


def paired_gain(
    new: Sequence[OutOfTimePredictions], old: Sequence[OutOfTimePredictions], metric: str
) -> tuple[float, float]:
    """Return the mean lead of `new` on `old` over the same folds, and its standard error.

    That is the larger of two: the jackknife's within the folds, and the spread between them.
    """
    gains, within = [], []
    for pair in zip(new, old, strict=True):
        ours, theirs = (fold.counts(JACKKNIFE_STRETCHES) for fold in pair)
        gains.append(np.nan_to_num(ours.score(metric)) - np.nan_to_num(theirs.score(metric)))
        replicates = ours.leave_one_out().scores(metric) - theirs.leave_one_out().scores(metric)
        within.append(jackknife_error(replicates))
    between = np.std(gains, ddof=1) if len(gains) > 1 else 0
    weights = recency_weights(len(gains))
    error = max(np.linalg.norm(weights * within), np.linalg.norm(weights * between))
    return float(weights @ gains), float(error)
