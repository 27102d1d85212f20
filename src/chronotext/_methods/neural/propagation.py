"""Diachronic propagation (He et al., 2018): one model for each period, trained in order.

A period's document vector is a learned weighted sum of its own encoder's and the vector of the
model before it, which is frozen.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from chronotext._features.embeddings import EmbeddingKind, Embeddings
from chronotext._methods.neural.inputs import Batch
from chronotext._methods.neural.method import NeuralMethod
from chronotext._methods.neural.network import Network, Shape
from chronotext._utils.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Propagated(NeuralMethod):
    adapts: ClassVar[bool] = True
    embedding: EmbeddingKind = "static"

    @abstractmethod
    def encoder(self, shape: Shape) -> nn.Module:
        """Turns a `Batch` into documents x `hidden`."""

    @property
    def kind(self) -> EmbeddingKind:
        return self.embedding

    def network(self, shape: Shape) -> Network:
        return _Succession(self, shape)

    def tables(self, embeddings: Embeddings) -> list[Floats]:
        return list(embeddings.by_period(self.kind))


class _Succession(Network):
    def __init__(self, method: Propagated, shape: Shape) -> None:
        super().__init__()
        self.stages, self.current = shape.periods, shape.periods - 1
        self.encoders = nn.ModuleList(method.encoder(shape) for _ in range(self.stages))
        # For each period after the first, the log-odds of its own share in the sum.
        self.shares = nn.ParameterList(torch.zeros(1) for _ in range(self.stages - 1))
        self.dropout = nn.Dropout(method.dropout)
        self.output = nn.Linear(method.hidden, shape.labels)

    def begin(self, stage: int, periods: Ints) -> Mask:
        self.current = stage
        for period, encoder in enumerate(self.encoders):
            encoder.requires_grad_(period == stage)
        for period, share in enumerate(self.shares, 1):
            share.requires_grad_(period == stage)
        own: Mask = periods == stage
        return own

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoders[: self.current].eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        vector = self.encoders[0](batch)
        for period in range(1, self.current + 1):
            share = self.shares[period - 1].sigmoid()
            vector = (1 - share) * vector + share * self.encoders[period](batch)
        odds: Tensor = self.output(self.dropout(vector))
        return odds
