"""Rolling-origin folds for scikit-learn's searches."""

from collections.abc import Iterator, Sequence, Sized

import numpy as np
from numpy.typing import ArrayLike

from chronotext._data.date_column import parse_days
from chronotext._data.dates import NO_DAY
from chronotext._data.splits import Horizon, rolling_folds
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError


class TimeSplit:
    """A cross-validator that trains on the past and tests on what came next.

    Rows may come in any order, and a date never falls on both sides.

    Parameters
    ----------
    dates : array-like
        The date of each document.
    n_splits : int, default=3
        The maximum number of folds. There are fewer if the dates allow no more.
    horizon : str or int, optional
        What each fold tests on: a time such as "6m", or a number of documents. By default, a
        quarter as many documents as it trains on.
    gap : str, optional
        The time between training and test documents, such as "18m".

    Examples
    --------
    >>> dates = np.datetime64("2020-01-01") + np.arange(100)
    >>> [(len(train), len(test)) for train, test in TimeSplit(dates).split()]
    [(51, 13), (64, 16), (80, 20)]
    """

    def __init__(
        self,
        dates: Sequence[object] | ArrayLike,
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

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : object, optional
            Ignored.
        y : object, optional
            Ignored.
        groups : object, optional
            Ignored.
        """
        return len(self._folds)

    def split(
        self, X: Sized | None = None, y: object = None, groups: object = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training and the test indices of each fold, oldest first.

        Parameters
        ----------
        X : array-like, optional
            The documents, which must be as many as the dates.
        y : object, optional
            Ignored.
        groups : object, optional
            Ignored.
        """
        count = len(self._order)
        if X is not None:
            count = X.shape[0] if hasattr(X, "shape") else len(X)
        if count != len(self._order):
            raise ChronotextError(
                f"{count} documents, but {len(self._order)} dates. Give one date for each."
            )
        return ((self._order[fold.train], self._order[fold.test]) for fold in self._folds)

    def __repr__(self) -> str:
        return f"TimeSplit(<{len(self._order)} dates>, n_splits={len(self._folds)})"
