"""`layered`: old documents teach what is stable, and newer ones correct what has moved.

Each feature has a general weight, and one more for each nested window of the newest documents.
A future document lies in every window, so the weights add up to one ordinary linear model.
"""

from dataclasses import dataclass

import numpy as np

from chronotext._data.splits import newest_rows
from chronotext._features.dataset import Dataset
from chronotext._methods.plain import Plain
from chronotext._solvers.svm import Layers


@dataclass(frozen=True)
class Layered(Plain):
    """The SVM with feature augmentation over nested time windows. The defaults are set by hand."""

    needs_dates = True

    layers: tuple[float, ...] = (0.5, 0.25, 0.1)  # each window's share of the documents
    strength: float = 0.7
    recent: float = 1.0  # the share of the documents to train on; the oldest are left out

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("strength")
        is_valid = len(self.layers) <= 16 and all(0 < share < 1 for share in self.layers)
        self.require(is_valid, "layers", "up to 16 shares between 0 and 1")
        self.require(0 < self.recent <= 1, "recent", "a share above 0, up to 1")

    def training_rows(self, dataset: Dataset) -> Dataset:
        if self.recent == 1:
            return dataset
        return dataset.take(newest_rows(dataset.days, self.recent))

    def time_layers(self, dataset: Dataset) -> Layers:
        days = dataset.days
        # A window that reaches back to the first day would only repeat the general weights.
        starts = sorted({newest_rows(days, share).start for share in self.layers} - {0})
        return Layers(np.searchsorted(starts, np.arange(len(days)), side="right"), self.strength)
