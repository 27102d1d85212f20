"""Methods that add weighted evidence to a base method's scores: `meta`, `names` and `parents`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.predictions import recency_weights
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer, Search, WeightedTerms
from chronotext._methods.wrappers.base import Wrapper, merge_terms
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.serialisation import State, Stored


class Evidence(Stored, ABC):
    """A fitted source of score adjustments. Its fields are stored next to the base scorer."""

    base_key: ClassVar[str] = "base"  # the base scorer's key in the file

    @abstractmethod
    def add_to(
        self, scores: ScoreMatrix, documents: Dataset, weights: Sequence[float]
    ) -> Iterator[ScoreMatrix]:
        """Yield the documents' adjusted scores for each of the `weights`."""

    @abstractmethod
    def merge_labels(self, targets: Ints, label_count: int) -> Self:
        """Renumber the labels as `Method.merge_labels` does."""

    def update(self, dataset: Dataset, context: FitContext) -> Self:
        return self

    def compact(self) -> Self:
        return self

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        return [[] for _ in range(len(documents))]

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        return []


@dataclass(frozen=True, eq=False)
class Rescorer(Scorer):
    base: Scorer
    evidence: Evidence
    weight: float

    @property
    def shortlist_size(self) -> int | None:
        return self.base.shortlist_size

    def scores(self, documents: Dataset) -> ScoreMatrix:
        return next(self.evidence.add_to(self.base.scores(documents), documents, [self.weight]))

    def compact(self) -> "Rescorer":
        return Rescorer(self.base.compact(), self.evidence.compact(), self.weight)

    def state(self) -> State:
        return {self.evidence.base_key: self.base.state(), **self.evidence.state()}

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        both = (each.explain(documents, labels, count) for each in (self.base, self.evidence))
        return [merge_terms(pair, (1, self.weight), count) for pair in zip(*both, strict=True)]

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        both = self.base.top_terms(label, count), self.evidence.top_terms(label, count)
        return merge_terms(both, (1, self.weight), count)


@dataclass(frozen=True)
class Rescoring(Wrapper):
    """score = the base method's score + `weight` x the evidence."""

    default_weight: ClassVar[float]  # for data that allows no back-test
    candidate_weights: ClassVar[tuple[float, ...]]

    weight: float | None = None  # None: by back-test

    @abstractmethod
    def fit_evidence(self, dataset: Dataset, context: FitContext) -> Evidence: ...

    @abstractmethod
    def restore_evidence(self, state: State, label_count: int) -> Evidence: ...

    @abstractmethod
    def choose_weight(self, scores: Floats, search: Search) -> Method:
        """Return the method to fit, given the back-test's score for each candidate weight."""

    @property
    def can_update(self) -> bool:
        return self.base.can_update

    def tune(self, search: Search) -> Method:
        tuned = self.with_tuned_base(search)
        if self.weight is not None or not search.selection_splits:
            return tuned
        return tuned.choose_weight(tuned._score_weights(search), search)

    def fit(self, dataset: Dataset, context: FitContext) -> Rescorer:
        return self.wrap(self.base.fit(dataset, context), dataset, context)

    def wrap(self, base: Scorer, dataset: Dataset, context: FitContext) -> Rescorer:
        """Add the evidence to a scorer that the base method has fitted on `dataset`."""
        return Rescorer(base, self.fit_evidence(dataset, context), self._weight)

    def restore(self, state: State, label_count: int) -> Rescorer:
        evidence = self.restore_evidence(state, label_count)
        base = self.base.restore(state[evidence.base_key], label_count)
        return Rescorer(base, evidence, self._weight)

    def update(
        self,
        scorer: Rescorer,
        dataset: Dataset,
        context: FitContext,
        keep_label_shares: bool = False,
    ) -> Rescorer:
        base = self.base.update(scorer.base, dataset, context, keep_label_shares)
        return Rescorer(base, scorer.evidence.update(dataset, context), scorer.weight)

    def merge_labels(self, scorer: Rescorer, targets: Ints, label_count: int) -> Rescorer:
        base = self.base.merge_labels(scorer.base, targets, label_count)
        return Rescorer(base, scorer.evidence.merge_labels(targets, label_count), scorer.weight)

    @property
    def _weight(self) -> float:
        return self.default_weight if self.weight is None else self.weight

    def _score_weights(self, search: Search) -> Floats:
        """Score each candidate weight by its best decision rule, without refitting the base."""
        splits, rules = search.selection_splits, self.decision_rules(search.dataset.labels)
        totals = np.zeros((len(self.candidate_weights), len(rules)))
        for split, fold_weight in zip(splits, recency_weights(len(splits)), strict=True):
            fold = search.predict(self.base, split)
            train = split.train.with_labels(split.train.labels.reindex(fold.predicted.names))
            evidence = self.fit_evidence(train, search.context)
            by_weight = evidence.add_to(fold.kept_scores, split.test, self.candidate_weights)
            for total, scores in zip(totals, by_weight, strict=True):
                rescored = replace(fold, scores=scores)
                total += fold_weight * rescored.score_rules(rules, search.context.metric)
        return np.asarray(totals.max(1).round(9))
