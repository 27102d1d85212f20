"""Scores to probabilities, fitted on documents later than those that the scorer learned from.

With one label per document, a softmax with a fitted temperature ranks the labels, and a logistic
regression gives the probability that the best one is right. With several, one logistic regression
gives every label's probability (Platt scaling). Where only a shortlist of the labels is scored,
some probability is left for the others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation import constants
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.predictions import OutOfTimePredictions, Predictions, newest_folds
from chronotext._evaluation.ranking import MAX_RANK, RANKING_METRICS, is_among, top_columns
from chronotext._utils.arrays import Floats, Ints, in_columns, interpolate, labels_of
from chronotext._utils.serialisation import json_keys

_EPSILON = 1e-6  # keeps a probability from 0 and 1
_MIN_SLOPE = 0.01
_REPORTED_OFFSET = 15  # more than the logit of any such probability


class _Sample(NamedTuple):
    scores: Floats  # with the decision rule's offsets
    prior: Floats  # in the scores' columns
    targets: Floats  # in the scores' shape, in ones and zeros
    unlisted: int  # the true labels that have no score, for want of a place on a shortlist


@json_keys("multi_label", "unlisted", "knot", sharpness="inverse_temperature", curve="coefficients")
@dataclass(frozen=True)
class Calibration:
    """Turns scores into probabilities. The defaults are for when there was nothing to fit on."""

    multi_label: bool
    inverse_temperature: float = constants.DEFAULT_INVERSE_TEMPERATURE
    # Of the logistic regression on `_features`, with the intercept last.
    coefficients: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    # What a shortlist misses: true labels for each document; with one label, a share of the errors.
    unlisted: float = 0.0
    # With one, the logit is piecewise linear in the score, and owes nothing to the prior. So it
    # keeps the labels' order, and can level off as it must where the best label is seldom right.
    knot: float | None = None

    @classmethod
    def fit(
        cls,
        folds: Sequence[OutOfTimePredictions],
        rule: DecisionRule,
        multi_label: bool,
        metric: str = "",
        knot: float | None = None,
    ) -> "Calibration":
        """Fit on the newest folds, going back only until there are enough documents.

        Shortlists and a ranking `metric` get a `knot`, by default at the median best score.
        """
        samples = [sample for fold in folds if len((sample := _sample(fold, rule)).scores)]
        sizes = [len(sample.scores) for sample in samples]
        samples = samples[newest_folds(sizes, constants.CALIBRATION_DOCUMENTS)][::-1]
        if not samples:
            return cls(multi_label)
        draft = cls(True) if multi_label else cls(False, _fit_inverse_temperature(samples))
        if multi_label and (metric in RANKING_METRICS or folds[-1].shortlist is not None):
            median = float(np.median(samples[0].scores.max(1)))
            draft = replace(draft, knot=median if knot is None else knot)
        features, correct = [], []
        for scores, prior, targets, _ in samples:
            features.append(draft._features(scores, prior).reshape(-1, len(cls.coefficients)))
            if multi_label:
                correct.append(targets.ravel())
            else:
                correct.append(targets[np.arange(len(scores)), scores.argmax(1)])
        coefficients = _fit_logistic(np.concatenate(features), np.concatenate(correct))
        if draft.knot is not None:  # Both pieces must rise.
            coefficients[[0, 2]] = coefficients[[0, 2]].clip(_MIN_SLOPE - coefficients[1])
        documents = sum(len(sample.scores) for sample in samples)
        chances = documents if multi_label else documents - sum(map(np.sum, correct)) + 1
        unlisted = float(sum(sample.unlisted for sample in samples) / chances)
        return replace(draft, coefficients=tuple(coefficients.tolist()), unlisted=unlisted)

    def predict(
        self,
        scores: Floats,
        rule: DecisionRule,
        prior: Floats,
        names: tuple[str, ...],
        shortlist: Ints | None = None,
    ) -> Predictions:
        """Return the labels that `rule` gives, with their probabilities."""
        is_unknown = np.isnan(scores[:, :1])
        if shortlist is not None and is_unknown.any():
            commonest = np.argsort(-prior, kind="stable")[: scores.shape[1]].astype(np.int32)
            shortlist = np.where(is_unknown, commonest, shortlist)
        probabilities = self.probabilities(scores, rule, prior, shortlist)
        unlisted = self.unlisted if self.multi_label else 1 - probabilities.sum(1)
        labels = rule.apply(scores, prior, names, shortlist, ranked=False)
        if rule.ranks:
            ranking = labels_of(top_columns(probabilities, MAX_RANK), shortlist)
            labels = replace(labels, ranking=ranking)
        return Predictions(labels, probabilities, shortlist, 0.0 if shortlist is None else unlisted)

    def probabilities(
        self, scores: Floats, rule: DecisionRule, prior: Floats, shortlist: Ints | None = None
    ) -> Floats:
        """Return probabilities in the shape of `scores`. A row of NaN scores gets the prior."""
        shifted = np.nan_to_num(scores + in_columns(rule.label_offsets(prior), shortlist))
        prior = in_columns(prior, shortlist)
        probabilities = _sigmoid((self._features(shifted, prior) * self.coefficients).sum(-1))
        if not self.multi_label:
            logits = shifted * self.inverse_temperature
            probabilities = _share_remainder(probabilities, logits, 1 - self.unlisted)
        is_unknown = np.isnan(scores[:, 0])
        probabilities[is_unknown] = np.broadcast_to(prior, scores.shape)[is_unknown]
        return probabilities

    def interpolate(self, other: "Calibration", weight: float) -> "Calibration":
        """Return the calibration that lies `weight` of the way from this one to `other`."""
        if other.knot != self.knot:  # One of the two had nothing to fit on.
            return other if self.knot is None else self
        inverse = interpolate(self.inverse_temperature, other.inverse_temperature, weight)
        coefficients = interpolate(self.coefficients, other.coefficients, weight)
        unlisted = float(interpolate(self.unlisted, other.unlisted, weight))
        mixed = tuple(coefficients.tolist())
        return Calibration(self.multi_label, float(inverse), mixed, unlisted, self.knot)

    def _features(self, scores: Floats, prior: Floats) -> Floats:
        """Return the regression's inputs: for each label, or for each document's best one."""
        best = scores.max(1, keepdims=True)
        if self.knot is not None:
            columns = (scores - self.knot).clip(max=0), scores - best, (scores - self.knot).clip(0)
        elif self.multi_label:
            columns = self.inverse_temperature * scores, scores - best, np.log(prior)
        else:
            top = _softmax(scores * self.inverse_temperature).max(1).clip(_EPSILON, 1 - _EPSILON)
            of_best = np.broadcast_to(prior, scores.shape)[np.arange(len(scores)), scores.argmax(1)]
            columns = np.log(top / (1 - top)), best[:, 0], np.log(of_best)
        return np.stack(np.broadcast_arrays(*columns, np.ones(1)), axis=-1)


@dataclass(frozen=True)
class ReportedCalibration(Calibration):
    """Platt scaling of the confidences of an outside classifier: see `reported_scores`.

    The defaults take the confidences at their word. A label that was not given has a probability
    that depends only on its prior.
    """

    # Of the confidence's logit, the log prior and 1: for a given label, and then for any other.
    coefficients: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, -2.0)

    @classmethod
    def fit(
        cls,
        folds: Sequence[OutOfTimePredictions],
        rule: DecisionRule,
        multi_label: bool,
        metric: str = "",
        knot: float | None = None,
    ) -> "ReportedCalibration":
        samples = [_sample(fold, rule) for fold in folds]
        features = np.concatenate([_reported_features(s.scores, s.prior) for s in samples])
        targets = np.concatenate([sample.targets for sample in samples])
        is_given = np.concatenate([sample.scores > 0 for sample in samples])
        given = _fit_logistic(features[is_given], targets[is_given]).tolist()
        others = list(cls.coefficients[3:])
        if multi_label and not is_given.all():
            others = _fit_logistic(features[~is_given], targets[~is_given]).tolist()
        return cls(multi_label, coefficients=(*given, *others))

    def probabilities(
        self, scores: Floats, rule: DecisionRule, prior: Floats, shortlist: Ints | None = None
    ) -> Floats:
        features, is_given = _reported_features(scores, prior), scores > 0
        given, others = (
            _sigmoid(features @ part) for part in np.split(np.array(self.coefficients), 2)
        )
        if not self.multi_label:
            shares = np.where(is_given, 0, prior)
            shares /= np.maximum(shares.sum(1, keepdims=True), _EPSILON)
            others = shares * (1 - (given * is_given).sum(1, keepdims=True))
        return np.where(is_given, given, others)


def reported_scores(labels: Labels, confidence: Floats | None) -> Floats:
    """Return documents x labels for a classifier that reports only labels and a confidence.

    A given label scores above 0, by a constant plus the confidence's logit. The others score -1.
    """
    probabilities = np.full(len(labels), 0.5) if confidence is None else confidence
    probabilities = probabilities.clip(_EPSILON, 1 - _EPSILON)[labels.row_indices]
    scores = np.full((len(labels), len(labels.names)), -1, np.float32)
    logits = np.log(probabilities / (1 - probabilities))
    scores[labels.row_indices, labels.ids] = _REPORTED_OFFSET + logits
    return scores


def _reported_features(scores: Floats, prior: Floats) -> Floats:
    logits = np.where(scores > 0, scores - _REPORTED_OFFSET, 0)
    return np.stack(np.broadcast_arrays(logits, np.log(prior), np.ones(1)), axis=-1)


def _sample(fold: OutOfTimePredictions, rule: DecisionRule) -> _Sample:
    """Return the fold's documents that have scores, thinned so that fitting is quick."""
    width = fold.kept_scores.shape[1]
    rows = np.flatnonzero(~np.isnan(fold.kept_scores[:, 0]))
    enough = max(constants.MAX_CALIBRATION_SCORES // width, constants.CALIBRATION_DOCUMENTS)
    rows = rows[:: max(len(rows) // enough, 1)]
    fold = fold.take(rows)
    truth, shortlist = fold.truth, fold.shortlist
    if shortlist is None:
        targets, unlisted = truth.to_indicators()[:, :width], 0
    else:
        targets = is_among(truth, shortlist)
        unlisted = len(truth.ids) - int(targets.sum())
    scores = fold.kept_scores + in_columns(rule.label_offsets(fold.prior), shortlist)
    return _Sample(scores, in_columns(fold.prior, shortlist), targets.astype(np.float32), unlisted)


def _fit_inverse_temperature(samples: Sequence[_Sample]) -> float:
    """Return the maximum-likelihood factor for the softmax, where the likelihood's slope is 0."""
    from scipy.optimize import bisect

    def slope(log_factor: float) -> float:
        total = 0.0
        for scores, _, targets, _ in samples:
            expected = _softmax(scores * math.exp(log_factor)) * targets.sum(1, keepdims=True)
            total += float(((targets - expected) * scores).sum(dtype=float))
        return total

    scale = float(samples[0].scores.std(1).mean()) or 1.0
    low, high = math.log(0.01 / scale), math.log(10 / scale)
    if slope(high) > 0:
        return math.exp(high)
    if slope(low) <= 0:
        return math.exp(low)
    # 2 % is near enough: the logistic regression rescales the result.
    return math.exp(bisect(slope, low, high, xtol=0.02))


def _fit_logistic(features: Floats, correct: Floats) -> Floats:
    """Fit a logistic regression. A ridge and Platt's soft targets keep small samples in doubt.

    Sums go through `einsum`, whose result does not depend on the number of threads.
    """
    from scipy.optimize import minimize

    positives, negatives = correct.sum(), (1 - correct).sum()
    targets = np.where(correct > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    columns = np.ascontiguousarray(features.T)
    ridge = np.array([*(columns[:-1].var(1) + 1e-3), 0.1])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = np.einsum("f,fn->n", weights, columns)
        loss = (np.logaddexp(0, logits) - targets * logits).sum() + ridge @ weights**2 / 2
        return loss, np.einsum("fn,n->f", columns, _sigmoid(logits) - targets) + ridge * weights

    def hessian(weights: Floats) -> Floats:
        fitted = _sigmoid(np.einsum("f,fn->n", weights, columns))
        curvature = np.einsum("fn,gn->fg", columns * (fitted * (1 - fitted)), columns)
        return np.asarray(curvature + np.diag(ridge))

    start, options = np.zeros(len(ridge)), {"initial_trust_radius": 10, "gtol": 0.01}
    result = minimize(
        loss_and_gradient, start, method="trust-exact", jac=True, hess=hessian, options=options
    )
    return np.asarray(result.x)


def _share_remainder(best_probability: Floats, logits: Floats, share: float) -> Floats:
    """Give the best label its probability and the others a `share` of the rest, none more."""
    if logits.shape[1] == 1:
        return np.ones(logits.shape)
    best = np.arange(len(logits)), logits.argmax(1)
    others = logits.astype(float)
    others[best] = -np.inf
    probabilities = _softmax(others) * share
    runner_up = probabilities.max(1)
    best_probability = np.maximum(best_probability, runner_up / (1 + runner_up) + _EPSILON)
    probabilities *= 1 - best_probability[:, None]
    probabilities[best] = best_probability
    return probabilities


# SciPy has these two, but importing it would slow every prediction of a few rows.
def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))
