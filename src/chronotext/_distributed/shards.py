"""A corpus's texts, dealt at random into shards that lie on the workers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from chronotext._distributed.executor import Remote, current_cluster
from chronotext._features.dataset import Dataset
from chronotext._utils.arrays import Ints, to_indptr

# For some documents, in rising order: a function with which a worker gets their texts.
Loader = Callable[[Ints], Callable[[], pl.Series]]

SHARD_BYTES = 16 * 2**20
_DOCUMENT_BYTES = 50  # what a document costs beside its text
_SHARDS_IN_A_STRETCH, _STRETCHES_IN_A_SHARD = 4, 16


@dataclass(frozen=True, eq=False)
class Share:
    """Some of a shard's texts. On a worker, `texts` has become the shard itself."""

    texts: Remote
    places: Ints

    def documents(self) -> Dataset:
        return Dataset.from_texts(self.texts.gather(self.places))


@dataclass(frozen=True, eq=False)
class Shards:
    texts: list[Remote]
    numbers: Ints  # of each document's shard
    places: Ints  # of each document in its shard
    total_bytes: int

    @classmethod
    def deal(cls, sizes: Ints, loader: Loader, seed: int) -> "Shards":
        """The solver needs its rows in random order, and files are sorted by date or by label.

        Dealing each stretch of the corpus to every shard would take too many tasks. So a shard
        draws on a few stretches, which lie evenly from the first to the last.
        """
        cluster, random = current_cluster(), np.random.default_rng(seed)
        ends = np.cumsum(sizes + _DOCUMENT_BYTES, dtype=np.int64)
        marks = np.arange(0, ends[-1], _SHARDS_IN_A_STRETCH * SHARD_BYTES)
        stretches = list(pairwise(np.unique([*np.searchsorted(ends, marks), len(sizes)])))
        group_count = math.ceil(len(stretches) / _STRETCHES_IN_A_SHARD)
        groups = [stretches[first::group_count] for first in range(group_count)]
        weights = [sum(sizes[a:b].sum() + (b - a) * _DOCUMENT_BYTES for a, b in g) for g in groups]
        counts = [math.ceil(weight / SHARD_BYTES) for weight in weights]
        total = sum(len(g) * (count + 1) + count for g, count in zip(groups, counts, strict=True))
        numbers, texts = np.empty(len(sizes), np.int32), list[Remote]()
        with cluster.stage("Dealing the texts into shards", total) as submit:
            for group, count in zip(groups, counts, strict=True):
                hands = []
                for start, end in group:
                    drawn = random.integers(count, size=end - start)
                    numbers[start:end] = len(texts) + drawn
                    stretch = submit(loader(np.arange(start, end)))
                    hands.append(
                        [submit(_hand, stretch, rows) for rows in _by_number(drawn, count)]
                    )
                texts += [submit(pl.concat, list(hand)) for hand in zip(*hands, strict=True)]
        places = np.empty(len(sizes), np.int32)
        for rows in _by_number(numbers, len(texts)):
            places[rows] = np.arange(len(rows))
        return cls(texts, numbers, places, int(ends[-1]))

    def shares(self, documents: Dataset) -> list[tuple[Share, Ints]]:
        """Each shard's share of `documents`, and which of them those are."""
        found = _by_number(self.numbers[documents.rows], len(self.texts))
        return [
            (Share(texts, self.places[documents.rows[rows]]), rows)
            for texts, rows in zip(self.texts, found, strict=True)
            if len(rows)
        ]


def _by_number(numbers: Ints, count: int) -> Iterator[Ints]:
    """Where in `numbers` each of `range(count)` is, in rising order."""
    order = np.argsort(numbers, kind="stable").astype(np.int32)
    return (order[a:b] for a, b in pairwise(to_indptr(np.bincount(numbers, minlength=count))))


def _hand(stretch: pl.Series, rows: Ints) -> pl.Series:
    return stretch.gather(rows)
