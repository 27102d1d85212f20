"""Texts with their days and metadata. Whatever is derived from them is made once and kept."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from chronotext._base.arrays import Flags, Ints
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.days import NO_DAY
from chronotext._execution.executor import Resident
from chronotext._execution.jobs import chunks
from chronotext._text.tokens import Tokens, tokenise

Derived = TypeVar("Derived")


@dataclass(eq=False)
class Collection(Resident):
    """All the documents of a run, shared by every fold and method."""

    texts: pl.Series
    days: Ints
    table: pl.DataFrame | None = None
    _kept: dict[Hashable, Any] = field(default_factory=dict)
    _locks: dict[Hashable, threading.Lock] = field(
        default_factory=lambda: defaultdict(threading.Lock)
    )

    def derived(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """`make()`, once per `key`. Anything fitted must have its training rows in the key."""
        with self._locks[key]:
            if key not in self._kept:
                self._kept[key] = make()
        kept: Derived = self._kept[key]
        return kept

    @property
    def tokens(self) -> Tokens:
        return self.derived("tokens", lambda: tokenise(self.texts))

    def __reduce__(self) -> tuple[object, ...]:
        """Without what is derived, and without a second copy of texts that are a column."""
        table, name = self.table, self.texts.name
        if table is not None and name in table and self.texts.equals(table[name]):
            return _of_column, (name, self.days, table)
        return Collection, (self.texts, self.days, table)


def _of_column(name: str, days: Ints, table: pl.DataFrame) -> Collection:
    return Collection(table[name], days, table)


@dataclass(frozen=True, eq=False)
class Documents:
    """Some `rows` of a collection. Taking fewer copies no text and repeats no work."""

    collection: Collection
    rows: Ints

    @classmethod
    def of(
        cls, texts: pl.Series, days: Ints | None = None, table: pl.DataFrame | None = None
    ) -> Self:
        days = np.full(len(texts), NO_DAY, np.int32) if days is None else days
        return cls(Collection(texts, days, table), np.arange(len(texts)))

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> Self:
        return cls.of(corpus.texts, corpus.days, corpus.table)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Flags | slice) -> "Documents":
        return Documents(self.collection, np.ascontiguousarray(self.rows[rows]))

    def redated(self, days: Ints) -> "Documents":
        """With these days in place of their own. All that is derived from the texts is shared."""
        all_days = self.collection.days.copy()
        all_days[self.rows] = days
        return Documents(replace(self.collection, days=all_days), self.rows)

    def batches(self, size: int) -> list["Documents"]:
        return [self.take(rows) for rows in chunks(len(self), size)]

    @property
    def days(self) -> Ints:
        return self.collection.days[self.rows]

    @property
    def texts(self) -> pl.Series:
        return self.collection.texts.gather(self.rows)

    @property
    def tokens(self) -> Tokens:
        return self.collection.tokens.take(self.rows)
