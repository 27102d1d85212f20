"""A corpus laid out in periods, and the same with its dates shuffled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from chronotext._data.corpus import Corpus
from chronotext._data.labels import Labels
from chronotext._data.periods import Periods, PeriodSpec
from chronotext._data.splits import advise_period, stratified_rows, thin_periods
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.errors import ChronotextError

Sparse = Any  # a SciPy array of compressed rows

SHUFFLES = 20
# Tables of every label against every other, or against every word, cover the commonest only.
MOST_LABELS = 300
_MOST_PERIODS = 100
_USUAL_PERIODS, _DOCUMENTS_PER_PERIOD = 12, 50


@dataclass(frozen=True, eq=False)
class Timeline:
    """Documents, oldest first, each in a period between `edges`. Thin periods hold none."""

    documents: Dataset
    labels: Labels  # commonest first
    labelled: Mask
    periods: Ints
    edges: tuple[int, ...]
    seed: int = 0

    @classmethod
    def of(cls, corpus: Corpus, rule: PeriodSpec, seed: int = 0) -> tuple[Self, list[str]]:
        """Of a corpus that is dated throughout. Also gives the thin periods that it leaves out."""
        examples = Dataset.from_corpus(corpus)
        days = examples.days
        most = int(np.clip(len(days) // _DOCUMENTS_PER_PERIOD, 2, _USUAL_PERIODS))
        periods = rule.divide(days, most)
        sound = np.delete(np.arange(len(periods)), thin_periods(days, periods))
        if len(sound) < 2:
            raise ChronotextError(
                f"{corpus.source}: drift shows between periods, and "
                f"{'only one' if len(sound) else 'none'} has enough documents. "
                + advise_period(days, 2)
            )
        names = periods.names
        if (count := sound[-1] - sound[0] + 1) > _MOST_PERIODS:
            raise ChronotextError(
                f"{corpus.source}: {count:,} periods are too many to compare each with each; the "
                f"most is {_MOST_PERIODS}. Pass a longer --period, or --since."
            )
        places = periods.index_of(days)
        kept = np.isin(places, sound)
        whole = cls(
            examples,
            examples.labels,
            corpus.labelled[examples.rows],
            places - sound[0],
            periods.edges[sound[0] : sound[-1] + 2],
            seed,
        )
        return whole.take(kept), [names[place] for place in np.unique(places[~kept])]

    def __len__(self) -> int:
        return len(self.periods)

    @cached_property
    def names(self) -> list[str]:
        return Periods(self.edges).names

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.periods, minlength=len(self.names))

    @property
    def vocabulary(self) -> StringArray:
        return self.documents.store.tokens.vocabulary

    @cached_property
    def counts(self) -> Sparse:
        """Documents x vocabulary."""
        counts = term_counts(self.documents.store, "words")
        parts = counts.tf.astype(np.float32), counts.ids, counts.indptr
        shape = len(counts.indptr) - 1, len(counts.terms)
        return sparse.csr_array(parts, shape=shape)[self.documents.rows]

    @cached_property
    def presence(self) -> Sparse:
        """Documents x vocabulary, in ones."""
        return self.counts.sign()

    @cached_property
    def memberships(self) -> Sparse:
        """Documents x labels, in ones."""
        parts = np.ones(len(self.labels.ids), np.float32), self.labels.ids, self.labels.indptr
        return sparse.csr_array(parts, shape=(len(self), len(self.labels.names)), copy=True)

    @cached_property
    def spelling_ranks(self) -> Ints:
        """Breaks ties between words, which the order of a file's rows must not."""
        return np.argsort(self.vocabulary.argsort())

    @property
    def common_labels(self) -> list[str]:
        return list(self.labels.names[:MOST_LABELS])

    def label_sizes(self, periods: Ints) -> Floats:
        """Periods x labels."""
        return np.asarray(sums_by(periods, len(self.names), self.memberships).toarray(), float)

    def term_counts_by_label(self, periods: Ints) -> Sparse:
        """The vocabulary's counts in a row for each of the common labels in each period in turn."""
        common, count = self.labels.ids < MOST_LABELS, len(self.names)
        rows = self.labels.row_indices[common]
        groups = self.labels.ids[common] * count + periods[rows]
        return sums_by(groups, len(self.common_labels) * count, self.counts[rows])

    def take(self, rows: Ints | Mask) -> Self:
        return replace(
            self,
            documents=self.documents.take(rows),
            labels=self.labels.take(rows),
            labelled=self.labelled[rows],
            periods=self.periods[rows],
        )

    def without_labels(self) -> Self:
        return replace(self, labels=Labels.empty(len(self)), labelled=np.zeros(len(self), np.bool_))

    def only_labelled(self) -> Self:
        """Without the periods that then have too few documents."""
        if self.labelled.all():
            return self
        sizes = np.bincount(self.periods[self.labelled], minlength=len(self.names))
        enough = sizes >= max(_DOCUMENTS_PER_PERIOD // 5, np.median(sizes) / 5)
        return self.take(self.labelled & enough[self.periods])

    def equal_samples(self, most: int) -> Self:
        """As many documents from each period, since most measures grow with the sample alone."""
        size, random = min(most, self.sizes[self.sizes > 0].min()), np.random.default_rng(self.seed)
        periods = (np.flatnonzero(self.periods == period) for period in np.unique(self.periods))
        rows = [each[stratified_rows(self.labels.take(each), size, random)] for each in periods]
        return self.take(np.concatenate(rows))

    def shuffles(self, count: int = SHUFFLES, within_labels: bool = False) -> list[Ints]:
        """Other `periods`, dealt out at random; if asked, so that each label keeps its sizes."""
        random = np.random.default_rng([self.seed, 1])
        groups = rarest_labels(self.labels) if within_labels else np.zeros(len(self), np.int64)
        places = np.argsort(np.argsort(groups, kind="stable"))
        orders = (np.lexsort((random.random(len(self)), groups)) for _ in range(count))
        return [self.periods[order[places]] for order in orders]


def rarest_labels(labels: Labels) -> Ints:
    """The one label that says most about each document; -1 where it has none."""
    rarest = np.full(len(labels), -1, np.int64)
    np.maximum.at(rarest, labels.row_indices, labels.ids)
    return rarest


def sums_by(groups: Ints, count: int, rows: Sparse) -> Sparse:
    """The sum of the `rows` in each of `count` groups."""
    parts = np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)
    return sparse.csc_array(parts, shape=(count, len(groups))).tocsr() @ rows


def ratio(numerator: Any, denominator: Any) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))


def mean_of_known(values: Any) -> float:
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
