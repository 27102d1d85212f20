"""`han`: the hierarchical attention network of Yang et al. (2016), propagated through time."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from chronotext._methods.neural.inputs import PADDING, Batch
from chronotext._methods.neural.layers import Words, is_real, reverse
from chronotext._methods.neural.network import Shape
from chronotext._methods.neural.propagation import Propagated


@dataclass(frozen=True)
class Han(Propagated):
    reads_sentences: ClassVar[bool] = True
    hidden: int = 100

    def encoder(self, shape: Shape) -> nn.Module:
        return _Hierarchy(self, shape)


class _Hierarchy(nn.Module):
    """Attends over each sentence's words, then over each document's sentences."""

    def __init__(self, settings: Han, shape: Shape) -> None:
        super().__init__()
        self.words = Words(shape.words, settings.dimensions, settings.dropout)
        self.over_words = _Attention(settings.dimensions, settings.hidden)
        self.over_sentences = _Attention(settings.hidden, settings.hidden)

    def forward(self, batch: Batch) -> Tensor:
        real = batch.words.T != PADDING
        words = self.words(batch.words).transpose(0, 1)[real]
        sentence_lengths = (batch.opens.T[real].cumsum(0) - 1).bincount()
        sentences = self.over_words(words, sentence_lengths)
        documents: Tensor = self.over_sentences(sentences, batch.opens.sum(0))
        return documents


class _Attention(nn.Module):
    """A Bi-GRU over each run of items, and the mean of its outputs by their learned relevance."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.GRU(inputs, outputs // 2) for _ in range(2))
        self.relevance = nn.Sequential(
            nn.Linear(outputs, outputs), nn.Tanh(), nn.Linear(outputs, 1, bias=False)
        )

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        """`items` holds the runs end to end. Short and long runs go apart, to spare padding."""
        starts = lengths.cumsum(0) - lengths
        short = lengths <= lengths.max() // 3
        groups = [group for side in (short, ~short) if len(group := side.nonzero()[:, 0])]
        summaries = [self._summarise(items, starts[group], lengths[group]) for group in groups]
        return torch.cat(summaries)[torch.cat(groups).argsort()]

    def _summarise(self, items: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
        steps = torch.arange(int(lengths.max()), device=items.device)[:, None]
        places = starts + steps.minimum(lengths - 1)
        runs = items.index_select(0, places.flatten()).unflatten(0, places.shape)  # type: ignore[no-untyped-call]
        backwards = reverse(self.backwards(reverse(runs, lengths))[0], lengths)
        outputs = torch.cat([self.forwards(runs)[0], backwards], 2)
        relevance = self.relevance(outputs).masked_fill(~is_real(len(runs), lengths), -torch.inf)
        summary: Tensor = (relevance.softmax(0) * outputs).sum(0)
        return summary
