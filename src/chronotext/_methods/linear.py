"""What linear methods share: a feature space, weights for it, and terms that explain them."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.blocks import BLOCKS, block_names, parse_features
from chronotext._features.dataset import Dataset
from chronotext._features.explanation import explainable, rank_words
from chronotext._features.space import FeatureSpace
from chronotext._features.tokens import join_unspaced
from chronotext._features.vocabulary import MIN_DF, Vocabulary
from chronotext._methods.base import FitContext, Method, Scorer, WeightedTerms
from chronotext._solvers.neighbours import keep_largest
from chronotext._solvers.weights import Weights
from chronotext._utils.serialisation import State

# At three or four bytes a weight, this keeps a model file under 50 MB.
_MAX_WEIGHTS = 7_000_000
_FEATURES_PER_EXPLANATION = 40

# With few documents, hashed parts of words stand in for the rare words that no model keeps.
FEW_DOCUMENTS = 1000
HASHED = "hashed*1.7"  # Chosen on samples inside the training parts of the benchmark corpora.
_MAX_RARE_SHARE = 0.5  # Set by hand. Above this share of rare words, they are added.


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    space: FeatureSpace
    weights: Weights

    def scores(self, documents: Dataset) -> ScoreMatrix:
        scores = self.weights.scores(self.space.transform(documents))
        scores[~self.space.has_known_terms(documents)] = np.nan
        return ScoreMatrix.from_dense(scores)

    def compact(self) -> "LinearScorer":
        columns = self.space.alphabetical_order()
        return type(self)(self.space.take(columns), self.weights.compact(columns, _MAX_WEIGHTS))

    @classmethod
    def from_state(
        cls, state: State, /, weights_class: type[Weights] = Weights, **given: Any
    ) -> Self:
        """Load the space first, since the other fields must have its width."""
        space = FeatureSpace.from_state(state["space"])
        weights = weights_class.from_state(state["weights"], space.width, given["label_count"])
        given |= {"space": space, "weights": weights, "feature_count": space.width}
        return super().from_state(state, **given)

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        matrix = self.space.transform(documents)
        contributions = matrix.data * self.weights.contributions(matrix, labels.indptr, labels.ids)
        contributions *= explainable(self.space)[matrix.indices]
        contributions *= self.space.has_known_terms(documents)[matrix.row_indices]
        largest = keep_largest(replace(matrix, data=contributions), _FEATURES_PER_EXPLANATION)
        return rank_words(largest.filter_entries(largest.data != 0), self.space, documents, count)

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        columns, weights = self.weights.of_label(label)
        # By weight alone, the list would hold only rare terms, each fitted to one odd document.
        reach = self.space.term_weights[columns] * self.space.frequencies[columns] ** 0.25
        importances = weights * reach * explainable(self.space)[columns]
        top: dict[str, float] = {}
        for entry in np.argsort(-importances, kind="stable"):
            if len(top) == count or importances[entry] <= 0:
                break
            block, term = self.space.term(columns[entry])
            kind = BLOCKS[block]
            if kind.piece_count:  # Two letters of a script without spaces often form a word.
                if (joined := join_unspaced(term)) != term:
                    top.setdefault(joined, float(importances[entry]))
            elif not kind.parts or (len(self.space.vocabularies) == 1 and not kind.hashed):
                top.setdefault(term, float(importances[entry]))
        return list(top.items())


@dataclass(frozen=True)
class LinearMethod(Method):
    """A method whose scorer is a `LinearScorer`."""

    weights_class: ClassVar[type[Weights]] = Weights

    features: str = "words+pairs"

    def __post_init__(self) -> None:
        parse_features(self.features)

    @abstractmethod
    def fit(self, dataset: Dataset, context: FitContext) -> LinearScorer: ...

    def restore(self, state: State, label_count: int) -> LinearScorer:
        return LinearScorer.from_state(state, self.weights_class, label_count=label_count)

    @property
    def linear_features(self) -> str:
        return self.features

    @property
    def uses_network(self) -> bool:
        return any(block.startswith("encoder:") for block in block_names(self.features))

    def fit_space(self, dataset: Dataset) -> FeatureSpace:
        """Fit the features. Where most words are rare, the default features gain `HASHED`."""
        are_default = self.features.partition(",encoder:")[0] == type(self).features
        if are_default and has_mostly_rare_words(dataset):
            return FeatureSpace.fit(f"{self.features},{HASHED}", dataset)
        return FeatureSpace.fit(self.features, dataset)


def has_mostly_rare_words(dataset: Dataset) -> bool:
    """Return whether a small dataset's text consists mostly of words that no model keeps."""
    if len(dataset) >= FEW_DOCUMENTS:
        return False
    frequencies = Vocabulary.count("words", dataset).frequencies
    return bool(frequencies[frequencies < MIN_DF].sum() > _MAX_RARE_SHARE * frequencies.sum())
