"""The alignment of word vectors that were trained separately."""

from collections.abc import Callable

import numpy as np

from chronotext._utils.arrays import Floats, Mask

RIDGE = 1e-3  # relative to the mean variance of a dimension; set by hand

# Returns the matrix that takes the first vectors nearest to the second.
FitMap = Callable[[Floats, Floats], Floats]


def rotation(source: Floats, target: Floats) -> Floats:
    """Return the orthogonal Procrustes map (Hamilton et al., 2016)."""
    from scipy.linalg import orthogonal_procrustes

    return np.asarray(orthogonal_procrustes(source, target)[0])


def regression(source: Floats, target: Floats) -> Floats:
    """Return the least-squares map (Kulkarni et al., 2015).

    A slight ridge keeps it from fitting every word exactly, the changed ones too, where there are
    fewer shared words than dimensions.
    """
    gram = source.T @ source
    ridge = RIDGE * np.trace(gram) / len(gram) + 1e-12
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), source.T @ target)


def align(vectors: Floats, present: Mask, fit_map: FitMap) -> Floats:
    """Return periods x words x dimensions, all in the newest period's space.

    Each period is mapped onto the next through the words `present` in both; the maps compose.
    """
    aligned, to_newest = vectors.copy(), np.eye(vectors.shape[2])
    for period in reversed(range(len(vectors) - 1)):
        shared = present[period] & present[period + 1]
        if shared.any():
            source, target = vectors[period : period + 2, shared].astype(np.float64)
            to_newest = fit_map(source, target) @ to_newest
        aligned[period] = vectors[period] @ to_newest
    return aligned
