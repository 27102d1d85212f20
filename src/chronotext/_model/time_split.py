"""Rolling-origin folds for scikit-learn's searches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chronotext._data.date_column import parse_days
from chronotext._data.dates import NO_DAY
from chronotext._data.splits import Horizon, rolling_folds
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError


class TimeSplit:
    """A cross-validator that trains on the past and tests on what came next.

    Rows may come in any order, and a date never falls on both sides. There are fewer than
    `n_splits` folds if the dates allow no more. `horizon` and `gap` are as in `Classifier`.

    >>> dates = np.datetime64("2020-01-01") + np.arange(100)
    >>> [(len(train), len(test)) for train, test in TimeSplit(dates).split()]
    [(51, 13), (64, 16), (80, 20)]
    """

    def __init__(
        self,
        dates: Any,
        n_splits: int = 3,
        *,
        horizon: str | int | None = None,
        gap: str | None = None,
    ) -> None:
        days = parse_days(dates)
        if (days == NO_DAY).any():
            first = int(np.argmax(days == NO_DAY))
            raise ChronotextError(f"dates[{first}] is missing. Give every document a date.")
        self._order = np.argsort(days, kind="stable")
        self._folds = rolling_folds(days[self._order], Horizon.parse(horizon, gap), n_splits)
        if not self._folds:
            raise ChronotextError(
                "dates: too few earlier documents for a fold. "
                "Give more dates, or a shorter horizon or gap."
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._folds)

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Training and test indices, oldest fold first."""
        count = len(self._order) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        if count != len(self._order):
            raise ChronotextError(
                f"{count} documents, but {len(self._order)} dates. Give one date for each."
            )
        return ((self._order[fold.train], self._order[fold.test]) for fold in self._folds)

    def __repr__(self) -> str:
        return f"TimeSplit(<{len(self._order)} dates>, n_splits={len(self._folds)})"
