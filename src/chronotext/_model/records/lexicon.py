"""The words that a model has met, whatever its method made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints, starts_of
from chronotext._base.matrix import Matrix
from chronotext._base.state import State, check
from chronotext._methods.updating import towards
from chronotext._text.blocks import counts_of
from chronotext._text.documents import Documents
from chronotext._text.strings import Strings
from chronotext._text.vocabulary import Vocabulary
from chronotext._validation.folds import newest_rows

_BLOCK, RECENT_SHARE = "words", 0.2


@dataclass(frozen=True, eq=False)
class Usage:
    """Which words some documents hold. A word counts once in a document."""

    words: Strings
    matrix: Matrix  # documents x words
    met: Ints  # for each word, how many training documents held it; 0 if it is unseen

    @classmethod
    def concatenate(cls, parts: Sequence["Usage"]) -> "Usage":
        words, merged = Strings.concatenate([part.words for part in parts]).distinct()
        met = np.zeros(len(words), np.int32)
        met[merged] = np.concatenate([part.met for part in parts])
        numbers = np.split(merged, np.cumsum([len(part.words) for part in parts])[:-1])
        matrices = [part.matrix for part in parts]
        columns = np.concatenate([n[m.columns] for n, m in zip(numbers, matrices, strict=True)])
        starts = starts_of(np.concatenate([np.diff(matrix.starts) for matrix in matrices]))
        matrix = Matrix(starts, columns, np.ones(len(columns), np.float32), len(words))
        return cls(words, matrix, met)

    def thinned(self, share: float) -> "Usage":
        """With the words of only a random `share` of the documents. The others have none."""
        if share == 1:
            return self
        drawn = np.random.default_rng(len(self.matrix.columns)).random(len(self.matrix)) < share
        matrix = self.matrix.keep(drawn[self.matrix.rows])
        used, columns = np.unique(matrix.columns, return_inverse=True)
        matrix = Matrix(matrix.starts, columns.astype(np.int32), matrix.values, len(used))
        return Usage(self.words.take(used).packed(), matrix, self.met[used])

    def frequencies(self, rows: Ints | None = None) -> Ints:
        matrix = self.matrix if rows is None else self.matrix.take(rows)
        return np.bincount(matrix.columns, minlength=len(self.words))

    def commonest(self, among: Ints, sizes: Floats | Ints, most: int) -> list[int]:
        """The `most` largest of the words `among`, but no numbers. Ties go by spelling."""
        spellings = self.words.take(among).to_list()
        ranked = zip((-sizes[among]).tolist(), spellings, among.tolist(), strict=True)
        return [word for _, _, word in nsmallest(most, (r for r in ranked if not r[1].isdigit()))]


@dataclass(frozen=True, eq=False)
class Lexicon:
    words: Vocabulary
    usual_unseen: float  # the share of unseen words in one more document like the newest

    @classmethod
    def of(cls, documents: Documents) -> "Lexicon":
        blank = cls(Vocabulary(_BLOCK, Strings.of([]), np.zeros(0, np.int32)), 0.0)
        return blank.grown(documents, newest_rows(documents.days, RECENT_SHARE), 1.0)

    def grown(self, documents: Documents, typical: Flags | slice, say: float) -> "Lexicon":
        """With the words of `documents`, whose `typical` rows have a `say` in what is usual."""
        later, counts = Vocabulary.fit(_BLOCK, documents), counts_of(documents.collection, _BLOCK)
        # Words that would be unseen if any one of their documents were left out.
        barely = counts.document_frequencies(documents.rows) <= later.frequencies.min(initial=2)
        unseen = barely & (self.words.columns_of(counts) < 0)
        held = counts.document_frequencies(documents.take(typical).rows)
        share = held[unseen].sum() / max(held.sum(), 1)
        words = self.words.grown(later)[0]
        # In the order of first appearance, words could spell out training text.
        return Lexicon(
            words.take(words.terms.argsort()), float(towards(self.usual_unseen, share, say))
        )

    def usage(self, documents: Documents) -> Usage:
        counts = counts_of(documents.collection, _BLOCK)
        ones = np.ones(len(counts.ids), np.float32)
        matrix = Matrix(counts.starts, counts.ids, ones, len(counts.terms)).take(documents.rows)
        met = np.append(self.words.frequencies, 0)[self.words.columns_of(counts)]
        return Usage(counts.terms, matrix, met)

    def state(self) -> State:
        return {"words": self.words.state(), "usual_unseen": self.usual_unseen}

    @classmethod
    def from_state(cls, state: State) -> "Lexicon":
        check(0 <= state["usual_unseen"] <= 1, "share of unseen words")
        return cls(Vocabulary.from_state(_BLOCK, state["words"]), float(state["usual_unseen"]))
