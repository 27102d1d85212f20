"""`han`: the hierarchical attention network of Yang et al. (2016), propagated through time."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from chronotext._methods.neural.inputs import PADDING, Batch
from chronotext._methods.neural.layers import Words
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
        self.over_words = Attention(settings.dimensions, settings.hidden)
        self.over_sentences = Attention(settings.hidden, settings.hidden)

    def forward(self, batch: Batch) -> Tensor:
        real = (batch.words.T != PADDING).flatten().nonzero()[:, 0]
        words = self.words(batch.words).transpose(0, 1).flatten(0, 1).index_select(0, real)
        sentence_lengths = (batch.opens.T.flatten()[real].cumsum(0) - 1).bincount()
        sentences = self.over_words(words, sentence_lengths)
        documents: Tensor = self.over_sentences(sentences, batch.opens.sum(0))
        return documents


class Attention(nn.Module):
    """For runs of items laid end to end: the mean of a Bi-GRU's outputs, by learned relevance."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, outputs // 2, bidirectional=True)
        self.relevance = nn.Sequential(
            nn.Linear(outputs, outputs), nn.Tanh(), nn.Linear(outputs, 1, bias=False)
        )

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        outputs = _run_gru(self.gru, items, lengths)
        relevance, runs = self.relevance(outputs)[:, 0].float(), torch.repeat_interleave(lengths)
        zeros = relevance.new_zeros(len(lengths))
        highest = zeros.scatter_reduce(0, runs, relevance.detach(), "amax", include_self=False)
        weights = (relevance - highest[runs]).exp()
        shares = weights / zeros.index_add(0, runs, weights)[runs]
        means = outputs.new_zeros(len(lengths), outputs.shape[1])
        return means.index_add(0, runs, shares[:, None] * outputs)


def _run_gru(gru: nn.GRU, items: Tensor, lengths: Tensor) -> Tensor:
    """What `gru` gives for each item, several times as fast on a processor.

    PyTorch has no fused GRU there, so the number of steps sets the cost. Here both directions
    share each step, and runs go longest first, so that those which have ended drop off the end.
    """
    starts = lengths.cumsum(0) - lengths
    lengths, order = lengths.sort(descending=True, stable=True)
    steps = torch.arange(int(lengths[0]), device=items.device)[:, None]
    going = steps < lengths
    places = [(starts[order] + offsets)[going] for offsets in (steps, lengths - 1 - steps)]
    of_item, of_state, item_bias, state_bias = map(torch.stack, zip(*gru.all_weights, strict=True))
    sides = zip(places, of_item, item_bias, strict=True)
    given = torch.stack([functional.linear(items.index_select(0, p), w, b) for p, w, b in sides])
    of_state, state_bias, size = of_state.mT.contiguous(), state_bias[:, None], gru.hidden_size
    state, states = of_state.new_zeros(2, len(lengths), size), []
    with torch.autocast("cpu", enabled=False):
        for step in given.float().split(going.sum(1).tolist(), 1):  # type: ignore[no-untyped-call]
            state = state[:, : step.shape[1]]
            gates, candidate = step.split([2 * size, size], 2)
            more, recalled = state_bias.baddbmm(state, of_state).split([2 * size, size], 2)  # type: ignore[no-untyped-call]
            reset, keep = (gates + more).sigmoid().chunk(2, 2)
            state = candidate.addcmul(reset, recalled).tanh().lerp(state, keep)
            states.append(state)
    sides_read = zip(torch.cat(states, 1), places, strict=True)
    return torch.cat([outputs.index_select(0, p.argsort()) for outputs, p in sides_read], 1)
