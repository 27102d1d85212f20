"""How a model behaved in its back-test: what later behaviour is judged against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.state import State, check, stored_array
from chronotext._execution.jobs import chunks
from chronotext._methods.predictor import Predictions, Predictor
from chronotext._methods.updating import towards
from chronotext._model.records.expectation import Hits
from chronotext._model.records.precision import PrecisionCurve
from chronotext._validation.outcome import Outcome, recency_weights

_ENOUGH_DOCUMENTS, _MOST_CELLS = 2000, 300_000  # in each fold
_STRETCHES = 3
# The standard error of an estimate is never taken to be less than the first, however well a
# back-test went, and is the second without one.
_LEAST_ERROR, _UNTESTED_ERROR = 0.02, 0.15


@dataclass(frozen=True, eq=False)
class Baseline:
    score: float | None  # micro F1; None if there was no back-test
    overconfidence: float  # how far the score that the chances promised lay above the true one
    error: float  # how much that varied from one stretch of time to another, beyond luck
    shares: Floats  # of the documents that were given each label
    curve: PrecisionCurve

    @classmethod
    def of(cls, predictor: Predictor, outcomes: Sequence[Outcome]) -> "Baseline":
        if not outcomes:
            return cls(None, 0.0, _UNTESTED_ERROR, predictor.prior, PrecisionCurve.empty())
        folds = [_replay(predictor, outcome) for outcome in outcomes]
        weights = recency_weights(len(folds))
        expected = [Hits.expected(predictions) for predictions, _ in folds]
        counted = [hits for _, hits in folds]
        score = float(weights @ [hits.score for hits in counted])
        sizes = np.cumsum([len(hits) for hits in reversed(counted)])
        recent = slice(-1 - int(np.searchsorted(sizes, _ENOUGH_DOCUMENTS)), None)
        promised = Hits.concatenate(expected[recent])
        # A mean over the folds lags behind a trend, and the newest alone may be a freak.
        usually = float(weights @ [hits.score for hits in expected]) - score
        lately = promised.score - Hits.concatenate(counted[recent]).score
        overconfidence = (usually + lately) / 2
        excess = [
            (hoped.take(rows).score - overconfidence - got.take(rows).score) ** 2
            - hoped.take(rows).luck ** 2
            for hoped, got in zip(expected, counted, strict=True)
            for rows in chunks(len(got), -(-len(got) // _STRETCHES))
        ]
        variance = max(float(np.mean(excess)), _LEAST_ERROR**2) + promised.luck**2
        newest = folds[-1][0].labels.numbered_like(predictor.names)
        confidence = np.concatenate([predictions.confidence for predictions, _ in folds])
        curve = PrecisionCurve.of(confidence, Hits.concatenate(counted))
        return cls(
            score, overconfidence, float(variance**0.5), newest.counts() / len(newest), curve
        )

    def followed_by(self, later: "Baseline", say: float) -> "Baseline":
        if later.score is None or self.score is None:
            return self if later.score is None else later
        score, overconfidence, error = towards(
            (self.score, self.overconfidence, self.error),
            (later.score, later.overconfidence, later.error),
            say,
        ).tolist()
        # A batch is too short to show that the estimate has become more reliable.
        error, curve = max(error, self.error), self.curve.followed_by(later.curve, say)
        return Baseline(
            score, overconfidence, error, towards(self.shares, later.shares, say), curve
        )

    def state(self) -> State:
        return vars(self) | {"curve": self.curve.state()}

    @classmethod
    def from_state(cls, state: State, label_count: int) -> "Baseline":
        score, overconfidence, error = state["score"], state["overconfidence"], state["error"]
        check(score is None or 0 <= score <= 1, "baseline")
        check(-1 <= overconfidence <= 1 and 0 <= error <= 2, "baseline")
        shares = stored_array(state, "shares", np.float64, label_count)
        check(((shares >= 0) & (shares <= 1)).all(), "shares")
        return cls(score, overconfidence, error, shares, PrecisionCurve.from_state(state["curve"]))


def _replay(predictor: Predictor, outcome: Outcome) -> tuple[Predictions, Hits]:
    """A fold's scores through the final rule and calibration, thinned to be quick."""
    count, rule = len(outcome.scores), predictor.rule
    kept = min(max(_MOST_CELLS // len(outcome.names), _ENOUGH_DOCUMENTS), count)
    rows = np.arange(kept) * count // kept
    scores = outcome.scores[rows]
    labels = rule.decide(scores, outcome.prior, outcome.names)
    chances = predictor.calibration.probabilities(scores, rule, outcome.prior)
    return Predictions(labels, chances), Hits.counted(outcome.truth.take(rows), labels)
