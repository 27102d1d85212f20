"""A model and newly labelled rows give a new model. The old one is never changed."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import date_of
from chronotext._data.label_map import LabelMap
from chronotext._data.periods import approximate_time
from chronotext._data.splits import halving_folds
from chronotext._evaluation import constants
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import recent_prior
from chronotext._evaluation.forecast import Z_OF_INTERVAL, Forecast, forecast
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.reference import ReferenceStats
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, batch_size
from chronotext._methods.registry import name_of
from chronotext._model.batch import Batch
from chronotext._model.history import History, Update
from chronotext._model.model import Model
from chronotext._utils.arrays import Floats, Ints, Mask, interpolate
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import task
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys
from chronotext._version import __version__


@json_keys("id", "metric", "forecast")
@dataclass(frozen=True, repr=False, kw_only=True)
class UpdateReport(Update, Result):
    """What an update changed. It has the attributes of an `Update`, and these.

    Attributes
    ----------
    id : str
        The new model's id.
    metric : str
        The metric of the scores.
    forecast : Forecast or None
        The new model's forecast.
    """

    id: str
    metric: str
    forecast: Forecast | None

    @classmethod
    def of(cls, model: Model) -> "UpdateReport":
        """Describe the model's latest update."""
        history = model.history
        latest = vars(history.updates[-1])
        return cls(**latest, id=model.id, metric=history.metric, forecast=history.forecast)

    def sections(self) -> list[Section]:
        forecast = self.forecast.sections() if self.forecast and self.documents else []
        return [*self.sentences(self.metric), *forecast, f"Model {self.id}, from {self.parent}."]


def require_updatable(model: Model) -> None:
    if not model.method.can_update:
        raise ChronotextError(
            f"update: the method {name_of(model.method)} cannot learn from new documents alone. "
            f"Train again on everything, or set {option('method')} to auto, plain or layered."
        )


def update_model(
    old: Model, corpus: Corpus | None, label_map: LabelMap, hand_picked: bool = False
) -> Model:
    """Rename and retire labels as `label_map` says, and then learn from `corpus`, if given."""
    require_updatable(old)
    changes = label_map.without(old.config.label_map)
    changes.warn_of_unknown_labels([*old.labels, *(corpus.label_sets.names if corpus else ())])
    record = Update(old.id, __version__, changes.renamed, changes.retired)
    model = _rename_labels(old, old.config.label_map.then(label_map))
    if corpus is not None:
        batch = Batch.of(corpus, model.config, model.fingerprints)
        model, record = _learn(model, batch, hand_picked, record)
    elif model.labels == old.labels:
        raise ChronotextError("update: nothing would change. Name a file of labelled documents.")
    if len(model.labels) < 2:
        raise ChronotextError("update: only one label would be left. Keep two, or add a new one.")
    return replace(
        model,
        scorer=model.scorer.compact(),
        history=replace(model.history, updates=[*old.history.updates, record]),
        label_encoder=model.label_encoder.fitting(model.labels),
    )


def _rename_labels(model: Model, label_map: LabelMap) -> Model:
    renamed = [label_map.rename(name) for name in model.labels]
    names = tuple(dict.fromkeys(name for name in renamed if name is not None))
    if not names:
        raise ChronotextError(
            f"{option('retire')}: no label of the model would be left. Train a new one."
        )
    targets = np.array([-1 if name is None else names.index(name) for name in renamed])
    config = replace(model.config, label_map=label_map)
    return replace(_merge_labels(model, targets, names), config=config)


def _merge_labels(model: Model, targets: Ints, names: tuple[str, ...]) -> Model:
    """Make label `i` into `names[targets[i]]`, or drop it where that is -1. Other names are new."""
    if names == model.labels:
        return model

    def merged(by_label: Floats) -> Floats:
        return np.bincount(targets + 1, by_label, len(names) + 1)[1:].astype(float)

    prior = merged(model.prior).clip(model.prior.min(), 1)
    if not model.history.multi_label:
        prior /= prior.sum()
    counts = merged(np.array([model.history.labels[name] for name in model.labels])).astype(int)
    shares = merged(model.reference.label_shares).clip(max=1)
    return replace(
        model,
        scorer=model.method.merge_labels(model.scorer, targets, len(names)),
        labels=names,
        prior=prior,
        history=replace(model.history, labels=dict(zip(names, counts.tolist(), strict=True))),
        reference=replace(model.reference, label_shares=shares),
    )


