"""The score to expect on the coming documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from chronotext._evaluation.constants import (
    FORECAST_LEVEL,
    PRIOR_DEGREES_OF_FREEDOM,
    PRIOR_DEVIATION,
)
from chronotext._evaluation.metrics import METRICS, jackknife_error
from chronotext._evaluation.predictions import OutOfTimePredictions, recency_weights
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys

# The standard errors in half of a normal interval at the forecast's level.
Z_OF_INTERVAL = NormalDist().inv_cdf((1 + FORECAST_LEVEL) / 2)


@json_keys("metric", "score", "low", "high", "horizon")
@dataclass(frozen=True, repr=False)
class Forecast(Result):
    """The score that a model is expected to get on the documents that come next.

    Attributes
    ----------
    metric : str
        The metric that is forecast.
    score : float
        Its expected value.
    low, high : float
        The ends of its 90 % prediction interval.
    horizon : str
        The stretch that the forecast covers, in words.
    """

    metric: str
    score: float
    low: float
    high: float
    horizon: str

    @classmethod
    def around(cls, metric: str, score: float, margin: float, horizon: str) -> "Forecast":
        """Return a forecast whose interval reaches `margin` to either side, within 0 to 1."""
        low, middle, high = np.clip([score - margin, score, score + margin], 0, 1).tolist()
        return cls(metric, middle, low, high, horizon)

    def __repr__(self) -> str:
        return f"{METRICS[self.metric]} {self.score:.2f} ({self.low:.2f} to {self.high:.2f})"

    def sections(self) -> list[Section]:
        return [
            f"Forecast for the next {self.horizon}: {METRICS[self.metric]} {self.score:.3f}, "
            f"with a 90 % interval of {self.low:.3f} to {self.high:.3f}."
        ]


def forecast(
    folds: Sequence[OutOfTimePredictions], metric: str, horizon: str, optimism: float = 0.0
) -> Forecast:
    """Forecast the next stretch as one more draw like the folds, with Student's interval.

    A handful of folds gives a poor estimate of their variance. So it is measured between their
    halves, is never less than sampling alone would cause, and is pooled with a prior variance.
    `optimism` is what selecting the method on these folds has added to their scores.
    """
    from scipy.special import stdtrit

    weights = recency_weights(len(folds))
    counts = [fold.counts(stretches=2) for fold in folds]
    mean = float(weights @ np.nan_to_num([each.score(metric) for each in counts]))
    halves = np.nan_to_num([each.scores(metric) for each in counts])

    freedom = halves.size - 1
    sampling = _sampling_error(folds[-1], metric) ** 2
    observed = max(weights @ ((halves - mean) ** 2).mean(1) * halves.size / freedom, sampling)
    prior = PRIOR_DEVIATION**2 * 4 * mean * (1 - mean) + sampling
    variance = np.average([observed, prior], weights=[freedom, PRIOR_DEGREES_OF_FREEDOM])

    quantile = stdtrit(freedom + PRIOR_DEGREES_OF_FREEDOM, (1 + FORECAST_LEVEL) / 2)
    margin = quantile * np.sqrt(variance * (1 + weights @ weights))
    return Forecast.around(metric, mean - optimism, margin, horizon)


def _sampling_error(fold: OutOfTimePredictions, metric: str) -> float:
    error = jackknife_error(fold.interleaved_counts().leave_one_out().scores(metric))
    # A fold without a mistake does not prove that there will be none.
    return max(error, 1 / len(fold))
