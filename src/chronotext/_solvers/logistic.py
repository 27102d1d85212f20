"""One-vs-rest logistic regression by scikit-learn, as in Huang and Paul's baselines."""

from typing import Any

import numpy as np

from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix, Floats
from chronotext._utils.parallel import chunks, parallel_map, raise_if_cancelled

_LABELS_PER_JOB = 8
_PRUNE_THRESHOLD = 1e-3  # set by hand


def fit_logistic(
    matrix: Any, targets: CSRMatrix, estimator: Any, sample_weights: Floats | None, features: int
) -> Weights:
    """Fit a clone of a binary `estimator` for each label, on a SciPy `matrix`.

    Only its first `features` columns keep their weights.
    """
    from sklearn.base import clone
    from threadpoolctl import threadpool_limits

    matrix, indicators = matrix.astype(np.float64), targets.to_scipy().tocsc()
    matrix.sort_indices()

    def fit_block(labels: slice) -> Weights:
        block = indicators[:, labels].toarray().T > 0
        weights, bias = np.zeros((features, len(block))), np.zeros(len(block))
        for label, has_label in enumerate(block):
            raise_if_cancelled()
            if has_label.all() or not has_label.any() or not features:
                bias[label] = np.log((has_label.sum() + 0.5) / ((~has_label).sum() + 0.5))
                continue
            model = clone(estimator).fit(matrix, has_label, sample_weight=sample_weights)
            weights[:, label], bias[label] = model.coef_[0, :features], model.intercept_[0]
        return Weights.from_dense(weights, bias, _PRUNE_THRESHOLD)

    # BLAS would add in another order on another number of threads.
    with threadpool_limits(1, "blas"):
        blocks = parallel_map(
            fit_block, chunks(targets.width, _LABELS_PER_JOB), "Logistic regression"
        )
    return Weights.hstack(blocks)
