"""Documents as a network reads them: rows of word numbers, in batches of like length."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._features.tokens import tokenise_sentences
from chronotext._utils.arrays import Ints, Mask

PADDING, UNKNOWN, FIRST_WORD = range(3)
# Sorting all documents by length would make the same batches in every epoch.
_BATCHES_SORTED_TOGETHER = 32


@dataclass(frozen=True, eq=False)
class Batch:
    words: Tensor  # positions x documents, padded at the end
    lengths: Tensor
    opens: Tensor  # like `words`: whether a sentence begins here


@dataclass(frozen=True, eq=False)
class Sequences:
    words: Ints  # documents x positions
    lengths: Ints
    opens: Mask

    @classmethod
    def of(
        cls, documents: Dataset, known: StringArray, most_tokens: int, sentences: bool
    ) -> "Sequences":
        """The first `most_tokens` of each document. An empty one is one unknown word."""
        own = documents.store
        if sentences:
            tokens, opens = own.cached("sentences", lambda: tokenise_sentences(own.texts))
        else:
            tokens, opens = own.tokens, np.zeros(len(own.tokens.ids), np.bool_)
        lengths = np.minimum(np.diff(tokens.indptr)[documents.rows], min(most_tokens, 2**31))
        steps = np.arange(lengths.max(initial=1))
        real = steps < lengths[:, None]
        places = (tokens.indptr[documents.rows, None] + steps)[real]
        words, marks = np.full(real.shape, PADDING, np.int32), np.zeros_like(real)
        words[:, 0] = UNKNOWN
        # `find` gives -1 for a word that it lacks, which makes UNKNOWN.
        words[real] = known.find(tokens.vocabulary)[tokens.ids[places]] + FIRST_WORD
        marks[real] = opens[places]
        marks[:, 0] = True
        return cls(words, np.maximum(lengths, 1), marks)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Ints | Mask) -> "Sequences":
        return Sequences(self.words[rows], self.lengths[rows], self.opens[rows])

    def batch(self, rows: Ints, device: torch.device) -> Batch:
        """No longer than its longest document."""
        lengths = self.lengths[rows]
        words, opens = (each[rows, : lengths.max()].T for each in (self.words, self.opens))
        parts = words.astype(np.int64), lengths, opens
        return Batch(*(torch.from_numpy(np.ascontiguousarray(part)).to(device) for part in parts))

    def by_length(self, rows: Ints, size: int) -> list[Ints]:
        """`rows` in batches that need little padding."""
        rows = rows[np.argsort(self.lengths[rows], kind="stable")]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def shuffled(self, size: int, random: np.random.Generator) -> list[Ints]:
        order, pool = random.permutation(len(self)), size * _BATCHES_SORTED_TOGETHER
        pools = (order[start : start + pool] for start in range(0, len(order), pool))
        batches = [batch for rows in pools for batch in self.by_length(rows, size)]
        return [batches[index] for index in random.permutation(len(batches))]
