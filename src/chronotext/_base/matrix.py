"""A sparse matrix without SciPy, whose import would take a fifth of a one-row prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints, gather_runs


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed rows: int64 `starts`, int32 `columns` (in no order), float32 `values`."""

    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Matrix":
        rows = matrix.tocsr()
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        return cls(starts, columns, rows.data.astype(np.float32), rows.shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def take(self, rows: Ints) -> "Matrix":
        starts, positions = gather_runs(self.starts, rows)
        return Matrix(starts, self.columns[positions], self.values[positions], self.width)

    def keep(self, entries: Flags) -> "Matrix":
        kept = np.flatnonzero(entries)
        starts = np.searchsorted(kept, self.starts)
        return Matrix(starts, self.columns[kept], self.values[kept], self.width)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        # Copied, because SciPy sorts columns in place.
        parts = self.values, self.columns, self.starts
        return csr_matrix(parts, shape=(len(self), self.width), copy=True)
