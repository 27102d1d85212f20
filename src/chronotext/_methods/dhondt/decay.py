"""`decay`: instance weighting. A document's say halves with every half-life of its age."""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._corpus.periods import Duration
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.registry import name_of
from chronotext._methods.settings import require
from chronotext._methods.trials import Trials
from chronotext._methods.wrapper import Wrapper

_TRIED_SHARES = 0.5, 0.25, 0.1, 0.04  # of the time that the documents cover
_MOST_HALVINGS = 20  # A weight of zero would have the SVM divide by it.
_DAYS_IN_A_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Decay(Wrapper):
    half_life: str = "backtest"  # or a time such as 2y, or never

    def __post_init__(self) -> None:
        if not isinstance(self.base, LinearMethod):
            raise ChronotextError(
                f"--set base: {name_of(self.base)} cannot weigh documents. "
                "Pass a linear method, such as plain, winnow or bayes."
            )
        require(self._days() > 0, self, "half_life", "a time such as 2y, backtest or never")

    def choose(self, trials: Trials) -> Method:
        decay, days = self.with_chosen_base(trials), trials.examples.days
        if self.half_life != "backtest":
            return decay
        span = np.ptp(np.quantile(days, [0.02, 1]))  # A few stray dates must not stretch it.
        tried = [_spelled(share * span) for share in _TRIED_SHARES if trials.by_date]
        half_lives = dict.fromkeys(["never", *tried])
        return trials.best([replace(decay, half_life=each) for each in half_lives], caution=0)

    def fit(self, examples: Examples, context: Context) -> Scorer:
        ages = examples.days[-1] - examples.days
        weights = 0.5 ** np.minimum(ages / self._days(), _MOST_HALVINGS)
        if examples.weights is not None:
            weights *= examples.weights
        # A mean of 1 leaves the strength of the regularisation as it was.
        return self.base.fit(replace(examples, weights=weights / weights.mean()), context)

    def _days(self) -> float:
        if self.half_life in ("backtest", "never"):
            return np.inf
        length = Duration.parse(self.half_life, "--set half_life")
        return length.days + length.months * _DAYS_IN_A_MONTH


def _spelled(days: float) -> str:
    """
    >>> _spelled(0.2), _spelled(200), _spelled(4000)
    ('1d', '7m', '11y')
    """
    for unit, length in (("y", 12 * _DAYS_IN_A_MONTH), ("m", _DAYS_IN_A_MONTH)):
        if days >= 3 * length:
            return f"{round(days / length)}{unit}"
    return f"{max(round(days), 1)}d"
