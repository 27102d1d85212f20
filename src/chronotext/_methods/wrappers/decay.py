"""`decay`: instance weighting. A document's weight = 0.5 ^ (its age / `half_life`)."""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.periods import Duration
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.registry import name_of
from chronotext._methods.wrappers.base import Wrapper
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import setting

_CANDIDATE_SHARES = 0.5, 0.25, 0.1, 0.04  # half-lives, as shares of the time that the data covers
_MAX_HALVINGS = 20  # A weight of zero would have the SVM divide by it.
_DAYS_IN_A_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Decay(Wrapper):
    needs_dates = True

    half_life: str = "backtest"  # or a time such as 2y, or never

    def __post_init__(self) -> None:
        if not (self.base.is_linear and self.base.uses_weights):
            raise ChronotextError(
                f"{setting('base')}: {name_of(self.base)} cannot weigh documents. "
                "Pass a linear method, such as plain, winnow or bayes."
            )
        self.require(
            self._half_life_days() > 0, "half_life", "a time such as 2y, backtest or never"
        )

    def tune(self, search: Search) -> Method:
        decay = self.with_tuned_base(search)
        if self.half_life != "backtest":
            return decay
        half_lives = ["never"]
        if search.by_date:
            # From a quantile, so that a few stray dates do not stretch it.
            span = np.ptp(np.quantile(search.dataset.days, [0.02, 1]))
            half_lives += [_format_days(share * span) for share in _CANDIDATE_SHARES]
        candidates = [replace(decay, half_life=each) for each in dict.fromkeys(half_lives)]
        return search.best(candidates, min_z=0)

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        ages = dataset.days[-1] - dataset.days
        weights = 0.5 ** np.minimum(ages / self._half_life_days(), _MAX_HALVINGS)
        if dataset.weights is not None:
            weights *= dataset.weights
        # A mean of 1 leaves the strength of the regularisation as it was.
        return self.base.fit(replace(dataset, weights=weights / weights.mean()), context)

    def _half_life_days(self) -> float:
        if self.half_life in ("backtest", "never"):
            return np.inf
        length = Duration.parse(self.half_life, setting("half_life"))
        return length.days + length.months * _DAYS_IN_A_MONTH


def _format_days(days: float) -> str:
    """Write a number of days as a round length of time.

    >>> _format_days(0.2), _format_days(200), _format_days(4000)
    ('1d', '7m', '11y')
    """
    for unit, length in (("y", 12 * _DAYS_IN_A_MONTH), ("m", _DAYS_IN_A_MONTH)):
        if days >= 3 * length:
            return f"{round(days / length)}{unit}"
    return f"{max(round(days), 1)}d"
