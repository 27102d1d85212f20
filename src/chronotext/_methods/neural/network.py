"""What training and scoring ask of a network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from chronotext._methods.neural.inputs import Batch, Sequences
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.parallel import raise_if_cancelled

_SCORED_AT_ONCE = 128


@dataclass(frozen=True)
class Shape:
    """The sizes that come from the data."""

    words: int
    labels: int
    periods: int


class Network(nn.Module):
    """`forward` takes a `Batch` and gives log-odds, as documents x labels."""

    stages = 1

    def begin(self, stage: int, periods: Ints) -> Mask:
        """Get ready for a stage of training, and say which documents it learns from."""
        return np.ones(len(periods), np.bool_)

    def in_training(self, batch: Batch, periods: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        """The log-odds, and any loss besides the labels'. `progress` runs from 0 to 1."""
        odds = self(batch)
        return odds, odds.new_zeros(())

    def constrain(self) -> None:
        """Called after each update of the weights."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.no_grad()
    def odds(self, sequences: Sequences) -> Floats:
        self.eval()
        batches, parts = sequences.by_length(np.arange(len(sequences)), _SCORED_AT_ONCE), []
        for rows in batches:
            raise_if_cancelled()
            parts.append(self(sequences.batch(rows, self.device)).float().cpu().numpy())
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(batches))])
