"""One-vs-rest logistic regression by liblinear: scikit-learn's default when the paper ran."""

from typing import Any

import numpy as np

from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix, Floats
from chronotext._utils.parallel import chunks, parallel_map, raise_if_cancelled

_LABELS_PER_JOB = 8
_SMALLEST_WEIGHT = 1e-3


def fit_logistic(
    matrix: Any, targets: CSRMatrix, c: float, sample_weights: Floats | None, features: int
) -> Weights:
    """Log-odds from the rows of a SciPy `matrix`. Only its first `features` keep their weights."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    matrix, members = matrix.astype(np.float64), targets.to_scipy().tocsc()
    matrix.sort_indices()

    def fit_block(labels: slice) -> Weights:
        block = members[:, labels].toarray().T > 0
        weights, bias = np.zeros((features, len(block))), np.zeros(len(block))
        for label, is_member in enumerate(block):
            raise_if_cancelled()
            if is_member.all() or not is_member.any() or not features:
                bias[label] = np.log((is_member.sum() + 0.5) / ((~is_member).sum() + 0.5))
                continue
            model = LogisticRegression(C=c, solver="liblinear", random_state=0)
            model.fit(matrix, is_member, sample_weights)
            weights[:, label], bias[label] = model.coef_[0, :features], model.intercept_[0]
        return Weights.from_dense(weights, bias, _SMALLEST_WEIGHT)

    # BLAS would add in another order on another number of threads.
    with threadpool_limits(1, "blas"):
        blocks = parallel_map(
            fit_block, chunks(targets.width, _LABELS_PER_JOB), "Logistic regression"
        )
    return Weights.hstack(blocks)
