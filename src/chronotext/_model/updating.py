"""A model and newly labelled rows give a new model. The old one is never changed."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from chronotext._base.arrays import Flags, Ints
from chronotext._base.errors import ChronotextError
from chronotext._base.results import Result, Section
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.days import date_of
from chronotext._corpus.periods import approximate_time
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context
from chronotext._methods.updating import Updated, regroup, regrouped, towards, update, updater_of
from chronotext._model.batch import Batch
from chronotext._model.model import Model
from chronotext._model.preparation import Preparation
from chronotext._model.records.baseline import Baseline
from chronotext._model.records.history import History, Update
from chronotext._validation.forecast import Forecast, forecast
from chronotext._validation.metrics import Tally
from chronotext._version import __version__

_ERRORS_IN_A_MARGIN = 1.645  # of a 90 % interval


@dataclass(frozen=True, repr=False)
class UpdateReport(Update, Result):
    id: str
    metric: str
    forecast: Forecast | None

    def sections(self) -> list[Section]:
        forecast = self.forecast.sections() if self.forecast and self.documents else []
        return [*self.sentences(self.metric), *forecast, f"Model {self.id}, from {self.parent}."]


def report_update(model: Model) -> UpdateReport:
    history = model.history
    last = vars(history.updates[-1])
    return UpdateReport(**last, id=model.id, metric=history.metric, forecast=history.forecast)


def update_model(
    old: Model, corpus: Corpus | None, changes: Preparation, hand_picked: bool = False
) -> Model:
    """Of `changes`, only the renamed and the retired labels count. They need no `corpus`."""
    updater_of(old.predictor.method)
    preparation = old.preparation.followed_by(changes)
    news = changes.since(old.preparation)
    news.warn_of_strangers([*old.predictor.names, *(corpus.label_sets.names if corpus else ())])
    record = Update.of_labels(old.id, __version__, news.label_map, news.retire)
    model = _relabelled(old, preparation)
    if corpus is not None:
        model, record = _taught(
            model, Batch.of(corpus, preparation, model.seen), hand_picked, record
        )
    elif model.predictor.names == old.predictor.names:
        raise ChronotextError("update: nothing would change. Name a file of labelled documents.")
    else:
        model = replace(
            model, predictor=replace(model.predictor, scorer=model.predictor.scorer.compact())
        )
    if len(model.predictor.names) < 2:
        raise ChronotextError("update: only one label would be left. Keep two, or add a new one.")
    history = replace(model.history, updates=[*old.history.updates, record])
    return replace(model, history=history, coding=model.coding.fitting(model.predictor.names))


def _relabelled(model: Model, preparation: Preparation) -> Model:
    renamed = [preparation.rename(name) for name in model.predictor.names]
    names = tuple(dict.fromkeys(name for name in renamed if name is not None))
    if not names:
        raise ChronotextError("--retire: no label of the model would be left. Train a new one.")
    targets = np.array([-1 if name is None else names.index(name) for name in renamed])
    return replace(_regrouped(model, targets, names), preparation=preparation)


def _regrouped(model: Model, targets: Ints, names: tuple[str, ...]) -> Model:
    if names == model.predictor.names:
        return model
    old_counts = np.array([model.history.labels[name] for name in model.predictor.names])
    counts = regrouped(old_counts, targets, len(names)).astype(int).tolist()
    shares = regrouped(model.baseline.shares, targets, len(names)).clip(max=1)
    return replace(
        model,
        predictor=regroup(model.predictor, targets, names),
        history=replace(model.history, labels=dict(zip(names, counts, strict=True))),
        baseline=replace(model.baseline, shares=shares),
    )


def _taught(model: Model, batch: Batch, hand_picked: bool, record: Update) -> tuple[Model, Update]:
    known, history = model.predictor.names, model.history
    examples = batch.examples_for(known, history.multi_label)
    names = examples.labels.names
    fair = np.zeros(len(examples), np.bool_) if hand_picked else batch.fair(examples, len(known))
    predicted = model.predictor.labels(examples.documents)
    tally = Tally.of(examples.labels, predicted, fair.astype(int), 2)

    model = _regrouped(model, np.arange(len(known)), names)
    updated = update(model.predictor, examples, fair, Context(history.metric, history.seed))
    lexicon = model.lexicon.grown(examples.documents, fair, updated.say)
    record = replace(
        record,
        source=Path(batch.corpus.source).name,
        documents=len(examples),
        first_date=date_of(examples.days[0]) if examples.dated else None,
        last_date=date_of(examples.days[-1]) if examples.dated else None,
        old_score=float(np.nan_to_num(tally.score(history.metric))),
        random_rows=int(fair.sum()),
        old_score_on_random=float(np.nan_to_num(tally.scores(history.metric)[1]))
        if fair.any()
        else None,
        refreshed=bool(updated.outcomes),
        new_labels=list(names[len(known) :]),
        new_words=len(lexicon.words) - len(model.lexicon.words),
    )
    later = Baseline.of(updated.predictor, updated.outcomes)
    return replace(
        model,
        predictor=updated.predictor,
        history=_continued(
            model.history, record, examples, _forecast(history, updated, examples, fair)
        ),
        baseline=model.baseline.followed_by(later, updated.say),
        lexicon=lexicon,
        seen=np.union1d(model.seen, batch.fingerprints),
    ), record


def _continued(
    history: History, record: Update, examples: Examples, expected: Forecast | None
) -> History:
    added = zip(examples.labels.names, examples.labels.counts().tolist(), strict=True)
    dates = [
        *filter(None, (history.first_date, history.last_date, record.first_date, record.last_date))
    ]
    return replace(
        history,
        documents=history.documents + len(examples),
        labels={name: history.labels[name] + count for name, count in added},
        first_date=min(dates, default=None),
        last_date=max(dates, default=None),
        forecast=expected,
        why_no_forecast=None if expected else history.why_no_forecast,
    )


def _forecast(
    history: History, updated: Updated, examples: Examples, fair: Flags
) -> Forecast | None:
    """The batch's back-test and the old forecast, each trusted as far as it is precise."""
    if not updated.outcomes:
        return history.forecast
    days = int(examples.days[-1]) - int(examples.days[0])
    horizon = approximate_time(days + 1) if days else "batch like this one"
    folds = [(each.truth, each.predicted(updated.predictor.rule)) for each in updated.outcomes]
    new, old = forecast(folds, history.metric, horizon), history.forecast
    if old is None:
        return new
    doubt = ((old.high - old.low) / 2 / _ERRORS_IN_A_MARGIN) ** 2
    luck = max(new.score * (1 - new.score), 0.01) / fair.sum()
    # An old forecast that the batch contradicts was less sure than it claimed.
    doubt = max(doubt, (new.score - old.score) ** 2 - luck)
    score = towards(old.score, new.score, doubt / (doubt + luck))
    margin = towards(old.high - old.low, new.high - new.low, updated.say) / 2
    low, middle, high = np.clip([score - margin, score, score + margin], 0, 1).tolist()
    return Forecast(history.metric, middle, low, high, horizon)
