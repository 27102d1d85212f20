"""Multinomial naive Bayes, whose weights stay sparse.

A term's log chance under a label is that of a term never seen with it, plus ln(1 + count / alpha).
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._solvers.weights import FilledWeights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints
from chronotext._utils.serialisation import State

_PRIOR_OF_THE_UNSEEN = 1e-30


@dataclass(frozen=True, eq=False)
class NaiveBayesWeights(FilledWeights):
    """Scores are log chances. One more class, which has no score, is that of having no label."""

    def scores(self, matrix: CSRMatrix) -> Floats:
        joint = super().scores(matrix)
        joint -= joint.max(1, keepdims=True)
        joint -= np.log(np.exp(joint).sum(1, keepdims=True))
        return np.ascontiguousarray(joint[:, :-1])

    def contributions(self, matrix: CSRMatrix, label_starts: Ints, labels: Ints) -> Floats:
        """Beyond the term's mean weight: a common word has a large one for every label."""
        own = self.by_feature
        means = np.bincount(own.row_indices, own.data, len(own)) / own.width
        wanted = np.diff(label_starts)[matrix.row_indices]
        return super().contributions(matrix, label_starts, labels) - wanted * means[matrix.indices]

    @classmethod
    def from_state(cls, state: State, feature_count: int, label_count: int) -> FilledWeights:
        return super().from_state(state, feature_count, label_count + 1)


def fit_bayes(
    matrix: CSRMatrix, targets: CSRMatrix, alpha: float, sample_weights: Floats | None = None
) -> NaiveBayesWeights:
    from scipy.sparse import csr_matrix, hstack

    weights = np.ones(len(matrix)) if sample_weights is None else sample_weights
    labelled = replace(targets, data=weights[targets.row_indices]).to_scipy()
    classes = hstack([labelled, csr_matrix((weights * (np.diff(targets.indptr) == 0))[:, None])])
    counts = CSRMatrix.from_scipy(matrix.to_scipy().T.tocsr() @ classes.tocsr())
    # From the rows, whose order is fixed: that of the columns would change the rounding.
    totals = classes.T @ np.bincount(matrix.row_indices, matrix.data, len(matrix))
    sizes = np.asarray(classes.sum(0)).ravel()
    return NaiveBayesWeights(
        replace(counts, data=np.log1p(counts.data / np.float32(alpha))),
        np.log(sizes / sizes.sum() + _PRIOR_OF_THE_UNSEEN).astype(np.float32),
        -np.log(totals / alpha + max(matrix.width, 1)).astype(np.float32),
    )
