"""A model and newly labelled rows give a new model. The old one is never changed."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import date_of
from chronotext._data.label_map import LabelMap
from chronotext._data.periods import approximate_time
from chronotext._data.splits import MIN_TEST_SIZE, halving_fold
from chronotext._evaluation import constants
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import recent_prior
from chronotext._evaluation.forecast import Z_OF_INTERVAL, Forecast, forecast
from chronotext._evaluation.levels import Levels
from chronotext._evaluation.metrics import ConfusionCounts, jackknife_error
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.reference import ReferenceStats
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import first_copies
from chronotext._methods.base import FitContext
from chronotext._methods.registry import name_of
from chronotext._model.batch import Batch
from chronotext._model.history import Update, UpdateComparison
from chronotext._model.model import Model
from chronotext._utils.arrays import Floats, Ints, Mask, interpolate
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import task
from chronotext._version import __version__


def require_updatable(model: Model) -> None:
    if not model.method.can_update:
        raise ChronotextError(
            f"update: the method {name_of(model.method)} cannot learn from new documents alone. "
            f"Train again on everything, or set {option('method')} to auto, plain or layered."
        )


def update_model(
    old: Model,
    corpus: Corpus | None,
    label_map: LabelMap,
    hand_picked: bool = False,
    closed_labels: bool = False,
    force: bool = False,
) -> Model:
    """Rename and retire labels as `label_map` says, and then learn from `corpus`, if given."""
    require_updatable(old)
    changes = label_map.without(old.config.label_map)
    changes.warn_of_unknown_labels([*old.labels, *(corpus.label_sets.names if corpus else ())])
    record = Update(old.id, __version__, changes.renamed, changes.retired)
    model = _rename_labels(old, old.config.label_map.then(label_map))
    if corpus is not None:
        batch = Batch.prepare(model, corpus, hand_picked, closed_labels, force)
        with task(f"Learning from {len(batch.dataset):,} documents"):
            model, record = _learn(model, batch, record)
    elif model.labels == old.labels:
        raise ChronotextError("update: nothing would change. Name a file of labelled documents.")
    if len(model.labels) < 2:
        raise ChronotextError("update: only one label would be left. Keep two, or add a new one.")
    if hierarchy := model.config.hierarchy:
        known = set(old.labels)
        hierarchy.warn_of_missing([name for name in model.labels if name not in known], "update")
    history = replace(
        model.history,
        updates=[*old.history.updates, record],
        routable_share=model.reference.routable_share,
        hit_rate_at_5=None,
        weakest_labels=[],
        stopped_labels=[name for name in old.history.stopped_labels if name in model.labels],
    )
    return replace(
        model,
        scorer=model.scorer.compact(),
        history=history,
        label_encoder=model.label_encoder.fitting(model.labels),
    )


def update_weights(old: Model, dataset: Dataset, is_random: Mask) -> Model:
    """Learn from later rows as `update_model` does, but change only what decides the labels.

    This skips its checks, back-test and calibration, so that a replay can afford many rounds.
    """
    batch = Batch.unchecked(old, dataset, is_random)
    model = _with_new_labels(old, batch)
    if batch.why_no_forecast() is None:
        model = replace(model, prior=_refreshed_prior(model, batch))
    return _fit_batch(model, batch, _context(old))


def why_not_better(update: Update) -> str | None:
    """Return why an update fails the gate `only_if_better`, as a clause; or None if it passes."""
    if update.comparison is None:
        return (
            f"comparing the two models takes {constants.MIN_RANDOM_ROWS} new texts drawn at "
            f"random, and this batch has {update.random_rows}"
        )
    if update.comparison.difference <= 0:
        return "the new model is no better than the old one"
    return None


def _context(model: Model) -> FitContext:
    return FitContext(model.history.metric, model.history.seed, hierarchy=model.config.hierarchy)


def _rename_labels(model: Model, label_map: LabelMap) -> Model:
    renamed = [label_map.rename(name) for name in model.labels]
    names = tuple(dict.fromkeys(name for name in renamed if name is not None))
    if not names:
        raise ChronotextError(
            f"{option('retire')}: no label of the model would be left. Train a new one."
        )
    numbers = {name: number for number, name in enumerate(names)}
    targets = np.array([-1 if name is None else numbers[name] for name in renamed])
    config = replace(model.config, label_map=label_map)
    return replace(_merge_labels(model, targets, names), config=config)


def _merge_labels(model: Model, targets: Ints, names: tuple[str, ...]) -> Model:
    """Make label `i` into `names[targets[i]]`, or drop it where that is -1. Other names are new."""
    if names == model.labels:
        return model

    def merged(by_label: Floats) -> Floats:
        return np.bincount(targets + 1, by_label, len(names) + 1)[1:].astype(float)

    counts = merged(np.array([model.history.labels[name] for name in model.labels])).astype(int)
    return replace(
        model,
        scorer=model.method.merge_labels(model.scorer, targets, len(names)),
        labels=names,
        prior=_as_prior(merged(model.prior).clip(model.prior.min()), model),
        history=replace(model.history, labels=dict(zip(names, counts.tolist(), strict=True))),
        reference=model.reference.merge_labels(targets, len(names)),
    )


def _as_prior(shares: Floats, model: Model) -> Floats:
    return shares.clip(max=1) if model.history.multi_label else shares / shares.sum()


def _with_new_labels(old: Model, batch: Batch) -> Model:
    """Add the batch's new labels, each with its share of all the documents learned so far."""
    labels, known = batch.dataset.labels, len(old.labels)
    model = _merge_labels(old, np.arange(known), labels.names)
    shares = labels.counts() / (old.history.documents + len(labels))
    shares[:known] = 0
    return replace(model, prior=_as_prior(np.maximum(model.prior, shares), model))


