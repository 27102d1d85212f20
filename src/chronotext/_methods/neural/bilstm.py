"""`bilstm`: one Bi-LSTM on static embeddings. It is NTAM with the general view alone."""

from dataclasses import dataclass

from chronotext._methods.neural.method import NeuralMethod
from chronotext._methods.neural.network import Network, Shape
from chronotext._methods.neural.ntam import Chain


@dataclass(frozen=True)
class BiLstm(NeuralMethod):
    def network(self, shape: Shape) -> Network:
        return Chain(self, shape, 1)
