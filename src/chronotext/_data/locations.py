"""Where rows came from, and how messages name them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.messages import quoted

MAX_ROWS_LISTED = 5
# Set by hand. More bad rows than this mean a wrong option, and skipping them would lose good data.
_MAX_SHARE_TO_SKIP = 0.05


@dataclass(frozen=True, eq=False)
class RowLocations:
    """The file and the row that each row of a table came from."""

    files: tuple[str, ...]
    """The names of the files."""
    file_ids: Ints
    """For each row, an index into `files`."""
    numbers: Ints
    """For each row, its number in its file, as a spreadsheet counts."""

    @classmethod
    def in_file(cls, file: str, numbers: Ints | Sequence[int]) -> Self:
        return cls((file,), np.zeros(len(numbers), np.int32), np.asarray(numbers, np.int64))

    @classmethod
    def from_count(cls, file: str, count: int, first: int = 1) -> Self:
        return cls.in_file(file, np.arange(first, first + count))

    @classmethod
    def from_rows(cls, files: Sequence[str], numbers: Sequence[int]) -> Self:
        """Build the locations from a file's name and a number for each row."""
        ids = {file: index for index, file in enumerate(dict.fromkeys(files))}
        file_ids = np.array([ids[file] for file in files], np.int32)
        return cls(tuple(ids), file_ids, np.array(numbers, np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        ids: dict[str, int] = {}
        file_ids = [
            np.array([ids.setdefault(file, len(ids)) for file in part.files])[part.file_ids]
            for part in parts
        ]
        numbers = [part.numbers for part in parts]
        return cls(tuple(ids), np.concatenate(file_ids), np.concatenate(numbers))

    def take(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, file_ids=self.file_ids[rows], numbers=self.numbers[rows])

    @property
    def source(self) -> str:
        """The name that messages give to all the files."""
        return self.files[0] if len(self.files) == 1 else f"{self.files[0]} and others"

    def describe(self, row: int, column: str = "") -> str:
        """Name one row, or one cell, for a message."""
        place = f"{self.files[self.file_ids[row]]}, row {self.numbers[row]}"
        return f"{place}, column {quoted(column)}" if column else place

    def describe_rows(self, rows: Mask) -> str:
        """Name the first few of `rows`, for a message."""
        chosen = np.flatnonzero(rows)
        listed = chosen[:MAX_ROWS_LISTED]
        if len(self.files) == 1:
            return list_rows(self.numbers[listed].tolist(), len(chosen))
        more = "; ..." if len(chosen) > len(listed) else ""
        return "; ".join(map(self.describe, listed)) + more


def list_rows(first: Sequence[int], count: int) -> str:
    """List the `first` numbers of `count` rows.

    >>> list_rows([2, 5], 9)
    'rows 2, 5, ...'
    """
    more = ", ..." if count > len(first) else ""
    return f"{'row' if count == 1 else 'rows'} {', '.join(map(str, first))}{more}"


def are_few(bad_rows: int, all_rows: int) -> bool:
    """Return whether the bad rows are few enough that a message may suggest skipping them."""
    return bad_rows == 1 or bad_rows <= _MAX_SHARE_TO_SKIP * all_rows
