"""Array types, and a sparse matrix that needs no SciPy, whose import would slow every start."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Rows = Ints | Mask | slice  # any of the ways to pick rows


def to_indptr(lengths: Ints) -> NDArray[np.int64]:
    """Where each of consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def gather_rows(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen `runs` laid end to end, and the old position of each item."""
    lengths = starts[runs + 1] - starts[runs]
    gathered = to_indptr(lengths)
    return gathered, np.repeat(starts[runs] - gathered[:-1], lengths) + np.arange(gathered[-1])


@dataclass(frozen=True, eq=False)
class CSRMatrix:
    """Compressed rows: int64 `starts`, int32 `columns` (in no order), float32 `values`."""

    indptr: Ints
    indices: Ints
    data: Floats
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> "CSRMatrix":
        rows = matrix.tocsr()
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        return cls(starts, columns, rows.data.astype(np.float32), rows.shape[1])

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def row_indices(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def take(self, rows: Ints) -> "CSRMatrix":
        starts, positions = gather_rows(self.indptr, rows)
        return CSRMatrix(starts, self.indices[positions], self.data[positions], self.width)

    def filter_entries(self, entries: Mask) -> "CSRMatrix":
        kept = np.flatnonzero(entries)
        starts = np.searchsorted(kept, self.indptr)
        return CSRMatrix(starts, self.indices[kept], self.data[kept], self.width)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        # Copied, because SciPy sorts columns in place.
        parts = self.data, self.indices, self.indptr
        return csr_matrix(parts, shape=(len(self), self.width), copy=True)


def interpolate(old: ArrayLike, new: ArrayLike, weight: float) -> Floats:
    """Return the values that lie `weight` of the way from `old` to `new`."""
    return np.asarray((1 - weight) * np.asarray(old) + weight * np.asarray(new))
