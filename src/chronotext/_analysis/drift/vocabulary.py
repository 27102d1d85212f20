"""The measures between periods of Huang and Paul (2019): overlaps, semantic shift, correlations."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from chronotext._analysis.drift import constants
from chronotext._analysis.drift.dataset import PeriodDataset, Sparse, finite_mean
from chronotext._analysis.drift.vocabulary_results import (
    Correlation,
    Correlations,
    Overlaps,
    SemanticShift,
    Shift,
)
from chronotext._data.splits import MIN_TRAIN_SIZE
from chronotext._features.embeddings import MIN_TOKENS_PER_PERIOD, Embeddings
from chronotext._features.fasttext import FastText
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.parallel import parallel_map, raise_if_cancelled
from chronotext._utils.progress import task

Item = TypeVar("Item")


class Contexts(NamedTuple):
    """A period's top terms, and the words that occur near each."""

    terms: Ints
    neighbours: Sparse  # vocabulary x vocabulary


# Word usage overlap and context overlap: sections 2.2 and 2.3.


def overlaps(sample: PeriodDataset) -> Overlaps:
    """Return the overlaps of each pair of periods, and their means with shuffled dates."""

    def measure(period_ids: Ints) -> tuple[Floats, Floats]:
        parts = [sample.take(period_ids == period) for period in range(len(sample.periods))]
        tops = [top_terms(part) for part in parts]
        contexts = parallel_map(
            lambda period: find_contexts(parts[period].dataset.tokens, tops[period]),
            range(len(parts)),
        )
        return _pairwise(tops, usage_overlap), _pairwise(contexts, context_overlap)

    usage, context = measure(sample.period_ids)
    usage_shuffled, context_shuffled = measure(sample.shuffles(1)[0])
    return Overlaps(
        periods=sample.periods.names,
        per_period=int(sample.period_sizes.max()),
        ranked_by="mutual information with the label" if sample.labels.names else "frequency",
        usage=usage,
        usage_shuffled=finite_mean(usage_shuffled),
        context=context,
        context_shuffled=finite_mean(context_shuffled),
    )


def top_terms(data: PeriodDataset, count: int = constants.TOP_TERMS) -> Ints:
    """Rank words by mutual information with the label, or by frequency if there are no labels.

    If every document has the same label, no word is ranked.
    """
    frequencies, label_sizes = data.presence.sum(0), data.labels.counts()
    terms = np.flatnonzero(frequencies >= constants.MIN_TOP_TERM_DOCUMENTS)
    if not data.labels.names:
        scores = frequencies[terms]
    elif ((label_sizes > 0) & (label_sizes < len(data))).any():
        scores = mutual_information(data.presence[:, terms], data.targets, data.labels.multi_label)
    else:
        return terms[:0]
    return terms[np.lexsort((data.alphabetical_ranks[terms], -scores.round(12)))[:count]]


def mutual_information(presence: Sparse, targets: Sparse, multi_label: bool) -> Floats:
    """Return each term's mutual information with the label in nats, summed over several labels."""
    total, frequencies = presence.shape[0], presence.sum(0)
    joint, label_sizes = (targets.T @ presence).tocsr(), targets.sum(0).astype(int)

    def weighted_entropy(term_counts: Floats, documents: int) -> Floats:
        shares = np.asarray(term_counts, float) / max(documents, 1)
        return np.asarray(documents / total * (entr(shares) + entr(1 - shares)))

    entropy = weighted_entropy(frequencies, total)
    information = np.zeros_like(entropy) if multi_label else entropy.copy()
    for label in np.flatnonzero(label_sizes):
        in_label, size = joint[[label]].toarray()[0], label_sizes[label]
        information -= weighted_entropy(in_label, size)
        if multi_label:
            information += entropy - weighted_entropy(frequencies - in_label, total - size)
    return information


def usage_overlap(one: Ints, other: Ints) -> float:
    """Return the share of terms that two rankings have in common, cut to the same length."""
    length = min(len(one), len(other))
    return len(np.intersect1d(one[:length], other[:length])) / length if length else np.nan


