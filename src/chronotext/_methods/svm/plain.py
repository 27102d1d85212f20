"""`plain`: a linear SVM that gives every document the same say, whatever its age."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._learners.svm import Layers, Svm
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod, LinearScorer
from chronotext._methods.method import Context, Updater
from chronotext._methods.settings import require, require_positive
from chronotext._methods.svm.continued import ContinuedSvm
from chronotext._text.features import FeatureSpace
from chronotext._text.information import emphasised

# Small corpora cost nothing, and are visited this often at least.
_FEWEST_EPOCHS, _MOST_EPOCHS, _VISITS = 3, 30, 40_000


@dataclass(frozen=True)
class Plain(LinearMethod):
    c: float = 0.6
    emphasis: float = 0.0  # on the terms that tell labels apart; 0 is TF-IDF
    balance: float = 0.0  # between common and rare labels; 1 gives each label the same say
    epochs: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "c", "epochs")
        require(0 <= self.emphasis <= 2, self, "emphasis", "0 to 2")
        require(0 <= self.balance <= 1, self, "balance", "0 to 1")

    def fit(self, examples: Examples, context: Context) -> LinearScorer:
        documents = examples.documents
        space = FeatureSpace.fit(self.features, documents)
        space = emphasised(space, documents, examples.labels, self.emphasis)
        weights = self.svm_for(examples, context).fit(
            space.transform(documents),
            examples.targets,
            self.costs_of(examples),
            self.layers_of(examples),
        )
        return LinearScorer(space, weights)

    def updater(self) -> Updater:
        return ContinuedSvm(self)

    def svm_for(self, examples: Examples, context: Context) -> Svm:
        epochs = self.epochs or min(max(_VISITS // len(examples), _FEWEST_EPOCHS), _MOST_EPOCHS)
        return Svm(self.c, epochs, context.seed)

    def costs_of(self, examples: Examples) -> Floats:
        """How much each document's errors count."""
        labels = examples.labels
        rarities = labels.counts()[labels.ids] ** -float(self.balance)
        costs = np.bincount(labels.rows, rarities, len(labels)) / np.maximum(labels.sizes, 1)
        costs[labels.sizes == 0] = max((labels.sizes == 0).sum(), 1) ** -float(self.balance)
        return np.asarray(
            costs / costs.mean() * (1 if examples.weights is None else examples.weights)
        )

    def layers_of(self, examples: Examples) -> Layers | None:
        return None
