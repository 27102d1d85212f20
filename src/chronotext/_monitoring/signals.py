"""The signs of decay in some documents, and the verdict that they add up to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from chronotext._model.model import Model
from chronotext._monitoring.estimate import Estimate, standard_error
from chronotext._monitoring.observed import Observations
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.serialisation import json_keys

Verdict = Literal["ok", "watch", "retrain"]
VERDICTS: tuple[Verdict, ...] = "ok", "watch", "retrain"

# What a sign must reach for `watch` and for `retrain`, after chance has been allowed for.
_FALL = 0.02, 0.05
_MORE_UNSEEN = 0.015, 0.06
_SHIFT = 0.1, 0.3
_IN_NEW_TOPICS = 0.05, 0.25
_ERRORS_OF_CHANCE = 2
_BASELINE_DOCUMENTS = 1000  # about how many the usual label shares rest on


@json_keys(
    "period",
    "documents",
    "labelled",
    "estimate",
    "unseen_share",
    "label_shift",
    "new_topic_share",
    "verdict",
    "reasons",
)
@dataclass(frozen=True)
class Signals:
    period: str
    documents: int
    labelled: int
    estimate: Estimate
    unseen_share: float
    label_shift: float  # the share of the predicted labels that would have to change, to be usual
    new_topic_share: float
    verdict: Verdict
    reasons: list[str]


@dataclass(frozen=True, eq=False)
class Signs:
    model: Model
    observed: Observations
    in_topic: Mask

    def of(self, period: str, rows: Ints, estimate: Estimate) -> Signals:
        usual_unseen = self.model.lexicon.oov_rate
        unseen, unseen_chance = self._unseen(rows)
        shift, shift_chance = self._shift(rows)
        topics, topics_chance = _share(
            self.in_topic[rows] / self.observed.word_share, np.ones(len(rows))
        )
        signs = [
            (
                # Where many words are always new, their share also varies more.
                _level(unseen - unseen_chance - 1.25 * usual_unseen, _MORE_UNSEEN),
                f"{unseen:.1%} of the words are unseen, where {usual_unseen:.1%} is usual",
            ),
            (
                _level(shift - shift_chance, _SHIFT),
                f"the predicted label shares have shifted by {shift:.0%}",
            ),
            (
                _level(topics - topics_chance, _IN_NEW_TOPICS),
                f"{topics:.0%} of the documents lie in new topics",
            ),
        ]
        signs.sort(key=lambda sign: -sign[0])
        # The text can move while the score holds, so one such sign alone never asks to retrain.
        level, borne_out = signs[0][0], signs[1][0] > 0
        fallen = self._fall(estimate)
        level = max(fallen, level if borne_out or fallen else min(level, 1))
        reasons = [reason for strength, reason in signs if strength]
        if fallen:
            usual = self.model.reference.score
            reasons.insert(0, f"the estimated score is {estimate.score:.3f}, down from {usual:.3f}")
        labelled = int(self.observed.checked[rows].sum())
        return Signals(
            period, len(rows), labelled, estimate, unseen, shift, topics, VERDICTS[level], reasons
        )

    def _fall(self, estimate: Estimate) -> int:
        if (usual := self.model.reference.score) is None:
            return 0
        return _level(usual - estimate.score - _ERRORS_OF_CHANCE * estimate._noise, _FALL)

    def _unseen(self, rows: Ints) -> tuple[float, float]:
        usage = self.observed.usage
        matrix = usage.matrix.take(rows)
        unseen = np.bincount(matrix.row_indices, usage.train_df[matrix.indices] == 0, len(rows))
        return _share(unseen.astype(float), np.diff(matrix.indptr).astype(float))

    def _shift(self, rows: Ints) -> tuple[float, float]:
        """The total variation distance, and what sampling alone would seldom exceed."""
        counts, usual = (
            self.observed.predicted.take(rows).counts(),
            self.model.reference.label_shares,
        )
        now, usual = counts / max(counts.sum(), 1), usual / max(usual.sum(), 1e-9)
        errors = np.sqrt(usual * (1 - usual) * (1 / len(rows) + 1 / _BASELINE_DOCUMENTS))
        chance = np.sqrt(2 / np.pi) * errors.sum() + _ERRORS_OF_CHANCE * np.linalg.norm(errors)
        return float(np.abs(now - usual).sum() / 2), float(chance / 2)


def _share(parts: Floats, wholes: Floats) -> tuple[float, float]:
    """The share, and how much of it may be chance."""
    share = parts.sum() / max(wholes.sum(), 1)
    return float(share), _ERRORS_OF_CHANCE * standard_error(parts, wholes)


def _level(sign: float, limits: tuple[float, float]) -> int:
    return sum(bool(sign >= limit) for limit in limits)