def find_contexts(tokens: Tokens, terms: Ints) -> Contexts:
    """Return the words that occur within the context window of each of `terms`."""
    shape = len(tokens.vocabulary), len(tokens.vocabulary)
    documents = np.repeat(np.arange(len(tokens)), np.diff(tokens.indptr))
    is_term, neighbours = np.isin(tokens.ids, terms), sparse.csr_array(shape, dtype=np.bool_)
    for offset in range(1, constants.CONTEXT_WINDOW + 1):
        left = np.flatnonzero(documents[offset:] == documents[:-offset])
        right = left + offset
        centres, others = np.concatenate([left, right]), np.concatenate([right, left])
        kept = is_term[centres]
        rows, columns = tokens.ids[centres[kept]], tokens.ids[others[kept]]
        neighbours += sparse.csr_array((np.ones(len(rows), np.bool_), (rows, columns)), shape=shape)
    return Contexts(terms, neighbours)


def context_overlap(one: Contexts, other: Contexts) -> float:
    """Return the mean Jaccard index of the neighbours, over the top terms of both periods."""
    terms = np.intersect1d(one.terms, other.terms)
    first, second = one.neighbours[terms], other.neighbours[terms]
    intersection = np.diff((first * second).indptr)
    union = np.diff(first.indptr) + np.diff(second.indptr) - intersection
    return finite_mean(intersection[union > 0] / union[union > 0])


def _pairwise(items: Sequence[Item], compare: Callable[[Item, Item], float]) -> Floats:
    """Return the symmetric matrix of all comparisons, with NaN on the diagonal."""
    values = np.full((len(items), len(items)), np.nan)
    for a, b in combinations(range(len(items)), 2):
        raise_if_cancelled()
        values[a, b] = values[b, a] = compare(items[a], items[b])
    return values


# Semantic shift: section 3.2.


def embedding_sample(sample: PeriodDataset, per_period: int | None) -> PeriodDataset:
    """Return a sample that trains in minutes, unless the user has set its size."""
    if per_period is None:
        share = constants.EMBEDDING_TOKENS / np.count_nonzero(sample.period_sizes)
        token_budget = max(share, 5 * MIN_TOKENS_PER_PERIOD)
        mean_length = max(len(sample.dataset.tokens.ids) / len(sample), 1)
        sample = sample.equal_samples(max(int(token_budget / mean_length), MIN_TRAIN_SIZE))
    token_counts = np.bincount(sample.period_ids, np.diff(sample.dataset.tokens.indptr))
    min_tokens = int(token_counts[np.unique(sample.period_ids)].min())
    if min_tokens < MIN_TOKENS_PER_PERIOD:
        raise ChronotextError(
            f"{option('embeddings')}: a period's sample has {min_tokens:,} tokens, and word "
            f"vectors need {MIN_TOKENS_PER_PERIOD:,}. Pass a longer {option('period')}."
        )
    return sample


