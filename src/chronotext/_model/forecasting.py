"""The forecast of a trained model's score, from the back-test of its method."""

import math
from collections.abc import Sequence

import numpy as np

from chronotext._data.periods import Duration
from chronotext._evaluation import constants
from chronotext._evaluation.forecast import (
    Forecast,
    after_break,
    forecast,
    shrink,
    with_ages,
    with_copies,
)
from chronotext._evaluation.significance import paired_gain
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method, Split
from chronotext._model.backtester import Backtester
from chronotext._utils.arrays import Mask


def forecast_method(
    backtester: Backtester, method: Method, stopped_labels: Sequence[str] = ()
) -> Forecast | None:
    """Forecast the method's score on the documents that follow the dataset, if the dates allow."""
    search, dataset = backtester.search, backtester.dataset
    if not search.by_date:
        return None
    horizon, splits = backtester.config.parse_horizon(), search.forecast_splits
    folds = backtester.out_of_time(method)
    shortfalls = np.log([len(backtester.final_dataset) / len(split.train) for split in splits])
    slope = constants.LEARNING_CURVE_SHARE * _learning_curve_slope(backtester, method)
    expected = forecast(
        folds,
        backtester.context.metric,
        horizon.describe(dataset.days),
        optimism=search.optimism,
        learning_gains=slope * shortfalls,
    )
    expected = with_ages(expected, folds, gap_days=-(horizon.gap or Duration()).before(0))
    expected = with_copies(expected, folds, [_is_copy(backtester, split) for split in splits])
    if not stopped_labels:
        return expected
    since = np.flatnonzero(folds[-1].days > _last_day_of_commonest(dataset, stopped_labels))
    return after_break(expected, folds[-1].take(since)) if len(since) else expected


def _learning_curve_slope(backtester: Backtester, method: Method) -> float:
    """Return the gain per unit of ln(documents), by halving the newest fold's training set.

    Only new texts count: halving also takes away the originals of copies.
    """
    search, fits = backtester.search, backtester.fits
    whole = search.splits[-1]
    fresh = np.flatnonzero(~_is_copy(backtester, whole))
    # A slow method has few folds, and is spared the extra fit.
    if len(search.splits) < constants.MIN_FORECAST_FOLDS or not len(fresh):
        return 0.0
    half = Split(whole.train.thin_to(len(whole.train) // 2), whole.test)
    rule = fits.best_rule(method, search.forecast_splits)
    with_all, with_half = (
        fits.predict(method, split).with_rule(rule).take(fresh) for split in (whole, half)
    )
    gain, error = paired_gain([with_all], [with_half], backtester.context.metric)
    return max(shrink(gain, error), 0.0) / math.log(2)


def _is_copy(backtester: Backtester, split: Split) -> Mask:
    """Mark the fold's test documents whose text its training set has too, or nearly."""
    return np.asarray(backtester.first_copies_in_store()[split.test.rows] < len(split.train))


def _last_day_of_commonest(dataset: Dataset, names: Sequence[str]) -> int:
    """Return the last day on which the commonest of these labels was used."""
    labels = dataset.labels
    commonest = max(map(labels.names.index, names), key=labels.counts().__getitem__)
    return int(dataset.days[labels.row_indices[labels.ids == commonest]].max())
