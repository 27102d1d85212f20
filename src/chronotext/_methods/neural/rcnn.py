"""`rcnn`: the recurrent convolutional network of Lai et al. (2015), propagated through time."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from chronotext._methods.neural.inputs import Batch
from chronotext._methods.neural.layers import BiLstm, Words, max_pool, reverse
from chronotext._methods.neural.network import Shape
from chronotext._methods.neural.optimisers import Name
from chronotext._methods.neural.propagation import Propagated


@dataclass(frozen=True)
class Rcnn(Propagated):
    optimiser: Name = "adam"

    def encoder(self, shape: Shape) -> nn.Module:
        return _WordsInContext(self, shape)


class _WordsInContext(nn.Module):
    """Each word between its left and its right context, projected, then the maximum."""

    def __init__(self, settings: Rcnn, shape: Shape) -> None:
        super().__init__()
        self.words = Words(shape.words, settings.dimensions, settings.dropout)
        self.contexts = BiLstm(settings.dimensions, settings.hidden)
        self.projection = nn.Linear(settings.dimensions + settings.hidden, settings.hidden)

    def forward(self, batch: Batch) -> Tensor:
        vectors = self.words(batch.words)
        outputs, _ = self.contexts(vectors, batch.lengths)
        # A word's context is the state before that word was read.
        left, right = (torch.cat([torch.zeros_like(each[:1]), each[:-1]]) for each in outputs)
        joined = torch.cat([left, vectors, reverse(right, batch.lengths)], 2)
        # tanh only rises, so it may come after the maximum.
        return max_pool(self.projection(joined), batch.lengths).tanh()
