"""The rolling-origin back-test, beside what a random split would have claimed."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._base.results import Result, Section, Table
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.days import date_of
from chronotext._corpus.labels import Labels
from chronotext._corpus.periods import advise_period
from chronotext._corpus.places import listed
from chronotext._execution.executor import spread
from chronotext._execution.progress import note
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method
from chronotext._methods.registry import describe_method
from chronotext._methods.training import fit_predictor, why_no_folds
from chronotext._model.plan import Plan
from chronotext._studies.breakdown import (
    LabelScores,
    PeriodScores,
    Scores,
    by_label,
    by_period,
    label_table,
    period_table,
    scores_of,
    unseen_sentences,
)
from chronotext._validation.folds import FEWEST_TO_TRAIN, Fold
from chronotext._validation.forecast import Forecast, forecast
from chronotext._validation.metrics import METRICS, Tally


@dataclass(frozen=True)
class FoldScores(Scores):
    score: float
    chosen: str
    train_documents: int
    train_start: datetime.date
    train_end: datetime.date
    test_documents: int
    test_start: datetime.date
    test_end: datetime.date


@dataclass(frozen=True, repr=False)
class Backtest(Result):
    method: str
    metric: str
    forecast: Forecast
    random_split_score: float
    duplicate_share: float  # of the test documents, those whose text their fold trained on
    folds: list[FoldScores]
    periods: list[PeriodScores]
    labels: list[LabelScores]
    unseen_labels: list[str]

    def records(self) -> Sequence[object]:
        return self.folds

    def sections(self) -> list[Section]:
        excess = 100 * (self.random_split_score - self.forecast.score)
        rows = [
            (
                f.train_end,
                f.train_documents,
                f"{f.test_start} to {f.test_end}",
                f.test_documents,
                f.score,
            )
            for f in self.folds
        ]
        columns = "trained until", "documents", "tested on", "documents", METRICS[self.metric]
        return [
            *self.forecast.sections(),
            f"A random split would have claimed {self.random_split_score:.3f}: "
            f"{abs(excess):.1f} points {'more' if excess >= 0 else 'less'}.",
            f"{self.duplicate_share:.1%} of the test documents are duplicates of earlier ones.",
            *unseen_sentences(self.unseen_labels),
            Table(f"Folds of {self.method}", columns, rows),
            period_table(self.periods),
            label_table(self.labels),
        ]


@dataclass(frozen=True, eq=False)
class Tested:
    chosen: str
    truth: Labels
    predicted: Labels

    @property
    def tally(self) -> Tally:
        return Tally.of(self.truth, self.predicted)


def fit_and_test(method: Method, past: Examples, future: Examples, context: Context) -> Tested:
    """Every choice is made inside `past`."""
    predictor = fit_predictor(method, past, context)
    truth = future.labels.numbered_like(predictor.names)
    return Tested(describe_method(predictor.method), truth, predictor.labels(future.documents))


def random_split_score(method: Method, examples: Examples, context: Context) -> float:
    return _test_at_random(method, examples, context).tally.score(context.metric)


def _test_at_random(method: Method, examples: Examples, context: Context) -> Tested:
    """As someone blind to time would: the dates are dealt out anew, so no method can use them."""
    order = np.random.default_rng(context.seed).permutation(len(examples))
    documents = examples.documents.take(order).redated(examples.days)
    shuffled = Examples(documents, examples.labels.take(order))
    held = np.arange(len(examples)) % 5 == 4
    return fit_and_test(method, shuffled.take(~held), shuffled.take(held), context)


def rolling_backtest(corpus: Corpus, plan: Plan, most_folds: int) -> Backtest:
    examples, context = plan.set_up(corpus)
    method = plan.make_method()
    folds, horizon = _folds(examples, context, most_folds, corpus.source)
    splits = [(examples.take(fold.train), examples.take(fold.test)) for fold in folds]
    for past, _ in splits:
        method.check(past, context)
    jobs = [partial(fit_and_test, method, *split, context) for split in splits]
    jobs.append(partial(_test_at_random, method, examples, context))
    *tests, at_random = spread(call, jobs, "Back-testing")

    predicted = Labels.concatenate([test.predicted for test in tests])
    truth = Labels.concatenate([test.truth for test in tests]).numbered_like(predicted.names)
    days = np.concatenate([future.days for _, future in splits])
    unseen = (name for test in tests for name in test.truth.names[len(test.predicted.names) :])
    return Backtest(
        method=plan.method,
        metric=context.metric,
        forecast=forecast(
            [(test.truth, test.predicted) for test in tests], context.metric, horizon
        ),
        random_split_score=at_random.tally.score(context.metric),
        duplicate_share=sum(_duplicates(*split) for split in splits) / len(days),
        folds=[
            _row(*split, test, context.metric) for split, test in zip(splits, tests, strict=True)
        ],
        periods=by_period(truth, predicted, days, context.periods),
        labels=by_label(truth, predicted),
        unseen_labels=list(dict.fromkeys(unseen)),
    )


def _folds(examples: Examples, context: Context, most: int, source: str) -> tuple[list[Fold], str]:
    """Each tests a horizon; or a period, if the user named periods and no horizon."""
    days, horizon = examples.days, context.horizon
    if examples.dated and context.periods and not (horizon.time or horizon.documents):
        return _folds_by_period(examples, context, most, source)
    if not (folds := horizon.folds(days, most) if examples.dated else []):
        raise ChronotextError(f"{source}: cannot be back-tested, as {why_no_folds(examples)}.")
    return folds, horizon.describe(days)


def _folds_by_period(
    examples: Examples, context: Context, most: int, source: str
) -> tuple[list[Fold], str]:
    days = examples.days
    asked = context.periods.divide(days)
    periods = asked.merging_thin(days)
    cuts = np.searchsorted(days, periods.edges).tolist()
    folds = [context.horizon.fold(days, slice(*cuts[i : i + 2])) for i in range(1, len(periods))]
    if not (folds := [fold for fold in folds if fold.train.stop >= FEWEST_TO_TRAIN][-most:]):
        raise ChronotextError(
            f"{source}: a back-test needs two periods, with any gap between them. "
            + advise_period(days, 3)
        )
    tested = asked.of(days[folds[0].test.start :][:1])[0]
    if thin := [asked.names[index] for index in asked.thin(days) if index >= tested]:
        note(f"Too few documents, so merged with a neighbour: {listed(thin)}.")
    typical = int(np.median([fold.test.stop - fold.test.start for fold in folds]))
    return folds, f"period (about {typical:,} documents)"


def _duplicates(past: Examples, future: Examples) -> int:
    return int(future.documents.texts.is_in(past.documents.texts.implode()).sum())


def _row(past: Examples, future: Examples, test: Tested, metric: str) -> FoldScores:
    scores = scores_of(test.tally)
    return FoldScores(
        **scores,
        score=scores[metric],
        chosen=test.chosen,
        train_documents=len(past),
        train_start=date_of(past.days[0]),
        train_end=date_of(past.days[-1]),
        test_documents=len(future),
        test_start=date_of(future.days[0]),
        test_end=date_of(future.days[-1]),
    )
