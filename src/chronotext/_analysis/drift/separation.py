"""How far apart periods lie, with the part that sampling alone would cause taken out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from chronotext._analysis.drift.timeline import Sparse, sums_by
from chronotext._data.labels import Labels
from chronotext._utils.arrays import Floats, Ints, gather_rows

# Rarer features only add noise. The share keeps the same ones in samples of any size.
_FEWEST_DOCUMENTS, _SMALLEST_SHARE = 5, 0.001


@dataclass(frozen=True, eq=False)
class Separation:
    """`gram[s, t]` is the product of two periods' departures from the whole corpus.

    It is on the scale of a chi-square whose trace is the total over all periods. No document is
    ever multiplied by itself, so without drift every entry is zero on average.
    """

    gram: Floats
    masses: Floats  # how much evidence each period holds
    sampling: float  # what was taken out of each entry on the diagonal

    def directions(self, patterns: Floats) -> Floats:
        """Rows of values by period, centred, weighted and of unit length."""
        centred = patterns - np.average(patterns, -1, self.masses, keepdims=True)
        weighted = centred * np.sqrt(self.masses)
        return np.asarray(weighted / np.linalg.norm(weighted, axis=-1, keepdims=True).clip(1e-12))

    def explained(self, patterns: Floats) -> Floats:
        """How much of the change follows each of the `patterns`."""
        directions = self.directions(patterns)
        return np.asarray(((directions @ self.gram) * directions).sum(-1))

    def explained_together(self, patterns: Floats) -> float:
        basis = np.linalg.qr(self.directions(patterns).T).Q
        return float(np.trace(basis.T @ self.gram @ basis))

    def leading(self) -> tuple[float, Floats]:
        """The most that any pattern explains, and that pattern."""
        values, vectors = np.linalg.eigh(self.gram)
        return float(values[-1]), vectors[:, -1] / np.sqrt(self.masses)

    def distance(self, pattern: Floats, explained: float) -> float:
        """Between the pattern's extremes: the sum of (p - q)² / 2(p + q), from 0 to 1."""
        reach = np.ptp(self.directions(pattern) / np.sqrt(self.masses))
        return float(np.clip(explained * reach**2 / 4, 0, 1))


class Features:
    """What documents hold, as rows of ones, made ready for comparing any grouping of them."""

    def __init__(self, presence: Sparse) -> None:
        fewest = max(_FEWEST_DOCUMENTS, _SMALLEST_SHARE * presence.shape[0])
        rows = presence[:, np.flatnonzero(presence.sum(0) >= fewest)].astype(float)
        lengths = rows.sum(1)
        # A long document counts for more than a short one, but not in proportion.
        rows = sparse.diags_array(1 / np.sqrt(lengths.clip(1))) @ rows
        self.masses = np.sqrt(lengths)
        self.rows = (rows @ sparse.diags_array(np.sqrt(self.masses.sum() / rows.sum(0)))).tocsr()
        self.squares = self.rows.power(2).sum(1) - lengths

    def separation(self, periods: Ints, count: int) -> Separation:
        sums = sums_by(periods, count, self.rows).toarray()
        masses = np.bincount(periods, self.masses, count).astype(float)
        own = np.diag(np.bincount(periods, self.squares, count))
        products = sums @ sums.T - np.outer(masses, masses) - own
        roots = np.sqrt(masses := masses.clip(1e-3))
        centring = np.eye(count) - np.outer(roots, roots) / masses.sum()
        gram = centring @ (products / np.outer(roots, roots)) @ centring
        return Separation(gram, masses, max(self.squares.sum() / masses.sum(), 1e-9))


def words_with_labels(presence: Sparse, labels: Labels) -> Sparse:
    """Documents x the pairs of a word and a label that occur, in ones."""
    starts, positions = gather_rows(presence.indptr, labels.row_indices)
    words = presence.indices[positions].astype(np.int64)
    keys, columns = np.unique(
        words * len(labels.names) + np.repeat(labels.ids, np.diff(starts)), return_inverse=True
    )
    parts = np.ones(len(columns), np.float32), columns, starts[labels.indptr]
    return sparse.csr_array(parts, shape=(len(labels), len(keys)))
