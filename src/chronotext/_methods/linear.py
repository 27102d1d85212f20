"""What linear methods share: a feature space, weights for it, and terms that explain them."""

from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from chronotext._base.arrays import Floats, Ints
from chronotext._base.state import State
from chronotext._corpus.labels import Labels
from chronotext._learners.weights import Weights
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer, Terms
from chronotext._text.blocks import BLOCKS, parse_features
from chronotext._text.documents import Documents
from chronotext._text.features import FeatureSpace

# At three or four bytes a weight, this keeps a model file under 50 MB.
_MOST_WEIGHTS = 7_000_000
_FEATURES_PER_EXPLANATION = 40


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    space: FeatureSpace
    weights: Weights

    def scores(self, documents: Documents) -> Floats:
        scores = self.weights.scores(self.space.transform(documents))
        scores[~self.space.knows(documents)] = np.nan
        return scores

    def compact(self) -> "LinearScorer":
        columns = self.space.alphabetical_order()
        return LinearScorer(self.space.take(columns), self.weights.compact(columns, _MOST_WEIGHTS))

    def state(self) -> State:
        return {"space": self.space.state(), "weights": self.weights.state()}

    @classmethod
    def from_state(
        cls, state: State, label_count: int, weights_class: type[Weights] = Weights
    ) -> "LinearScorer":
        space = FeatureSpace.from_state(state["space"])
        return cls(space, weights_class.from_state(state["weights"], space.width, label_count))

    def explain(self, documents: Documents, labels: Labels, count: int) -> list[Terms]:
        matrix = self.space.transform(documents)
        pulls = matrix.values * self.weights.pulls(matrix, labels.starts, labels.ids)
        pulls *= self.space.readable[matrix.columns]
        known, words = self.space.knows(documents), documents.tokens.to_lists()
        return [
            self._strongest(matrix.columns[a:b], pulls[a:b], words[row])[:count]
            if known[row]
            else []
            for row, (a, b) in enumerate(pairwise(matrix.starts.tolist()))
        ]

    def _strongest(self, columns: Ints, pulls: Floats, words: list[str]) -> Terms:
        """A part of a word is credited to the word, which is what a person can read."""
        totals: dict[str, float] = defaultdict(float)
        for entry in np.argsort(-np.abs(pulls), kind="stable")[:_FEATURES_PER_EXPLANATION]:
            block, term = self.space.term(columns[entry])
            if mark := BLOCKS[block].part_of_word:
                term = next((word for word in words if mark.format(term) in f" {word} "), term)
            totals[term] += float(pulls[entry])
        return sorted(((t, pull) for t, pull in totals.items() if pull > 0), key=lambda p: -p[1])

    def top_terms(self, label: int, count: int) -> Terms:
        columns, values = self.weights.of_label(label)
        # By weight alone, the list would be of rare terms that each mend one odd document.
        reach = self.space.term_weights[columns] * self.space.frequencies[columns] ** 0.25
        values = values * reach * self.space.readable[columns]
        strongest: dict[str, float] = {}
        for entry in np.argsort(-values, kind="stable"):
            if len(strongest) == count or values[entry] <= 0:
                break
            block, term = self.space.term(columns[entry])
            if not BLOCKS[block].part_of_word or len(self.space.vocabularies) == 1:
                strongest.setdefault(term, float(values[entry]))
        return list(strongest.items())


@dataclass(frozen=True)
class LinearMethod(Method):
    """A method whose scorer is a `LinearScorer`, and which obeys `Examples.weights`."""

    weights_class: ClassVar[type[Weights]] = Weights
    features: str = "words+pairs"

    def __post_init__(self) -> None:
        parse_features(self.features)

    @abstractmethod
    def fit(self, examples: Examples, context: Context) -> LinearScorer: ...

    def restore(self, state: State, label_count: int) -> LinearScorer:
        return LinearScorer.from_state(state, label_count, self.weights_class)
