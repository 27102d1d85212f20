"""An SVM that goes on learning from new documents alone.

The old documents are gone, so the old weights stand in for them: dual descent on the new ones is
drawn towards those weights, and the more firmly the more old documents held a term. Without that,
a batch of one label would claim every common word.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from chronotext._base.arrays import Floats, Ints
from chronotext._base.matrix import Matrix
from chronotext._learners.svm import BIAS_FEATURE
from chronotext._learners.weights import Weights
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Context, Scorer, Updater
from chronotext._text.features import FeatureSpace
from chronotext._text.information import emphasised

if TYPE_CHECKING:
    from chronotext._methods.svm.plain import Plain

_MEMORY = 0.06  # about the share of the old documents that lie on one label's margin
_NON_MEMBER = -1.0


@dataclass(frozen=True)
class ContinuedSvm(Updater):
    method: "Plain"

    def regroup(self, scorer: Scorer, targets: Ints, label_count: int) -> LinearScorer:
        assert isinstance(scorer, LinearScorer)
        weights = scorer.weights.regrouped(targets, label_count, _NON_MEMBER)
        return LinearScorer(scorer.space, weights)

    def update(self, scorer: Scorer, examples: Examples, context: Context) -> LinearScorer:
        assert isinstance(scorer, LinearScorer)
        space, old_columns = scorer.space.grown(self._space_of(examples, scorer.space))
        origins = np.full(space.width, -1)
        origins[old_columns] = np.arange(len(old_columns))
        used, matrix = _without_empty_columns(space.transform(examples.documents))
        held = np.append(scorer.space.frequencies, 0)[origins[used]]
        squares = np.bincount(matrix.columns, matrix.values**2) / np.bincount(matrix.columns)

        # A feature that is scaled down needs a larger weight, which costs more to move.
        scales = _pliancy(held * squares)
        bias_scale = _pliancy(np.array(scorer.space.document_count * BIAS_FEATURE**2))
        svm = self.method.svm_for(examples, context)
        svm = replace(svm, bias_feature=BIAS_FEATURE * float(bias_scale))
        learned = svm.fit(
            replace(matrix, values=matrix.values * scales[matrix.columns]),
            examples.targets,
            self.method.costs_of(examples),
            self.method.layers_of(examples),
            scorer.weights.take(origins[used]).scaled(1 / scales),
        ).scaled(scales)
        origins[used] = len(old_columns) + np.arange(len(used))
        return LinearScorer(space, Weights.stacked(scorer.weights, learned).take(origins))

    def _space_of(self, examples: Examples, old: FeatureSpace) -> FeatureSpace:
        """The batch's terms, weighted as training on everything would weigh those that are new."""
        space = FeatureSpace.fit(old.features, examples.documents, old.document_count)
        weighted = emphasised(space, examples.documents, examples.labels, self.method.emphasis)
        if self.method.emphasis and weighted is space:  # With one label, all tell equally much.
            return space.weighted(np.sqrt(space.term_weights))
        return weighted


def _pliancy(old_squares: Floats) -> Floats:
    return np.asarray((1 + _MEMORY * old_squares) ** -0.5, np.float32)


def _without_empty_columns(matrix: Matrix) -> tuple[Ints, Matrix]:
    filled = np.bincount(matrix.columns, minlength=matrix.width) > 0
    numbers = np.cumsum(filled, dtype=np.int32) - 1
    used = np.flatnonzero(filled)
    return used, Matrix(matrix.starts, numbers[matrix.columns], matrix.values, len(used))
