"""The parts that the networks share. Sequences are positions x documents x features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chronotext._methods.neural.inputs import FIRST_WORD, PADDING
from chronotext._utils.arrays import Floats

# fastText's vectors grow with the corpus; a network wants inputs of one size.
_SPREAD = 0.4
_SHUT = 1000.0

# The hidden state and the cell of the forward direction, and of the backward one.
States = list[tuple[Tensor, Tensor]]


def is_real(positions: int, lengths: Tensor) -> Tensor:
    """Positions x documents x 1: false for padding."""
    return (torch.arange(positions, device=lengths.device)[:, None] < lengths)[..., None]


def max_pool(features: Tensor, lengths: Tensor) -> Tensor:
    return features.masked_fill(~is_real(len(features), lengths), -torch.inf).max(0).values


class Words(nn.Module):
    """A table of word vectors. Dropout takes the same dimensions from all of a document's words."""

    def __init__(self, count: int, dimensions: int, dropout: float = 0) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(FIRST_WORD + count, dimensions))
        self.dropout = nn.Dropout(dropout)

    def start_from(self, vectors: Floats) -> None:
        centred = vectors - vectors.mean(0)
        self.table.data[FIRST_WORD:] = torch.from_numpy(centred * _SPREAD / (centred.std() or 1))

    def forward(self, words: Tensor) -> Tensor:
        # On a processor, updating only the rows that a batch used saves a quarter of the time.
        vectors = functional.embedding(words, self.table, PADDING, sparse=self.table.is_cpu)
        if torch.is_autocast_enabled("cpu"):
            vectors = vectors.bfloat16()
        return vectors * self.dropout(torch.ones_like(vectors[0]))  # type: ignore[no-any-return]


class BiLstm(nn.Module):
    """A Bi-LSTM that padding leaves no trace on.

    Packed sequences would do the same, but miss the processor's fused kernels and take twice as
    long. So each direction reads its words first and the padding last. One more input marks the
    padding; its weights shut the input gate and open the forget gate, and the cell stays as it was.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(_lstm(inputs, outputs // 2) for _ in range(2))

    def forward(
        self, vectors: Tensor, lengths: Tensor, start: States | None = None
    ) -> tuple[list[Tensor], States]:
        """Each direction's outputs, in the order in which it read, and its final state."""
        marked = torch.cat([vectors, (~is_real(len(vectors), lengths)).to(vectors.dtype)], 2)
        last = (lengths - 1) * len(lengths) + torch.arange(len(lengths), device=lengths.device)
        outputs, states = [], []
        for side, inputs in enumerate([marked, reverse(marked, lengths)]):
            output, (_, cell) = self.directions[side](inputs, start[side] if start else None)
            outputs.append(output)
            states.append((output.flatten(0, 1).index_select(0, last)[None], cell))
        return outputs, states


def final_vector(states: States) -> Tensor:
    return torch.cat([hidden[0] for hidden, _ in states], 1)


def reverse(sequences: Tensor, lengths: Tensor) -> Tensor:
    """Each document backwards, with its padding still at the end."""
    steps = torch.arange(len(sequences), device=lengths.device)[:, None]
    sources = torch.where(steps < lengths, lengths - 1 - steps, steps)
    places = sources * len(lengths) + torch.arange(len(lengths), device=lengths.device)
    return sequences.flatten(0, 1).index_select(0, places.flatten()).view_as(sequences)


def dense_head(inputs: int, width: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, outputs)
    )


def _lstm(inputs: int, size: int) -> nn.LSTM:
    """Started as Keras starts it. The gates come in the order input, forget, cell, output."""
    lstm = nn.LSTM(inputs + 1, size)
    from_input, from_state, bias, second_bias = (each.data for each in lstm.parameters())
    nn.init.xavier_uniform_(from_input)
    nn.init.orthogonal_(from_state)
    bias.copy_(torch.tensor([0.0, 1, 0, 0]).repeat_interleave(size))
    second_bias.zero_()
    from_input[:, -1] = torch.tensor([-_SHUT, _SHUT, 0, 0]).repeat_interleave(size)
    return lstm
