"""TF-IDF features, with a vocabulary and frequencies from the training documents alone."""

import weakref
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from chronotext._base.arrays import Bytes, Flags, Floats, Ints, starts_of
from chronotext._base.matrix import Matrix
from chronotext._base.state import State, check, stored_array
from chronotext._execution.compiled import compiled
from chronotext._execution.jobs import chunks, run_jobs
from chronotext._text.blocks import BLOCKS, Group, counts_of, parse_features
from chronotext._text.counts import Counts
from chronotext._text.documents import Documents
from chronotext._text.strings import Strings

_ROWS_PER_JOB = 2048
_DAMPED = np.concatenate([[0], 1 + np.log(np.arange(1, 256))]).astype(np.float32)
# Below this many documents, a word that was seen once is too precious to drop.
_SMALL_CORPUS = 1000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms that were kept of one block, and how many training documents held each."""

    block: str
    terms: Strings
    frequencies: Ints
    _columns: "weakref.WeakKeyDictionary[Counts, Ints]" = field(
        default_factory=weakref.WeakKeyDictionary
    )

    @classmethod
    def fit(cls, block: str, documents: Documents) -> "Vocabulary":
        counts = counts_of(documents.collection, block)
        frequencies = counts.document_frequencies(documents.rows)
        fewest = 1 if BLOCKS[block].single_words and len(documents) < _SMALL_CORPUS else 2
        kept = np.flatnonzero(frequencies >= fewest)
        vocabulary = cls(block, counts.terms.take(kept), frequencies[kept])
        columns = vocabulary._columns[counts] = np.full(len(frequencies), -1, np.int32)
        columns[kept] = np.arange(len(kept))
        return vocabulary

    def columns_of(self, counts: Counts) -> Ints:
        """The index here of each of the counted terms, or -1."""
        if counts not in self._columns:
            self._columns[counts] = self.terms.find(counts.terms)
        return self._columns[counts]


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Turns documents into rows of unit length: one column for each term of each block."""

    features: str
    vocabularies: list[Vocabulary]
    document_count: int

    @classmethod
    def fit(cls, features: str, documents: Documents) -> "FeatureSpace":
        blocks = [block for group in parse_features(features) for block in group.blocks]
        _ = documents.collection.tokens  # on all threads, before the blocks share them out
        vocabularies = run_jobs(lambda block: Vocabulary.fit(block, documents), blocks)
        return cls(features, vocabularies, len(documents))

    @cached_property
    def first_columns(self) -> Ints:
        """Where each block starts, and the last one ends."""
        return starts_of(np.array([len(vocabulary.terms) for vocabulary in self.vocabularies]))

    @property
    def width(self) -> int:
        return int(self.first_columns[-1])

    @cached_property
    def idf(self) -> Floats:
        frequencies = np.concatenate([vocabulary.frequencies for vocabulary in self.vocabularies])
        return 1 + np.log((1 + self.document_count) / (1 + frequencies), dtype=np.float32)

    @cached_property
    def _groups(self) -> list[Group]:
        return parse_features(self.features)

    def term(self, column: int) -> tuple[str, str]:
        """The block and the term of a column."""
        index = int(np.searchsorted(self.first_columns, column, side="right")) - 1
        vocabulary = self.vocabularies[index]
        return vocabulary.block, vocabulary.terms[column - self.first_columns[index]]

    def knows(self, documents: Documents) -> Flags:
        """Whether each document holds any term of the first block."""
        counts = counts_of(documents.collection, self.vocabularies[0].block)
        known, found = self.vocabularies[0].columns_of(counts), np.zeros(len(documents), np.int64)
        _add_known(counts.starts, counts.ids, known, documents.rows, found)
        return found > 0

    def transform(self, documents: Documents, term_weights: Floats | None = None) -> Matrix:
        """(1 + ln tf) times the IDF, or times other float32 `term_weights`; then scaled."""
        weights = self.idf if term_weights is None else term_weights

        def look_up(vocabulary: Vocabulary) -> tuple[Ints, Ints, Bytes, Ints]:
            counts = counts_of(documents.collection, vocabulary.block)
            return counts.starts, counts.ids, counts.repeats, vocabulary.columns_of(counts)

        parts = chunks(len(documents), _ROWS_PER_JOB)
        _ = documents.collection.tokens
        several = len(parts) > 1
        blocks = (
            run_jobs(look_up, self.vocabularies) if several else [*map(look_up, self.vocabularies)]
        )
        lengths = np.zeros(len(documents), np.int64)

        def measure(part: slice) -> None:
            for starts, ids, _, columns in blocks:
                _add_known(starts, ids, columns, documents.rows[part], lengths[part])

        run_jobs(measure, parts)
        starts = starts_of(lengths)
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
        total_weight = sum(group.weight**2 for group in self._groups) ** 0.5

        def fill(part: slice) -> None:
            cursors, placed = starts[part].copy(), zip(blocks, self.first_columns, strict=False)
            for group in self._groups:
                begins = cursors.copy()
                for _, (block, first) in zip(group.blocks, placed, strict=False):
                    _append(*block, first, weights, documents.rows[part], cursors, columns, values)
                _scale(values, begins, cursors, group.weight / total_weight)

        run_jobs(fill, parts)
        return Matrix(starts, columns, values, self.width)

    def alphabetical(self) -> tuple["FeatureSpace", Ints]:
        """The same space with sorted terms, and the old column of each new one.

        Terms are numbered as they first appear, and that order could spell out training text.
        """
        orders = run_jobs(lambda vocabulary: vocabulary.terms.argsort(), self.vocabularies)
        vocabularies = [
            Vocabulary(old.block, old.terms.take(order).packed(), old.frequencies[order])
            for old, order in zip(self.vocabularies, orders, strict=True)
        ]
        columns = [first + order for first, order in zip(self.first_columns, orders, strict=False)]
        return FeatureSpace(self.features, vocabularies, self.document_count), np.concatenate(
            columns
        )

    def state(self) -> State:
        vocabularies = [
            {"terms": vocabulary.terms.state(), "frequencies": vocabulary.frequencies}
            for vocabulary in self.vocabularies
        ]
        return {
            "features": self.features,
            "vocabularies": vocabularies,
            "documents": self.document_count,
        }

    @classmethod
    def from_state(cls, state: State) -> "FeatureSpace":
        blocks = [block for group in parse_features(state["features"]) for block in group.blocks]
        vocabularies = []
        for block, stored in zip(blocks, state["vocabularies"], strict=True):
            terms = Strings.from_state(stored["terms"])
            frequencies = stored_array(stored, "frequencies", np.int32, len(terms))
            check(((frequencies > 0) & (frequencies <= state["documents"])).all(), "frequencies")
            vocabularies.append(Vocabulary(block, terms, frequencies))
        check(0 < state["documents"] < 2**31, "number of documents")
        return cls(state["features"], vocabularies, int(state["documents"]))


@compiled
def _add_known(starts: Ints, ids: Ints, known: Ints, rows: Ints, lengths: Ints) -> None:
    for index in range(len(rows)):
        count = 0
        for position in range(starts[rows[index]], starts[rows[index] + 1]):
            count += known[ids[position]] >= 0
        lengths[index] += count


@compiled
def _append(
    starts: Ints, ids: Ints, repeats: Bytes, known: Ints, first_column: int, weights: Floats,
    rows: Ints, cursors: Ints, columns: Ints, values: Floats,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        cursor = cursors[index]
        for position in range(starts[rows[index]], starts[rows[index] + 1]):
            if known[ids[position]] >= 0:
                column = columns[cursor] = first_column + known[ids[position]]
                values[cursor] = _DAMPED[repeats[position]] * weights[column]
                cursor += 1
        cursors[index] = cursor


@compiled
def _scale(values: Floats, begins: Ints, ends: Ints, length: float) -> None:
    for row in range(len(begins)):
        entries = values[begins[row] : ends[row]]
        squares = 0.0
        for position in range(len(entries)):
            squares += entries[position] * entries[position]
        factor = np.float32(length / np.sqrt(squares) if squares else 0)
        for position in range(len(entries)):
            entries[position] *= factor
