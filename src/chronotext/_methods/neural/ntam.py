"""`ntam`: the Neural Temporality Adaptation Model of Huang and Paul (2019).

A document is read T + 1 times: in each period's embeddings, oldest first, and last in the general
ones. Each reading has its own Bi-LSTM, which starts from the state in which the one before ended.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from chronotext._features.embeddings import EmbeddingKind, Embeddings
from chronotext._methods.neural.inputs import Batch
from chronotext._methods.neural.layers import BiLstm, States, Words, dense_head, final_vector
from chronotext._methods.neural.method import NeuralMethod
from chronotext._methods.neural.network import Network, Shape
from chronotext._methods.neural.settings import Settings
from chronotext._utils.arrays import Floats


@dataclass(frozen=True)
class Ntam(NeuralMethod):
    adapts: ClassVar[bool] = True
    embedding: EmbeddingKind = "subword"

    @property
    def kind(self) -> EmbeddingKind:
        return self.embedding

    def network(self, shape: Shape) -> Network:
        return Chain(self, shape, shape.periods + 1)

    def tables(self, embeddings: Embeddings) -> list[Floats]:
        return [*embeddings.by_period(self.kind), embeddings.general(self.kind)]


class Chain(Network):
    def __init__(self, settings: Settings, shape: Shape, views: int) -> None:
        super().__init__()
        size, hidden, dropout = settings.dimensions, settings.hidden, settings.dropout
        self.views = nn.ModuleList(Words(shape.words, size, dropout) for _ in range(views))
        self.readers = nn.ModuleList(BiLstm(size, hidden) for _ in range(views))
        self.head = dense_head(hidden, hidden, shape.labels, dropout)

    def forward(self, batch: Batch) -> Tensor:
        states: States = []
        for view, reader in zip(self.views, self.readers, strict=True):
            _, states = reader(view(batch.words), batch.lengths, states)
        odds: Tensor = self.head(final_vector(states))
        return odds
