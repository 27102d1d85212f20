"""The terms of one block that a model knows, with their document frequencies."""

from dataclasses import dataclass, field
from typing import Annotated
from weakref import WeakKeyDictionary

import numpy as np

from chronotext._features.blocks import BLOCKS, term_counts
from chronotext._features.counts import TermCounts
from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Ints
from chronotext._utils.serialisation import Stored, StoredArray, Within, check_stored

# A term that fewer documents hold may be a phone number or a password, so no model keeps it.
MIN_DF = 3


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored):
    """Terms and their document frequencies.

    Each shard of the documents is counted with `count`, the counts are merged with `extend`, and
    `prune` drops the rare terms. `fit` does that for a single shard.
    """

    block: str
    terms: StringArray
    # How many training documents held each term.
    frequencies: Annotated[Ints, StoredArray(np.int32, None), Within(1)]
    # The cache of `columns_of`. Derived vocabularies inherit it, to save look-ups.
    _columns: WeakKeyDictionary[TermCounts, Ints] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def fit(cls, block: str, documents: Dataset) -> "Vocabulary":
        return cls.count(block, documents).prune()

    @classmethod
    def count(cls, block: str, documents: Dataset) -> "Vocabulary":
        """Count the documents that hold each term. Terms of the store's other rows get zero."""
        counts = term_counts(documents.store, block)
        vocabulary = cls(block, counts.terms, counts.document_frequencies(documents.rows))
        vocabulary._columns[counts] = np.arange(len(counts.terms), dtype=np.int32)
        return vocabulary

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary, (self.block, self.terms, self.frequencies)

    def prune(self, min_df: int = MIN_DF) -> "Vocabulary":
        """Drop the terms that fewer than `min_df` documents hold. Hashed terms need only one."""
        kept = np.flatnonzero(self.frequencies >= (1 if BLOCKS[self.block].hashed else min_df))
        return self._subset(kept, self.terms.take(kept))

    def take(self, indices: Ints) -> "Vocabulary":
        """Return these terms, in a buffer that holds no others."""
        return self._subset(indices, self.terms.take(indices).packed())

    def extend(self, later: "Vocabulary") -> tuple["Vocabulary", Ints]:
        """Add the frequencies of `later`, and append its new terms. Also return their indices."""
        columns = self.terms.find(later.terms)
        is_known, added = columns >= 0, np.flatnonzero(columns < 0)
        frequencies = np.concatenate([self.frequencies, later.frequencies[added]])
        frequencies[columns[is_known]] += later.frequencies[is_known]
        terms = StringArray.concatenate([self.terms, later.terms.take(added)])
        extended = Vocabulary(self.block, terms, frequencies)
        columns[added] = len(self) + np.arange(len(added))
        new_columns = np.append(columns, np.int32(-1))  # so that -1 maps to -1
        for counts, later_columns in list(later._columns.items()):
            extended._columns[counts] = np.maximum(
                self.columns_of(counts), new_columns[later_columns]
            )
        return extended, added

    def columns_of(self, counts: TermCounts) -> Ints:
        """Return the index here of each of the counted terms, or -1."""
        if counts not in self._columns:
            self._columns[counts] = self.terms.find(counts.terms)
        return self._columns[counts]

    def check_stored(self) -> None:
        check_stored(len(self.frequencies) == len(self.terms), "frequencies")

    def _subset(self, indices: Ints, terms: StringArray) -> "Vocabulary":
        subset = Vocabulary(self.block, terms, self.frequencies[indices])
        new_columns = np.full(len(self) + 1, -1, np.int32)  # one longer, so that -1 maps to -1
        new_columns[indices] = np.arange(len(indices))
        for counts, columns in list(self._columns.items()):
            subset._columns[counts] = new_columns.take(columns)
        return subset


def min_df_for_limit(frequencies: Ints, max_terms: int) -> int:
    """Return the lowest document frequency that no more than `max_terms` terms reach.

    >>> frequencies = np.array([5, 2, 2, 1])
    >>> min_df_for_limit(frequencies, 2), min_df_for_limit(frequencies, 4)
    (3, 1)
    """
    if len(frequencies) <= max_terms:
        return 1
    return int(np.partition(frequencies, -max_terms - 1)[-max_terms - 1]) + 1
