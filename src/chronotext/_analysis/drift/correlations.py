"""Whether the measures between periods agree: Huang and Paul (2019), Table 2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from chronotext._analysis.drift.analysis import DriftAnalysis
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import BarChart, Chart
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_PERMUTATIONS = 999


@json_keys("measures", "pairs", "r", "p", "shuffled", "mantel_p")
@dataclass(frozen=True)
class Correlation:
    measures: str
    pairs: int
    r: float
    p: float  # the paper's, which takes the pairs of periods to be independent
    shuffled: float  # the mean size of r when one measure's periods are put in a random order
    mantel_p: float  # the share of those orders that give as large an r


@json_keys("rows")
@dataclass(frozen=True, eq=False, repr=False)
class Correlations(DriftAnalysis):
    rows: list[Correlation]

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        columns = (
            "measures",
            "pairs of periods",
            "Pearson's r",
            "p",
            "r by chance",
            "Mantel p",
        )
        note = "Pairs share periods, which makes p too small. The Mantel test allows for that."
        rows = [tuple(vars(row).values()) for row in self.rows]
        return [Table("Do the measures agree?", columns, rows, note)]

    def charts(self) -> list[Chart]:
        reading = "Near 1 or -1, two measures tell the same story about which periods are alike."
        floor = [np.copysign(row.shuffled, row.r) for row in self.rows]
        values = {row.measures: row.r for row in self.rows}
        return [BarChart("Correlations between the measures", reading, values, floor, x_title="r")]


def correlations(measures: Mapping[str, Floats], seed: int) -> Correlations:
    """Of matrices of periods x periods."""
    pairs = combinations(measures.items(), 2)
    return Correlations([_correlate(f"{a} and {b}", x, y, seed) for (a, x), (b, y) in pairs])


def pearson(one: Floats, other: Floats) -> tuple[int, float, float]:
    """How many values both have; and r and its two-tailed p, or NaN."""
    known = np.isfinite(one + other)
    if known.sum() < 3 or not (np.ptp(one[known]) and np.ptp(other[known])):
        return int(known.sum()), np.nan, np.nan
    found = stats.pearsonr(one[known], other[known])
    return int(known.sum()), float(found.statistic), float(found.pvalue)


def _correlate(name: str, one: Floats, other: Floats, seed: int) -> Correlation:
    filled = np.flatnonzero(np.isfinite(one + other).any(0))
    first, second = np.triu_indices(len(filled), 1)

    def pairs(values: Floats, order: Ints = filled) -> Floats:
        return np.asarray(values[order[first], order[second]])

    count, r, p = pearson(pairs(one), pairs(other))
    if np.isnan(r):
        return Correlation(name, count, r, p, np.nan, np.nan)
    random = np.random.default_rng(seed)
    orders = (random.permutation(filled) for _ in range(_PERMUTATIONS))
    sizes = np.abs([pearson(pairs(one), pairs(other, order))[1] for order in orders])
    mantel = (1 + (sizes >= abs(r) - 1e-12).sum()) / (1 + _PERMUTATIONS)
    return Correlation(name, count, r, p, float(np.nanmean(sizes)), float(mantel))
