"""How far words' vectors move between periods: Huang and Paul (2019), section 3.2."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment

from chronotext._analysis.drift.analysis import DriftAnalysis, Measure
from chronotext._analysis.drift.overlap import TOP_TERMS, between_pairs, top_terms
from chronotext._analysis.drift.timeline import Timeline, mean_of_known
from chronotext._data.splits import MIN_TRAIN_SIZE
from chronotext._features.embeddings import MIN_TOKENS_PER_PERIOD, Embeddings
from chronotext._features.fasttext import FastText
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, Heatmap
from chronotext._utils.errors import ChronotextError
from chronotext._utils.progress import task
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_TOKENS = 500_000


@json_keys("words", "distances", "mean", "shuffled", "p", "p_beyond_shuffled")
@dataclass(frozen=True, eq=False)
class Shift:
    """The Wasserstein distances of one list of words, as periods x periods."""

    words: int
    distances: Floats
    mean: float
    shuffled: float
    p: float  # the paper's two-tailed t-test of the distances against 0
    p_beyond_shuffled: float  # one-tailed, against the distances with shuffled dates


@json_keys("periods", "per_period", "top", "frequent", "shared", "p_top_against_frequent")
@dataclass(frozen=True, eq=False, repr=False)
class SemanticShift(DriftAnalysis):
    periods: list[str]
    per_period: int
    top: Shift
    frequent: Shift  # the commonest of the other words
    shared: float  # of the top words, those that are also among as many of the commonest
    p_top_against_frequent: float  # paired t-test

    def measures(self) -> list[Measure]:
        return [(f"semantic distance, {n}", s.mean, s.shuffled) for n, s in self._shifts().items()]

    def records(self) -> Sequence[object]:
        top, frequent = self.top.distances, self.frequent.distances
        return [
            {"first": one, "second": other, "top": top[a, b], "frequent": frequent[a, b]}
            for (a, one), (b, other) in combinations(enumerate(self.periods), 2)
        ]

    def sections(self) -> list[Section]:
        rows = [
            (name, s.words, s.mean, s.shuffled, s.p, s.p_beyond_shuffled)
            for name, s in self._shifts().items()
        ]
        columns = "", "words", "mean distance", SHUFFLED, "p, against 0", "p, above shuffled"
        note = (
            f"Top against frequent words: p = {self.p_top_against_frequent:.2g}. {self.shared:.0%} "
            "of the top words are among the commonest, so the frequent words are the next ones."
        )
        return [Table("Wasserstein distance between periods' word vectors", columns, rows, note)]

    def charts(self) -> list[Chart]:
        return [
            Heatmap(
                f"Semantic distance of the {name}",
                f"How far the words' vectors lie apart in two periods. With {SHUFFLED} it is "
                f"{shift.shuffled:.2f}: only what lies above that is a change of meaning.",
                self.periods,
                self.periods,
                shift.distances,
                "distance",
            )
            for name, shift in self._shifts().items()
        ]

    def _shifts(self) -> dict[str, Shift]:
        return {"top words": self.top, "frequent words": self.frequent}


def sample_for_embeddings(sample: Timeline, per_period: int | None) -> Timeline:
    """Unless the user sets its size, one that trains in minutes."""
    if per_period is None:
        budget = max(_TOKENS / np.count_nonzero(sample.sizes), 5 * MIN_TOKENS_PER_PERIOD)
        length = max(len(sample.documents.tokens.ids) / len(sample), 1)
        sample = sample.equal_samples(max(int(budget / length), MIN_TRAIN_SIZE))
    tokens = np.bincount(sample.periods, np.diff(sample.documents.tokens.indptr))
    if (fewest := int(tokens[np.unique(sample.periods)].min())) < MIN_TOKENS_PER_PERIOD:
        raise ChronotextError(
            f"--embeddings: a period's sample has {fewest:,} tokens, and word vectors need "
            f"{MIN_TOKENS_PER_PERIOD:,}. Pass a longer --period."
        )
    return sample


def semantic_shift(sample: Timeline, trainer: FastText | None = None) -> SemanticShift:
    """The embeddings are trained twice: on the real dates, and on shuffled ones."""
    ranks, filled = sample.spelling_ranks, np.unique(sample.periods)
    totals = sample.counts.sum(0)
    common = np.lexsort((ranks, -totals))[: np.count_nonzero(totals > 1)]
    top = top_terms(sample, ranks, min(TOP_TERMS, len(common) // 2))
    lists = top, common[~np.isin(common, top)][: len(top)]

    def distances(periods: Ints) -> list[Floats]:
        tokens = [sample.documents.take(periods == period).tokens for period in filled]
        embeddings = Embeddings(tokens, trainer or FastText(seed=sample.seed))
        wanted = [sample.vocabulary.take(ids).to_list() for ids in lists]
        found = np.full((len(lists), len(sample.names), len(sample.names)), np.nan)
        for values, vectors in zip(found, _vectors(embeddings, wanted), strict=True):
            with task("Comparing word vectors"):
                values[np.ix_(filled, filled)] = between_pairs(list(vectors), wasserstein)
        return list(found)

    real, shuffled = distances(sample.periods), distances(sample.shuffles(1)[0])
    shifts = [
        Shift(
            len(ids),
            own,
            mean_of_known(own),
            mean_of_known(floor),
            t_test(own),
            t_test(own - floor, "greater"),
        )
        for ids, own, floor in zip(lists, real, shuffled, strict=True)
    ]
    shared = mean_of_known(np.isin(top, common[: len(top)]))
    size, p = int(sample.sizes.max()), t_test(real[0] - real[1])
    return SemanticShift(sample.names, size, shifts[0], shifts[1], shared, p)


def wasserstein(one: Floats, other: Floats) -> float:
    """The mean Euclidean length of the cheapest way to move one cloud of points onto the other."""
    if not len(one):
        return np.nan
    one, other = one.astype(float), other.astype(float)
    squares = (one**2).sum(1)[:, None] + (other**2).sum(1) - 2 * one @ other.T
    costs = np.sqrt(squares.clip(0))
    return float(costs[linear_sum_assignment(costs)].mean())


def t_test(differences: Floats, alternative: str = "two-sided") -> float:
    """Of the values for each pair of periods, against 0."""
    values = differences[np.triu_indices(len(differences), 1)]
    values = values[np.isfinite(values)]
    if len(set(values)) < 2:
        return np.nan
    return float(stats.ttest_1samp(values, 0, alternative=alternative).pvalue)


def _vectors(embeddings: Embeddings, lists: list[list[str]]) -> list[Floats]:
    """For each list, periods x words x dimensions; zeros where a period lacks the word."""
    vectors = embeddings.by_period("subword")
    places = {word: place for place, word in enumerate(embeddings.words)}
    columns = [np.array([places[word] for word in words], int) for words in lists]
    return [vectors[:, each] * (embeddings.counts[:, each, None] > 0) for each in columns]
