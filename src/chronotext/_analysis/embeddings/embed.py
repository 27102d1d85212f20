"""Diachronic word embeddings of a corpus, for their own sake."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from chronotext._analysis.embeddings.word_history import find_word
from chronotext._analysis.embeddings.word_vectors import GENERAL, OWN_FILE, WordVectors
from chronotext._data.corpus import Corpus
from chronotext._data.periods import PeriodSpec
from chronotext._features.dataset import Dataset
from chronotext._features.embeddings import (
    EMBEDDING_KINDS,
    MIN_TOKENS_PER_PERIOD,
    EmbeddingKind,
    Embeddings,
)
from chronotext._features.fasttext import FastText
from chronotext._features.placeholders import with_placeholders
from chronotext._methods.domains import PeriodRequirements
from chronotext._utils.errors import ChronotextError, require_extra

MOST_WORDS = 15_000


def is_saved(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and os.path.isfile(Path(data, OWN_FILE))  # noqa: PTH113


@dataclass(frozen=True)
class Recipe:
    kind: EmbeddingKind
    trainer: FastText
    rule: PeriodSpec
    most_words: int
    placeholders: bool

    @classmethod
    def of(
        cls, embedding: str, settings: Mapping[str, object], seed: int, rule: PeriodSpec,
        most_words: int, placeholders: bool,
    ) -> "Recipe":  # fmt: skip
        """A slip in an option is refused before any data is read."""
        require_extra("neural", "embed", "gensim")
        if embedding not in EMBEDDING_KINDS:
            raise ChronotextError(
                f'--embedding: "{embedding}" is unknown. Choose from {", ".join(EMBEDDING_KINDS)}.'
            )
        if most_words < 1:
            raise ChronotextError(f"--most-words: {most_words} is too few. Pass 1 or more.")
        trainer = FastText.with_settings({"seed": seed, **settings})
        return cls(
            EMBEDDING_KINDS[EMBEDDING_KINDS.index(embedding)],
            trainer,
            rule,
            most_words,
            placeholders,
        )

    def train(self, corpus: Corpus, asked: Sequence[str]) -> WordVectors:
        """The words `asked` about are looked for first, to spare a long wait for a slip."""
        corpus = corpus.usable(labels=False, dates=self.kind != "static")
        columns = pl.DataFrame({"day": corpus.days, "text": corpus.texts})
        order = columns.select(pl.arg_sort_by("day", "text")).to_series().to_numpy()
        documents = Dataset.in_file_order(corpus).take(order)
        documents = with_placeholders(documents) if self.placeholders else documents
        names, parts = self._periods(documents, corpus.source)
        embeddings = Embeddings([part.tokens for part in parts], self.trainer, self.most_words)
        if not embeddings.words:
            raise ChronotextError(
                f"{corpus.source}: no word occurs {self.trainer.min_count} times. Add documents."
            )
        for word in asked:
            find_word(word, embeddings.words)
        by_period = embeddings.by_period(self.kind)[: len(names)]
        vectors = np.stack([*by_period, embeddings.general(self.kind)])
        counts = np.stack([*embeddings.counts[: len(names)], embeddings.counts.sum(0)])
        return WordVectors(self.kind, embeddings.words, [*names, GENERAL], vectors, counts)

    def _periods(self, documents: Dataset, source: str) -> tuple[list[str], list[Dataset]]:
        if self.kind == "static":
            return [], [documents]
        domains = PeriodRequirements(min_tokens=MIN_TOKENS_PER_PERIOD)
        domains.validate(documents, self.rule, f"{source}: embed")
        periods = domains.divide(documents, self.rule)
        own = periods.index_of(documents.days)
        return periods.names, [documents.take(own == period) for period in range(len(periods))]
