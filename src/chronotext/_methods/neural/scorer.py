"""A trained network. It lives on the processor, wherever it was trained."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._methods.base import Scorer
from chronotext._methods.domains import MAX_PERIODS
from chronotext._methods.neural.devices import using_torch
from chronotext._methods.neural.inputs import FIRST_WORD, Sequences
from chronotext._methods.neural.network import Network, Shape
from chronotext._utils.arrays import Floats
from chronotext._utils.serialisation import State, check_stored, stored_array

Read = Callable[[Dataset, StringArray], Sequences]


@dataclass(frozen=True, eq=False)
class NeuralScorer(Scorer):
    read: Read
    words: StringArray
    periods: int
    network: Network
    shifts: Floats  # the decision rule that was chosen with the epoch

    def scores(self, documents: Dataset) -> Floats:
        if not len(documents):
            return np.empty((0, len(self.shifts)), np.float32)
        sequences = self.read(documents, self.words)
        with using_torch(self.network.device):
            scores = self.network.odds(sequences) + self.shifts
        scores[sequences.words.max(1) < FIRST_WORD] = np.nan
        return scores

    def state(self) -> State:
        weights = {k: v.half().numpy() for k, v in self.network.state_dict().items()}
        words = self.words.state()
        return {"words": words, "periods": self.periods, "weights": weights, "shifts": self.shifts}

    @classmethod
    def from_state(
        cls, state: State, label_count: int, read: Read, build: Callable[[Shape], Network]
    ) -> "NeuralScorer":
        words, periods = StringArray.from_state(state["words"]), state["periods"]
        check_stored(type(periods) is int and 0 < periods <= MAX_PERIODS, "periods")
        check_stored(len(words.distinct()[0]) == len(words), "words")
        # Without memory, until the file has shown that it holds weights of these sizes.
        with torch.device("meta"):
            network = build(Shape(len(words), label_count, periods))
        weights = {
            name: torch.from_numpy(stored_array(state["weights"], name, np.float16, *wanted.shape))
            for name, wanted in network.state_dict().items()
        }
        network.load_state_dict({name: each.float() for name, each in weights.items()}, assign=True)
        shifts = stored_array(state, "shifts", np.float32, label_count)
        return cls(read, words, periods, network, shifts)
