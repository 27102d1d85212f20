"""TF-IDF features, with a vocabulary and frequencies from the training documents alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, pairwise

import numpy as np

from chronotext._features.blocks import BLOCKS, parse_features, preprocess, term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.vocabulary import Vocabulary
from chronotext._utils.arrays import Bytes, CSRMatrix, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map, using_threads
from chronotext._utils.serialisation import State, check_stored, stored_array

_ROWS_PER_JOB = 2048


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Turns documents into rows of unit length, with a column for each term of each block.

    Before scaling, a term that occurs tf times has the value (1 + ln tf) times its weight.
    """

    features: str
    vocabularies: list[Vocabulary]
    document_count: int
    term_weights: Floats

    @classmethod
    def fit(cls, features: str, documents: Dataset, earlier_count: int = 0) -> "FeatureSpace":
        """With the smoothed inverse document frequency as each term's weight.

        `earlier_count` documents count as holding none of the terms.
        """
        preprocess(documents.store, features)
        vocabularies = parallel_map(lambda b: Vocabulary.fit(b, documents), blocks_of(features))
        return cls.of(features, vocabularies, earlier_count + len(documents))

    @classmethod
    def of(cls, features: str, vocabularies: list[Vocabulary], count: int) -> "FeatureSpace":
        """From the vocabularies of `count` documents."""
        frequencies = np.concatenate([vocabulary.frequencies for vocabulary in vocabularies])
        idf = 1 + np.log((1 + count) / (1 + frequencies), dtype=np.float32)
        return cls(features, vocabularies, count, idf)

    @property
    def width(self) -> int:
        return len(self.term_weights)

    @property
    def frequencies(self) -> Ints:
        return np.concatenate([vocabulary.frequencies for vocabulary in self.vocabularies])

    @cached_property
    def block_offsets(self) -> Ints:
        """Where each block starts, and the last one ends."""
        return to_indptr(np.array([*map(len, self.vocabularies)]))

    @cached_property
    def readable(self) -> Mask:
        """Whether each column is a term that a person can read."""
        blocks = [BLOCKS[vocabulary.block].readable for vocabulary in self.vocabularies]
        return np.repeat(blocks, np.diff(self.block_offsets))

    def term(self, column: int) -> tuple[str, str]:
        """The block and the term of a column."""
        index = int(np.searchsorted(self.block_offsets, column, side="right")) - 1
        vocabulary = self.vocabularies[index]
        return vocabulary.block, vocabulary.terms[column - self.block_offsets[index]]

    def with_term_weights(self, term_weights: Floats) -> "FeatureSpace":
        return replace(self, term_weights=term_weights.astype(np.float32))

    def take(self, columns: Ints) -> "FeatureSpace":
        """Only these columns, which must come block by block."""
        spans = zip(self.vocabularies, pairwise(self.block_offsets), strict=True)
        taken = [old.take(columns[(a <= columns) & (columns < b)] - a) for old, (a, b) in spans]
        return replace(self, vocabularies=taken, term_weights=self.term_weights[columns])

    def extend(self, later: "FeatureSpace") -> tuple["FeatureSpace", Ints]:
        """With the terms that only `later` has, and the column that each of the old ones gets.

        Old terms keep their weights, on which the weights of a model rest.
        """
        vocabularies: list[Vocabulary] = []
        weights, columns = [], []
        for block, (old, new) in enumerate(zip(self.vocabularies, later.vocabularies, strict=True)):
            vocabulary, added = old.extend(new)
            columns.append(sum(map(len, vocabularies)) + np.arange(len(old)))
            vocabularies.append(vocabulary)
            weights.append(self.term_weights[self.block_offsets[block] :][: len(old)])
            weights.append(later.term_weights[later.block_offsets[block] + added])
        grown = FeatureSpace(
            self.features, vocabularies, later.document_count, np.concatenate(weights)
        )
        return grown, np.concatenate(columns)

    def alphabetical_order(self) -> Ints:
        """Terms are numbered as they first appear, an order that could spell out training text."""
        orders = parallel_map(lambda vocabulary: vocabulary.terms.argsort(), self.vocabularies)
        return np.concatenate([a + b for a, b in zip(self.block_offsets, orders, strict=False)])

    def has_known_terms(self, documents: Dataset) -> Mask:
        """Whether each document holds any term of the first block."""
        starts, ids, *_, columns = _look_up(documents, self.vocabularies[0])
        found = np.zeros(len(documents), np.int64)
        _add_known(starts, ids, columns, documents.rows, found)
        return found > 0

    def transform(self, documents: Dataset) -> CSRMatrix:
        parts = chunks(len(documents), _ROWS_PER_JOB)
        preprocess(documents.store, self.features)
        with using_threads(1 if len(parts) == 1 else None):
            blocks = parallel_map(partial(_look_up, documents), self.vocabularies)
        lengths = np.zeros(len(documents), np.int64)

        def measure(part: slice) -> None:
            for starts, ids, *_, columns in blocks:
                _add_known(starts, ids, columns, documents.rows[part], lengths[part])

        parallel_map(measure, parts)
        starts = to_indptr(lengths)
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
        groups = parse_features(self.features)
        total_weight = math.hypot(*(group.weight for group in groups))

        def fill(part: slice) -> None:
            rows, cursors = documents.rows[part], starts[part].copy()
            placed = zip(blocks, self.block_offsets, strict=False)
            for group in groups:
                begins = cursors.copy()
                for block, first in islice(placed, len(group.blocks)):
                    _append(*block, first, self.term_weights, rows, cursors, columns, values)
                _scale(values, begins, cursors, group.weight / total_weight)

        parallel_map(fill, parts)
        return CSRMatrix(starts, columns, values, self.width)

    def state(self) -> State:
        return {
            "features": self.features,
            "vocabularies": [vocabulary.state() for vocabulary in self.vocabularies],
            "documents": self.document_count,
            "term_weights": self.term_weights,
        }

    @classmethod
    def from_state(cls, state: State) -> "FeatureSpace":
        stored = zip(blocks_of(state["features"]), state["vocabularies"], strict=True)
        vocabularies = [Vocabulary.from_state(*each) for each in stored]
        weights = stored_array(state, "term_weights", np.float32, sum(map(len, vocabularies)))
        check_stored(
            (np.abs(weights) < 1e9).all() and 0 < state["documents"] < 2**31, "term weights"
        )
        return cls(state["features"], vocabularies, int(state["documents"]), weights)


def blocks_of(features: str) -> list[str]:
    return [block for group in parse_features(features) for block in group.blocks]


def _look_up(documents: Dataset, known: Vocabulary) -> tuple[Ints, Ints, Bytes, Floats, Ints]:
    counts = term_counts(documents.store, known.block)
    return counts.indptr, counts.ids, counts.tf, counts.strengths, known.columns_of(counts)


@compiled
def _add_known(starts: Ints, ids: Ints, known: Ints, rows: Ints, lengths: Ints) -> None:
    for index in range(len(rows)):
        count = 0
        for position in range(starts[rows[index]], starts[rows[index] + 1]):
            count += known[ids[position]] >= 0
        lengths[index] += count


@compiled
def _append(
    starts: Ints, ids: Ints, repeats: Bytes, strengths: Floats, known: Ints, first_column: int,
    weights: Floats, rows: Ints, cursors: Ints, columns: Ints, values: Floats,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        cursor = cursors[index]
        for position in range(starts[rows[index]], starts[rows[index] + 1]):
            if known[ids[position]] >= 0:
                column = columns[cursor] = first_column + known[ids[position]]
                values[cursor] = strengths[repeats[position]] * weights[column]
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
