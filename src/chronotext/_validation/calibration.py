"""Scores to probabilities, fitted on documents later than those that the scorer saw.

With one label per document, a softmax ranks the labels, and a logistic curve then gives the chance
that the best one is right. With several, one logistic curve gives every label's chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._validation.decision import Rule
from chronotext._validation.outcome import Outcome

_ENOUGH_DOCUMENTS, _MOST_CELLS = 3000, 400_000
SUREST = 1e-6


@dataclass(frozen=True)
class Calibration:
    """The defaults suit an SVM, for when there was nothing to calibrate on."""

    multi_label: bool
    sharpness: float = 3.0
    curve: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)  # three signals' weights, and a constant

    @classmethod
    def fit(cls, outcomes: Sequence[Outcome], rule: Rule, multi_label: bool) -> "Calibration":
        """On the newest of `outcomes`, going back only until there are enough documents."""
        samples: list[tuple[Floats, Floats, Floats]] = []
        for outcome in reversed(outcomes):
            if sum(len(scores) for scores, _, _ in samples) < _ENOUGH_DOCUMENTS:
                samples.append(_sample(outcome, rule))
        if not (samples := [sample for sample in samples if len(sample[0])]):
            return cls(multi_label)
        draft = cls(multi_label) if multi_label else cls(False, _fit_sharpness(samples))
        signals, right = [], []
        for scores, prior, truth in samples:
            signals.append(draft._signals(scores, prior).reshape(-1, 4))
            best = truth[np.arange(len(scores)), scores.argmax(1)]
            right.append(truth.ravel() if multi_label else best)
        curve = _fit_logistic(np.concatenate(signals), np.concatenate(right))
        return cls(multi_label, draft.sharpness, tuple(curve.tolist()))

    def probabilities(self, scores: Floats, rule: Rule, prior: Floats) -> Floats:
        """Documents x labels. Where the scores are NaN, the recent prior."""
        shifted = np.nan_to_num(scores + rule.shifts(prior))
        chances = _sigmoid((self._signals(shifted, prior) * self.curve).sum(-1))
        if not self.multi_label:
            chances = _share_out(chances, shifted * self.sharpness)
        chances[np.isnan(scores[:, 0])] = prior
        return chances

    def _signals(self, scores: Floats, prior: Floats) -> Floats:
        top = scores.max(1, keepdims=True)
        if self.multi_label:
            signals = self.sharpness * scores, scores - top, np.log(prior), np.ones(1)
        else:
            chance = _softmax(scores * self.sharpness).max(1).clip(SUREST, 1 - SUREST)
            odds = np.log(chance / (1 - chance))
            signals = odds, top[:, 0], np.log(prior)[scores.argmax(1)], np.ones(1)
        return np.stack(np.broadcast_arrays(*signals), axis=-1)


def _sample(outcome: Outcome, rule: Rule) -> tuple[Floats, Floats, Floats]:
    """Shifted scores, the prior and the truth, for few enough documents to be quick."""
    width = len(outcome.names)
    rows = np.flatnonzero(~np.isnan(outcome.scores[:, 0]))
    rows = rows[:: max(len(rows) // max(_MOST_CELLS // width, _ENOUGH_DOCUMENTS), 1)]
    truth = outcome.truth.take(rows).to_indicators()[:, :width].astype(np.float32)
    return outcome.scores[rows] + rule.shifts(outcome.prior), outcome.prior, truth


def _fit_sharpness(samples: Sequence[tuple[Floats, Floats, Floats]]) -> float:
    """The likeliest factor for the softmax, by bisection: the likelihood has one peak."""

    def slope(sharpness: float) -> float:
        total = 0.0
        for scores, _, truth in samples:
            expected = _softmax(scores * sharpness) * truth.sum(1, keepdims=True)
            total += float(((truth - expected) * scores).sum(dtype=float))
        return total

    scale = float(samples[0][0].std(1).mean()) or 1.0
    low, high = 0.01 / scale, 10 / scale
    for _ in range(8):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
    return float((low * high) ** 0.5)


def _fit_logistic(signals: Floats, right: Floats) -> Floats:
    """Newton's method. A ridge and Platt's softened targets keep a small sample from certainty.

    Sums go through `einsum`, whose result does not depend on the number of threads.
    """
    hits, misses = right.sum(), (1 - right).sum()
    right = np.where(right > 0, (hits + 1) / (hits + 2), 1 / (misses + 2))
    by_signal = np.ascontiguousarray(signals.T)
    ridge = np.diag([*(by_signal[:-1].var(1) + 1e-3), 0.1])
    weights = np.zeros(len(ridge))
    for _ in range(30):
        chances = _sigmoid(np.einsum("s,sn->n", weights, by_signal))
        gradient = np.einsum("sn,n->s", by_signal, chances - right) + ridge @ weights
        hessian = np.einsum("sn,tn->st", by_signal * (chances * (1 - chances)), by_signal) + ridge
        step = np.linalg.solve(hessian, gradient)
        weights -= step
        if gradient @ step < 0.01:
            break
    return weights


def _share_out(best_chance: Floats, logits: Floats) -> Floats:
    """The best label gets its chance and the others the rest, but none overtakes it."""
    best = np.arange(len(logits)), logits.argmax(1)
    if logits.shape[1] == 1:
        return np.ones(logits.shape)
    others = logits.astype(float)
    others[best] = -np.inf
    chances = _softmax(others)
    second = chances.max(1)
    best_chance = np.maximum(best_chance, second / (1 + second) + SUREST)
    chances *= 1 - best_chance[:, None]
    chances[best] = best_chance
    return chances


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))
