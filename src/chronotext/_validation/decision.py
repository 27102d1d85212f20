"""The decision rule: from a method's scores to labels."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from chronotext._base.arrays import Floats, Ints, starts_of
from chronotext._corpus.labels import Labels
from chronotext._execution.compiled import compiled
from chronotext._validation.folds import newest_rows

_RECENT_SHARE, _FEWEST_RECENT = 0.2, 200
_OFFSETS = (0.0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45)
_THRESHOLDS = (-0.28, -0.22, -0.34, -0.16, -0.4, -0.08, -0.5, 0.0)
_ANY_NUMBER = 1 << 30


@dataclass(frozen=True)
class Rule:
    """Labels that score over `threshold`, but no fewer than `fewest` and no more than `most`.

    Before that, each label's score rises by `offset` times its rarity in recent documents,
    and the threshold moves by `relative` times the document's best score.
    """

    offset: float = 0.0
    threshold: float = 0.0
    fewest: int = 1
    most: int = 1
    relative: float = 0.0

    @classmethod
    def above(cls, threshold: float, labels: Labels, offset: float = 0.0) -> "Rule":
        """The usual rule for training `labels` like these."""
        if not labels.multi_label:
            return cls(offset)
        return cls(offset, threshold, int(labels.sizes.all()), _ANY_NUMBER)

    @classmethod
    def candidates(cls, labels: Labels) -> list["Rule"]:
        """Rules for scores on the scale of an SVM, the safest first."""
        if not labels.multi_label:
            return [cls(offset) for offset in _OFFSETS]
        return [
            replace(cls.above(round(cut + 2 * offset, 2), labels, offset), relative=relative)
            for relative, offset, cut in product((0.3, 0.0), (0.0, 0.04), _THRESHOLDS)
        ]

    def shifts(self, prior: Floats) -> Floats:
        rarity = -np.log(prior + 0.02 / len(prior))
        return np.asarray(self.offset * (rarity - rarity.min()), np.float32)

    def decide(self, scores: Floats, prior: Floats, names: tuple[str, ...]) -> Labels:
        """Each document's labels, best first. NaN scores get the commonest recent label."""
        most = min(self.most, len(names))
        sizes, ids = np.empty(len(scores), np.int64), np.empty(len(scores) * most, np.int32)
        bounds = float(self.threshold), float(self.relative), min(self.fewest, most), most
        _choose(scores, self.shifts(prior), *bounds, int(prior.argmax()), sizes, ids)
        starts = starts_of(sizes)
        return Labels(names, starts, ids[: starts[-1]].copy(), self.most > 1)

    def describe(self) -> str:
        text = "the best label"
        if self.most > 1:
            moving = f" plus {self.relative:g} times the best score" if self.relative else ""
            text = f"labels that score over {self.threshold:.2g}{moving}"
        return f"{text}, with an offset of {self.offset:g} for rare ones" if self.offset else text


def recent_prior(labels: Labels, days: Ints) -> Floats:
    """The share of the newest documents that has each label; never quite zero or one."""
    share = min(max(_RECENT_SHARE, _FEWEST_RECENT / len(days)), 1)
    recent = labels.take(newest_rows(days, share))
    overall = (labels.counts() + 0.5) / (
        len(labels) + (1 if labels.multi_label else len(labels.names) / 2)
    )
    return (recent.counts() + overall) / (len(recent) + 1)


@compiled
def _choose(
    scores: Floats, shifts: Floats, threshold: float, relative: float, fewest: int, most: int,
    fallback: int, sizes: Ints, ids: Ints,
) -> None:  # fmt: skip
    count, shifted = 0, np.empty(len(shifts), np.float32)
    for row in range(len(scores)):
        first, cut = count, threshold
        for label in range(len(shifts)):
            shifted[label] = scores[row, label] + shifts[label]
        if np.isnan(shifted[0]):
            ids[count] = fallback
            count += 1
        while count - first < most and not np.isnan(scores[row, 0]):
            best, highest = 0, shifted[0]
            for label in range(1, len(shifts)):
                if shifted[label] > highest:
                    best, highest = label, shifted[label]
            if count - first >= fewest and not highest > cut:
                break
            if count == first:
                cut += relative * highest
            ids[count], shifted[best] = best, -np.inf
            count += 1
        sizes[row] = count - first
