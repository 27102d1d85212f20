"""A batch of newly labelled rows: which of them are new to a model, and which a random sample."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus, check_labels, row_fingerprints
from chronotext._data.values import as_text
from chronotext._evaluation.constants import MIN_RANDOM_ROWS
from chronotext._features.dataset import Dataset
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Array, Ints, Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise

# The column in which `select` says why it took a row, and what it says.
PICKED_AS, RANDOM, INFORMATIVE = "picked_as", "random", "informative"


@dataclass(frozen=True, eq=False)
class Batch:
    corpus: Corpus
    fingerprints: Ints

    @classmethod
    def of(cls, corpus: Corpus, config: TrainConfig, learned: Ints) -> "Batch":
        """Keep the rows that can be learned from and have not been, and warn of the others."""
        corpus = corpus.usable(labels=True, dates=False)
        fingerprints = row_fingerprints(corpus)
        repeated = np.isin(fingerprints, learned)
        if repeated.all():
            raise ChronotextError(
                f"{corpus.source}: the model has already learned from all of these rows. "
                "Pass newer ones; `info` lists its updates."
            )
        if repeated.any():
            warn(
                f"{corpus.source}: left out {pluralise(repeated.sum(), 'row')} that the model has "
                f"already learned from ({corpus.locations.describe_rows(repeated)})."
            )
        corpus = config.label_map.apply(corpus.take(~repeated))
        return cls(config.training_rows(corpus), fingerprints)

    def dataset(self, known: tuple[str, ...], multi_label: bool) -> Dataset:
        """Return the rows with their labels numbered like the `known` ones, and new ones after."""
        corpus, sizes = self.corpus, self.corpus.label_sets.sizes
        if not multi_label and (sizes != 1).any():
            row = int((sizes != 1).argmax())
            raise ChronotextError(
                f"{corpus.locations.describe(row)}: has {sizes[row]} labels, but the model gives "
                "one to each document. Correct it, or train again."
            )
        dataset = Dataset.from_corpus(corpus)
        labels = replace(dataset.labels.reindex(known), multi_label=multi_label)
        new_count, limit = len(labels.names) - len(known), corpus.read_options.limits.max_labels
        if new_count > max(len(known), len(labels) / 2):  # The wrong column, most likely.
            check_labels(corpus)
        if new_count and len(labels.names) > limit:
            raise ChronotextError(
                f"{corpus.source}: would bring the model to {len(labels.names):,} labels, and the "
                f"limit is {limit:,}. Check the label column, or raise {option('max_labels')}."
            )
        return dataset.with_labels(labels)

    def is_random_sample(self, dataset: Dataset, known_count: int) -> Mask:
        """Mark the rows of `dataset` that may stand for all new documents."""
        is_random = not_hand_picked(self.corpus.table)[dataset.rows]
        counts = dataset.labels.take(is_random).counts()
        lopsided = np.count_nonzero(counts) == 1 or counts[known_count:].sum() > counts.sum() / 2
        if lopsided and is_random.sum() >= MIN_RANDOM_ROWS:
            warn(
                f"{self.corpus.source}: has only one label, or mostly new ones, so it is taken to "
                "be hand-picked. Rows of the other labels beside them would teach more."
            )
            return np.zeros_like(is_random)
        return is_random


def not_hand_picked(table: pl.DataFrame) -> Mask:
    """Mark all rows but those that `select` took for being informative."""
    return np.asarray(picked_as(table) != INFORMATIVE)


def picked_as(table: pl.DataFrame) -> Array:
    """Return what `select` said of each row, or "" for a row that it did not write."""
    marks = [name for name in table.columns if re.fullmatch(rf"{PICKED_AS}(_\d+)?", name)]
    if not marks:
        return np.full(len(table), "")
    return as_text(table[marks[-1]]).fill_null("").str.strip_chars().str.to_lowercase().to_numpy()