def _learn(old: Model, batch: Batch, hand_picked: bool, record: Update) -> tuple[Model, Update]:
    metric, known = old.history.metric, len(old.labels)
    dataset = batch.dataset(old.labels, old.history.multi_label)
    is_random = np.zeros(len(dataset), np.bool_)
    if not hand_picked:
        is_random = batch.is_random_sample(dataset, known)
    predicted = old.predict_labels(dataset)
    counts = ConfusionCounts.from_labels(dataset.labels, predicted, is_random.astype(int), 2)

    model = _merge_labels(old, np.arange(known), dataset.labels.names)
    context = FitContext(metric, old.history.seed)
    with task(f"Learning from {len(dataset):,} documents"):
        folds = _backtest_batch(model, dataset, is_random, context)
        model = replace(model, scorer=model.method.update(model.scorer, dataset, context))
    weight = 0.0
    if folds:
        weight = float(is_random.sum() / (is_random.sum() + constants.PRIOR_SAMPLE_SIZE))
        model = _refresh(model, dataset, is_random, folds, weight)

    lexicon = old.lexicon.extend(dataset, is_random, weight)
    score_on_random = float(np.nan_to_num(counts.scores(metric)[1]))
    record = replace(
        record,
        source=Path(batch.corpus.source).name,
        documents=len(dataset),
        first_date=date_of(dataset.days[0]) if dataset.dated else None,
        last_date=date_of(dataset.days[-1]) if dataset.dated else None,
        old_score=float(np.nan_to_num(counts.score(metric))),
        random_rows=int(is_random.sum()),
        old_score_on_random=score_on_random if is_random.any() else None,
        refreshed=bool(folds),
        new_labels=list(model.labels[known:]),
        new_words=len(lexicon.words) - len(old.lexicon.words),
    )
    model = replace(
        model,
        history=_extend_history(model.history, record, dataset),
        lexicon=lexicon,
        fingerprints=np.union1d(old.fingerprints, batch.fingerprints),
    )
    return model, record


def _backtest_batch(
    model: Model, dataset: Dataset, is_random: Mask, context: FitContext
) -> list[OutOfTimePredictions]:
    """Test the model on the older random rows, and after learning those on the newer."""
    if is_random.sum() < constants.MIN_RANDOM_ROWS:
        return []
    max_size = min(constants.MAX_UPDATE_TEST_ROWS, batch_size(len(model.labels)))
    folds = []
    for fold in halving_folds(dataset.days, np.flatnonzero(is_random)):
        train, test = dataset.take(fold.train), dataset.take(fold.test).thin_to(max_size)
        scorer = model.method.update(model.scorer, train, context) if len(train) else model.scorer
        folds.append(replace(model, scorer=scorer).test(test, keep_scores=True))
    return folds


def _refresh(
    model: Model,
    dataset: Dataset,
    is_random: Mask,
    folds: list[OutOfTimePredictions],
    weight: float,
) -> Model:
    """Move all that was measured `weight` of the way towards what the batch's folds show."""
    sample = dataset.take(is_random)
    refitted = Calibration.fit(folds, model.rule, model.history.multi_label)
    calibration = model.calibration.interpolate(refitted, weight)
    reference = ReferenceStats.fit(folds, model.rule, calibration, model.labels)
    days = int(dataset.days[-1]) - int(dataset.days[0])
    horizon = approximate_time(days + 1) if days else "batch like this one"
    expected = forecast(folds, model.history.metric, horizon)
    if model.history.forecast is not None:
        expected = _combine(model.history.forecast, expected, len(sample), weight)
    return replace(
        model,
        prior=interpolate(model.prior, recent_prior(sample.labels, sample.days), weight),
        calibration=calibration,
        reference=model.reference.interpolate(reference, weight),
        history=replace(model.history, forecast=expected, why_no_forecast=None),
    )


def _combine(old: Forecast, new: Forecast, sample_size: int, weight: float) -> Forecast:
    """Average the two forecasts, each weighted by the inverse of its variance."""
    old_variance = ((old.high - old.low) / 2 / Z_OF_INTERVAL) ** 2
    new_variance = max(new.score * (1 - new.score), 0.01) / sample_size
    # An old forecast that the batch contradicts was less sure than it claimed.
    old_variance = max(old_variance, (new.score - old.score) ** 2 - new_variance)
    score = interpolate(old.score, new.score, old_variance / (old_variance + new_variance))
    margin = interpolate(old.high - old.low, new.high - new.low, weight) / 2
    return Forecast.around(new.metric, float(score), float(margin), new.horizon)


def _extend_history(history: History, record: Update, dataset: Dataset) -> History:
    added = zip(dataset.labels.names, dataset.labels.counts().tolist(), strict=True)
    ends = history.first_date, history.last_date, record.first_date, record.last_date
    dates = [date for date in ends if date]
    return replace(
        history,
        documents=history.documents + len(dataset),
        labels={name: history.labels[name] + count for name, count in added},
        first_date=min(dates, default=None),
        last_date=max(dates, default=None),
    )
