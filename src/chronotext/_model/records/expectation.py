"""What calibrated chances say of micro F1, and what labels say where there are some."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints
from chronotext._corpus.labels import Labels
from chronotext._methods.predictor import Predictions
from chronotext._validation.metrics import are_right


@dataclass(frozen=True, eq=False)
class Hits:
    """For each document, the labels that were rightly given, that were given, and that it has."""

    right: Floats
    given: Floats
    true: Floats

    @classmethod
    def expected(cls, predictions: Predictions) -> "Hits":
        labels, chances = predictions.labels, predictions.probabilities
        right = np.bincount(labels.rows, chances[labels.rows, labels.ids], len(labels))
        return cls(right.astype(float), labels.sizes.astype(float), chances.sum(1))

    @classmethod
    def counted(cls, truth: Labels, predicted: Labels) -> "Hits":
        right = np.bincount(predicted.rows, are_right(truth, predicted), len(predicted))
        return cls(right.astype(float), predicted.sizes.astype(float), truth.sizes.astype(float))

    @classmethod
    def concatenate(cls, parts: list["Hits"]) -> "Hits":
        return cls(*np.concatenate([(p.right, p.given, p.true) for p in parts], axis=1))

    def __len__(self) -> int:
        return len(self.right)

    def take(self, rows: Ints | Flags | slice) -> "Hits":
        return Hits(self.right[rows], self.given[rows], self.true[rows])

    @property
    def sizes(self) -> Floats:
        """Each document's part of the denominator of micro F1."""
        return (self.given + self.true) / 2

    @property
    def score(self) -> float:
        """Micro F1, which is accuracy where each document has one label."""
        return float(self.right.sum() / max(self.sizes.sum(), 1e-9))

    @property
    def luck(self) -> float:
        """The standard error of an expected `score`, were its chances exact."""
        variances = self.right * (1 - self.right / np.maximum(self.given, 1))
        return float(np.sqrt(variances.clip(0).sum()) / max(self.sizes.sum(), 1))
