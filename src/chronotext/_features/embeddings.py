"""Huang and Paul's four kinds of diachronic embedding, and the static one."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from chronotext._features.alignment import align, regression, rotation
from chronotext._features.fasttext import FastText
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Floats

EmbeddingKind = Literal["static", "incremental", "linear", "procrustes", "subword"]
EMBEDDING_KINDS: tuple[EmbeddingKind, ...] = get_args(EmbeddingKind)
# Gives what the function makes, or what it made before under that name.
Keep = Callable[[str, Callable[[], Floats]], Floats]

# A period with fewer tokens gives vectors that are little but noise.
MIN_TOKENS_PER_PERIOD = 2000
# The tokeniser never leaves a private-use character inside a word, so `mp3` is no `mp` of period 3.
_FIRST_MARK = 0xF0000


class Embeddings:
    """Vectors for the commonest `words` of `periods`, which share one vocabulary of tokens.

    Each is trained when it is first asked for, and kinds share what they have in common.
    `counts` is periods x words. Where it is 0, the vector comes from the word's spelling alone.
    """

    def __init__(
        self,
        periods: Sequence[Tokens],
        trainer: FastText,
        most_words: int | None = None,
        keep: Keep | None = None,
    ) -> None:
        self.periods, self.trainer = periods, trainer
        self._keep = keep or (lambda _name, make: make())
        self._made: dict[str, Floats] = {}
        vocabulary = periods[0].vocabulary
        counts = np.array([np.bincount(each.ids, minlength=len(vocabulary)) for each in periods])
        totals, alphabetical = counts.sum(0), vocabulary.argsort()
        ranked = alphabetical[np.argsort(-totals[alphabetical], kind="stable")]
        ids = ranked[totals[ranked] >= trainer.min_count][:most_words]
        self.words = vocabulary.take(ids).to_list()
        self.counts = counts[:, ids]

    def general(self, kind: EmbeddingKind) -> Floats:
        """Words x dimensions, regardless of time."""
        if kind == "subword":
            return np.asarray(self._once("subword", self._subword)[-1])
        return self._once("static", lambda: self._together(self.periods, "Static embeddings"))

    def by_period(self, kind: EmbeddingKind) -> Floats:
        """Periods x words x dimensions, in one space."""
        if kind == "static":
            return np.stack([self.general(kind)] * len(self.periods))
        if kind == "subword":
            return self._once("subword", self._subword)[:-1]
        if kind == "incremental":
            return self._once("incremental", self._incremental)
        mapping = rotation if kind == "procrustes" else regression
        present = self.counts >= self.trainer.min_count
        return align(self._once("apart", self._apart), present, mapping)

    def _once(self, name: str, make: Callable[[], Floats]) -> Floats:
        if name not in self._made:
            self._made[name] = self._keep(name, make)
        return self._made[name]

    def _together(self, periods: Sequence[Tokens], description: str) -> Floats:
        (vectors,) = self.trainer.train([[(each, "") for each in periods]], self.words, description)
        return vectors

    def _subword(self) -> Floats:
        """Each document twice: with its period's mark on every word, and as it is."""
        marks = [chr(_FIRST_MARK + period) for period in range(len(self.periods))]
        parts = [*zip(self.periods, marks, strict=True), *((each, "") for each in self.periods)]
        wanted = [word + mark for mark in (*marks, "") for word in self.words]
        (vectors,) = self.trainer.train([parts], wanted, "Subword embeddings")
        return vectors.reshape(len(marks) + 1, len(self.words), -1)

    def _incremental(self) -> Floats:
        """Each period starts from the one before (Kim et al., 2014)."""
        stages = [[(period, "")] for period in self.periods]
        return np.stack([*self.trainer.train(stages, self.words, "Incremental embeddings")])

    def _apart(self) -> Floats:
        numbered = enumerate(self.periods, 1)
        return np.stack([self._together([p], f"Embeddings of period {n}") for n, p in numbered])
