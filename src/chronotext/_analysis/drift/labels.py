"""The analyses of labels in D'hondt et al. (2014): shares, term cohorts and similarities."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from chronotext._analysis.drift.constants import MIN_TREND_PERIODS
from chronotext._analysis.drift.dataset import PeriodDataset, Sparse, finite_mean, group_sums
from chronotext._analysis.drift.label_results import (
    Cohort,
    Cohorts,
    LabelPair,
    LabelShares,
    Mix,
    Similarities,
    TermShares,
)
from chronotext._analysis.drift.vocabulary import pearson
from chronotext._evaluation.metrics import ratio
from chronotext._evaluation.significance import SIGNIFICANCE
from chronotext._utils.arrays import Floats, Ints

_LISTED_COMBINATIONS = 6
_NEAREST_LABELS = 4

# Label shares and label combinations: section 4.1.


def label_shares(data: PeriodDataset) -> LabelShares:
    """Return the share of each label, and of the commonest combinations, in each period."""
    names = list(data.labels.names)
    return LabelShares(
        periods=data.periods.names,
        labels=names,
        label=None,
        documents=data.period_sizes,
        mix=_mix(data, data.targets, names),
        combinations=_combination_mix(data.take(data.labels.sizes > 1)),
    )


def _combination_mix(data: PeriodDataset) -> Mix | None:
    if len(np.unique(data.period_ids)) < 2:
        return None
    combinations = [" + ".join(sorted(labels)) for labels in data.labels.to_lists()]
    names = [name for name, _ in Counter(combinations).most_common()]
    columns = {name: column for column, name in enumerate(names)}
    indices = [columns[name] for name in combinations]
    indicators = sparse.csr_array((np.ones(len(data)), indices, range(len(data) + 1)))
    return _mix(data, indicators, names[:_LISTED_COMBINATIONS])


def _mix(data: PeriodDataset, indicators: Sparse, names: list[str]) -> Mix:
    """Measure the mix of the columns of `indicators`, of which the first have these `names`."""
    period_count, ends = len(data.periods), data.period_ids[[0, -1]]

    def total_variation(period_ids: Ints) -> float:
        counts = group_sums(indicators, period_ids, period_count)[ends].toarray().astype(float)
        first, last = ratio(counts, counts.sum(1, keepdims=True))
        return float(np.abs(first - last).sum() / 2)

    counts = group_sums(indicators[:, : len(names)], data.period_ids, period_count).toarray().T
    shares = ratio(np.where(counts > 0, counts, np.nan), data.period_sizes)
    return Mix(
        shares=dict(zip(names, shares, strict=True)),
        change=total_variation(data.period_ids),
        shuffled=float(np.mean([total_variation(each) for each in data.shuffles()])),
    )


# Terms by the period in which they first appear: section 4.2.


class _Origins(NamedTuple):
    """Counts of terms by period, as in `Cohort`."""

    stable: Floats
    by_origin: Floats
    new: Floats
    shares: TermShares


def term_cohorts(sample: PeriodDataset, whole: PeriodDataset | None = None) -> Cohorts:
    """Return the cohorts of terms of each common label, and of the corpus.

    `whole` stands for the corpus, where `sample` covers only its labelled periods.
    """
    whole = whole or sample
    period_count, period_ids = len(sample.periods), sample.period_ids
    overall = _cohort(
        counts=group_sums(whole.counts, whole.period_ids, period_count),
        shuffled_counts=group_sums(whole.counts, whole.shuffles(1)[0], period_count),
        sizes=whole.period_sizes,
    )
    counts = sample.counts_by_label(period_ids)
    shuffled_counts = sample.counts_by_label(sample.shuffles(1, within_labels=True)[0])
    sizes = group_sums(sample.targets, period_ids, period_count).toarray().astype(float)
    by_label = {}
    for index, label in enumerate(sample.common_labels):
        rows = slice(index * period_count, (index + 1) * period_count)
        by_label[label] = _cohort(counts[rows], shuffled_counts[rows], sizes[:, index])
    return Cohorts(
        periods=sample.periods.names,
        labels=sample.common_labels,
        label=None,
        per_period=int(sample.period_sizes.max()),
        overall=overall,
        by_label=by_label,
    )


def _cohort(counts: Sparse, shuffled_counts: Sparse, sizes: Ints | Floats) -> Cohort:
    """Build a cohort from word counts, periods x vocabulary."""
    documents = np.where(sizes > 0, sizes, np.nan)
    real, shuffled = _origins(counts), _origins(shuffled_counts)
    size_r, size_p = pearson(documents, real.new)
    return Cohort(
        documents=documents,
        stable=real.stable,
        by_origin=real.by_origin,
        new=real.new,
        new_shuffled=shuffled.new,
        shares=real.shares,
        shuffled=shuffled.shares,
        size_r=size_r,
        size_p=size_p,
        size_r_shuffled=pearson(documents, shuffled.new)[0],
    )


def _origins(sparse_counts: Sparse) -> _Origins:
    counts = sparse_counts[:, np.unique(sparse_counts.indices)].toarray()
    period_count, is_present = len(counts), counts > 0
    filled, first_periods = np.flatnonzero(is_present.any(1)), is_present.argmax(0)
    stable, new = np.full((2, period_count), np.nan)
    by_origin = np.full((period_count, period_count), np.nan)
    if len(filled) < 2:
        return _Origins(stable, by_origin, new, TermShares(np.nan, np.nan, np.nan))
    is_stable = is_present[filled].all(0)
    stable[filled] = is_stable.sum()
    for period in filled:
        origins = first_periods[is_present[period] & ~is_stable]
        by_origin[period] = np.bincount(origins, minlength=period_count)
    new[filled[1:]] = by_origin.diagonal()[filled[1:]]
    shares = TermShares(
        stable=finite_mean(ratio(stable, is_present.sum(1))),
        new=finite_mean(ratio(new, is_present.sum(1))),
        hapax=finite_mean(counts[filled[-1], first_periods == filled[-1]] == 1),
    )
    return _Origins(stable, by_origin, new, shares)


# Whether labels grow more alike or apart: section 4.3.


class SlopeTests(NamedTuple):
    """Least-squares trends, as labels x labels."""

    slopes: Floats
    p: Floats
    corrected_p: Floats


def label_similarities(sample: PeriodDataset) -> Similarities:
    """Return the trend in each pair of common labels' similarity, and each one's nearest labels."""
    labels = sample.common_labels
    real = cosines(sample, sample.period_ids)
    shuffled = cosines(sample, sample.shuffles(1, within_labels=True)[0])
    tests = slope_tests(real)

    def pair(a: int, b: int) -> LabelPair:
        return LabelPair(
            first=labels[a],
            second=labels[b],
            similarity=real[a, b].copy(),
            shuffled=shuffled[a, b].copy(),
            slope=float(tests.slopes[a, b]),
            p=float(tests.p[a, b]),
            corrected_p=float(tests.corrected_p[a, b]),
        )

    nearest = {}
    # Cosines are summed, so that a label that is near in only one period does not come first.
    for a, closeness in enumerate(np.nansum(real, axis=2)):
        order = np.argsort(-closeness, kind="stable")[:_NEAREST_LABELS]
        nearest[labels[a]] = [pair(a, b) for b in order if closeness[b] > 0]
    trends = [pair(a, b) for a, b in np.argwhere(np.triu(tests.corrected_p < SIGNIFICANCE))]
    return Similarities(
        periods=sample.periods.names,
        labels=labels,
        label=None,
        tested=int(np.isfinite(tests.p).sum()) // 2,
        uncorrected=int((tests.p < SIGNIFICANCE).sum()) // 2,
        significant=len(trends),
        significant_shuffled=int((slope_tests(shuffled).corrected_p < SIGNIFICANCE).sum()) // 2,
        trends=sorted(trends, key=lambda each: -abs(each.slope)),
        nearest=nearest,
    )


def cosines(sample: PeriodDataset, period_ids: Ints) -> Floats:
    """Return the cosines of the paper's TF-IDF vectors, as labels x labels x periods.

    They are NaN for a label and itself.
    """
    counts, period_count = sample.counts_by_label(period_ids).astype(float), len(sample.periods)
    frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
    subcorpora = np.count_nonzero(np.diff(counts.indptr))
    vectors = counts @ sparse.diags_array(np.log2(max(subcorpora, 1) / frequencies.clip(1)))
    matrices = []
    for period in range(period_count):
        rows = vectors[period::period_count]
        products = (rows @ rows.T).toarray()
        norms = np.sqrt(products.diagonal())
        matrices.append(ratio(products, np.outer(norms, norms)))
        np.fill_diagonal(matrices[-1], np.nan)
    return np.stack(matrices, axis=2)


def slope_tests(series: Floats) -> SlopeTests:
    """Test the trend of each series in labels x labels x periods, skipping missing periods."""
    is_known = np.isfinite(series)
    counts = np.where(is_known.sum(2) >= MIN_TREND_PERIODS, is_known.sum(2), np.nan)

    def centred(values: Floats | Ints) -> Floats:
        means = np.where(is_known, values, 0).sum(2) / counts
        return np.where(is_known, values - means[..., None], 0)

    x, y = centred(np.arange(series.shape[2])), centred(series)
    slopes = ratio((x * y).sum(2), (x * x).sum(2))
    residuals = ((y - slopes[..., None] * x) ** 2).sum(2).clip(1e-24)
    errors = np.sqrt(ratio(residuals / (counts - 2), (x * x).sum(2)))
    p = 2 * stats.t.sf(np.abs(slopes) / errors, counts - 2)
    corrected, is_tested = np.full(p.shape, np.nan), np.triu(np.isfinite(p))
    if is_tested.any():
        corrected[is_tested] = stats.false_discovery_control(p[is_tested])
    return SlopeTests(slopes, p, np.fmin(corrected, corrected.T))
