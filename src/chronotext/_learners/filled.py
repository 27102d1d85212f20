"""Sparse weights for learners that give every term some weight for every label."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats, Ints
from chronotext._base.matrix import Matrix
from chronotext._base.state import State, stored_array
from chronotext._learners.weights import Weights


@dataclass(frozen=True, eq=False)
class FilledWeights(Weights):
    """A weight is its label's `fill`, plus whatever `by_feature` holds for it."""

    fill: Floats

    def scores(self, matrix: Matrix) -> Floats:
        totals = np.bincount(matrix.rows, matrix.values, len(matrix)).astype(np.float32)
        return super().scores(matrix) + totals[:, None] * self.fill

    def compact(self, features: Ints, most: int) -> "FilledWeights":
        sparse = super().compact(features, most)
        return type(self)(sparse.by_feature, sparse.bias, self.fill)

    def state(self) -> State:
        return {**super().state(), "fill": self.fill}

    @classmethod
    def from_state(cls, state: State, feature_count: int, label_count: int) -> "FilledWeights":
        sparse = Weights.from_state(state, feature_count, label_count)
        fill = stored_array(state, "fill", np.float32, label_count)
        return cls(sparse.by_feature, sparse.bias, fill)
