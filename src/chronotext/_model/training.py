"""From a corpus to a model: the same steps for every method, on one machine or a cluster."""

from dataclasses import replace
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus, row_fingerprints
from chronotext._data.dates import date_of
from chronotext._data.labels import Labels
from chronotext._data.read_options import ReadOptions
from chronotext._data.splits import why_no_folds
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import recent_prior
from chronotext._evaluation.levels import Levels
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.predictions import OutOfTimePredictions, recency_weights
from chronotext._evaluation.ranking import MAX_RANK, RANKING_METRICS, top_columns
from chronotext._evaluation.reference import ReferenceStats
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import text_fingerprints
from chronotext._methods.base import Method, Scorer
from chronotext._methods.registry import changed_settings, describe_method, name_of
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._model.data_checks import drop_zero_weights, stopped_labels
from chronotext._model.history import MIN_EXAMPLES, History, WeakLabel
from chronotext._model.lexicon import Lexicon
from chronotext._model.model import Model
from chronotext._utils.arrays import Ints
from chronotext._utils.messages import option
from chronotext._utils.progress import note, task
from chronotext._version import __version__

_WEAK_LABELS_KEPT = 5
_MIN_WEAK_LABEL_SHARE = 0.005  # of the tested documents; rarer labels are weak as a rule
# Set by hand: the corpora on which a pretrained model is worth a mention.
_FEW_DOCUMENTS, _SHORT_TEXT, _MAX_SCORE_TO_GAIN = 20_000, 200, 0.9


def train_model(corpus: Corpus, config: TrainConfig) -> Model:
    """Choose the method's settings by back-test, forecast, calibrate, and fit on everything."""
    corpus = drop_zero_weights(corpus)
    backtester = Backtester(config.make_dataset(corpus), config)
    model = fit_model(
        backtester,
        read_options=corpus.read_options,
        lexicon=Lexicon.fit(backtester.dataset),
        fingerprints=row_fingerprints(corpus)[corpus.labelled],
        texts=text_fingerprints(backtester.dataset),
    )
    _suggest_pretrained(model, backtester.dataset)
    return model


def fit_for_analysis(backtester: Backtester) -> Model:
    """Return the model that `train_model` would, without what only its file needs."""
    none = np.zeros(0, np.int64)
    return fit_model(backtester, ReadOptions(), Lexicon.fit(backtester.dataset), none, none)


def fit_model(
    backtester: Backtester,
    read_options: ReadOptions,
    lexicon: Lexicon,
    fingerprints: Ints,
    texts: Ints,
) -> Model:
    """Tune and fit on the whole dataset. All else comes from the out-of-time predictions.

    `fingerprints` and `texts` are the hashes of the dataset's rows and of their texts.
    """
    dataset, labels = backtester.dataset, backtester.dataset.labels
    stopped, metric = stopped_labels(dataset), backtester.context.metric
    method = backtester.tune()
    folds = backtester.out_of_time(method)
    rule = backtester.best_rule(method, backtester.forecast_splits)
    prior = recent_prior(labels, dataset.days)

    def fit_on_all() -> Scorer:
        with task(f"Training on {len(dataset):,} documents"):
            return backtester.fit(method, dataset, backtester.context).compact()

    def measure() -> tuple[Calibration, ReferenceStats, History]:
        calibration = Calibration.fit(folds, rule, labels.multi_label, metric)
        if folds:
            reference = ReferenceStats.fit(folds, rule, calibration, labels.names, metric)
        else:
            reference = ReferenceStats.untested(prior)
        return calibration, reference, _history(method, backtester, reference, stopped)

    measured, scorer = backtester.side_by_side([method], [measure, fit_on_all])
    calibration, reference, history = measured
    levels = None
    if hierarchy := backtester.config.hierarchy:
        levels = Levels.fit(hierarchy, labels.names, folds, rule, calibration, metric)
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
        text_fingerprints=np.unique(texts),
        history=history,
        config=backtester.config,
        read_options=read_options,
        levels=levels,
    )


def _history(
    method: Method, backtester: Backtester, reference: ReferenceStats, stopped: list[str]
) -> History:
    folds = backtester.out_of_time(method)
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
        majority_score=_majority_score(folds, backtester.context.metric) if folds else None,
        routable_share=reference.routable_share,
        hit_rate_at_5=_hit_rate(folds, backtester.context.metric),
        weakest_labels=_weakest_labels(folds, labels.names) if folds else [],
        stopped_labels=stopped,
        repeat_with=_repeat_with(method, backtester.config),
    )


def _repeat_with(method: Method, config: TrainConfig) -> dict[str, Any]:
    """Return the options that fit `method` again, if the machine's speed had a say in it."""
    if not config.pretrained and config.method != "pretrained":
        return {}
    while name_of(method) in ("meta", "unlabelled"):  # Their own options add these again.
        method = method.base  # type: ignore[attr-defined]
    return {"method": name_of(method), "settings": changed_settings(method)}


def _suggest_pretrained(model: Model, dataset: Dataset) -> None:
    """Mention `pretrained` after `auto` on few, short texts that leave room to gain."""
    config, forecast = model.config, model.history.forecast
    if config.method != "auto" or config.pretrained or config.encoder:
        return
    if forecast is None or forecast.score > _MAX_SCORE_TO_GAIN or len(dataset) > _FEW_DOCUMENTS:
        return
    if len(dataset.tokens.ids) <= _SHORT_TEXT * len(dataset):
        note(
            f"On few, short texts like these, {option('pretrained', True)} often scores a few "
            "points more. It downloads a model, and takes minutes."
        )


def _majority_score(folds: list[OutOfTimePredictions], metric: str) -> float:
    """Return the back-test's score for always giving the label that was commonest lately."""
    scores = []
    for fold in folds:
        ids = np.full(len(fold), fold.prior.argmax(), np.int32)
        ranking = np.tile(top_columns(fold.prior[None], MAX_RANK), (len(fold), 1))
        majority = replace(
            fold.predicted, indptr=np.arange(len(fold) + 1), ids=ids, ranking=ranking
        )
        scores.append(replace(fold, predicted=majority).score(metric))
    return float(recency_weights(len(folds)) @ np.nan_to_num(scores))


def _hit_rate(folds: list[OutOfTimePredictions], metric: str) -> float | None:
    """Return the back-test's hit rate at 5, if the model ranks as the back-test did."""
    if not folds or len(folds[-1].prior) <= 5:
        return None
    if metric not in RANKING_METRICS and folds[-1].shortlist is None:
        return None
    return float(recency_weights(len(folds)) @ [fold.score("hit_rate_at_5") for fold in folds])


def _weakest_labels(folds: list[OutOfTimePredictions], names: tuple[str, ...]) -> list[WeakLabel]:
    """Return the labels with the lowest F1, from the worse half of the well-tested ones."""
    truth = Labels.concatenate([fold.truth for fold in folds]).reindex(names)
    predicted = Labels.concatenate([fold.predicted for fold in folds]).reindex(names)
    counts = ConfusionCounts.from_labels(truth, predicted)
    support, f1 = counts.support[0], counts.f1[0]
    tested = np.flatnonzero(support >= max(MIN_EXAMPLES, _MIN_WEAK_LABEL_SHARE * len(truth)))
    weakest = tested[np.argsort(f1[tested], kind="stable")][: (len(tested) + 1) // 2]
    return [
        WeakLabel(names[label], int(support[label]), float(f1[label]))
        for label in weakest[:_WEAK_LABELS_KEPT]
    ]
