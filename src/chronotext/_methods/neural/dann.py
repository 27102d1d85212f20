"""`dann`: domain-adversarial training (Ganin et al., 2016), with periods as the domains.

A second head learns a document's period from the convolutions' features. Its gradient reaches them
reversed, so they learn to hide the period.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from chronotext._methods.neural.cnn import Cnn, Convolutions
from chronotext._methods.neural.inputs import Batch
from chronotext._methods.neural.layers import dense_head
from chronotext._methods.neural.network import Network, Shape


@dataclass(frozen=True)
class Dann(Cnn):
    adapts: ClassVar[bool] = True
    dropout: float = 0.2

    def network(self, shape: Shape) -> Network:
        return _Adversaries(self, shape)


def adversary_weight(progress: float) -> float:
    return 2 / (1 + math.exp(-10 * progress)) - 1


def reverse_gradient(features: Tensor, weight: float) -> Tensor:
    """The same values; on the way back, `-weight` times the gradient."""
    fixed = features.detach()
    return fixed - weight * (features - fixed)


class _Adversaries(Network):
    def __init__(self, settings: Dann, shape: Shape) -> None:
        super().__init__()
        self.features = Convolutions(settings, shape)
        sizes = self.features.size, settings.hidden
        self.label_head = dense_head(*sizes, shape.labels, settings.dropout)
        self.period_head = dense_head(*sizes, shape.periods, settings.dropout)

    def forward(self, batch: Batch) -> Tensor:
        odds: Tensor = self.label_head(self.features(batch))
        return odds

    def in_training(self, batch: Batch, periods: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        features = self.features(batch)
        guesses = self.period_head(reverse_gradient(features, adversary_weight(progress)))
        return self.label_head(features), functional.cross_entropy(guesses.float(), periods)
