"""`cnn` and `dann`: convolutions over static embeddings, without and with an adversary."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from chronotext._methods.neural.data import SequenceBatch
from chronotext._methods.neural.layers import Network, Shape, WordEmbedding, dense_head, max_pool
from chronotext._methods.neural.method import NeuralMethod
from chronotext._methods.neural.settings import OptimiserName

MAX_NORM = 3.0  # of each label's output weights, as in Kim (2014)


@dataclass(frozen=True)
class Cnn(NeuralMethod):
    """The convolutional network of Kim (2014), with his settings and Adam."""

    hidden: int = 100  # filters of each width
    dropout: float = 0.5
    optimiser: OptimiserName = "adam"
    widths: tuple[int, ...] = (3, 4, 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        is_valid = 0 < len(self.widths) <= 16 and all(0 < width <= 64 for width in self.widths)
        self.require(is_valid, "widths", "up to 16 widths from 1 to 64")

    def build_network(self, shape: Shape) -> Network:
        return _CnnNetwork(self, shape)


class Convolutions(nn.Module):
    """Each filter's pooled response anywhere in the document."""

    def __init__(self, settings: Cnn, shape: Shape) -> None:
        super().__init__()
        self.size, self.widths = settings.hidden * len(settings.widths), settings.widths
        self.words = WordEmbedding(shape.words, settings.dimensions)
        self.filters = nn.ModuleList(
            nn.Conv1d(settings.dimensions, settings.hidden, width, padding=width - 1)
            for width in self.widths
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, batch: SequenceBatch) -> Tensor:
        vectors = self.words(batch.words).permute(1, 2, 0).contiguous()
        pooled = [
            max_pool(filters(vectors).permute(2, 0, 1), batch.lengths + width - 1)
            for filters, width in zip(self.filters, self.widths, strict=True)
        ]
        features: Tensor = self.dropout(torch.cat(pooled, 1).relu())
        return features


class _CnnNetwork(Network):
    def __init__(self, settings: Cnn, shape: Shape) -> None:
        super().__init__()
        self.features = Convolutions(settings, shape)
        self.output = nn.Linear(self.features.size, shape.labels)

    def forward(self, batch: SequenceBatch) -> Tensor:
        logits: Tensor = self.output(self.features(batch))
        return logits

    def constrain(self) -> None:
        self.output.weight.data.renorm_(p=2, dim=0, maxnorm=MAX_NORM)


@dataclass(frozen=True)
class Dann(Cnn):
    """Domain-adversarial training (Ganin et al., 2016), with periods as the domains.

    A second head learns a document's period from the convolutions' features. Its gradient is
    reversed before it reaches the convolutions, so they learn to hide the period.
    """

    uses_periods = True
    dropout: float = 0.2

    def build_network(self, shape: Shape) -> Network:
        return _DannNetwork(self, shape)


def adversary_weight(progress: float) -> float:
    """Return Ganin et al.'s weight of the reversed gradient, which rises from 0 to 1."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


def reverse_gradient(features: Tensor, weight: float) -> Tensor:
    """Return the same values, whose gradient is multiplied by `-weight` on the way back."""
    detached = features.detach()
    return detached - weight * (features - detached)


class _DannNetwork(Network):
    def __init__(self, settings: Dann, shape: Shape) -> None:
        super().__init__()
        self.features = Convolutions(settings, shape)
        size, hidden = self.features.size, settings.hidden
        self.label_head = dense_head(size, hidden, shape.labels, settings.dropout)
        self.period_head = dense_head(size, hidden, shape.periods, settings.dropout)

    def forward(self, batch: SequenceBatch) -> Tensor:
        logits: Tensor = self.label_head(self.features(batch))
        return logits

    def training_step(
        self, batch: SequenceBatch, periods: Tensor, progress: float
    ) -> tuple[Tensor, Tensor]:
        features = self.features(batch)
        period_logits = self.period_head(reverse_gradient(features, adversary_weight(progress)))
        return self.label_head(features), functional.cross_entropy(period_logits.float(), periods)
