"""Multinomial naive Bayes, whose weights stay sparse.

A term's log probability under a label is that of a term never seen with the label, plus
ln(1 + count / alpha).
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._solvers.weights import FilledWeights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints
from chronotext._utils.serialisation import State

_MIN_PRIOR = 1e-30  # keeps the log prior of an empty class finite


@dataclass(frozen=True, eq=False)
class NaiveBayesWeights(FilledWeights):
    """Scores are log posteriors. An extra last class, "no label", gets no score."""

    def scores(self, matrix: CSRMatrix) -> Floats:
        joint = super().scores(matrix)
        joint -= joint.max(axis=1, keepdims=True)
        joint -= np.log(np.exp(joint).sum(axis=1, keepdims=True))
        return np.ascontiguousarray(joint[:, :-1])

    def contributions(self, matrix: CSRMatrix, label_indptr: Ints, label_ids: Ints) -> Floats:
        """Subtract each term's mean weight: a common word has a large one for every label."""
        weights = self.by_feature
        means = np.bincount(weights.row_indices, weights.data, len(weights)) / weights.width
        label_counts = np.diff(label_indptr)[matrix.row_indices]
        totals = super().contributions(matrix, label_indptr, label_ids)
        return totals - label_counts * means[matrix.indices]

    @classmethod
    def from_state(
        cls, state: State, feature_count: int, label_count: int, **_: object
    ) -> FilledWeights:
        return super().from_state(state, feature_count, label_count + 1)


def fit_bayes(
    matrix: CSRMatrix, targets: CSRMatrix, alpha: float, sample_weights: Floats | None = None
) -> NaiveBayesWeights:
    """Fit to `targets`, an indicator matrix of rows x labels, with additive smoothing `alpha`."""
    from scipy.sparse import csr_matrix, hstack

    if sample_weights is None:
        sample_weights = np.ones(len(matrix))
    labelled = replace(targets, data=sample_weights[targets.row_indices]).to_scipy()
    unlabelled = np.where(np.diff(targets.indptr) == 0, sample_weights, 0)
    classes = hstack([labelled, csr_matrix(unlabelled[:, None])])
    counts = CSRMatrix.from_scipy(matrix.to_scipy().T.tocsr() @ classes.tocsr())
    # Summed by row, whose order is fixed: that of the columns would change the rounding.
    totals = classes.T @ np.bincount(matrix.row_indices, matrix.data, len(matrix))
    class_sizes = np.asarray(classes.sum(axis=0)).ravel()
    return NaiveBayesWeights(
        by_feature=replace(counts, data=np.log1p(counts.data / np.float32(alpha))),
        bias=np.log(class_sizes / class_sizes.sum() + _MIN_PRIOR).astype(np.float32),
        fill=-np.log(totals / alpha + max(matrix.width, 1)).astype(np.float32),
    )
