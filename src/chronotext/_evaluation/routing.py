"""The trade between precision and coverage, as a back-test measured it."""

from dataclasses import dataclass

import numpy as np

from chronotext._evaluation.constants import ROUTING_MIN_Z
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._utils.arrays import Floats
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option
from chronotext._utils.serialisation import State, check_stored, json_keys, stored_array

_BINS = 200
_PRECISIONS_SHOWN = 0.7, 0.8, 0.9, 0.95, 0.99


@json_keys("min_precision", "min_confidence", "precision", "coverage")
@dataclass(frozen=True)
class OperatingPoint:
    """A confidence threshold, and how the rows that reach it did in the back-test.

    Attributes
    ----------
    min_precision : float
        The precision that was asked for.
    min_confidence : float
        The lowest confidence that needs no review.
    precision : float
        The share of those rows' labels that were right.
    coverage : float
        The share of all rows that need no review.
    """

    min_precision: float
    min_confidence: float
    precision: float
    coverage: float


@dataclass(frozen=True, eq=False)
class PrecisionCurve:
    """Histograms over confidence: of documents, of predicted labels, and of the right ones."""

    counts: Floats  # 3 x bins

    @classmethod
    def empty(cls) -> "PrecisionCurve":
        return cls(np.zeros((3, _BINS)))

    @classmethod
    def fit(cls, confidence: Floats, observed: DocumentCounts) -> "PrecisionCurve":
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        columns = np.ones(len(observed)), observed.predicted, observed.true_positives
        return cls(np.array([np.bincount(bins, column, _BINS) for column in columns]))

    def interpolate(self, later: "PrecisionCurve", weight: float) -> "PrecisionCurve":
        """Add `later`'s counts, and scale the old ones down until it has at least this weight."""
        old_documents_allowed = later.counts[0].sum() * (1 - weight) / weight
        scale = min(old_documents_allowed / max(self.counts[0].sum(), 1), 1)
        return PrecisionCurve(self.counts * scale + later.counts)

    def operating_point(self, min_precision: float) -> OperatingPoint | None:
        """Return the threshold with the widest coverage at this precision, if any reaches it."""
        documents, predicted, correct = self.counts[:, ::-1].cumsum(1)[:, ::-1]
        margin = ROUTING_MIN_Z * np.sqrt(predicted * min_precision * (1 - min_precision))
        reaching = np.flatnonzero((correct >= min_precision * predicted + margin) & (predicted > 0))
        if not len(reaching):
            return None
        # Confidences lower than any that the back-test saw are not vouched for.
        first = int(max(reaching[0], np.flatnonzero(self.counts[0])[0]))
        return OperatingPoint(
            min_precision=min_precision,
            min_confidence=first / _BINS,
            precision=float(correct[first] / predicted[first]),
            coverage=float(documents[first] / documents[0]),
        )

    def operating_points(self) -> list[OperatingPoint]:
        return [point for each in _PRECISIONS_SHOWN if (point := self.operating_point(each))]

    def min_confidence(self, min_precision: float) -> float:
        """Return the confidence below which rows need review. It is infinite if all do."""
        name = option("min_precision")
        if not 0 < min_precision < 1:
            raise ChronotextError(
                f"{name}: {min_precision:g} is not between 0 and 1. Pass one like 0.9."
            )
        if point := self.operating_point(min_precision):
            return point.min_confidence
        warn(
            f"{name}: no confidence reached {min_precision:g} in the model's back-test, "
            "so every row needs review. `info` shows what it did reach."
        )
        return np.inf

    def state(self) -> State:
        return {"counts": self.counts}

    @classmethod
    def from_state(cls, state: State) -> "PrecisionCurve":
        counts = stored_array(state, "counts", np.float64, 3, _BINS)
        documents, predicted, correct = counts
        check_stored(((counts >= 0) & (counts < 1e15)).all(), "precision")
        check_stored((correct <= predicted).all() and documents[predicted > 0].all(), "precision")
        return cls(counts)
