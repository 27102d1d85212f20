"""The back-test: folds, fits, and the out-of-time predictions that every figure comes from."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from chronotext._data.periods import Duration
from chronotext._data.splits import random_folds, rolling_folds
from chronotext._distributed.executor import distribute
from chronotext._evaluation import constants
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.forecast import Forecast, forecast, shrink, with_ages, with_copies
from chronotext._evaluation.predictions import (
    OutOfTimePredictions,
    newest_folds,
    recency_weights,
)
from chronotext._evaluation.ranking import RANKING_METRICS
from chronotext._evaluation.significance import paired_gain
from chronotext._features.blocks import count_blocks, preprocess
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import first_copies
from chronotext._methods.base import AnyMethod, FitContext, Method, Scorer, Split
from chronotext._methods.linear import LinearMethod
from chronotext._methods.registry import describe_change, describe_method
from chronotext._methods.shortlist import has_many_labels
from chronotext._model.config import TrainConfig
from chronotext._model.data_checks import refuse_unused_weights
from chronotext._model.history import Trial
from chronotext._utils.arrays import Floats, Ints, Mask, Rows
from chronotext._utils.memory import release_memory
from chronotext._utils.parallel import parallel_map
from chronotext._utils.progress import task

_MAX_DOCUMENTS_SIDE_BY_SIDE = 100_000


class _Fitted(NamedTuple):
    predictions: OutOfTimePredictions
    rule_scores: Floats  # the score of each of the method's decision rules


class Backtester:
    """Replays a dataset's history, and fits each method at most once on each fold.

    The folds are rolling-origin ones. With a validation set in the `context`, that is the only
    fold. Where the dates allow none, a random fold serves to tune and calibrate, not to forecast.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: TrainConfig,
        method: Method | None = None,
        context: FitContext | None = None,
        final_dataset: Dataset | None = None,
    ) -> None:
        """By default the method and the context are those of `config`.

        `final_dataset` is what the final model learns, if it has more rows than any fold may use.
        """
        self.config, self.method = config, method or config.make_method()
        self.context = context or config.fit_context(dataset.labels.multi_label)
        refuse_unused_weights(self.method, dataset)
        self.dataset = self._with_known_labels(dataset)
        self.final_dataset = self.dataset
        if final_dataset is not None and final_dataset is not dataset:
            self.final_dataset = self._with_known_labels(final_dataset)
        self.splits = self._splits_by_date()
        self.by_date = bool(self.splits)
        if not self.by_date:
            self.splits = [self._split(f.train, f.test) for f in random_folds(self.first_copies)]
        self._all_splits, self.is_sample = self.splits, False
        self.trials: list[Trial] = []
        self.optimism = 0.0  # what choosing on these folds has added to the winner's score
        self._fitted: dict[Hashable, _Fitted] = {}

    # Fitting and predicting

    def fit(self, method: Method, train: Dataset, context: FitContext) -> Scorer:
        """Fit a method in this process. A subclass fits on a cluster."""
        return method.fit(train, context.for_labels(train.labels.names))

    def side_by_side(
        self, methods: Sequence[Method], jobs: Sequence[Callable[[], Any]]
    ) -> list[Any]:
        """Run jobs that fit these methods: at once if they can, as one fit leaves threads idle."""
        linear = [method for method in methods if isinstance(method, LinearMethod)]
        if len(jobs) < 2 or len(linear) < len(methods) or not self._has_room_for_several_fits():
            return [job() for job in jobs]
        for features in dict.fromkeys(method.features for method in linear):
            count_blocks(self.dataset.store, features)
        release_memory()  # Each thread has a heap of its own, and reuses no other.
        return parallel_map(lambda job: job(), jobs)

    def predict(self, method: Method, split: Split) -> OutOfTimePredictions:
        """Return the method's predictions on a fold, with their scores."""
        return self._run(method, [split])[0].predictions

    def best_rule(self, method: Method, splits: Sequence[Split]) -> DecisionRule:
        """Return the method's first decision rule, unless the folds prefer another."""
        rules = method.decision_rules(self.dataset.labels)
        if len(rules) == 1 or not splits:
            return rules[0]
        scores = [fitted.rule_scores for fitted in self._run(method, splits)]
        means = np.average(scores, axis=0, weights=recency_weights(len(splits)))
        means[0] += constants.FIRST_RULE_LEAD / sum(len(split.test) for split in splits)
        return rules[int(np.argmax(means.round(9)))]

    def out_of_time(self, method: Method) -> list[OutOfTimePredictions]:
        """Return the predictions behind the forecast. Each fold gets the others' best rule."""
        splits = self.forecast_splits
        return [
            fitted.predictions.with_rule(self.best_rule(method, splits[:i] + splits[i + 1 :]))
            for i, fitted in enumerate(self._run(method, splits))
        ]

    def forecast(self, method: Method) -> Forecast | None:
        """Forecast the method's score on what follows the dataset, if the dates allow."""
        if not self.by_date:
            return None
        horizon, splits = self.config.parse_horizon(), self.forecast_splits
        folds = self.out_of_time(method)
        shortfalls = np.log([len(self.final_dataset) / len(split.train) for split in splits])
        slope = constants.LEARNING_CURVE_SHARE * self._learning_curve_slope(method)
        expected = forecast(
            folds,
            self.context.metric,
            horizon.describe(self.dataset.days),
            optimism=self.optimism,
            learning_gains=slope * shortfalls,
        )
        expected = with_ages(expected, folds, gap_days=-(horizon.gap or Duration()).before(0))
        return with_copies(expected, folds, [self._is_copy(split) for split in splits])

    @cached_property
    def first_copies(self) -> Ints:
        """For each row of the dataset, the first one that has the same text, or nearly."""
        return first_copies(self.dataset)

    def _is_copy(self, split: Split) -> Mask:
        """Mark the fold's test documents whose text its training set has too, or nearly."""
        first_copy = np.empty(len(self.dataset.store.days), np.int64)
        first_copy[self.dataset.rows] = self.first_copies
        return np.asarray(first_copy[split.test.rows] < len(split.train))

    def _learning_curve_slope(self, method: Method) -> float:
        """Return the gain per unit of ln(documents), by halving the newest fold's training set.

        Only new texts count: halving also takes away the originals of copies.
        """
        whole = self.splits[-1]
        fresh = np.flatnonzero(~self._is_copy(whole))
        # A slow method has few folds, and is spared the extra fit.
        if len(self.splits) < constants.MIN_FORECAST_FOLDS or not len(fresh):
            return 0.0
        half = Split(whole.train.thin_to(len(whole.train) // 2), whole.test)
        rule, metric = self.best_rule(method, self.forecast_splits), self.context.metric
        with_all, with_half = (
            self.predict(method, split).with_rule(rule).take(fresh) for split in (whole, half)
        )
        gain, error = paired_gain([with_all], [with_half], metric)
        return max(shrink(gain, error), 0.0) / math.log(2)

    def test(self, later: Dataset, with_confidence: bool = False) -> OutOfTimePredictions:
        """Tune and fit on the whole dataset, and predict documents that had no part in either."""
        method, rule = self.tuned
        with task(f"Training on {len(self.dataset):,} documents"):
            scorer = self.fit(method, self.dataset, self.context)
        predictions = scorer.test(self.dataset, later, rule)
        if with_confidence:
            prior, multi_label = predictions.prior, self.dataset.labels.multi_label
            calibration = Calibration.fit(
                self.out_of_time(method), rule, multi_label, self.context.metric
            )
            names, parts = predictions.predicted.names, []
            for batch in scorer.batches(later, len(names)):
                scores = scorer.scores(batch)
                parts.append(calibration.predict(scores, rule, prior, names).confidence)
            predictions = replace(predictions, confidence=np.concatenate(parts))
        return replace(predictions, method=describe_method(method))

    def test_splits(
        self, splits: Sequence[Split], description: str, method: Method | None = None
    ) -> list[OutOfTimePredictions]:
        """Predict other splits with the tuned method and rule, so that only the data varies.

        No split may test a document of this back-tester's dataset. Splits with the same training
        rows share one fit. `method` is a variant to fit in place of the tuned one.
        """
        tuned, rule = self.tuned
        method, context = method or tuned, self.context
        positions: dict[bytes, list[int]] = {}
        for position, split in enumerate(splits):
            positions.setdefault(split.train.rows.tobytes(), []).append(position)

        def fit_and_test(group: list[Split]) -> list[OutOfTimePredictions]:
            train = self._with_known_labels(group[0].train)
            scorer = method.fit(train, context)
            return [scorer.test(train, split.test, rule) for split in group]

        if isinstance(method, LinearMethod):
            preprocess(self.dataset.store, method.features)
        groups = [[splits[position] for position in group] for group in positions.values()]
        results = distribute(
            fit_and_test, groups, description, threaded=isinstance(method, LinearMethod)
        )
        by_position = dict(zip(chain(*positions.values()), chain(*results), strict=True))
        return [by_position[position] for position in range(len(splits))]

    def nested(self, train: Dataset) -> "Backtester":
        """Return the back-tester of only these rows. Folds that both have are fitted once."""
        inner = Backtester(train, self.config, self.method, self.context)
        inner._fitted = self._fitted
        return inner

    # Model selection

    def tune(self) -> Method:
        """Return the method with every setting that it leaves to the back-test chosen."""
        self.method.validate(self.dataset, self.context)
        return self.method.tune(self)

    @cached_property
    def tuned(self) -> tuple[Method, DecisionRule]:
        """The tuned method and its best decision rule, chosen once."""
        method = self.tune()
        return method, self.best_rule(method, self.selection_splits)

    @property
    def selection_splits(self) -> list[Split]:
        return self._newest_splits(constants.SELECTION_DOCUMENTS, 1)

    @property
    def forecast_splits(self) -> list[Split]:
        return self._newest_splits(constants.FORECAST_DOCUMENTS, constants.MIN_FORECAST_FOLDS)

    def best(
        self, candidates: Sequence[AnyMethod], min_z: float = 1.0, min_gain: float = 0.0
    ) -> AnyMethod:
        """Return the first candidate, unless a later one gains over `min_z` standard errors.

        A challenger must first be ahead on the newest folds, and is then judged on all the
        forecast's folds, so that one lucky stretch cannot decide. The incumbent starts with a lead
        of `min_gain`, for what it is worth beyond the back-test.
        """
        incumbent, all_splits = candidates[0], self.forecast_splits
        if not all_splits:
            return incumbent
        for challenger in candidates[1:]:
            splits = self.selection_splits
            self._run_all(
                [(incumbent, split) for split in (splits if self.trials else all_splits)]
                + [(challenger, split) for split in splits]
            )
            if not self.trials:
                score = self.score(incumbent, all_splits)
                self.trials.append(Trial(describe_method(incumbent), len(all_splits), score))
            gain, error = self.gain(challenger, incumbent, splits)
            if gain > min_gain:
                splits = all_splits
                gain, error = self.gain(challenger, incumbent, splits)
            wins = gain - min_gain > min_z * error
            change, score = describe_change(incumbent, challenger), self.score(challenger, splits)
            self.trials.append(Trial(change, len(splits), score, gain, error, wins))
            if wins:
                incumbent = challenger
            # Whichever way a close call goes, noise has flattered the winner (Stein's lemma).
            self.optimism += error * NormalDist().pdf((gain - min_gain) / max(error, 1e-12) - min_z)
        return incumbent

    def score(self, method: Method, splits: Sequence[Split]) -> float:
        """Return the method's mean score on the folds, with the rule that suits them together."""
        scores = [fold.score(self.context.metric) for fold in self._with_best_rule(method, splits)]
        return float(recency_weights(len(splits)) @ np.nan_to_num(scores))

    def gain(
        self, challenger: Method, incumbent: Method, splits: Sequence[Split]
    ) -> tuple[float, float]:
        """Return the challenger's lead on the folds, and its standard error."""
        new, old = self._with_best_rule(challenger, splits), self._with_best_rule(incumbent, splits)
        return paired_gain(new, old, self.context.metric)

    def keep_newest_folds(self, count: int) -> None:
        """Use only this many of the folds from now on, as a slow method needs."""
        self.splits = self._all_splits[-count:]

    @contextmanager
    def sampling(self, share: float) -> Iterator[None]:
        """Train each fold on an evenly spread `share` of its documents, inside the block."""
        whole_splits = self.splits
        self.splits = [
            Split(train.thin_to(math.ceil(len(train) * share)), test) for train, test in self.splits
        ]
        try:
            yield
        finally:
            self.splits = whole_splits

    def _with_best_rule(
        self, method: Method, splits: Sequence[Split]
    ) -> list[OutOfTimePredictions]:
        rule = self.best_rule(method, splits)
        ranked = self.context.metric in RANKING_METRICS
        return [fitted.predictions.with_rule(rule, ranked) for fitted in self._run(method, splits)]

    def _run(self, method: Method, splits: Sequence[Split]) -> list[_Fitted]:
        """Fit and test the method on those of the folds where it has not been yet."""
        return self._run_all([(method, split) for split in splits])

    def _run_all(self, fits: Sequence[tuple[Method, Split]]) -> list[_Fitted]:
        keys = [(method, *(hash(part.rows.tobytes()) for part in split)) for method, split in fits]
        # The largest start first, so that the threads end at about the same time.
        by_size = sorted(zip(keys, fits, strict=True), key=lambda pair: -len(pair[1][1].train))
        missing = {key: fit for key, fit in by_size if key not in self._fitted}
        fitted = self.side_by_side(
            [method for method, _ in missing.values()],
            [partial(self._fit_and_test, *fit) for fit in missing.values()],
        )
        self._fitted.update(zip(missing, fitted, strict=True))
        return [self._fitted[key] for key in keys]

    def _with_known_labels(self, dataset: Dataset) -> Dataset:
        """Forget the labels that no row has, but keep or add those that the user has named."""
        dataset, hierarchy = dataset.drop_unused_labels(), self.context.hierarchy
        if not (named := dict(self.context.label_names)):
            return dataset
        if hierarchy:  # A catalogue names the upper levels too.
            paths = (hierarchy.path(label) or [] for label in (*dataset.labels.names, *named))
            upper = {node for path in paths for node in path[:-1]}
            named = {label: name for label, name in named.items() if label not in upper}
        names = tuple(dict.fromkeys([*dataset.labels.names, *named]))
        return dataset.with_labels(dataset.labels.reindex(names))

    def _has_room_for_several_fits(self) -> bool:
        """Return whether fits may run at once. Each holds its own features and weights."""
        is_small = len(self.dataset) <= _MAX_DOCUMENTS_SIDE_BY_SIDE
        return is_small and not has_many_labels(len(self.dataset.labels.names))

    def _fit_and_test(self, method: Method, split: Split) -> _Fitted:
        train, context = self._with_known_labels(split.train), self.context
        if context.unlabelled is not None:
            # The fold's own coming texts stand in for the user's, which lie further ahead.
            context = replace(context, unlabelled=split.test.thin_to(len(context.unlabelled)))
        rules, name = method.decision_rules(self.dataset.labels), describe_method(method)
        with task(f"Back-testing {name} on {len(train):,} documents"):
            scorer = self.fit(method, train, context)
            predictions = scorer.test(train, split.test, rules[0], keep_scores=True)
        rule_scores = predictions.score_rules(rules, context.metric)
        return _Fitted(replace(predictions, method=name), rule_scores)

    # Folds

    def max_test_size(self) -> int:
        """Return the size past which a fold's test documents are thinned, to bound memory."""
        width = self.method.scores_per_document(len(self.dataset.labels.names))
        return constants.MAX_FOLD_SCORES // width

    def _splits_by_date(self) -> list[Split]:
        if self.context.validation_set is not None:
            return [Split(self.dataset, self.context.validation_set)]
        horizon, max_folds = self.config.parse_horizon(), self.method.max_folds
        folds = rolling_folds(self.dataset.days, horizon, max_folds)
        return [self._split(fold.train, fold.test) for fold in folds]

    def _split(self, train: Rows, test: Rows) -> Split:
        return Split(
            self.dataset.take(train), self.dataset.take(test).thin_to(self.max_test_size())
        )

    def _newest_splits(self, documents: int, min_folds: int) -> list[Split]:
        sizes = [len(split.test) for split in self.splits]
        return self.splits[newest_folds(sizes, documents, min_folds)]
