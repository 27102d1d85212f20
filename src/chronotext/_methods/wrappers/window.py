"""`window`: instance selection. Only the newest documents are trained on."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.dates import date_of
from chronotext._data.periods import Duration
from chronotext._data.splits import day_start, merge_thin, newest_rows, period_rows
from chronotext._evaluation.significance import Estimate, in_stretches
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.fitting import fit_method
from chronotext._methods.wrappers.base import Wrapper
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import setting
from chronotext._utils.progress import note

_CANDIDATE_SIZES = "100%", "50%", "25%", "12%", "6%"
_DROP_MIN_Z = 3  # as in the Drift Detection Method of Gama et al. (2004)


@dataclass(frozen=True)
class Window(Wrapper):
    needs_dates = True

    size: str = "backtest"
    drop: float = 0.05  # for size=drop: the smallest fall in the score that counts

    def __post_init__(self) -> None:
        self.require(0 <= self.drop <= 1, "drop", "a number from 0 to 1")
        self.require(
            self.size in ("backtest", "drop") or bool(_parse_size(self.size)),
            "size",
            "backtest, drop, a time such as 5y, a number of documents, or a share such as 25%",
        )

    def tune(self, search: Search) -> Method:
        window, dataset = self.with_tuned_base(search), search.dataset
        if self.size == "drop" and dataset.dated:
            first_day = dataset.days[window._last_drop(dataset, search.context)]
            note(f"The window begins on {date_of(first_day)}.")
        if self.size != "backtest":
            return window
        sizes = _CANDIDATE_SIZES if search.by_date else _CANDIDATE_SIZES[:1]
        return search.best([replace(window, size=size) for size in sizes], min_z=0)

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        start = self._first_row(dataset, context) if dataset.dated else 0
        return self.base.fit(dataset.take(slice(start, None)), context)

    def _first_row(self, dataset: Dataset, context: FitContext) -> int:
        if self.size == "drop":
            return self._last_drop(dataset, context)
        days, size = dataset.days, _parse_size(self.size)
        if isinstance(size, Duration):
            return int(np.searchsorted(days, size.before(int(days[-1]) + 1)))
        if isinstance(size, int):
            return day_start(days, max(len(days) - size, 0))
        return int(newest_rows(days, size or 1.0).start)

    def _last_drop(self, dataset: Dataset, context: FitContext) -> int:
        """Replay the periods, and return the first row of the last in which the score fell far."""
        days, rule = dataset.days, self.decision_rules(dataset.labels)[0]
        start, best, best_error = 0, -math.inf, 0.0
        for rows in period_rows(days, merge_thin(days, context.periods.divide(days)))[1:]:
            fitted = fit_method(self.base, dataset.take(slice(start, rows.start)), context)
            counts = in_stretches(fitted.test(dataset.take(rows), rule))
            score = counts.score(context.metric)
            error = Estimate.of(counts, context.metric).error
            if best - score > max(self.drop, _DROP_MIN_Z * math.hypot(error, best_error)):
                start, best = rows.start, -math.inf
            elif score > best:
                best, best_error = score, error
        return start


def _parse_size(size: str) -> Duration | int | float | None:
    """Return a time, a number of documents or a share; or None for anything else."""
    if size.isdecimal():
        return int(size)
    if percent := re.fullmatch(r"(\d+\.?\d*) ?%", size):
        return float(percent[1]) / 100 if float(percent[1]) <= 100 else None
    try:
        return Duration.parse(size, setting("size"))
    except ChronotextError:
        return None
