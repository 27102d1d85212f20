"""Labelled sequences, and their division into those to learn from and those that judge."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chronotext._data.labels import Labels
from chronotext._data.splits import MIN_TEST_SIZE
from chronotext._methods.neural.inputs import Sequences
from chronotext._utils.arrays import Ints, Mask

_HELD_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class SequenceDataset:
    sequences: Sequences
    labels: Labels
    periods: Ints

    def __len__(self) -> int:
        return len(self.periods)

    def take(self, rows: Ints | Mask) -> "SequenceDataset":
        return SequenceDataset(
            self.sequences.take(rows), self.labels.take(rows), self.periods[rows]
        )

    def of_equal_periods(self, random: np.random.Generator) -> "SequenceDataset":
        """Each period cut at random to the size of the smallest."""
        sizes = np.bincount(self.periods)
        rows = (np.flatnonzero(self.periods == period) for period in range(len(sizes)))
        return self.take(np.concatenate([random.permutation(r)[: sizes.min()] for r in rows]))


def newest_tenth(days: Ints, periods: Ints, random: np.random.Generator) -> Mask:
    """Which documents to hold out: at most half of the last period, and none if that is too few."""
    count = min(int(len(days) * _HELD_SHARE), int((periods == periods[-1]).sum()) // 2)
    held = np.zeros(len(days), np.bool_)
    if count >= MIN_TEST_SIZE:
        held[np.lexsort((random.random(len(days)), days))[-count:]] = True
    return held


def label_loss(odds: Tensor, labels: Labels) -> Tensor:
    """Cross-entropy per document. Labels that the network has no output for are left out."""
    targets = torch.from_numpy(labels.to_indicators()[:, : odds.shape[1]]).to(odds)
    if labels.multi_label:
        return functional.binary_cross_entropy_with_logits(odds, targets) * odds.shape[1]
    return functional.cross_entropy(odds, targets)
