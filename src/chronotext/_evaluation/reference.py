"""How a model behaved in its back-test: what its later behaviour is judged against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.splits import evenly_spaced
from chronotext._evaluation import constants
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.predictions import (
    OutOfTimePredictions,
    newest_folds,
    recency_weights,
)
from chronotext._evaluation.routing import PrecisionCurve
from chronotext._utils.arrays import Floats, Ints, interpolate
from chronotext._utils.parallel import chunks
from chronotext._utils.serialisation import State, check_stored, stored_array


@dataclass(frozen=True, eq=False)
class ReferenceStats:
    """What a back-test showed of a model's score, confidence and predicted labels."""

    score: float | None  # micro F1, or the model's ranking metric; None if there was no back-test
    overconfidence: float  # the score that the probabilities promised, less the true one
    error: float  # its standard deviation between stretches of time, beyond sampling noise
    label_shares: Floats  # of the documents that were given each label
    precision_curve: PrecisionCurve

    @classmethod
    def untested(cls, prior: Floats) -> "ReferenceStats":
        return cls(
            None, 0.0, constants.UNTESTED_ESTIMATE_ERROR, prior, PrecisionCurve.empty(len(prior))
        )

    @classmethod
    def fit(
        cls,
        folds: Sequence[OutOfTimePredictions],
        rule: DecisionRule,
        calibration: Calibration,
        label_names: tuple[str, ...],
        metric: str = "",
    ) -> "ReferenceStats":
        """Replay the folds' scores through the model's final rule and calibration."""
        folds = [_thinned(fold).with_rule(rule) for fold in folds]
        predictions = [
            calibration.predict(f.kept_scores, rule, f.prior, f.predicted.names, f.shortlist)
            for f in folds
        ]
        expected = [each.expected(metric) for each in predictions]
        observed = [DocumentCounts.observed(fold.truth, fold.predicted, metric) for fold in folds]

        weights = recency_weights(len(folds))
        score = float(weights @ [counts.score for counts in observed])
        newest = newest_folds([*map(len, folds)], constants.REFERENCE_DOCUMENTS)
        expected_lately = DocumentCounts.concatenate(expected[newest])
        # A mean over the folds lags behind a trend, and the newest alone may be a freak.
        on_average = float(weights @ [counts.score for counts in expected]) - score
        lately = expected_lately.score - DocumentCounts.concatenate(observed[newest]).score
        overconfidence = (on_average + lately) / 2

        variance = _excess_variance(expected, observed, overconfidence)
        last_labels = folds[-1].predicted.reindex(label_names)
        truths = [fold.truth for fold in folds]
        return cls(
            score=score,
            overconfidence=overconfidence,
            error=math.sqrt(variance + expected_lately.standard_error**2),
            label_shares=last_labels.counts() / len(last_labels),
            precision_curve=PrecisionCurve.fit(zip(truths, predictions, strict=True), label_names),
        )

    @property
    def routable_share(self) -> float | None:
        """The share of the back-test's rows that passed at the usual precision, if it had any."""
        if self.score is None:
            return None
        point = self.precision_curve.operating_point(constants.USUAL_PRECISION)
        return point.coverage if point else 0.0

    def merge_labels(self, targets: Ints, label_count: int) -> "ReferenceStats":
        """Count label `i` as label `targets[i]`, or drop it where that is -1."""
        shares = np.bincount(targets + 1, self.label_shares, label_count + 1)[1:].astype(float)
        curve = self.precision_curve.merge_labels(targets, label_count)
        return replace(self, label_shares=shares.clip(max=1), precision_curve=curve)

    def interpolate(self, later: "ReferenceStats", weight: float) -> "ReferenceStats":
        """Return the statistics that lie `weight` of the way from these to `later`."""
        if later.score is None:
            return self
        if self.score is None:
            return later
        return ReferenceStats(
            score=float(interpolate(self.score, later.score, weight)),
            overconfidence=float(interpolate(self.overconfidence, later.overconfidence, weight)),
            # A batch is too short to show that the estimate has become more reliable.
            error=max(float(interpolate(self.error, later.error, weight)), self.error),
            label_shares=interpolate(self.label_shares, later.label_shares, weight),
            precision_curve=self.precision_curve.interpolate(later.precision_curve, weight),
        )

    def state(self) -> State:
        return {
            "score": self.score,
            "overconfidence": self.overconfidence,
            "error": self.error,
            "shares": self.label_shares,
            "curve": self.precision_curve.state(),
        }

    @classmethod
    def from_state(cls, state: State, label_count: int) -> "ReferenceStats":
        score, overconfidence, error = state["score"], state["overconfidence"], state["error"]
        check_stored(score is None or 0 <= score <= 1, "baseline")
        check_stored(-1 <= overconfidence <= 1 and 0 <= error <= 2, "baseline")
        shares = stored_array(state, "shares", np.float64, label_count)
        check_stored(((shares >= 0) & (shares <= 1)).all(), "shares")
        return cls(
            score,
            overconfidence,
            error,
            shares,
            PrecisionCurve.from_state(state["curve"], label_count),
        )


def _thinned(fold: OutOfTimePredictions) -> OutOfTimePredictions:
    width = fold.kept_scores.shape[1]
    size = max(constants.MAX_REFERENCE_SCORES // width, constants.REFERENCE_DOCUMENTS)
    return fold.take(evenly_spaced(len(fold), size))


def _excess_variance(
    expected: list[DocumentCounts], observed: list[DocumentCounts], overconfidence: float
) -> float:
    """Return the mean squared error of the corrected estimate, less what sampling explains."""
    excesses = []
    for promised, got in zip(expected, observed, strict=True):
        for rows in chunks(len(got), math.ceil(len(got) / constants.REFERENCE_STRETCHES)):
            error = promised.take(rows).score - overconfidence - got.take(rows).score
            excesses.append(error**2 - promised.take(rows).standard_error ** 2)
    return max(float(np.mean(excesses)), constants.MIN_ESTIMATE_ERROR**2)