def semantic_shift(sample: PeriodDataset, trainer: FastText | None = None) -> SemanticShift:
    """Compare the periods' word vectors, trained once on the real dates and once on shuffled."""
    trainer = trainer or FastText(seed=sample.seed)
    totals = sample.counts.sum(0)
    common = np.lexsort((sample.alphabetical_ranks, -totals))[: np.count_nonzero(totals > 1)]
    top = top_terms(sample, min(constants.TOP_TERMS, len(common) // 2))
    frequent = common[~np.isin(common, top)][: len(top)]
    word_lists = [sample.vocabulary.take(terms).to_list() for terms in (top, frequent)]

    real = _vector_distances(sample, sample.period_ids, word_lists, trainer)
    shuffled = _vector_distances(sample, sample.shuffles(1)[0], word_lists, trainer)
    top_shift, frequent_shift = (
        Shift(
            words=len(words),
            distances=distances,
            mean=finite_mean(distances),
            shuffled=finite_mean(null),
            p=t_test(distances),
            p_beyond_shuffled=t_test(distances - null, "greater"),
        )
        for words, distances, null in zip(word_lists, real, shuffled, strict=True)
    )
    return SemanticShift(
        periods=sample.periods.names,
        per_period=int(sample.period_sizes.max()),
        top=top_shift,
        frequent=frequent_shift,
        shared=finite_mean(np.isin(top, common[: len(top)])),
        p_top_against_frequent=t_test(top_shift.distances - frequent_shift.distances),
    )


def _vector_distances(
    sample: PeriodDataset, period_ids: Ints, word_lists: list[list[str]], trainer: FastText
) -> Floats:
    """Return word lists x periods x periods. A word that a period lacks is the zero vector."""
    filled = np.unique(period_ids)
    tokens = [sample.dataset.take(period_ids == period).tokens for period in filled]
    embeddings = Embeddings(tokens, trainer)
    vectors = embeddings.by_period("subword")
    word_ids = {word: index for index, word in enumerate(embeddings.words)}
    distances = np.full((len(word_lists), len(sample.periods), len(sample.periods)), np.nan)
    for matrix, words in zip(distances, word_lists, strict=True):
        ids = np.array([word_ids[word] for word in words], int)
        clouds = np.where(embeddings.counts[:, ids, None] > 0, vectors[:, ids], 0)
        with task("Comparing word vectors"):
            matrix[np.ix_(filled, filled)] = _pairwise(list(clouds), wasserstein)
    return distances


def wasserstein(one: Floats, other: Floats) -> float:
    """Return the mean Euclidean length of the cheapest matching of two clouds of points."""
    if not len(one):
        return np.nan
    one, other = one.astype(float), other.astype(float)
    squares = (one**2).sum(1)[:, None] + (other**2).sum(1) - 2 * one @ other.T
    costs = np.sqrt(squares.clip(0))
    return float(costs[linear_sum_assignment(costs)].mean())


def t_test(differences: Floats, alternative: str = "two-sided") -> float:
    """Return the p of a t-test against 0, over the values of each pair of periods."""
    values = differences[np.triu_indices(len(differences), 1)]
    values = values[np.isfinite(values)]
    if len(set(values)) < 2:
        return np.nan
    return float(stats.ttest_1samp(values, 0, alternative=alternative).pvalue)


# Correlations between the measures: Table 2.


def correlations(measures: Mapping[str, Floats], seed: int) -> Correlations:
    """Correlate each pair of `measures`, which are matrices of periods x periods."""
    rows = [
        _mantel_test(f"{one} and {other}", measures[one], measures[other], seed)
        for one, other in combinations(measures, 2)
    ]
    return Correlations(rows)


def pearson(one: Floats, other: Floats) -> tuple[float, float]:
    """Return r and its two-tailed p over the values that both have, or NaN."""
    finite = np.isfinite(one + other)
    if finite.sum() < 3 or not (np.ptp(one[finite]) and np.ptp(other[finite])):
        return np.nan, np.nan
    test = stats.pearsonr(one[finite], other[finite])
    return float(test.statistic), float(test.pvalue)


def _mantel_test(name: str, one: Floats, other: Floats, seed: int) -> Correlation:
    filled = np.flatnonzero(np.isfinite(one + other).any(0))
    rows, columns = np.triu_indices(len(filled), 1)

    def upper_triangle(values: Floats, order: Ints = filled) -> Floats:
        return np.asarray(values[order[rows], order[columns]])

    fixed = upper_triangle(one)
    pair_count = int(np.isfinite(fixed + upper_triangle(other)).sum())
    r, p = pearson(fixed, upper_triangle(other))
    if np.isnan(r):
        return Correlation(name, pair_count, r, p, shuffled=np.nan, mantel_p=np.nan)
    random = np.random.default_rng(seed)
    orders = (random.permutation(filled) for _ in range(constants.MANTEL_PERMUTATIONS))
    null = np.abs([pearson(fixed, upper_triangle(other, order))[0] for order in orders])
    mantel_p = float((1 + (null >= abs(r) - 1e-12).sum()) / (1 + len(null)))
    return Correlation(name, pair_count, r, p, shuffled=float(np.nanmean(null)), mantel_p=mantel_p)
