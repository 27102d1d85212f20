"""How far scores would move with other test documents: intervals and paired tests."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from chronotext._evaluation.constants import JACKKNIFE_STRETCHES
from chronotext._evaluation.metrics import METRICS, ConfusionCounts, jackknife_error
from chronotext._evaluation.predictions import OutOfTimePredictions, recency_weights
from chronotext._utils.arrays import Floats

SIGNIFICANCE = 0.05  # by convention
LEVEL = 1 - SIGNIFICANCE
RESAMPLES = 2000  # set by hand
T_TEST_RESAMPLES = 50  # Huang and Paul (2019)
# Beyond this many documents, interleaved groups of them are drawn: the same spread in less memory.
MAX_BOOTSTRAP_GROUPS = 1000
JACKKNIFE_SAMPLES = 200  # groups of documents behind an interval; set by hand

_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


@dataclass(frozen=True)
class Difference:
    """One model's score less another's, on the same documents."""

    against: str
    """The other model."""
    difference: float
    """The difference in score."""
    low: float
    high: float
    """The ends of its 95 % interval, paired over the documents."""
    verdict: str
    """"worse" or "better" if the interval leaves out zero, and otherwise "tied"."""
    t: float
    p: float
    """Between methods, Huang and Paul's paired t-test over 50 resamples, which overstates
    certainty. Between trained models, the test that matches the interval."""

    @classmethod
    def of(cls, against: str, difference: float, resampled: Floats) -> "Difference":
        """Judge a difference by its values on the bootstrap's resamples."""
        from scipy.special import stdtr

        low, high = percentile_interval(resampled)
        first = resampled[:T_TEST_RESAMPLES]
        t = float(first.mean() / (first.std(ddof=1) or np.nan) * np.sqrt(len(first)))
        p = float(2 * stdtr(len(first) - 1, -abs(t)))
        return cls(against, difference, low, high, verdict=verdict_of(low, high), t=t, p=p)

    @classmethod
    def from_jackknife(
        cls, against: str, difference: float, replicates: Floats, size: int
    ) -> "Difference":
        """Judge a difference on `size` documents by its values with each group left out.

        A continuity correction of one document makes this McNemar's test where the metric is
        accuracy, so that a handful of changed documents is never significant.
        """
        difference, error, correction = (
            float(difference),
            jackknife_error(replicates),
            1 / int(size),
        )
        margin = _Z * error + correction
        low, high = max(difference - margin, -1.0), min(difference + margin, 1.0)
        t = math.copysign(max(abs(difference) - correction, 0) / max(error, 1e-12), difference)
        p = 2 * NormalDist().cdf(-abs(t))
        return cls(against, difference, low, high, verdict=verdict_of(low, high), t=t, p=p)


def verdict_of(low: float, high: float) -> str:
    """Return "worse", "better" or "tied" for a difference with this interval."""
    if high < 0:
        return "worse"
    return "better" if low > 0 else "tied"


def bootstrap_scores(runs: Sequence[OutOfTimePredictions], metric: str, seed: int) -> Floats:
    """Return the mean score of `runs` on each resample of their common documents.

    The resamples depend only on the seed and the number of documents, so that two calls pair up.
    """
    size = len(runs[0])
    group_count = min(size, MAX_BOOTSTRAP_GROUPS)
    groups, draws = np.arange(size) % group_count, _resample_counts(group_count, seed)
    scores = []
    for run in runs:
        counts = ConfusionCounts.from_labels(run.truth, run.predicted, groups, group_count)
        scores.append(counts.only_for(metric).weighted_sums(draws).scores(metric))
    return np.asarray(np.mean(scores, axis=0))


def percentile_interval(resampled: Floats) -> tuple[float, float]:
    """Return the central 95 % of a statistic's values on the resamples."""
    defined = resampled[~np.isnan(resampled)]
    if not len(defined):
        return np.nan, np.nan
    low, high = np.quantile(defined, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return low, high


def wilson_interval(share: float, size: float) -> tuple[float, float]:
    """Return the 95 % Wilson score interval of a share of `size` trials."""
    if not size > 0:
        return math.nan, math.nan
    # SciPy's `binomtest` has it too, but takes whole numbers only.
    pseudo = _Z**2 / size
    middle = (share + pseudo / 2) / (1 + pseudo)
    margin = math.sqrt(pseudo * share * (1 - share) + pseudo**2 / 4) / (1 + pseudo)
    return min(max(middle - margin, 0.0), share), max(min(middle + margin, 1.0), share)


def exact_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the Clopper-Pearson 95 % interval of a share, which holds for very few trials too."""
    from scipy.stats import binomtest

    if not trials:
        return math.nan, math.nan
    low, high = binomtest(successes, trials).proportion_ci(1 - SIGNIFICANCE)
    return float(low), float(high)


def jackknife_counts(predictions: OutOfTimePredictions) -> ConfusionCounts:
    """Return the counts without each of some random groups of the documents in turn.

    The groups depend only on the number of documents, so that two calls pair up.
    """
    group_count = min(len(predictions), JACKKNIFE_SAMPLES)
    groups = np.random.default_rng(0).permutation(len(predictions)) % group_count
    truth, predicted = predictions.truth, predictions.predicted
    counts = ConfusionCounts.from_labels(truth, predicted, groups, group_count)
    return ConfusionCounts(**{name: each.sum(0) - each for name, each in vars(counts).items()})


def score_intervals(
    predictions: OutOfTimePredictions, metrics: Iterable[str] = METRICS
) -> dict[str, tuple[float, float]]:
    """Return each metric's 95 % interval.

    That is Wilson's, for as many independent trials as would give the jackknife's standard error.
    """
    counts, replicates = predictions.counts(), jackknife_counts(predictions)
    intervals = {}
    for metric in metrics:
        score, error = counts.score(metric), jackknife_error(replicates.scores(metric))
        size = score * (1 - score) / error**2 if error > 1e-9 else 0
        intervals[metric] = wilson_interval(score, size or len(predictions))
    return intervals


def t_margin(standard_error: float, sample_size: int, significance: float = SIGNIFICANCE) -> float:
    """Return half the width of Student's interval, by default that of 95 %."""
    from scipy.special import stdtrit

    return float(stdtrit(sample_size - 1, 1 - significance / 2)) * standard_error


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


@lru_cache(maxsize=1)
def _resample_counts(group_count: int, seed: int) -> Floats:
    """Return resamples x groups: how often each group is drawn."""
    uniform = np.full(group_count, 1 / group_count)
    return np.random.default_rng(seed).multinomial(group_count, uniform, RESAMPLES).astype(float)
