"""Term selection by the simplified chi-square of Galavotti et al. (2000)."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from chronotext._utils.arrays import CSRMatrix, Mask


def best_for_any_label(matrix: CSRMatrix, targets: CSRMatrix, most: int) -> Mask:
    """Whether each column is among the `most` that speak most for some label.

    P(t, c) P(not t, not c) - P(t, not c) P(not t, c) comes to P(t, c) - P(t) P(c).
    """
    present = replace(matrix, data=np.ones_like(matrix.data)).to_scipy()
    together = targets.to_scipy().T.tocsr() @ present
    frequencies = np.bincount(matrix.indices, minlength=matrix.width)
    sizes = np.bincount(targets.indices, minlength=targets.width)
    chosen = np.zeros(matrix.width, np.bool_)
    for size, (start, end) in zip(sizes, pairwise(together.indptr), strict=True):
        columns = together.indices[start:end]
        merits = (
            together.data[start:end].astype(np.int64) * len(matrix) - frequencies[columns] * size
        )
        # Terms that tie at the limit all go: their order comes from that of a file's rows.
        limit = np.partition(merits, -most - 1)[-most - 1] if len(merits) > most else 0
        chosen[columns[merits > max(limit, 0)]] = True
    return chosen
