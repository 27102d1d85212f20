"""`parents`: a label gains from the scores of the others under its ancestors in a hierarchy.

score + `weight` x the mean, over the levels above it, of ln(its ancestor's share of a softmax).
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._io.hierarchy import Hierarchy
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.wrappers.base import Rescorer, Wrapper, best_score
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.compiled import compiled
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.serialisation import State, check_stored, stored_array

# Chosen inside the training part of ep_abstracts. The back-test picks one of the weights. A larger
# one always helps the upper levels, so it is taken if it loses less than the tolerance.
_INVERSE_TEMPERATURE = 4.0
_WEIGHTS, _DEFAULT_WEIGHT, _TOLERANCE = (0.4, 0.2, 0.1, 0.05, 0.0), 0.1, 0.002


@dataclass(frozen=True, eq=False)
class ParentScorer(Rescorer):
    ancestors: Ints  # the levels above the labels x labels
    weight: float

    def scores(self, documents: Dataset) -> ScoreMatrix:
        scores = self.base.scores(documents)
        return scores + np.float32(self.weight) * _log_shares(scores, self.ancestors)

    def state(self) -> State:
        return {"base": self.base.state(), "ancestors": self.ancestors}


@dataclass(frozen=True)
class WithParents(Wrapper):
    weight: float | None = None  # None: by back-test

    def __post_init__(self) -> None:
        self.require(self.weight is None or 0 <= self.weight <= 100, "weight", "0 to 100")

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        _hierarchy_of(context)
        super().validate(dataset, context)

    def tune(self, search: Search) -> Method:
        tuned = self.with_tuned_base(search)
        if self.weight is not None or not search.selection_splits:
            return tuned
        folds = [search.predict(tuned.base, split) for split in search.selection_splits]
        lifts = [
            _log_shares(f.kept_scores, _ancestors(f.predicted.names, search.context)) for f in folds
        ]
        scores = []
        for weight in _WEIGHTS:
            pairs = zip(folds, lifts, strict=True)
            lifted = [replace(f, scores=f.kept_scores + weight * lift) for f, lift in pairs]
            scores.append(best_score(tuned, lifted, search))
        weight = _WEIGHTS[int(np.argmax(np.array(scores) >= max(scores) - _TOLERANCE))]
        return replace(tuned, weight=weight)

    def fit(self, dataset: Dataset, context: FitContext) -> ParentScorer:
        return self.wrap(self.base.fit(dataset, context), dataset, context)

    def wrap(self, base: Scorer, dataset: Dataset, context: FitContext) -> ParentScorer:
        """Return the scorer around one that `base` has fitted on the dataset."""
        return self._scorer(base, _ancestors(dataset.labels.names, context))

    @property
    def can_update(self) -> bool:
        return self.base.can_update

    def update(
        self, scorer: Scorer, dataset: Dataset, context: FitContext, keep_label_shares: bool = False
    ) -> ParentScorer:
        assert isinstance(scorer, ParentScorer)
        base = self.base.update(scorer.base, dataset, context, keep_label_shares)
        return self.wrap(base, dataset, context)

    def merge_labels(self, scorer: Scorer, targets: Ints, label_count: int) -> ParentScorer:
        """Until the next update, a label keeps its old place, and a new one stands alone."""
        assert isinstance(scorer, ParentScorer)
        nodes = np.tile(-1 - np.arange(label_count), (len(scorer.ancestors), 1))
        nodes[:, targets[targets >= 0]] = scorer.ancestors[:, targets >= 0]
        ancestors = np.array(
            [np.unique(level, return_inverse=True)[1] for level in nodes], np.int32
        )
        return self._scorer(self.base.merge_labels(scorer.base, targets, label_count), ancestors)

    def restore(self, state: State, label_count: int) -> ParentScorer:
        ancestors = stored_array(state, "ancestors", np.int32, None, label_count)
        check_stored(ancestors.min() >= 0 and ancestors.max() < label_count, "ancestors")
        return self._scorer(self.base.restore(state["base"], label_count), ancestors)

    def _scorer(self, base: Scorer, ancestors: Ints) -> ParentScorer:
        weight = _DEFAULT_WEIGHT if self.weight is None else self.weight
        return ParentScorer(base, ancestors.shape[1], ancestors, weight)


def _hierarchy_of(context: FitContext) -> Hierarchy:
    if context.hierarchy is None:
        raise ChronotextError(
            f"{option('method')}: parents needs a hierarchy. Name one with {option('hierarchy')}."
        )
    return context.hierarchy


def _ancestors(names: tuple[str, ...], context: FitContext) -> Ints:
    hierarchy = _hierarchy_of(context)
    levels = hierarchy.ancestors(names, max(hierarchy.depth(names) - 1, 1))
    return np.array([ids for _, ids in levels], np.int32)


def _log_shares(scores: ScoreMatrix, ancestors: Ints) -> Floats:
    """Return, in the shape of `scores`, the mean logarithm of each label's ancestors' shares."""
    logits = np.nan_to_num(
        _INVERSE_TEMPERATURE * (scores.values - scores.values.max(1, keepdims=True))
    )
    shares = np.exp(logits.clip(-30))
    shares /= shares.sum(1, keepdims=True)
    total, sums = np.zeros_like(shares), np.empty_like(shares)
    for level in ancestors:
        nodes = np.broadcast_to(scores.per_cell(level), shares.shape).copy()
        _sum_by_node(shares, nodes, np.zeros(len(level), np.float32), sums)
        total += np.log(sums)
    return np.asarray(total / np.float32(len(ancestors)))


@compiled
def _sum_by_node(values: Floats, nodes: Ints, by_node: Floats, sums: Floats) -> None:
    """Write to each cell of `sums` the sum of its row's `values` that have the same node."""
    for row in range(len(values)):
        for column, node in enumerate(nodes[row]):
            by_node[node] += values[row, column]
        for column, node in enumerate(nodes[row]):
            sums[row, column] = by_node[node]
        for node in nodes[row]:
            by_node[node] = 0
