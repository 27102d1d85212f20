"""The base class and the layers of the networks. Sequences are positions x documents x features.

The attribute names of every module are keys in saved models, so they must stay.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chronotext._methods.neural.data import FIRST_WORD, PADDING, SequenceBatch, Sequences
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.parallel import raise_if_cancelled

_SATURATING_WEIGHT = 1000.0  # drives a gate to exactly 0 or 1
_PREDICTION_BATCH_SIZE = 128

# The hidden state and the cell of the forward direction, and of the backward one.
States = list[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Shape:
    """The sizes of a network that come from the data."""

    words: int
    labels: int
    periods: int


class Network(nn.Module):
    """A network whose `forward` takes a `SequenceBatch` and gives logits, as documents x labels."""

    stages = 1

    def start_stage(self, stage: int, periods: Ints) -> Mask:
        """Get ready for a stage of training, and return which documents it learns from."""
        return np.ones(len(periods), np.bool_)

    def training_step(
        self, batch: SequenceBatch, periods: Tensor, progress: float
    ) -> tuple[Tensor, Tensor]:
        """Return the logits and any auxiliary loss. `progress` runs from 0 to 1."""
        logits = self(batch)
        return logits, logits.new_zeros(())

    def constrain(self) -> None:
        """Apply any constraint on the weights. Called after each update."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.no_grad()
    def logits(self, sequences: Sequences) -> Floats:
        """Return documents x labels, in evaluation mode."""
        self.eval()
        batches = sequences.batches_by_length(np.arange(len(sequences)), _PREDICTION_BATCH_SIZE)
        outputs = []
        for rows in batches:
            raise_if_cancelled()
            outputs.append(self(sequences.batch(rows, self.device)).float().cpu().numpy())
        return np.asarray(np.concatenate(outputs)[np.argsort(np.concatenate(batches))])


class WordEmbedding(nn.Module):
    """A table of word vectors. Dropout drops the same dimensions throughout a document."""

    def __init__(self, count: int, dimensions: int, dropout: float = 0) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(FIRST_WORD + count, dimensions))
        self.dropout = nn.Dropout(dropout)

    def initialise(self, vectors: Floats, deviation: float | None) -> None:
        """Start from pretrained vectors, which are centred and rescaled if `deviation` is given."""
        if deviation is not None:
            vectors = vectors - vectors.mean(0)
            vectors = vectors * deviation / (vectors.std() or 1)
        self.table.data[FIRST_WORD:] = torch.from_numpy(vectors)

    def forward(self, words: Tensor) -> Tensor:
        # On a CPU it is faster to update only the rows that a batch used.
        vectors = functional.embedding(words, self.table, PADDING, sparse=self.table.is_cpu)
        if torch.is_autocast_enabled("cpu"):
            vectors = vectors.bfloat16()
        kept: Tensor = self.dropout(torch.ones_like(vectors[0]))
        return vectors * kept


class MaskedBiLstm(nn.Module):
    """A Bi-LSTM that padding has no effect on.

    Packed sequences would do the same, but miss the CPU's fused kernels. So each direction reads
    its words first and the padding last. One more input marks the padding; its weights shut the
    input gate and open the forget gate, and the cell stays as it was.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(_masked_lstm(inputs, outputs // 2) for _ in range(2))

    def forward(
        self, vectors: Tensor, lengths: Tensor, initial: States | None = None
    ) -> tuple[list[Tensor], States]:
        """Return each direction's outputs, in the order in which it read, and its final state."""
        is_padding = ~token_mask(len(vectors), lengths)
        marked = torch.cat([vectors, is_padding.to(vectors.dtype)], 2)
        last = (lengths - 1) * len(lengths) + torch.arange(len(lengths), device=lengths.device)
        outputs, states = [], []
        for direction, inputs in enumerate([marked, reverse_sequences(marked, lengths)]):
            state = initial[direction] if initial else None
            output, (_, cell) = self.directions[direction](inputs, state)
            outputs.append(output)
            states.append((output.flatten(0, 1).index_select(0, last)[None], cell))
        return outputs, states


def token_mask(positions: int, lengths: Tensor) -> Tensor:
    """Return positions x documents x 1, which is false for padding."""
    return (torch.arange(positions, device=lengths.device)[:, None] < lengths)[..., None]


def max_pool(features: Tensor, lengths: Tensor) -> Tensor:
    """Return each feature's maximum over a document's positions."""
    return features.masked_fill(~token_mask(len(features), lengths), -torch.inf).max(0).values


def reverse_sequences(sequences: Tensor, lengths: Tensor) -> Tensor:
    """Return each document backwards, with its padding still at the end."""
    steps = torch.arange(len(sequences), device=lengths.device)[:, None]
    sources = torch.where(steps < lengths, lengths - 1 - steps, steps)
    indices = sources * len(lengths) + torch.arange(len(lengths), device=lengths.device)
    return sequences.flatten(0, 1).index_select(0, indices.flatten()).view_as(sequences)


def dense_head(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    """Return a perceptron with one hidden layer."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


def _masked_lstm(inputs: int, size: int) -> nn.LSTM:
    """Return an LSTM that is initialised as in Keras, with one more input for the padding."""
    lstm = nn.LSTM(inputs + 1, size)
    weight_ih, weight_hh, bias_ih, bias_hh = (each.data for each in lstm.parameters())
    nn.init.xavier_uniform_(weight_ih)
    nn.init.orthogonal_(weight_hh)
    # The gates come in the order input, forget, cell, output.
    bias_ih.copy_(torch.tensor([0.0, 1, 0, 0]).repeat_interleave(size))
    bias_hh.zero_()
    padding_weights = torch.tensor([-_SATURATING_WEIGHT, _SATURATING_WEIGHT, 0, 0])
    weight_ih[:, -1] = padding_weights.repeat_interleave(size)
    return lstm
