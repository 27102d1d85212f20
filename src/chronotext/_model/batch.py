"""A batch of newly labelled rows: which of them teach a model, and which may also measure it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus, check_labels, row_fingerprints
from chronotext._data.dates import day_of
from chronotext._data.labels import Labels
from chronotext._data.values import as_text
from chronotext._evaluation import constants
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import text_fingerprints
from chronotext._model.batch_checks import (
    check_new_labels,
    find_renamed,
    is_lopsided,
    refuse_shuffled,
    warn_of_disagreement,
)
from chronotext._model.data_checks import drop_zero_weights
from chronotext._model.model import Model
from chronotext._utils.arrays import Array, Floats, Ints, Mask
from chronotext._utils.errors import ChronotextError, NothingNewError, warn
from chronotext._utils.messages import option, pluralise

# The column in which `select` says why it took a row, and what it says.
PICKED_AS, RANDOM, INFORMATIVE = "picked_as", "random", "informative"


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows to learn from, with their labels numbered like the model's, and new ones after."""

    source: str
    dataset: Dataset
    predicted: Labels  # by the model, before it learns
    fingerprints: Ints
    text_fingerprints: Ints
    is_known_text: Mask
    is_random: Mask  # new texts that may stand for all new documents
    is_later: Mask  # than all that the model has learned
    hand_picked: bool
    lopsided: bool  # whether the labels' shares show that it is no random sample

    @classmethod
    def prepare(
        cls, model: Model, corpus: Corpus, hand_picked: bool, closed: bool, force: bool
    ) -> "Batch":
        """Keep the rows that the model has not learned, and judge what they may be used for."""
        corpus = model.match_labels(drop_zero_weights(corpus.usable(labels=True, dates=False)))
        fingerprints = row_fingerprints(corpus)
        corpus = _without_repeats(corpus, np.isin(fingerprints, model.fingerprints))
        corpus = model.config.training_rows(model.config.label_map.apply(corpus))
        dataset = _as_dataset(corpus, model)

        predicted = model.predict_labels(dataset)
        renamed = find_renamed(dataset.labels, predicted)
        check_new_labels(corpus.source, dataset.labels, model.labels, renamed, closed)

        ordinary = not_hand_picked(corpus.table)[dataset.rows]
        # Rows that were picked for being hard may well disagree, so the others decide on refusal.
        decisive = ordinary if ordinary.sum() >= constants.MIN_RANDOM_ROWS else slice(None)
        if not force:
            refuse_shuffled(corpus.source, dataset.take(decisive), model)
        warn_of_disagreement(corpus.source, dataset, model)

        texts = text_fingerprints(dataset)
        is_known_text = model.has_learned(texts)
        if is_known_text.any():
            warn(
                f"{corpus.source}: the model has already learned the text of "
                f"{pluralise(is_known_text.sum(), 'row')}, under another date or label. They "
                "teach, but do not measure it."
            )
        lopsided = is_lopsided(dataset.labels, model.prior, renamed)
        if lopsided and not hand_picked:
            warn(
                f"{corpus.source}: its label shares are far from the model's, so it is taken to be "
                "hand-picked: it teaches words, but not how common labels are. If the shares have "
                "really changed this much, train again."
            )
        is_later = np.ones(len(dataset), np.bool_)
        if model.history.last_date:
            is_later = dataset.days > day_of(model.history.last_date)
        return cls(
            source=corpus.source,
            dataset=_weighted(dataset, model) if lopsided else dataset,
            predicted=predicted,
            fingerprints=fingerprints,
            text_fingerprints=texts,
            is_known_text=is_known_text,
            is_random=ordinary & ~is_known_text & (not hand_picked and not lopsided),
            is_later=is_later,
            hand_picked=hand_picked,
            lopsided=lopsided,
        )

    @classmethod
    def unchecked(cls, model: Model, dataset: Dataset, is_random: Mask) -> "Batch":
        """Wrap rows that are known to be new and later than the model's, as in a replay."""
        dataset = dataset.with_labels(dataset.labels.reindex(model.labels))
        lopsided = is_lopsided(dataset.labels, model.prior, renamed={})
        return cls(
            source="",
            dataset=_weighted(dataset, model) if lopsided else dataset,
            predicted=Labels.empty(len(dataset)),
            fingerprints=model.fingerprints[:0],
            text_fingerprints=model.text_fingerprints[:0],
            is_known_text=np.zeros(len(dataset), np.bool_),
            is_random=is_random & (not lopsided),
            is_later=np.ones(len(dataset), np.bool_),
            hand_picked=False,
            lopsided=lopsided,
        )

    @property
    def may_forecast(self) -> Mask:
        return self.is_random & self.is_later

    @property
    def shows_label_shares(self) -> bool:
        """Whether the model may learn from it how common each label is."""
        large = len(self.dataset) >= constants.MIN_RANDOM_ROWS
        return large and not self.lopsided and not self.hand_picked

    def why_no_forecast(self) -> str | None:
        """Return why the batch cannot refresh the forecast, as a clause; or None if it can."""
        needed = constants.MIN_RANDOM_ROWS
        if self.may_forecast.sum() >= needed:
            return None
        if self.hand_picked or self.lopsided:
            return "the batch is no random sample"
        if self.is_random.sum() < needed:
            return (
                f"that takes {needed} new texts drawn at random, and this batch has "
                f"{self.is_random.sum()}"
            )
        if not self.dataset.dated:
            return "without dates, the rows cannot be shown to be later than the training data"
        return (
            f"that takes {needed} rows later than the training data, and this batch has "
            f"{self.may_forecast.sum()}"
        )


