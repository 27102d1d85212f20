"""Huang and Paul's four kinds of diachronic embedding, and the static one."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from chronotext._features.alignment import align, regression, rotation
from chronotext._features.counts import count_words
from chronotext._features.fasttext import FastText
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Floats

EmbeddingKind = Literal["static", "incremental", "linear", "procrustes", "subword"]
EMBEDDING_KINDS: tuple[EmbeddingKind, ...] = get_args(EmbeddingKind)
# Takes a name and a function. Returns the array cached under that name, or else calls the function.
Cache = Callable[[str, Callable[[], Floats]], Floats]

# A period with fewer tokens gives vectors that are mostly noise. Set by hand.
MIN_TOKENS_PER_PERIOD = 2000
# Periods are marked by private-use characters, which no word holds. With digits as marks, `mp3`
# would be `mp` in period 3.
_FIRST_MARK = 0xF0000


class Embeddings:
    """Vectors for the commonest `words` of `periods`, which share one vocabulary of tokens.

    A word needs `min_df` documents. Vectors are trained on first use, and are reused by every kind
    of embedding that needs them.

    `counts` is periods x words. Where it is 0, the vector comes from the word's spelling alone.
    """

    def __init__(
        self,
        periods: Sequence[Tokens],
        trainer: FastText,
        max_words: int | None = None,
        cache: Cache | None = None,
        min_df: int = 1,
    ) -> None:
        self.periods, self.trainer = periods, trainer
        self._cache = cache or (lambda _name, train: train())
        self._trained: dict[str, Floats] = {}
        vocabulary = periods[0].vocabulary
        counts = np.array([np.bincount(each.ids, minlength=len(vocabulary)) for each in periods])
        totals, alphabetical = counts.sum(0), vocabulary.argsort()
        ranked = alphabetical[np.argsort(-totals[alphabetical], kind="stable")]
        frequencies = sum(
            count_words(each).document_frequencies(np.arange(len(each))) for each in periods
        )
        is_kept = (totals >= trainer.min_count) & (frequencies >= min_df)
        ids = ranked[is_kept[ranked]][:max_words]
        self.words = vocabulary.take(ids).to_list()
        self.counts = counts[:, ids]

    def general(self, kind: EmbeddingKind) -> Floats:
        """Return words x dimensions, regardless of time."""
        if kind == "subword":
            return np.asarray(self._cached("subword", self._train_subword)[-1])
        return self._cached("static", lambda: self._train_pooled(self.periods, "Static embeddings"))

    def by_period(self, kind: EmbeddingKind) -> Floats:
        """Return periods x words x dimensions, in one space."""
        if kind == "static":
            return np.stack([self.general(kind)] * len(self.periods))
        if kind == "subword":
            return self._cached("subword", self._train_subword)[:-1]
        if kind == "incremental":
            return self._cached("incremental", self._train_incrementally)
        mapping = rotation if kind == "procrustes" else regression
        present = self.counts >= self.trainer.min_count
        return align(self._cached("apart", self._train_separately), present, mapping)

    def _cached(self, name: str, train: Callable[[], Floats]) -> Floats:
        if name not in self._trained:
            self._trained[name] = self._cache(name, train)
        return self._trained[name]

    def _train_pooled(self, periods: Sequence[Tokens], description: str) -> Floats:
        (vectors,) = self.trainer.train([[(each, "") for each in periods]], self.words, description)
        return vectors

    def _train_subword(self) -> Floats:
        """Train on each document twice: with its period's mark on every word, and as it is."""
        marks = [chr(_FIRST_MARK + period) for period in range(len(self.periods))]
        parts = [*zip(self.periods, marks, strict=True), *((each, "") for each in self.periods)]
        marked_words = [word + mark for mark in (*marks, "") for word in self.words]
        (vectors,) = self.trainer.train([parts], marked_words, "Subword embeddings")
        return vectors.reshape(len(marks) + 1, len(self.words), -1)

    def _train_incrementally(self) -> Floats:
        """Start each period from the one before (Kim et al., 2014)."""
        stages = [[(period, "")] for period in self.periods]
        return np.stack([*self.trainer.train(stages, self.words, "Incremental embeddings")])

    def _train_separately(self) -> Floats:
        return np.stack(
            [
                self._train_pooled([period], f"Embeddings of period {number}")
                for number, period in enumerate(self.periods, 1)
            ]
        )
