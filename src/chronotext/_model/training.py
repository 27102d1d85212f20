"""From a corpus to a model: the same steps for every method, on one machine or a cluster."""

import numpy as np

from chronotext._data.corpus import Corpus, row_fingerprints
from chronotext._data.dates import date_of
from chronotext._data.read_options import ReadOptions
from chronotext._data.splits import why_no_folds
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import recent_prior
from chronotext._evaluation.reference import ReferenceStats
from chronotext._methods.base import Method
from chronotext._methods.registry import describe_method
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._model.history import History
from chronotext._model.lexicon import Lexicon
from chronotext._model.model import Model
from chronotext._utils.arrays import Ints
from chronotext._utils.progress import task
from chronotext._version import __version__


def train_model(corpus: Corpus, config: TrainConfig) -> Model:
    """Choose the method's settings by back-test, forecast, calibrate, and fit on everything."""
    backtester = Backtester(config.make_dataset(corpus), config)
    method = backtester.tune()
    return fit_model(
        method,
        backtester,
        read_options=corpus.read_options,
        lexicon=Lexicon.fit(backtester.dataset),
        fingerprints=row_fingerprints(corpus)[corpus.labelled],
    )


def fit_model(
    method: Method,
    backtester: Backtester,
    read_options: ReadOptions,
    lexicon: Lexicon,
    fingerprints: Ints,
) -> Model:
    """Fit a tuned method on the whole dataset. All else comes from its out-of-time predictions."""
    dataset, labels = backtester.dataset, backtester.dataset.labels
    folds = backtester.out_of_time(method)
    rule = backtester.best_rule(method, backtester.forecast_splits)
    calibration = Calibration.fit(folds, rule, labels.multi_label)
    prior = recent_prior(labels, dataset.days)
    if folds:
        reference = ReferenceStats.fit(folds, rule, calibration, labels.names)
    else:
        reference = ReferenceStats.untested(prior)
    with task(f"Training on {len(dataset):,} documents"):
        scorer = backtester.fit(method, dataset, backtester.context).compact()
    return Model(
        method=method,
        scorer=scorer,
        labels=labels.names,
        prior=prior,
        rule=rule,
        calibration=calibration,
        reference=reference,
        lexicon=lexicon,
        fingerprints=np.sort(fingerprints),
        history=_history(method, backtester),
        config=backtester.config,
        read_options=read_options,
    )


def _history(method: Method, backtester: Backtester) -> History:
    dataset, labels, days = backtester.dataset, backtester.dataset.labels, backtester.dataset.days
    return History(
        method=backtester.config.method,
        chosen=describe_method(method),
        metric=backtester.context.metric,
        documents=len(dataset),
        labels=dict(zip(labels.names, labels.counts().tolist(), strict=True)),
        multi_label=labels.multi_label,
        first_date=date_of(days[0]) if dataset.dated else None,
        last_date=date_of(days[-1]) if dataset.dated else None,
        forecast=backtester.forecast(method),
        why_no_forecast=None if backtester.by_date else why_no_folds(days),
        trials=backtester.trials,
        seed=backtester.context.seed,
        version=__version__,
        updates=[],
    )
