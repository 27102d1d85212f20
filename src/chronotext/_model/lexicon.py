"""The words that a model has met, whatever its method made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest

import numpy as np

from chronotext._data.splits import newest_rows
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._features.vocabulary import Vocabulary
from chronotext._utils.arrays import CSRMatrix, Floats, Ints, Mask, interpolate, to_indptr
from chronotext._utils.serialisation import State, check_stored

_BLOCK = "words"


@dataclass(frozen=True, eq=False)
class WordOccurrences:
    """Which words some documents hold. A word counts once in a document."""

    words: StringArray
    matrix: CSRMatrix  # documents x words
    train_df: Ints  # for each word, how many training documents held it; 0 if it is unseen

    @classmethod
    def concatenate(cls, parts: Sequence["WordOccurrences"]) -> "WordOccurrences":
        words, merged = StringArray.concatenate([part.words for part in parts]).distinct()
        met = np.zeros(len(words), np.int32)
        met[merged] = np.concatenate([part.train_df for part in parts])
        numbers = np.split(merged, np.cumsum([len(part.words) for part in parts])[:-1])
        matrices = [part.matrix for part in parts]
        columns = np.concatenate([n[m.indices] for n, m in zip(numbers, matrices, strict=True)])
        starts = to_indptr(np.concatenate([np.diff(matrix.indptr) for matrix in matrices]))
        matrix = CSRMatrix(starts, columns, np.ones(len(columns), np.float32), len(words))
        return cls(words, matrix, met)

    def subsample(self, share: float) -> "WordOccurrences":
        """With the words of only a random `share` of the documents. The others have none."""
        if share == 1:
            return self
        drawn = np.random.default_rng(len(self.matrix.indices)).random(len(self.matrix)) < share
        matrix = self.matrix.filter_entries(drawn[self.matrix.row_indices])
        used, columns = np.unique(matrix.indices, return_inverse=True)
        matrix = CSRMatrix(matrix.indptr, columns.astype(np.int32), matrix.data, len(used))
        return WordOccurrences(self.words.take(used).packed(), matrix, self.train_df[used])

    def frequencies(self, rows: Ints | None = None) -> Ints:
        matrix = self.matrix if rows is None else self.matrix.take(rows)
        return np.bincount(matrix.indices, minlength=len(self.words))

    def top_words(self, candidates: Ints, scores: Floats | Ints, count: int) -> list[int]:
        """The `count` largest of the words `candidates`, but no numbers. Ties go by spelling."""
        spellings = self.words.take(candidates).to_list()
        ranked = zip((-scores[candidates]).tolist(), spellings, candidates.tolist(), strict=True)
        return [word for _, _, word in nsmallest(count, (r for r in ranked if not r[1].isdigit()))]


@dataclass(frozen=True, eq=False)
class Lexicon:
    words: Vocabulary
    oov_rate: float  # the share of unseen words in one more document like the newest

    @classmethod
    def fit(cls, documents: Dataset) -> "Lexicon":
        blank = cls(Vocabulary(_BLOCK, StringArray.of([]), np.zeros(0, np.int32)), 0.0)
        return blank.extend(documents, newest_rows(documents.days), 1.0)

    def extend(self, documents: Dataset, representative: Mask | slice, weight: float) -> "Lexicon":
        """Add the words of `documents`, and move the rate `weight` of the way to theirs."""
        later, counts = Vocabulary.fit(_BLOCK, documents), term_counts(documents.store, _BLOCK)
        # Words that would be unseen if any one of their documents were left out.
        barely = counts.document_frequencies(documents.rows) <= later.frequencies.min(initial=2)
        unseen = barely & (self.words.columns_of(counts) < 0)
        held = counts.document_frequencies(documents.take(representative).rows)
        share = held[unseen].sum() / max(held.sum(), 1)
        words = self.words.extend(later)[0]
        # In the order of first appearance, words could spell out training text.
        return Lexicon(
            words.take(words.terms.argsort()), float(interpolate(self.oov_rate, share, weight))
        )

    def occurrences(self, documents: Dataset) -> WordOccurrences:
        counts = term_counts(documents.store, _BLOCK)
        ones = np.ones(len(counts.ids), np.float32)
        matrix = CSRMatrix(counts.indptr, counts.ids, ones, len(counts.terms)).take(documents.rows)
        met = np.append(self.words.frequencies, 0)[self.words.columns_of(counts)]
        return WordOccurrences(counts.terms, matrix, met)

    def state(self) -> State:
        return {"words": self.words.state(), "usual_unseen": self.oov_rate}

    @classmethod
    def from_state(cls, state: State) -> "Lexicon":
        check_stored(0 <= state["usual_unseen"] <= 1, "share of unseen words")
        return cls(Vocabulary.from_state(_BLOCK, state["words"]), float(state["usual_unseen"]))
