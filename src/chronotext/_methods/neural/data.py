"""Documents as a network reads them: rows of word ids, in batches of similar length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from chronotext._data.labels import Labels
from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._features.tokens import tokenise_sentences
from chronotext._utils.arrays import Floats, Ints, Mask, Rows

PADDING, UNKNOWN, FIRST_WORD = range(3)
# Sorting all documents by length would make the same batches in every epoch.
_BATCHES_PER_BUCKET = 32


@dataclass(frozen=True, eq=False)
class SequenceBatch:
    """The input of a network."""

    words: Tensor  # positions x documents, padded at the end
    lengths: Tensor
    sentence_starts: Tensor  # like `words`: whether a sentence begins here


@dataclass(frozen=True, eq=False)
class Sequences:
    """The word ids of many documents, padded to the longest."""

    words: Ints  # documents x positions
    lengths: Ints
    sentence_starts: Mask

    @classmethod
    def encode(
        cls,
        documents: Dataset,
        vocabulary: StringArray,
        max_tokens: int,
        sentences: bool,
        *,
        keep_last: bool = False,
        stop_words: Sequence[str] = (),
    ) -> "Sequences":
        """Encode the first or last `max_tokens` of each document, or UNKNOWN if it is empty."""
        store = documents.store
        if sentences:
            tokenise = partial(tokenise_sentences, store.texts, store.folding)
            tokens, starts = store.cached("sentences", tokenise)
        else:
            tokens, starts = store.tokens, np.zeros(len(store.tokens.ids), np.bool_)
        is_stop_word = StringArray.of(stop_words).find(tokens.vocabulary) >= 0
        kept = np.flatnonzero(~is_stop_word[tokens.ids])
        indptr = np.searchsorted(kept, tokens.indptr)
        lengths = np.minimum(np.diff(indptr)[documents.rows], min(max_tokens, 2**31))
        firsts = indptr[documents.rows + 1] - lengths if keep_last else indptr[documents.rows]

        steps = np.arange(lengths.max(initial=1))
        is_token = steps < lengths[:, None]
        positions = kept[(firsts[:, None] + steps)[is_token]]
        words = np.full(is_token.shape, PADDING, np.int32)
        words[:, 0] = UNKNOWN
        # `find` gives -1 for a missing word, and FIRST_WORD - 1 is UNKNOWN.
        words[is_token] = vocabulary.find(tokens.vocabulary)[tokens.ids[positions]] + FIRST_WORD
        sentence_ids = np.full(is_token.shape, -1)
        sentence_ids[is_token] = np.cumsum(starts)[positions]
        sentence_starts = np.diff(sentence_ids, prepend=-2) > 0
        return cls(words, np.maximum(lengths, 1), sentence_starts)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: Rows) -> "Sequences":
        return Sequences(self.words[rows], self.lengths[rows], self.sentence_starts[rows])

    def batch(self, rows: Ints, device: torch.device) -> SequenceBatch:
        """Return these rows as tensors, padded only to the longest of them."""

        def tensor(array: Ints | Mask) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(device)

        lengths = self.lengths[rows]
        return SequenceBatch(
            words=tensor(self.words[rows, : lengths.max()].T.astype(np.int64)),
            lengths=tensor(lengths),
            sentence_starts=tensor(self.sentence_starts[rows, : lengths.max()].T),
        )

    def batches_by_length(self, rows: Ints, size: int) -> list[Ints]:
        """Divide `rows` into batches that need little padding."""
        rows = rows[np.argsort(self.lengths[rows], kind="stable")]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def shuffled_batches(self, size: int, random: np.random.Generator) -> list[Ints]:
        """Return one epoch's batches, by bucket sampling."""
        order, bucket_size = random.permutation(len(self)), size * _BATCHES_PER_BUCKET
        batches = []
        for start in range(0, len(order), bucket_size):
            batches += self.batches_by_length(order[start : start + bucket_size], size)
        return [batches[index] for index in random.permutation(len(batches))]


@dataclass(frozen=True, eq=False)
class SequenceDataset:
    """Sequences, each with its labels, its period and optionally a weight."""

    sequences: Sequences
    labels: Labels
    periods: Ints
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.periods)

    def take(self, rows: Rows) -> "SequenceDataset":
        weights = None if self.weights is None else self.weights[rows]
        return SequenceDataset(
            self.sequences.take(rows), self.labels.take(rows), self.periods[rows], weights
        )