def not_hand_picked(table: pl.DataFrame) -> Mask:
    """Mark all rows but those that `select` took for being informative."""
    return np.asarray(picked_as(table) != INFORMATIVE)


def picked_as(table: pl.DataFrame) -> Array:
    """Return what `select` said of each row, or "" for a row that it did not write."""
    marks = [name for name in table.columns if re.fullmatch(rf"{PICKED_AS}(_\d+)?", name)]
    if not marks:
        return np.full(len(table), "")
    return as_text(table[marks[-1]]).fill_null("").str.strip_chars().str.to_lowercase().to_numpy()


def _without_repeats(corpus: Corpus, repeated: Mask) -> Corpus:
    if repeated.all():
        raise NothingNewError(
            f"{corpus.source}: the model has already learned from all of these rows. "
            "Pass newer ones; `info` lists its updates."
        )
    if repeated.any():
        warn(
            f"{corpus.source}: left out {pluralise(repeated.sum(), 'row')} that the model has "
            f"already learned from ({corpus.locations.describe_rows(repeated)})."
        )
    return corpus.take(~repeated)


def _as_dataset(corpus: Corpus, model: Model) -> Dataset:
    sizes, multi_label = corpus.label_sets.sizes, model.history.multi_label
    if not multi_label and (sizes != 1).any():
        row = int((sizes != 1).argmax())
        raise ChronotextError(
            f"{corpus.locations.describe(row)}: has {sizes[row]} labels, but the model gives "
            "one to each document. Correct it, or train again."
        )
    dataset = Dataset.from_corpus(corpus)
    labels = replace(dataset.labels.reindex(model.labels), multi_label=multi_label)
    new_count, limit = len(labels.names) - len(model.labels), corpus.read_options.limits.max_labels
    if new_count > max(len(model.labels), len(labels) / 2):  # The wrong column, most likely.
        check_labels(corpus)
    if new_count and len(labels.names) > limit:
        raise ChronotextError(
            f"{corpus.source}: would bring the model to {len(labels.names):,} labels, and the "
            f"limit is {limit:,}. Check the label column, or raise {option('max_labels')}."
        )
    return dataset.with_labels(labels)


def _weighted(dataset: Dataset, model: Model) -> Dataset:
    """Weigh down a lopsided batch, whose labels come without the negatives of their own time."""
    labels = dataset.labels
    old_counts = np.array([model.history.labels.get(name, 0) for name in labels.names])
    by_label = np.minimum(
        np.clip(constants.RARE_LABEL_ROWS / (old_counts + 1), constants.LOPSIDED_ROW_WEIGHT, 1),
        constants.LOPSIDED_LABEL_WEIGHT / np.maximum(labels.counts(), 1),
    )
    weights: Floats = np.where(labels.sizes > 0, 1.0, constants.LOPSIDED_ROW_WEIGHT)
    np.minimum.at(weights, labels.row_indices, by_label[labels.ids])
    given = 1 if dataset.weights is None else dataset.weights
    return replace(dataset, weights=weights * given)
