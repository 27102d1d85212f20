"""Whether labels grow more alike or apart: D'hondt et al. (2014), section 4.3."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from chronotext._analysis.drift.analysis import ByLabel, Measure
from chronotext._analysis.drift.timeline import Timeline, ratio
from chronotext._evaluation.significance import SIGNIFICANCE
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, LineChart
from chronotext._utils.messages import pluralise
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_FEWEST_PERIODS, _NEAREST, _LISTED = 3, 4, 10


@json_keys("first", "second", "similarity", "shuffled", "slope", "p", "corrected_p")
@dataclass(frozen=True, eq=False)
class Pair:
    first: str
    second: str
    similarity: Floats  # by period; NaN where one of the two has no documents
    shuffled: Floats
    slope: float  # per period
    p: float
    corrected_p: float  # Benjamini and Hochberg's, for the number of pairs


@json_keys("tested", "uncorrected", "significant", "significant_shuffled", "trends", "nearest")
@dataclass(frozen=True, eq=False, repr=False)
class Similarities(ByLabel):
    tested: int
    uncorrected: int  # slopes with p < .05
    significant: int  # and still so after the correction
    significant_shuffled: int
    trends: list[Pair]  # the significant ones, steepest first
    nearest: dict[str, list[Pair]]

    def measures(self) -> list[Measure]:
        name = f"pairs of labels that converge or diverge, of {self.tested:,}"
        return [(name, self.significant, self.significant_shuffled)] if self.tested else []

    def records(self) -> Sequence[object]:
        return self.nearest[self.label] if self.label else self.trends

    def sections(self) -> list[Section]:
        pairs = self.nearest[self.label] if self.label else self.trends
        rows = [
            (p.first, p.second, np.nanmean(p.similarity), p.slope, p.corrected_p) for p in pairs
        ]
        columns = "label", "other label", "mean similarity", "slope per period", "corrected p"
        title = f"Labels nearest to {self.label}" if self.label else "The steepest trends"
        tables = [Table(title, columns, rows[:_LISTED])] if rows else []
        return [*tables] if self.label else [self._summary(), *tables]

    def charts(self) -> list[Chart]:
        if not (label := self.label or next(iter(self.labels), None)) or not self.nearest[label]:
            return []
        pairs = self.nearest[label]
        chart = LineChart(
            f"Similarity of {label} to its nearest labels",
            "The cosine between the labels' vocabularies. A rising line means that two labels "
            "are becoming harder to tell apart.",
            self.periods,
            {pair.second: pair.similarity for pair in pairs},
            pairs[0].shuffled,
            f"{pairs[0].second}, {SHUFFLED}",
            from_zero=True,
        )
        return [chart]

    def _summary(self) -> str:
        if not self.tested:
            return f"No two labels share {_FEWEST_PERIODS} periods, so no trend can be tested."
        return (
            f"Of {pluralise(self.tested, 'pair')} of labels, {self.significant:,} grow "
            "significantly "
            f"more or less alike ({self.uncorrected:,} before correcting for the number of tests; "
            f"{self.significant_shuffled:,} with {SHUFFLED})."
        )


def label_similarities(sample: Timeline) -> Similarities:
    labels = sample.common_labels
    real, shuffled = (
        cosines(sample, periods)
        for periods in (sample.periods, sample.shuffles(1, within_labels=True)[0])
    )
    slopes, p, corrected = slope_tests(real)

    def pair(a: int, b: int) -> Pair:
        tests = (float(values[a, b]) for values in (slopes, p, corrected))
        return Pair(labels[a], labels[b], real[a, b].copy(), shuffled[a, b].copy(), *tests)

    # A sum, so that a label that is near in one period alone does not come first.
    closeness = np.nansum(real, axis=2)
    nearest = {
        label: [pair(a, b) for b in np.argsort(-row, kind="stable")[:_NEAREST] if row[b] > 0]
        for a, (label, row) in enumerate(zip(labels, closeness, strict=True))
    }
    trends = [pair(a, b) for a, b in np.argwhere(np.triu(corrected < SIGNIFICANCE))]
    return Similarities(
        periods=sample.names,
        labels=labels,
        label=None,
        tested=int(np.isfinite(p).sum()) // 2,
        uncorrected=int((p < SIGNIFICANCE).sum()) // 2,
        significant=len(trends),
        significant_shuffled=int((slope_tests(shuffled)[2] < SIGNIFICANCE).sum()) // 2,
        trends=sorted(trends, key=lambda each: -abs(each.slope)),
        nearest=nearest,
    )


def cosines(sample: Timeline, periods: Ints) -> Floats:
    """Labels x labels x periods, of the paper's TF-IDF vectors. NaN for a label and itself."""
    counts, count = sample.term_counts_by_label(periods).astype(float), len(sample.names)
    holding = np.bincount(counts.indices, minlength=counts.shape[1])
    subcorpora = np.count_nonzero(np.diff(counts.indptr))
    vectors = counts @ sparse.diags_array(np.log2(max(subcorpora, 1) / holding.clip(1)))
    found = []
    for period in range(count):
        products = ((rows := vectors[period::count]) @ rows.T).toarray()
        lengths = np.sqrt(products.diagonal())
        found.append(ratio(products, np.outer(lengths, lengths) * (1 - np.eye(len(lengths)))))
    return np.stack(found, axis=2)


def slope_tests(series: Floats) -> tuple[Floats, Floats, Floats]:
    """The least-squares slopes of labels x labels x periods, their p, and their corrected p."""
    known = np.isfinite(series)
    counts = np.where(known.sum(2) >= _FEWEST_PERIODS, known.sum(2), np.nan)

    def centred(values: Floats | Ints) -> Floats:
        means = np.where(known, values, 0).sum(2) / counts
        return np.where(known, values - means[..., None], 0)

    x, y = centred(np.arange(series.shape[2])), centred(series)
    slopes = ratio((x * y).sum(2), (x * x).sum(2))
    residuals = ((y - slopes[..., None] * x) ** 2).sum(2).clip(1e-24)
    errors = np.sqrt(ratio(residuals / (counts - 2), (x * x).sum(2)))
    p = 2 * stats.t.sf(np.abs(slopes) / errors, counts - 2)
    corrected, tested = np.full(p.shape, np.nan), np.triu(np.isfinite(p))
    if tested.any():
        corrected[tested] = stats.false_discovery_control(p[tested])
    return slopes, p, np.fmin(corrected, corrected.T)
