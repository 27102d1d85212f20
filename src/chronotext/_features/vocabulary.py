"""The terms of one block that a model knows."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from chronotext._features.blocks import BLOCKS, term_counts
from chronotext._features.counts import TermCounts
from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Ints
from chronotext._utils.serialisation import State, check_stored, stored_array

# Below this many documents, a word that was seen once is too precious to drop.
_SMALL_CORPUS = 1000


def min_df(block: str, document_count: int) -> int:
    """How many of so many documents must hold a term for it to be kept."""
    return 1 if BLOCKS[block].single_words and document_count < _SMALL_CORPUS else 2


@dataclass(frozen=True, eq=False)
class Vocabulary:
    block: str
    terms: StringArray
    frequencies: Ints  # how many training documents held each term
    _columns: WeakKeyDictionary[TermCounts, Ints] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def fit(cls, block: str, documents: Dataset) -> "Vocabulary":
        counts = term_counts(documents.store, block)
        frequencies = counts.document_frequencies(documents.rows)
        kept = np.flatnonzero(frequencies >= min_df(block, len(documents)))
        vocabulary = cls(block, counts.terms.take(kept), frequencies[kept])
        # Other rows of the same collection then need no look-up by spelling.
        columns = vocabulary._columns[counts] = np.full(len(frequencies), -1, np.int32)
        columns[kept] = np.arange(len(kept))
        return vocabulary

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary, (self.block, self.terms, self.frequencies)

    def take(self, indices: Ints) -> "Vocabulary":
        taken = Vocabulary(self.block, self.terms.take(indices).packed(), self.frequencies[indices])
        renumbered = np.full(len(self) + 1, -1, np.int32)
        renumbered[indices] = np.arange(len(indices))
        for counts, columns in list(self._columns.items()):
            taken._columns[counts] = renumbered[columns]
        return taken

    def extend(self, later: "Vocabulary") -> tuple["Vocabulary", Ints]:
        """With the terms that only `later` has at the end, and which of its terms those are."""
        places = self.terms.find(later.terms)
        known, added = places >= 0, np.flatnonzero(places < 0)
        frequencies = np.concatenate([self.frequencies, later.frequencies[added]])
        frequencies[places[known]] += later.frequencies[known]
        terms = StringArray.concatenate([self.terms, later.terms.take(added)])
        grown = Vocabulary(self.block, terms, frequencies)
        places[added] = len(self) + np.arange(len(added))
        for counts, columns in list(later._columns.items()):
            grown._columns[counts] = np.maximum(
                self.columns_of(counts), np.append(places, np.int32(-1))[columns]
            )
        return grown, added

    def columns_of(self, counts: TermCounts) -> Ints:
        """The index here of each of the counted terms, or -1."""
        if counts not in self._columns:
            self._columns[counts] = self.terms.find(counts.terms)
        return self._columns[counts]

    def state(self) -> State:
        return {"terms": self.terms.state(), "frequencies": self.frequencies}

    @classmethod
    def from_state(cls, block: str, state: State) -> "Vocabulary":
        terms = StringArray.from_state(state["terms"])
        frequencies = stored_array(state, "frequencies", np.int32, len(terms))
        check_stored((frequencies > 0).all(), "frequencies")
        return cls(block, terms, frequencies)
