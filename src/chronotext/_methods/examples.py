"""Labelled documents in the one order that every method sees."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronotext._base.arrays import Flags, Floats, Ints
from chronotext._base.matrix import Matrix
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.days import NO_DAY
from chronotext._corpus.labels import Labels
from chronotext._text.documents import Documents


@dataclass(frozen=True, eq=False)
class Examples:
    """Oldest first. Neither the order of a file's rows nor the labels' names leave a trace."""

    documents: Documents
    labels: Labels
    weights: Floats | None = None  # how much each document counts; linear methods obey it

    @classmethod
    def of(cls, corpus: Corpus) -> "Examples":
        """`corpus` must be labelled throughout, and dated throughout or not at all."""
        text_ranks = corpus.texts.rank("dense").to_numpy().astype(np.int64)
        places = pl.Series(corpus.days.astype(np.int64) << 32 | text_ranks).rank("dense").to_numpy()
        labels = _numbered_by_use(corpus.label_sets, places)
        label_keys = np.bincount(labels.rows, _scramble(labels.ids), len(labels))
        order = np.lexsort((label_keys, places))
        documents = Documents.of_corpus(corpus)
        return cls(documents.take(order), labels.take(order))

    def __len__(self) -> int:
        return len(self.documents)

    @property
    def days(self) -> Ints:
        return self.documents.days

    @property
    def dated(self) -> bool:
        return bool(self.days[0] != NO_DAY)

    @property
    def targets(self) -> Matrix:
        """Documents x labels, for a learner."""
        ones = np.ones(len(self.labels.ids), np.float32)
        return Matrix(self.labels.starts, self.labels.ids, ones, len(self.labels.names))

    def take(self, rows: Ints | Flags | slice) -> "Examples":
        """Pass `rows` in rising order, so that the result is still oldest first."""
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.documents.take(rows), self.labels.take(rows), weights)

    def narrowed(self) -> "Examples":
        """Without the names of labels that no document here has: a fold must not know of them."""
        present = np.flatnonzero(self.labels.counts())
        names = [self.labels.names[label] for label in present] or self.labels.names[:1]
        return replace(self, labels=self.labels.numbered_like(names))


def _numbered_by_use(labels: Labels, places: Ints) -> Labels:
    """Commonest first; equally common ones by which documents have them, not by name."""
    counts = labels.counts()
    signatures = np.bincount(labels.ids, _scramble(places[labels.rows]), len(counts))
    order = np.lexsort((signatures, -counts))
    return labels.numbered_like([labels.names[label] for label in order if counts[label]])


def _scramble(numbers: Ints) -> Floats:
    """Small enough that sums are exact in any order, and mixed enough that they rarely tie."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ mixed >> np.uint64(29)) * mixed >> np.uint64(38), float)
