"""`window`: instance selection. Only the newest documents are trained on."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._corpus.days import date_of
from chronotext._corpus.periods import Duration
from chronotext._execution.progress import note
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.settings import require
from chronotext._methods.trials import Trials, try_method
from chronotext._methods.wrapper import Wrapper
from chronotext._validation.folds import day_start, newest_rows
from chronotext._validation.metrics import jackknife_error

_TRIED = "100%", "50%", "25%", "12%", "6%"
_SIZES = "backtest, drop, a time such as 5y, a number of documents, or a share such as 25%"
_ERRORS_IN_A_DROP = 3  # as in the Drift Detection Method of Gama et al. (2004)
_STRETCHES = 10


@dataclass(frozen=True)
class Window(Wrapper):
    size: str = "backtest"
    drop: float = 0.05  # for size=drop: the smallest fall in the score that counts

    def __post_init__(self) -> None:
        require(0 <= self.drop <= 1, self, "drop", "a number from 0 to 1")
        require(self.size in ("backtest", "drop") or bool(_parse(self.size)), self, "size", _SIZES)

    def choose(self, trials: Trials) -> Method:
        window = self.with_chosen_base(trials)
        if self.size == "drop" and trials.examples.dated:
            first_day = trials.examples.days[window._last_drop(trials.examples, trials.context)]
            note(f"The window begins on {date_of(first_day)}.")
        if self.size != "backtest":
            return window
        sizes = _TRIED if trials.by_date else _TRIED[:1]
        return trials.best([replace(window, size=size) for size in sizes], caution=0)

    def fit(self, examples: Examples, context: Context) -> Scorer:
        start = self._start(examples, context) if examples.dated else 0
        return self.base.fit(examples.take(slice(start, None)), context)

    def _start(self, examples: Examples, context: Context) -> int:
        if self.size == "drop":
            return self._last_drop(examples, context)
        days, size = examples.days, _parse(self.size)
        if isinstance(size, Duration):
            return int(np.searchsorted(days, size.before(int(days[-1]) + 1)))
        if isinstance(size, int):
            return day_start(days, max(len(days) - size, 0))
        return int(newest_rows(days, size or 1.0).start)

    def _last_drop(self, examples: Examples, context: Context) -> int:
        """Replays the periods. The window starts anew in one where the score falls far."""
        days, rule = examples.days, self.base.rules(examples.labels)[0]
        cuts = np.searchsorted(days, context.periods.divide(days).merging_thin(days).edges)
        start, best, best_error = 0, -math.inf, 0.0
        for first, end in pairwise(cuts[1:].tolist()):
            past, period = examples.take(slice(start, first)), examples.take(slice(first, end))
            tally = try_method(self.base, past, period, context).tally(rule, _STRETCHES)
            score = tally.score(context.metric)
            error = jackknife_error(tally.leaving_each_out().scores(context.metric))
            if best - score > max(self.drop, _ERRORS_IN_A_DROP * math.hypot(error, best_error)):
                start, best = first, -math.inf
            elif score > best:
                best, best_error = score, error
        return start


def _parse(size: str) -> Duration | int | float | None:
    """A time, a number of documents, or a share; None for anything else."""
    if size.isdecimal():
        return int(size)
    if share := re.fullmatch(r"(\d+\.?\d*) ?%", size):
        return float(share[1]) / 100 if float(share[1]) <= 100 else None
    try:
        return Duration.parse(size, "--set size")
    except ChronotextError:
        return None
