"""`cnn`: Kim's (2014) convolutions over static embeddings, with his settings and Adam."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from chronotext._methods.neural.inputs import Batch
from chronotext._methods.neural.layers import Words, max_pool
from chronotext._methods.neural.method import NeuralMethod
from chronotext._methods.neural.network import Network, Shape
from chronotext._methods.neural.optimisers import Name

_LONGEST_OUTPUT_WEIGHTS = 3.0


@dataclass(frozen=True)
class Cnn(NeuralMethod):
    hidden: int = 100  # filters of each width
    dropout: float = 0.5
    optimiser: Name = "adam"
    widths: tuple[int, ...] = (3, 4, 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        fitting = 0 < len(self.widths) <= 16 and all(0 < width <= 64 for width in self.widths)
        self.require(fitting, "widths", "up to 16 widths from 1 to 64")

    def network(self, shape: Shape) -> Network:
        return _CnnNetwork(self, shape)


class Convolutions(nn.Module):
    """Each filter's strongest response anywhere in the document."""

    def __init__(self, settings: Cnn, shape: Shape) -> None:
        super().__init__()
        self.size, self.widths = settings.hidden * len(settings.widths), settings.widths
        self.words = Words(shape.words, settings.dimensions)
        self.filters = nn.ModuleList(
            nn.Conv1d(settings.dimensions, settings.hidden, width, padding=width - 1)
            for width in self.widths
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, batch: Batch) -> Tensor:
        vectors = self.words(batch.words).permute(1, 2, 0).contiguous()
        strongest = [
            max_pool(filters(vectors).permute(2, 0, 1), batch.lengths + width - 1)
            for filters, width in zip(self.filters, self.widths, strict=True)
        ]
        features: Tensor = self.dropout(torch.cat(strongest, 1).relu())
        return features


class _CnnNetwork(Network):
    def __init__(self, settings: Cnn, shape: Shape) -> None:
        super().__init__()
        self.features = Convolutions(settings, shape)
        self.output = nn.Linear(self.features.size, shape.labels)

    def forward(self, batch: Batch) -> Tensor:
        odds: Tensor = self.output(self.features(batch))
        return odds

    def constrain(self) -> None:
        self.output.weight.data.renorm_(2, 0, _LONGEST_OUTPUT_WEIGHTS)
