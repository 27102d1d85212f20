"""The trade between precision and coverage, as a back-test measured it."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.errors import ChronotextError, warn
from chronotext._base.state import State, check, stored_array
from chronotext._model.records.expectation import Hits

_STEPS = 200
_TARGETS = 0.7, 0.8, 0.9, 0.95, 0.99
# Precision must clear its target by this many standard errors, or a lucky few would set the cut.
_CAUTION = 1.5


@dataclass(frozen=True)
class Trade:
    """Asking for `min_precision` accepts the `coverage` of rows that have `min_confidence`."""

    min_precision: float
    min_confidence: float
    precision: float
    coverage: float


@dataclass(frozen=True, eq=False)
class PrecisionCurve:
    counts: Floats  # documents, labels given and right ones x steps of confidence

    @classmethod
    def empty(cls) -> "PrecisionCurve":
        return cls(np.zeros((3, _STEPS)))

    @classmethod
    def of(cls, confidence: Floats, hits: Hits) -> "PrecisionCurve":
        steps = np.minimum((confidence * _STEPS).astype(int), _STEPS - 1)
        kinds = np.ones(len(hits)), hits.given, hits.right
        return cls(np.array([np.bincount(steps, kind, _STEPS) for kind in kinds]))

    def followed_by(self, later: "PrecisionCurve", say: float) -> "PrecisionCurve":
        """The old counts fade until `later` has its `say` among them."""
        room = later.counts[0].sum() * (1 - say) / say
        fading = min(room / max(self.counts[0].sum(), 1), 1)
        return PrecisionCurve(self.counts * fading + later.counts)

    def trade(self, min_precision: float) -> Trade | None:
        """The widest coverage at this precision, if any reaches it."""
        documents, given, right = self.counts[:, ::-1].cumsum(1)[:, ::-1]
        margin = _CAUTION * np.sqrt(given * min_precision * (1 - min_precision))
        reaching = np.flatnonzero((right >= min_precision * given + margin) & (given > 0))
        if not len(reaching):
            return None
        # Confidences lower than any that the back-test saw are not vouched for.
        step = int(max(reaching[0], np.flatnonzero(self.counts[0])[0]))
        precision, coverage = right[step] / given[step], documents[step] / documents[0]
        return Trade(min_precision, step / _STEPS, float(precision), float(coverage))

    def trades(self) -> list[Trade]:
        return [trade for target in _TARGETS if (trade := self.trade(target))]

    def min_confidence(self, min_precision: float) -> float:
        """Rows below this need review. It is infinite if all do."""
        if not 0 < min_precision < 1:
            raise ChronotextError(
                f"--min-precision: {min_precision:g} is not between 0 and 1. Pass one like 0.9."
            )
        if trade := self.trade(min_precision):
            return trade.min_confidence
        warn(
            f"--min-precision: no confidence reached {min_precision:g} in the model's back-test, "
            "so every row needs review. `info` shows what it did reach."
        )
        return np.inf

    def state(self) -> State:
        return {"counts": self.counts}

    @classmethod
    def from_state(cls, state: State) -> "PrecisionCurve":
        documents, given, right = counts = stored_array(state, "counts", np.float64, 3, _STEPS)
        check(((counts >= 0) & (counts < 1e15)).all() and (right <= given).all(), "precision")
        check(documents[given > 0].all(), "precision")
        return cls(counts)
