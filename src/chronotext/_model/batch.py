"""A batch of newly labelled rows: which of them are new to a model, and which a fair sample."""

import re
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
import polars as pl

from chronotext._base.arrays import Array, Flags, Ints
from chronotext._base.errors import ChronotextError, warn
from chronotext._corpus.cells.values import as_text
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.label_checks import check_labels
from chronotext._corpus.places import counted
from chronotext._methods.examples import Examples
from chronotext._methods.updating import FEWEST_TO_REFRESH
from chronotext._model.preparation import Preparation

# The column in which `select` says why it took a row, and what it says.
PICKED_AS, RANDOM, INFORMATIVE = "picked_as", "random", "informative"


@dataclass(frozen=True, eq=False)
class Batch:
    corpus: Corpus
    fingerprints: Ints

    @classmethod
    def of(cls, corpus: Corpus, preparation: Preparation, seen: Ints) -> "Batch":
        """The rows that can be learned from, and that have not been. Others are told of."""
        corpus = corpus.usable(labels=True, dates=False)
        prints = fingerprints(corpus)
        if (again := np.isin(prints, seen)).all():
            raise ChronotextError(
                f"{corpus.source}: the model has already learned from all of these rows. "
                "Pass newer ones; `info` lists its updates."
            )
        if again.any():
            warn(
                f"{corpus.source}: left out {counted(again.sum(), 'row')} that the model has "
                f"already learned from ({corpus.places.first_few(again)})."
            )
        return cls(preparation.select(preparation.relabel(corpus.take(~again))), prints)

    def examples_for(self, known: tuple[str, ...], multi_label: bool) -> Examples:
        """Numbered like the `known` labels, with new ones after them."""
        corpus, sizes = self.corpus, self.corpus.label_sets.sizes
        if not multi_label and (sizes != 1).any():
            row = int((sizes != 1).argmax())
            raise ChronotextError(
                f"{corpus.places.name(row)}: has {sizes[row]} labels, but the model gives one to "
                "each document. Correct it, or train again."
            )
        examples = Examples.of(corpus)
        labels = replace(examples.labels.numbered_like(known), multi_label=multi_label)
        new_count, limit = len(labels.names) - len(known), corpus.reading.limits.max_labels
        if new_count > max(len(known), len(labels) / 2):  # The wrong column, most likely.
            check_labels(corpus)
        if new_count and len(labels.names) > limit:
            raise ChronotextError(
                f"{corpus.source}: would bring the model to {len(labels.names):,} labels, and the "
                f"limit is {limit:,}. Check the label column, or raise --max-labels."
            )
        return replace(examples, labels=labels)

    def fair(self, examples: Examples, known_count: int) -> Flags:
        """Which of `examples` may stand for all new documents."""
        fair = fair_rows(self.corpus.table)[examples.documents.rows]
        counts = examples.labels.take(fair).counts()
        lopsided = np.count_nonzero(counts) == 1 or counts[known_count:].sum() > counts.sum() / 2
        if lopsided and fair.sum() >= FEWEST_TO_REFRESH:
            warn(
                f"{self.corpus.source}: has only one label, or mostly new ones, so it is taken to "
                "be hand-picked. Rows of the other labels beside them would teach more."
            )
            return np.zeros_like(fair)
        return fair


def fair_rows(table: pl.DataFrame) -> Flags:
    """All but the rows that `select` took for being hard."""
    return np.asarray(reasons_for_picking(table) != INFORMATIVE)


def reasons_for_picking(table: pl.DataFrame) -> Array:
    """What `select` said of each row; "" for the rows that it did not write."""
    marks = [name for name in table.columns if re.fullmatch(rf"{PICKED_AS}(_\d+)?", name)]
    if not marks:
        return np.full(len(table), "")
    return as_text(table[marks[-1]]).fill_null("").str.strip_chars().str.to_lowercase().to_numpy()


def fingerprints(corpus: Corpus) -> Ints:
    """64 bits for each row's text, day and labels, the same on any machine."""
    labels = corpus.label_sets
    digests = b"".join(blake2b(name.encode(), digest_size=4).digest() for name in labels.names)
    sums = np.bincount(labels.rows, np.frombuffer(digests, "<u4")[labels.ids], len(labels))
    salts = np.stack([sums, corpus.days], axis=1).astype("<i8").view("V16").ravel().tolist()
    rows = zip(corpus.texts.cast(pl.Binary).to_list(), salts, strict=True)
    digests = b"".join(blake2b(text, digest_size=8, salt=salt).digest() for text, salt in rows)
    return np.frombuffer(digests, "<i8").astype(np.int64)
