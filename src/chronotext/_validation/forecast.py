"""The score to expect on the coming documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from chronotext._base.results import Result, Section
from chronotext._corpus.labels import Labels
from chronotext._validation.metrics import METRICS, Tally, jackknife_error
from chronotext._validation.outcome import recency_weights, tally_in_stretches

LEVEL = 0.9
_JACKKNIFE_GROUPS = 20
# The usual spread between periods of a score near one half, and how many stretches it counts as.
_USUAL_SPREAD, _USUAL_FREEDOM = 0.028, 6


@dataclass(frozen=True, repr=False)
class Forecast(Result):
    """The expected `score` over the `horizon`, with a 90 % interval from `low` to `high`."""

    metric: str
    score: float
    low: float
    high: float
    horizon: str

    def __repr__(self) -> str:
        return f"{METRICS[self.metric]} {self.score:.2f} ({self.low:.2f} to {self.high:.2f})"

    def sections(self) -> list[Section]:
        return [
            f"Forecast for the next {self.horizon}: {METRICS[self.metric]} {self.score:.3f}, "
            f"with a 90 % interval of {self.low:.3f} to {self.high:.3f}."
        ]


def forecast(
    folds: Sequence[tuple[Labels, Labels]], metric: str, horizon: str, optimism: float = 0.0
) -> Forecast:
    """From the true and the predicted labels of rolling folds, oldest first.

    The next stretch is taken as one more draw like the folds. A handful of folds gives a poor
    idea of their spread, so it is measured between their halves, never taken to be less than
    sampling alone would cause, and pooled with the spread that dated text usually has.
    `optimism` is what choosing on these folds has added to their scores.
    """
    tallies = [tally_in_stretches(*fold, 2) for fold in folds]
    weights = recency_weights(len(folds))
    mean = float(weights @ np.nan_to_num([tally.score(metric) for tally in tallies]))
    halves = np.nan_to_num([tally.scores(metric) for tally in tallies])
    freedom, sampling = halves.size - 1, _sampling_error(*folds[-1], metric) ** 2
    seen = max(weights @ ((halves - mean) ** 2).mean(1) * halves.size / freedom, sampling)
    usual = _USUAL_SPREAD**2 * 4 * mean * (1 - mean) + sampling
    variance = np.average([seen, usual], weights=[freedom, _USUAL_FREEDOM])
    quantile = _student_quantile(freedom + _USUAL_FREEDOM)
    margin = quantile * np.sqrt(variance * (1 + weights @ weights))
    low, score, high = np.clip(mean - optimism + np.array([-margin, 0, margin]), 0, 1).tolist()
    return Forecast(metric, score, low, high, horizon)


def _student_quantile(freedom: int) -> float:
    """By Fisher's expansion, since importing SciPy would take a sixth of a small update.

    >>> from scipy.special import stdtrit
    >>> max(abs(_student_quantile(n) - stdtrit(n, 0.95)) for n in range(7, 40)).item() < 2e-4
    True
    """
    z = NormalDist().inv_cdf((1 + LEVEL) / 2)
    first, second = (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + first / freedom + second / freedom**2 + third / freedom**3


def _sampling_error(truth: Labels, predicted: Labels, metric: str) -> float:
    groups = np.arange(len(truth)) % _JACKKNIFE_GROUPS
    tally = Tally.of(truth, predicted, groups, _JACKKNIFE_GROUPS)
    # A fold without a mistake does not prove that there will be none.
    return max(jackknife_error(tally.leaving_each_out().scores(metric)), 1 / len(truth))
