"""A back-test inside the training data, on which methods can be tried and compared."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._execution.progress import task
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.registry import describe_change, describe_method
from chronotext._validation.decision import Rule, recent_prior
from chronotext._validation.folds import FEWEST_TO_TEST, FEWEST_TO_TRAIN
from chronotext._validation.metrics import jackknife_error
from chronotext._validation.outcome import Outcome, best_rule, recency_weights, score_rules

Candidate = TypeVar("Candidate", bound=Method)
Split = tuple[Examples, Examples]
Fit = Callable[[Method, Examples, Context], Scorer]  # in this process, or on a cluster

# Test documents that are enough to tell two candidates apart, and to make a forecast.
_ENOUGH_TO_CHOOSE, _ENOUGH_TO_FORECAST = 5000, 12_000
_FEWEST_FORECAST_FOLDS = 3
_MOST_SCORES = 8_000_000
_STRETCHES = 10


@dataclass(frozen=True)
class Trial:
    """How a candidate did on the newest `folds`, and its `gain` on the best before it."""

    method: str
    folds: int
    score: float
    gain: float | None
    noise: float | None
    kept: bool


def fit_here(method: Method, examples: Examples, context: Context) -> Scorer:
    return method.fit(examples, context)


class Trials:
    """Fits each method at most once on each fold."""

    def __init__(
        self, examples: Examples, context: Context, most_folds: int, fit: Fit = fit_here
    ) -> None:
        self.examples, self.context, self.fit = examples, context, fit
        splits = self._splits_by_date(most_folds)
        self.by_date = bool(splits)
        self.splits = splits or _split_regardless_of_date(examples)
        self.log: list[Trial] = []
        self.optimism = 0.0
        self.sampled = False  # whether the examples stand for many more
        self._runs: dict[tuple[Method, int], tuple[Outcome, Floats]] = {}

    @property
    def choosing_folds(self) -> range:
        return self._newest_folds(_ENOUGH_TO_CHOOSE, 1)

    @property
    def forecast_folds(self) -> range:
        return self._newest_folds(_ENOUGH_TO_FORECAST, _FEWEST_FORECAST_FOLDS)

    @contextmanager
    def on_sample(self, share: float) -> Iterator[None]:
        """Inside the block, each fold trains on a `share` of its past, spaced evenly by date."""
        whole = self.splits, self._runs, self.sampled
        thinned = [(evenly(past, math.ceil(len(past) * share)), new) for past, new in self.splits]
        self.splits, self._runs, self.sampled = thinned, {}, True
        try:
            yield
        finally:
            self.splits, self._runs, self.sampled = whole

    def outcome(self, method: Method, fold: int) -> Outcome:
        return self._run(method, fold)[0]

    def rule(self, method: Method, folds: Sequence[int]) -> Rule:
        """The decision rule that does best on `folds`."""
        rules = method.rules(self.examples.labels)
        return best_rule(rules, [self._run(method, fold)[1] for fold in folds if len(rules) > 1])

    def best(
        self, candidates: Sequence[Candidate], caution: float = 1.0, credit: float = 0.0
    ) -> Candidate:
        """The first candidate, unless a later one gains over `caution` times the noise.

        A challenger must first be ahead on the choosing folds, and is then judged on all the
        forecast's folds, so that one lucky or misleading stretch cannot decide. It starts with
        a lead of `credit`, for what it is worth beyond the back-test.
        """
        holder, folds = candidates[0], self.forecast_folds
        # That n documents show no harm only proves it to be under 3 / n.
        if credit * sum(len(self.splits[fold][1]) for fold in folds) < 3:
            credit = 0
        for challenger in candidates[1:] if self.splits else ():
            if not self.log:
                score = self.score(holder, folds)
                self.log.append(Trial(describe_method(holder), len(folds), score, None, None, True))
            tried = self.choosing_folds
            gain, noise = self.gain(challenger, holder, tried)
            if gain + credit > 0:
                tried = folds
                gain, noise = self.gain(challenger, holder, tried)
            kept, score = gain + credit > caution * noise, self.score(challenger, tried)
            change = describe_change(holder, challenger)
            self.log.append(Trial(change, len(tried), score, gain, noise, kept))
            if kept:
                holder = challenger
            # Whichever way a close call goes, luck has flattered the winner (Stein's lemma).
            closeness = NormalDist().pdf((gain + credit) / max(noise, 1e-12) - caution)
            self.optimism += noise * closeness
        return holder

    def score(self, method: Method, folds: range) -> float:
        return float(recency_weights(len(folds)) @ self._scores(method, folds))

    def gain(self, challenger: Method, holder: Method, folds: range) -> tuple[float, float]:
        """The difference in score, and its standard error: within the folds, or between them."""

        def replicates(method: Method, fold: int) -> Floats:
            tally = self.outcome(method, fold).tally(self.rule(method, folds), _STRETCHES)
            return tally.leaving_each_out().scores(self.context.metric)

        gains = self._scores(challenger, folds) - self._scores(holder, folds)
        within = [jackknife_error(replicates(challenger, f) - replicates(holder, f)) for f in folds]
        between = gains.std(ddof=1) if len(folds) > 1 else 0
        weights = recency_weights(len(folds))
        noise = max(np.linalg.norm(weights * within), np.linalg.norm(weights * between))
        return float(weights @ gains), float(noise)

    def _scores(self, method: Method, folds: range) -> Floats:
        """On each fold, with the rule that does best on them together."""
        rule = method.rules(self.examples.labels).index(self.rule(method, folds))
        return np.array([self._run(method, fold)[1][rule] for fold in folds])

    def _run(self, method: Method, fold: int) -> tuple[Outcome, Floats]:
        """The outcome, and the score of each of the method's rules on it."""
        if (method, fold) not in self._runs:
            past, future = self.splits[fold]
            with task(f"Back-testing {describe_method(method)}, fold {fold + 1}"):
                outcome = try_method(method, past, future, self.context, self.fit)
            rules = method.rules(self.examples.labels)
            self._runs[method, fold] = outcome, score_rules(outcome, rules, self.context.metric)
        return self._runs[method, fold]

    def _splits_by_date(self, most: int) -> list[Split]:
        examples = self.examples
        if self.context.development is not None:
            return [(examples, self.context.development)]
        folds = self.context.horizon.folds(examples.days, most) if examples.dated else []
        return [
            (examples.take(fold.train), _few_enough(examples.take(fold.test))) for fold in folds
        ]

    def _newest_folds(self, documents: int, fewest: int) -> range:
        sizes = np.cumsum([len(future) for _, future in reversed(self.splits)])
        count = max(int(np.searchsorted(sizes, documents)) + 1, fewest)
        return range(max(len(self.splits) - count, 0), len(self.splits))


