"""The base class of methods that wrap another method, and a weighted mean of scorers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer, Search, WeightedTerms
from chronotext._methods.plain import Plain
from chronotext._utils.arrays import Floats
from chronotext._utils.serialisation import (
    State,
    StoredArray,
    Within,
    check_stored,
    json_keys,
)

# A member has little weight on a label that it never saw, so old members cannot veto a new label.
_UNSEEN_LABEL_WEIGHT = 1e-3


@dataclass(frozen=True)
class Wrapper(Method):
    """A method whose scores are on the scale of its `base`, whose decision rules it takes."""

    base: Method = field(default_factory=Plain)

    @property
    def max_folds(self) -> int:
        return self.base.max_folds

    @property
    def uses_weights(self) -> bool:
        return self.base.uses_weights

    @property
    def uses_network(self) -> bool:
        return self.base.uses_network

    @property
    def quantises(self) -> bool:
        return self.base.quantises

    def with_bases(self) -> list[Method]:
        return [self, *self.base.with_bases()]

    def restore(self, state: State, label_count: int) -> Scorer:
        return self.base.restore(state, label_count)

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        super().validate(dataset, context)
        self.base.validate(dataset, context)

    def tune(self, search: Search) -> Method:
        return self.with_tuned_base(search)

    def with_tuned_base(self, search: Search) -> Self:
        return replace(self, base=self.base.tune(search))

    def scores_per_document(self, label_count: int) -> int:
        return self.base.scores_per_document(label_count)

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        return self.base.decision_rules(labels)


@json_keys(shares="weights")
@dataclass(frozen=True, eq=False)
class MeanScorer(Scorer):
    """A weighted mean of the scores of several scorers of one method."""

    members: list[Scorer]
    weights: Annotated[Floats, StoredArray(np.float32, None, "label_count"), Within(1e-30, 1)]

    @classmethod
    def of(cls, members: Sequence[tuple[Scorer, Labels]], weights: Iterable[float]) -> "MeanScorer":
        """Average scorers, each given with the labels that it was fitted on."""
        by_label = [
            weight * np.where(labels.counts() > 0, 1, _UNSEEN_LABEL_WEIGHT)
            for (_, labels), weight in zip(members, weights, strict=True)
        ]
        return cls([scorer for scorer, _ in members], np.array(by_label).astype(np.float32))

    def scores(self, documents: Dataset) -> ScoreMatrix:
        return self.shortlisted(self._mean_scores, documents)

    def _mean_scores(self, documents: Dataset) -> Floats:
        sums, total_weights = np.zeros((2, len(documents), self.weights.shape[1]), np.float32)
        for member, weights in zip(self.members, self.weights, strict=True):
            scores = member.scores(documents).to_dense()
            known = ~np.isnan(scores[:, 0])
            sums[known] += scores[known] * weights
            total_weights[known] += weights
        return sums / np.where(total_weights > 0, total_weights, np.float32(np.nan))

    @property
    def shortlist_size(self) -> int | None:
        return self.members[0].shortlist_size

    def compact(self) -> "MeanScorer":
        return MeanScorer([member.compact() for member in self.members], self.weights)

    @classmethod
    def restore(cls, state: State, method: Method, label_count: int) -> "MeanScorer":
        members = [method.restore(member, label_count) for member in state["members"]]
        return cls.from_state(state, members=members, label_count=label_count)

    def check_stored(self) -> None:
        check_stored(0 < len(self.members) == len(self.weights), "shares")

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        by_member = [member.explain(documents, labels, 2 * count) for member in self.members]
        by_document = zip(*by_member, strict=True)
        return [merge_terms(terms, self.weights.max(1), count) for terms in by_document]

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        by_member = [member.top_terms(label, 4 * count) for member in self.members]
        return merge_terms(by_member, self.weights[:, label], count)


def merge_terms(
    lists: Iterable[WeightedTerms], list_weights: Iterable[float], count: int
) -> WeightedTerms:
    """Return the top terms by the weighted sum of their weights in several lists."""
    totals: dict[str, float] = defaultdict(float)
    for terms, list_weight in zip(lists, list_weights, strict=True):
        for term, weight in terms:
            totals[term] += float(list_weight) * weight
    return sorted(totals.items(), key=lambda pair: -pair[1])[:count]