def _learn(old: Model, batch: Batch, record: Update) -> tuple[Model, Update]:
    dataset, metric = batch.dataset, old.history.metric
    groups = batch.is_random.astype(int)
    counts = ConfusionCounts.from_labels(dataset.labels, batch.predicted, groups, 2)
    model, context = _with_new_labels(old, batch), _context(old)

    comparison, folds = _backtest(model, batch, context, known_labels=len(old.labels))
    why_not_refreshed = batch.why_no_forecast() or _why_too_good(model, folds)
    weight = 0.0
    if why_not_refreshed is None:
        weight = _refresh_weight(batch)
        model = _refresh(model, batch, folds, weight)

    lexicon = old.lexicon.extend(dataset, batch.may_forecast, weight)
    score_on_random = float(np.nan_to_num(counts.scores(metric)[1]))
    record = replace(
        record,
        source=Path(batch.source).name,
        documents=len(dataset),
        first_date=date_of(dataset.days[0]) if dataset.dated else None,
        last_date=date_of(dataset.days[-1]) if dataset.dated else None,
        old_score=float(np.nan_to_num(counts.score(metric))),
        random_rows=int(batch.is_random.sum()),
        old_score_on_random=score_on_random if batch.is_random.any() else None,
        refreshed=why_not_refreshed is None,
        why_not_refreshed=why_not_refreshed,
        new_labels=list(model.labels[len(old.labels) :]),
        new_words=len(lexicon.words) - len(old.lexicon.words),
        known_texts=int(batch.is_known_text.sum()),
        comparison=comparison,
    )
    model = replace(
        _fit_batch(model, batch, context),
        lexicon=lexicon,
        fingerprints=np.union1d(old.fingerprints, batch.fingerprints),
        text_fingerprints=np.union1d(old.text_fingerprints, batch.text_fingerprints),
    )
    return model, record


def _fit_batch(model: Model, batch: Batch, context: FitContext) -> Model:
    """Update the scorer, and count the batch's documents in the history."""
    dataset, history = batch.dataset, model.history
    added = zip(dataset.labels.names, dataset.labels.counts().tolist(), strict=True)
    ends = [history.first_date, history.last_date]
    if dataset.dated:
        ends += [date_of(dataset.days[0]), date_of(dataset.days[-1])]
    history = replace(
        history,
        documents=history.documents + len(dataset),
        labels={name: history.labels[name] + count for name, count in added},
        first_date=min(filter(None, ends), default=None),
        last_date=max(filter(None, ends), default=None),
    )
    keep_shares = not batch.shows_label_shares
    scorer = model.method.update(model.scorer, dataset, context, keep_label_shares=keep_shares)
    return replace(model, scorer=scorer, history=history)


def _refresh_weight(batch: Batch) -> float:
    """Return how much the batch counts beside all that was measured before."""
    size = int(batch.may_forecast.sum())
    return size / (size + constants.PRIOR_SAMPLE_SIZE)


def _refreshed_prior(model: Model, batch: Batch) -> Floats:
    sample = batch.dataset.take(batch.may_forecast)
    return interpolate(
        model.prior, recent_prior(sample.labels, sample.days), _refresh_weight(batch)
    )


