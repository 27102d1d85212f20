"""The results of Huang and Paul's measures between periods, with their sentences and tables."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import combinations

import numpy as np

from chronotext._analysis.drift.dataset import finite_mean
from chronotext._analysis.drift.results import DriftAnalysis, Measure
from chronotext._utils.arrays import Floats
from chronotext._utils.charts import SHUFFLED, BarChart, Chart, Heatmap
from chronotext._utils.results import Section, Table


@dataclass(frozen=True, eq=False, repr=False)
class Overlaps(DriftAnalysis):
    """How much of their top words, and of those words' contexts, two periods have in common."""

    periods: list[str]
    """The periods that are compared."""
    per_period: int
    """The documents sampled from each."""
    ranked_by: str
    """What makes a word a top word."""
    usage: Floats
    """The word usage overlap, periods x periods."""
    usage_shuffled: float
    """Its mean with shuffled dates."""
    context: Floats
    """The context overlap, periods x periods."""
    context_shuffled: float
    """Its mean with shuffled dates."""

    def measures(self) -> list[Measure]:
        usage, context = _first_and_last(self.usage), _first_and_last(self.context)
        return [
            Measure("word usage overlap, first and last period", usage, self.usage_shuffled),
            Measure("context overlap, first and last period", context, self.context_shuffled),
        ]

    def records(self) -> Sequence[object]:
        return _pair_records(self.periods, usage=self.usage, context=self.context)

    def sections(self) -> list[Section]:
        tables: list[Section] = []
        for title, values, note in self._matrices():
            rows = [(name, *row) for name, row in zip(self.periods, values.tolist(), strict=True)]
            tables.append(Table(title, ("", *self.periods), rows, note))
        return tables

    def charts(self) -> list[Chart]:
        return [
            Heatmap(
                title,
                note,
                x=self.periods,
                y=self.periods,
                values=values,
                value_title="overlap",
                number_format=".3f" if finite_mean(values) < 0.1 else ".2f",
            )
            for title, values, note in self._matrices()
        ]

    def _matrices(self) -> list[tuple[str, Floats, str]]:
        usage_note = (
            f"The share of top words (by {self.ranked_by}) that two periods have in common, in "
            f"{self.per_period:,} documents of each. With {SHUFFLED} it is "
            f"{self.usage_shuffled:.3f}: only what lies below that is drift."
        )
        context_note = (
            "The share of a top word's neighbours that two periods have in common. With "
            f"{SHUFFLED} it is {self.context_shuffled:.3f}: only what lies below that is drift."
        )
        return [
            ("Word usage overlap", self.usage, usage_note),
            ("Context overlap", self.context, context_note),
        ]


@dataclass(frozen=True, eq=False)
class Shift:
    """The Wasserstein distances between the periods' vectors of one list of words."""

    words: int
    """The length of the list."""
    distances: Floats
    """The distances, periods x periods."""
    mean: float
    shuffled: float
    """Their mean, and their mean with shuffled dates."""
    p: float
    """The paper's two-tailed t-test of the distances against 0."""
    p_beyond_shuffled: float
    """A paired, one-tailed t-test against the distances with shuffled dates."""


@dataclass(frozen=True, eq=False, repr=False)
class SemanticShift(DriftAnalysis):
    """How far words' vectors move between periods."""

    periods: list[str]
    """The periods that are compared."""
    per_period: int
    """The documents sampled from each."""
    top: Shift
    frequent: Shift
    """The shift of the top words, and of as many of the commonest other words."""
    shared: float
    """The overlap between the top words and an equally long list of the commonest words."""
    p_top_against_frequent: float
    """A paired t-test of the two lists' distances."""

    def measures(self) -> list[Measure]:
        return [
            Measure(f"semantic distance, {name}", shift.mean, shift.shuffled)
            for name, shift in self._shifts().items()
        ]

    def records(self) -> Sequence[object]:
        return _pair_records(self.periods, top=self.top.distances, frequent=self.frequent.distances)

    def sections(self) -> list[Section]:
        rows = [
            (name, shift.words, shift.mean, shift.shuffled, shift.p, shift.p_beyond_shuffled)
            for name, shift in self._shifts().items()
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
                title=f"Semantic distance of the {name}",
                caption=f"How far the words' vectors lie apart in two periods. With {SHUFFLED} it "
                f"is {shift.shuffled:.2f}: only what lies above that is a change of meaning.",
                x=self.periods,
                y=self.periods,
                values=shift.distances,
                value_title="distance",
            )
            for name, shift in self._shifts().items()
        ]

    def _shifts(self) -> dict[str, Shift]:
        return {"top words": self.top, "frequent words": self.frequent}


@dataclass(frozen=True)
class Correlation:
    """The correlation of two measures over all pairs of periods."""

    measures: str
    """The two measures' names."""
    pairs: int
    """The pairs of periods that have both."""
    r: float
    p: float
    """Pearson's r, and the paper's p, which takes the pairs to be independent."""
    shuffled: float
    """The mean size of r when one measure's periods are put in a random order."""
    mantel_p: float
    """The share of those orders that give as large an r."""


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(DriftAnalysis):
    """Whether the measures between periods agree."""

    rows: list[Correlation]
    """One for each pair of measures."""

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        columns = "measures", "pairs of periods", "Pearson's r", "p", "r by chance", "Mantel p"
        note = "Pairs share periods, which makes p too small. The Mantel test allows for that."
        return [Table("Do the measures agree?", columns, list(map(astuple, self.rows)), note)]

    def charts(self) -> list[Chart]:
        chart = BarChart(
            title="Correlations between the measures",
            caption="Near 1 or -1, two measures agree on which periods are alike.",
            values={row.measures: row.r for row in self.rows},
            baseline=[np.copysign(row.shuffled, row.r) for row in self.rows],
            x_title="r",
        )
        return [chart]


def _first_and_last(matrix: Floats) -> float:
    """Return the entry for the first and the last period that have any."""
    filled = np.flatnonzero(np.isfinite(matrix).any(0))
    return float(matrix[filled[0], filled[-1]]) if len(filled) else np.nan


def _pair_records(periods: list[str], **matrices: Floats) -> list[dict[str, object]]:
    return [
        {"first": periods[a], "second": periods[b]}
        | {name: matrix[a, b] for name, matrix in matrices.items()}
        for a, b in combinations(range(len(periods)), 2)
    ]
