"""Where rows came from, and how messages name them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise, quoted

SHOWN = 5


@dataclass(frozen=True, eq=False)
class RowLocations:
    """Row `i` of a table was row `numbers[i]` of `files[file_ids[i]]`, as a spreadsheet counts."""

    files: tuple[str, ...]
    file_ids: Ints
    numbers: Ints

    @classmethod
    def in_file(cls, file: str, numbers: Ints | Sequence[int]) -> Self:
        return cls((file,), np.zeros(len(numbers), np.int32), np.asarray(numbers, np.int64))

    @classmethod
    def from_count(cls, file: str, count: int, first: int = 1) -> Self:
        return cls.in_file(file, np.arange(first, first + count))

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
        return self.files[0] + (" and others" if self.files[1:] else "")

    def describe(self, row: int, column: str = "") -> str:
        place = f"{self.files[self.file_ids[row]]}, row {self.numbers[row]}"
        return f"{place}, column {quoted(column)}" if column else place

    def describe_rows(self, rows: Mask) -> str:
        chosen = np.flatnonzero(rows)
        if len(self.files) == 1:
            return row_list(self.numbers[chosen[:SHOWN]].tolist(), len(chosen))
        return "; ".join(map(self.describe, chosen[:SHOWN])) + (
            "; ..." if len(chosen) > SHOWN else ""
        )


class RowCounter:
    """Rows of one file that share a fault: counted as they come, and told of once."""

    def __init__(self, file: str, what: str) -> None:
        self.file, self.what = file, what
        self.count = 0
        self.first: list[int] = []

    def add(self, number: int) -> None:
        self.count += 1
        if len(self.first) < SHOWN:
            self.first.append(number)

    def report(self) -> None:
        if self.count:
            rows = f"{pluralise(self.count, 'row')} ({row_list(self.first, self.count)})"
            warn(f"{self.file}: {self.what.format(rows=rows)}")


class BadRows(RowCounter):
    """Rows that cannot be read: the first one is refused, unless the user skips them all."""

    def __init__(self, file: str, skip: bool) -> None:
        super().__init__(file, "skipped {rows} that could not be read.")
        self.skip = skip

    def found(self, number: int, fault: str, remedy: str = "Correct it") -> None:
        if not self.skip:
            raise ChronotextError(
                f"{self.file}, row {number}: {fault}. {remedy}, or pass --skip-bad-rows."
            )
        self.add(number)


def row_list(first: Sequence[int], count: int) -> str:
    """
    >>> row_list([2, 5], 9)
    'rows 2, 5, ...'
    """
    more = ", ..." if count > len(first) else ""
    return f"{'row' if count == 1 else 'rows'} {', '.join(map(str, first))}{more}"