def _backtest(
    model: Model, batch: Batch, context: FitContext, known_labels: int
) -> tuple[UpdateComparison | None, list[OutOfTimePredictions]]:
    """Hold out the newer half of the random rows, and update a twin of the model on the rest.

    Return the two models' comparison on that half, and the out-of-time folds for a forecast.
    """
    dataset, random_rows = batch.dataset, np.flatnonzero(batch.is_random)
    if len(random_rows) < constants.MIN_RANDOM_ROWS:
        return None, []
    fold, by_date = halving_fold(dataset.days, random_rows, first_copies(dataset))
    held_out = np.zeros(len(dataset), np.bool_)
    held_out[fold.test] = True
    train = dataset.take(fold.train)
    twin = model
    if len(train):
        twin = replace(model, scorer=model.method.update(model.scorer, train, context))
    max_size = min(constants.MAX_UPDATE_TEST_ROWS, model.batch_size)

    newer = dataset.take(held_out).thin_to(max_size)
    comparison = _compare(model.test(newer), twin.test(newer), context.metric)

    tests = [(model, ~held_out), (twin if by_date else model, held_out)]
    # The old model's score on labels that it lacked says nothing of the new one.
    if by_date and (dataset.labels.ids >= known_labels).mean() > constants.MAX_NEW_LABEL_SHARE:
        tests = tests[1:]
    later = [(each, dataset.take(rows & batch.may_forecast)) for each, rows in tests]
    folds = [
        each.test(test.thin_to(max_size), keep_scores=True)
        for each, test in later
        if len(test) >= MIN_TEST_SIZE
    ]
    return comparison, folds


def _compare(old: OutOfTimePredictions, new: OutOfTimePredictions, metric: str) -> UpdateComparison:
    old_counts, new_counts = old.interleaved_counts(), new.interleaved_counts()
    old_score, new_score = np.nan_to_num([old_counts.score(metric), new_counts.score(metric)])
    replicates = new_counts.leave_one_out().scores(metric) - old_counts.leave_one_out().scores(
        metric
    )
    difference = float(new_score - old_score)
    margin = Z_OF_INTERVAL * max(jackknife_error(replicates), 1 / len(old))
    return UpdateComparison(
        documents=len(old),
        old_score=float(old_score),
        new_score=float(new_score),
        difference=difference,
        low=difference - margin,
        high=difference + margin,
    )


def _why_too_good(model: Model, folds: list[OutOfTimePredictions]) -> str | None:
    """Catch edited copies of learned texts, which no fingerprint shows, by their score."""
    if not folds:
        return "too few of the newest rows were drawn at random"
    expected = model.history.forecast
    if expected is None:
        return None
    score, size = folds[0].score(expected.metric), len(folds[0])
    youngest = expected.by_age[0] if expected.by_age else expected
    noise = Z_OF_INTERVAL * math.sqrt(youngest.score * (1 - youngest.score) / size)
    few_errors = 1 - score < constants.TOO_GOOD_ERROR_RATIO * (1 - youngest.score)
    if few_errors and score > youngest.high + noise:
        return (
            f"the model scores {score:.3f} on the batch, so far above its forecast that the rows "
            "look like copies of learned ones"
        )
    return None


def _refresh(model: Model, batch: Batch, folds: list[OutOfTimePredictions], weight: float) -> Model:
    """Move all that was measured `weight` of the way towards what the batch's folds show."""
    sample, history = batch.dataset.take(batch.may_forecast), model.history
    refitted = Calibration.fit(
        folds, model.rule, history.multi_label, history.metric, model.calibration.knot
    )
    calibration = model.calibration.interpolate(refitted, weight)
    reference = ReferenceStats.fit(folds, model.rule, calibration, model.labels, history.metric)
    days = int(sample.days[-1]) - int(sample.days[0])
    horizon = approximate_time(days + 1) if days else "batch like this one"
    expected = forecast(folds, history.metric, horizon)
    if history.forecast is not None:
        expected = _combine(history.forecast, expected, len(sample), days, weight)
    levels = model.levels
    if (hierarchy := model.config.hierarchy) and weight >= constants.MIN_WEIGHT_FOR_LEVELS:
        levels = Levels.fit(hierarchy, model.labels, folds, model.rule, calibration, history.metric)
    return replace(
        model,
        levels=levels,
        prior=_refreshed_prior(model, batch),
        calibration=calibration,
        reference=model.reference.interpolate(reference, weight),
        history=replace(history, forecast=expected, why_no_forecast=None),
    )


def _combine(old: Forecast, new: Forecast, size: int, days: int, weight: float) -> Forecast:
    """Move the old forecast towards the batch's, each weighted by the inverse of its variance.

    The horizon stays. A short batch tests a young model, so it is set against the old forecast for
    that age.
    """
    same_age = next((age.score for age in old.by_age if days <= age.days), old.score)
    surprise = new.score - same_age
    new_variance = max(new.score * (1 - new.score), 0.01) / size + constants.PRIOR_DEVIATION**2
    # An old forecast that the batch contradicts was less sure than it claimed.
    old_variance = max((old.margin / Z_OF_INTERVAL) ** 2, surprise**2 - new_variance)
    change = surprise * old_variance / (old_variance + new_variance)
    return old.moved(change, float(interpolate(old.margin, new.margin, weight)))
