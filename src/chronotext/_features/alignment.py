"""Brings vectors that were trained apart into one space."""

from collections.abc import Callable

import numpy as np

from chronotext._utils.arrays import Floats, Mask

# The matrix that takes the first vectors nearest to the second.
Mapping = Callable[[Floats, Floats], Floats]


def rotation(source: Floats, target: Floats) -> Floats:
    """Orthogonal Procrustes (Hamilton et al., 2016)."""
    from scipy.linalg import orthogonal_procrustes

    return np.asarray(orthogonal_procrustes(source, target)[0])


def regression(source: Floats, target: Floats) -> Floats:
    """Least squares (Kulkarni et al., 2015).

    A slight ridge keeps it from fitting every word exactly, the changed ones too, where there are
    fewer shared words than dimensions.
    """
    squares = source.T @ source
    ridge = 1e-3 * np.trace(squares) / len(squares) + 1e-12
    return np.linalg.solve(squares + ridge * np.eye(len(squares)), source.T @ target)


def align(vectors: Floats, present: Mask, mapping: Mapping) -> Floats:
    """Periods x words x dimensions, all in the newest period's space.

    Each period is mapped onto the next through the words `present` in both; the maps compose.
    """
    aligned, to_newest = vectors.copy(), np.eye(vectors.shape[2])
    for period in reversed(range(len(vectors) - 1)):
        shared = present[period] & present[period + 1]
        if shared.any():
            source, target = vectors[period : period + 2, shared].astype(np.float64)
            to_newest = mapping(source, target) @ to_newest
        aligned[period] = vectors[period] @ to_newest
    return aligned
