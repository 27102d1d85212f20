"""Word usage overlap and context overlap: Huang and Paul (2019), sections 2.2 and 2.3."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.special import entr

from chronotext._analysis.drift.analysis import DriftAnalysis, Measure, farthest, pair_table
from chronotext._analysis.drift.timeline import Sparse, Timeline, mean_of_known
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, Heatmap
from chronotext._utils.parallel import parallel_map, raise_if_cancelled
from chronotext._utils.results import Section
from chronotext._utils.serialisation import json_keys

Profile = TypeVar("Profile")
Contexts = tuple[Ints, Sparse]  # a period's top terms, and vocabulary x vocabulary

TOP_TERMS, _WINDOW, _FEWEST_DOCUMENTS = 1000, 5, 2


@json_keys(
    "periods", "per_period", "ranked_by", "usage", "usage_shuffled", "context", "context_shuffled"
)
@dataclass(frozen=True, eq=False, repr=False)
class Overlaps(DriftAnalysis):
    """`usage` and `context` are periods x periods."""

    periods: list[str]
    per_period: int
    ranked_by: str
    usage: Floats
    usage_shuffled: float
    context: Floats
    context_shuffled: float

    def measures(self) -> list[Measure]:
        return [
            (
                "word usage overlap, first and last period",
                farthest(self.usage),
                self.usage_shuffled,
            ),
            (
                "context overlap, first and last period",
                farthest(self.context),
                self.context_shuffled,
            ),
        ]

    def records(self) -> Sequence[object]:
        return [
            {
                "first": one,
                "second": other,
                "usage": self.usage[a, b],
                "context": self.context[a, b],
            }
            for (a, one), (b, other) in combinations(enumerate(self.periods), 2)
        ]

    def sections(self) -> list[Section]:
        return [
            pair_table(title, self.periods, values, note) for title, values, note in self._parts()
        ]

    def charts(self) -> list[Chart]:
        charts: list[Chart] = []
        for title, values, reading in self._parts():
            digits = ".3f" if mean_of_known(values) < 0.1 else ".2f"
            axes = self.periods, self.periods
            charts.append(Heatmap(title, reading, *axes, values, "overlap", number_format=digits))
        return charts

    def _parts(self) -> list[tuple[str, Floats, str]]:
        usage = (
            f"The share of top words (by {self.ranked_by}) that two periods have in common, in "
            f"{self.per_period:,} documents of each. With {SHUFFLED} it is "
            f"{self.usage_shuffled:.3f}: only what lies below that is drift."
        )
        context = (
            "The share of a top word's neighbours that two periods have in common. With "
            f"{SHUFFLED} it is {self.context_shuffled:.3f}: below that, words keep new company."
        )
        return [
            ("Word usage overlap", self.usage, usage),
            ("Context overlap", self.context, context),
        ]


def overlaps(sample: Timeline) -> Overlaps:
    def measure(periods: Ints) -> tuple[Floats, Floats]:
        parts = [sample.take(periods == period) for period in range(len(sample.names))]
        tops = [top_terms(part, sample.spelling_ranks) for part in parts]
        contexts = parallel_map(
            lambda both: (both[1], neighbours(both[0].documents.tokens, both[1])),
            zip(parts, tops, strict=True),
        )
        return between_pairs(tops, usage_overlap), between_pairs(contexts, context_overlap)

    (usage, context), floors = measure(sample.periods), measure(sample.shuffles(1)[0])
    return Overlaps(
        periods=sample.names,
        per_period=int(sample.sizes.max()),
        ranked_by="mutual information with the label" if sample.labels.names else "frequency",
        usage=usage,
        usage_shuffled=mean_of_known(floors[0]),
        context=context,
        context_shuffled=mean_of_known(floors[1]),
    )


def between_pairs(
    profiles: Sequence[Profile], compare: Callable[[Profile, Profile], float]
) -> Floats:
    """Symmetric, and NaN on the diagonal."""
    values = np.full((len(profiles), len(profiles)), np.nan)
    for a, b in combinations(range(len(profiles)), 2):
        raise_if_cancelled()
        values[a, b] = values[b, a] = compare(profiles[a], profiles[b])
    return values


def top_terms(part: Timeline, spelling_ranks: Ints, count: int = TOP_TERMS) -> Ints:
    """By mutual information, or by frequency if the corpus has no labels; none for one label."""
    frequencies = part.presence.sum(0)
    usable = np.flatnonzero(frequencies >= _FEWEST_DOCUMENTS)
    if not part.labels.names:
        scores = frequencies[usable]
    elif ((sizes := part.labels.counts()) % max(len(part), 1)).any():
        by_label = (part.memberships.T @ part.presence[:, usable]).tocsr()
        scores = mutual_information(
            by_label, sizes, frequencies[usable], len(part), part.labels.multi_label
        )
    else:
        return usable[:0]
    return usable[np.lexsort((spelling_ranks[usable], -scores.round(12)))[:count]]


def mutual_information(
    by_label: Sparse, sizes: Ints, frequencies: Floats, total: int, multi_label: bool
) -> Floats:
    """Between a term's presence and the label, in nats; summed over labels, if there are several.

    `by_label` is labels x terms, and like the other arguments it counts documents.
    """

    def entropy(holding: Floats, among: int) -> Floats:
        shares = np.asarray(holding, float) / max(among, 1)
        return np.asarray(among / total * (entr(shares) + entr(1 - shares)))

    whole = entropy(frequencies, total)
    information = np.zeros_like(whole) if multi_label else whole.copy()
    for label in np.flatnonzero(sizes):
        holding = by_label[[label]].toarray()[0]
        information -= entropy(holding, sizes[label])
        if multi_label:
            information += whole - entropy(frequencies - holding, total - sizes[label])
    return information


def usage_overlap(one: Ints, other: Ints) -> float:
    taken = min(len(one), len(other))
    return len(np.intersect1d(one[:taken], other[:taken])) / taken if taken else np.nan


def neighbours(tokens: Tokens, terms: Ints) -> Sparse:
    """Vocabulary x vocabulary: for each of `terms`, the words within five tokens of it."""
    size = len(tokens.vocabulary)
    documents = np.repeat(np.arange(len(tokens)), np.diff(tokens.indptr))
    wanted, found = np.isin(tokens.ids, terms), sparse.csr_array((size, size), dtype=np.bool_)
    for step in range(1, _WINDOW + 1):
        left = np.flatnonzero(documents[step:] == documents[:-step])
        centres, others = np.concatenate([[left, left + step], [left + step, left]], axis=1)
        kept = wanted[centres]
        pairs = tokens.ids[centres[kept]], tokens.ids[others[kept]]
        found += sparse.csr_array((np.ones(len(pairs[0]), np.bool_), pairs), shape=(size, size))
    return found


def context_overlap(one: Contexts, other: Contexts) -> float:
    """The mean Jaccard overlap, over the terms that are top terms of both periods."""
    terms = np.intersect1d(one[0], other[0])
    first, second = one[1][terms], other[1][terms]
    shared = np.diff((first * second).indptr)
    either = np.diff(first.indptr) + np.diff(second.indptr) - shared
    return mean_of_known(shared[either > 0] / either[either > 0])
