"""`shortlist`: `layered` for very many labels, at a cost that hardly grows with their number.

The labels whose centroids are nearest to a document form its shortlist. Only these labels are
scored: the SVM's margin plus a share of the cosine, which helps labels that have few examples.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation import constants
from chronotext._evaluation.decision import DecisionRule, svm_rules
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._features.information import weight_by_information
from chronotext._features.space import FeatureSpace
from chronotext._methods.base import FitContext
from chronotext._methods.layered import Layered
from chronotext._methods.linear import LinearScorer
from chronotext._methods.plain import Plain
from chronotext._methods.svm_update import continue_fit, extend_space
from chronotext._solvers.centroids import Centroids
from chronotext._solvers.hard_negatives import HardNegativeSvm, LabelBlocks, group_labels
from chronotext._solvers.svm import Svm
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints
from chronotext._utils.serialisation import State, json_keys

MANY_LABELS = 1000  # From here on, a shortlist is scored unless the user names a method.
_MAX_WEIGHTS = 20_000_000  # At four to six bytes each, a model file stays under 200 MB.
_PRUNE_THRESHOLD = 0.03  # It halves the weights, and cost nothing where the defaults were chosen.


@json_keys(without=("size", "cosine_weight"))
@dataclass(frozen=True, eq=False)
class ShortlistScorer(LinearScorer):
    centroids: Centroids
    size: int
    cosine_weight: float

    @property
    def shortlist_size(self) -> int:
        return min(self.size, len(self.weights.bias))

    def scores(self, documents: Dataset) -> ScoreMatrix:
        matrix = self.space.transform(documents)
        shortlist, cosines = self.centroids.nearest(matrix, self.size)
        scores = (
            self.weights.scores_of(matrix, shortlist) + np.float32(self.cosine_weight) * cosines
        )
        scores[~self.space.has_known_terms(documents)] = np.nan
        return ScoreMatrix(scores, len(self.weights.bias), shortlist)

    def compact(self) -> "ShortlistScorer":
        columns = self.space.alphabetical_order()
        return replace(
            self,
            space=self.space.take(columns),
            weights=self.weights.compact(columns, _MAX_WEIGHTS),
            centroids=self.centroids.compact(columns),
        )


@dataclass(frozen=True)
class Shortlist(Layered):
    """The defaults were chosen inside the training parts of ep_abstracts and tib_german."""

    needs_dates = False

    features: str = "words,pairs*0.6,stems,lead*0.5"
    c: float = 0.4
    emphasis: float = 0.7
    strength: float = 0.6
    size: int = 100  # of a document's shortlist
    negatives: int = 30  # in training, a document is a negative for this many nearest labels
    cosine_weight: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(2 <= self.size <= 10_000, "size", "2 to 10000")
        self.require_positive("negatives")
        self.require(0 <= self.cosine_weight <= 100, "cosine_weight", "0 to 100")

    def fit(self, dataset: Dataset, context: FitContext) -> ShortlistScorer:
        dataset = self.training_rows(dataset)
        space = self.fit_space(dataset)
        space = weight_by_information(space, dataset, self.emphasis)
        matrix = space.transform(dataset)
        centroids = Centroids.fit(matrix, dataset.targets, self.centroid_weights(dataset))
        weights = self._block_solver(dataset, context, matrix, centroids).fit(
            matrix, dataset.targets, self.sample_weights(dataset), self.time_layers(dataset)
        )
        return self.scorer(space, weights, centroids)

    def update(
        self, scorer: Any, dataset: Dataset, context: FitContext, keep_label_shares: bool = False
    ) -> ShortlistScorer:
        """Label shares need no protection, as a label is scored only near its centroid."""
        space, sources = extend_space(scorer.space, dataset, self.emphasis)
        matrix = space.transform(dataset)
        added = Centroids.fit(matrix, dataset.targets, self.centroid_weights(dataset))
        centroids = scorer.centroids.take(sources).add(added)
        fitted = continue_fit(
            scorer,
            space,
            sources,
            dataset,
            solver=self._block_solver(dataset, context, matrix, centroids),
            sample_weights=self.sample_weights(dataset),
            layers=self.time_layers(dataset),
            keep_mean_scores=False,
        )
        return self.scorer(space, fitted.weights, centroids)

    def merge_labels(self, scorer: Any, targets: Ints, label_count: int) -> ShortlistScorer:
        weights = super().merge_labels(scorer, targets, label_count).weights
        return self.scorer(
            scorer.space, weights, scorer.centroids.merge_labels(targets, label_count)
        )

    def restore(self, state: State, label_count: int) -> ShortlistScorer:
        return ShortlistScorer.from_state(
            state, label_count=label_count, size=self.size, cosine_weight=self.cosine_weight
        )

    def solver(self, dataset: Dataset, context: FitContext) -> Svm:
        return replace(super().solver(dataset, context), prune_threshold=_PRUNE_THRESHOLD)

    def scores_per_document(self, label_count: int) -> int:
        return min(self.size, label_count)

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        if not labels.multi_label:
            return svm_rules(labels)
        grid = product(constants.SHORTLIST_RELATIVE_THRESHOLDS, constants.SHORTLIST_THRESHOLDS)
        return [replace(DecisionRule.above(cut, labels), relative=share) for share, cut in grid]

    def scorer(
        self, space: FeatureSpace, weights: Weights, centroids: Centroids
    ) -> ShortlistScorer:
        return ShortlistScorer(space, weights, centroids, self.size, self.cosine_weight)

    def centroid_weights(self, dataset: Dataset) -> Floats:
        """Return how much each document counts in a centroid: more for each layer it lies in."""
        layers = self.time_layers(dataset)
        weights: Floats = 1 + layers.strength * layers.depths
        return weights if dataset.weights is None else weights * dataset.weights

    def _block_solver(
        self, dataset: Dataset, context: FitContext, matrix: CSRMatrix, centroids: Centroids
    ) -> HardNegativeSvm:
        labels = group_labels(centroids, context.seed)
        blocks = LabelBlocks.find(labels, centroids, matrix, dataset.targets, self.negatives)
        return HardNegativeSvm(**vars(self.solver(dataset, context)), blocks=blocks)


def has_many_labels(label_count: int) -> bool:
    return label_count >= MANY_LABELS


def affordable(method: Plain, labels: Labels) -> Plain:
    """Return the method, or for very many labels its equivalent on shortlists, without layers."""
    if not has_many_labels(len(labels.names)):
        return method
    return Shortlist(**method.plain_settings(), layers=())