def try_method(
    method: Method, past: Examples, future: Examples, context: Context, fit: Fit = fit_here
) -> Outcome:
    """Fit on `past` and score `future`."""
    past = past.narrowed()
    names = past.labels.names
    if context.unlabelled is not None:
        # The fold's own coming texts stand in for the user's, which lie further ahead.
        count = min(len(context.unlabelled), len(future))
        context = replace(context, unlabelled=evenly(future, count).documents)
    scores = fit(method, past, numbered_like(context, names)).scores(future.documents)
    prior = recent_prior(past.labels, past.days)
    return Outcome(names, prior, scores, future.labels.numbered_like(names))


def numbered_like(context: Context, names: tuple[str, ...]) -> Context:
    """`context`, with the development set's labels numbered as the method will number them."""
    if (development := context.development) is None:
        return context
    labels = development.labels.numbered_like(names)
    return replace(context, development=replace(development, labels=labels))


def _few_enough(future: Examples) -> Examples:
    """Evenly thinned, where documents x labels would take too much memory."""
    return evenly(future, min(_MOST_SCORES // len(future.labels.names), len(future)))


def evenly(examples: Examples, count: int) -> Examples:
    return examples.take(np.arange(count) * len(examples) // max(count, 1))


def _split_regardless_of_date(examples: Examples) -> list[Split]:
    """Good enough to choose a rule and to calibrate, but not to forecast."""
    held = np.random.default_rng(0).permutation(len(examples)) < len(examples) // 5
    if held.sum() < FEWEST_TO_TEST or (~held).sum() < FEWEST_TO_TRAIN:
        return []
    return [(examples.take(~held), _few_enough(examples.take(held)))]
