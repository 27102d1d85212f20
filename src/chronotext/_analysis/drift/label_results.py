"""The results of D'hondt et al.'s analyses of labels, with their sentences and tables."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from scipy.stats import binom

from chronotext._analysis.drift.constants import MIN_TREND_PERIODS
from chronotext._analysis.drift.results import DriftAnalysis, Measure, measure_table
from chronotext._evaluation.metrics import ratio
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, LineChart, StackedChart
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, pluralise, quote_all, quoted
from chronotext._utils.results import Section, Table

_LISTED_LABELS = 15
_LISTED_PAIRS = 10
_MAX_STACKED_LABELS = 7
_MAX_COHORT_BANDS = 12


@dataclass(frozen=True, eq=False, repr=False)
class LabelAnalysis(DriftAnalysis):
    """An analysis that can be shown for the whole corpus or for one label."""

    periods: list[str]
    """The periods of every series."""
    labels: list[str]
    """The labels that were analysed, commonest first."""
    label: str | None
    """The label that is shown, or None for the whole corpus."""

    def of(self, label: str) -> Self:
        """Return the same analysis, shown for `label`."""
        if label not in self.labels:
            remedy = f"Choose from {quote_all(self.labels)}." if self.labels else "There is none."
            raise ChronotextError(
                f"{option('of')}: {quoted(label)} is not a label that was analysed. {remedy}"
            )
        return replace(self, label=label)


@dataclass(frozen=True, eq=False)
class Mix:
    """The shares of labels, or of combinations of labels, over time."""

    shares: dict[str, Floats]
    """For each label or combination, its share of each period's documents. NaN means none."""
    change: float
    shuffled: float
    """The total variation distance from the first period to the last, and the same with shuffled
    dates."""

    def describe(self) -> str:
        return (
            f"From the first period to the last, {self.change:.0%} of the mix moved; "
            f"with {SHUFFLED}, {self.shuffled:.0%} does."
        )


@dataclass(frozen=True, eq=False, repr=False)
class LabelShares(LabelAnalysis):
    """Each label's share of the documents, by period."""

    documents: Ints
    """The labelled documents of each period."""
    mix: Mix
    """The labels' shares."""
    combinations: Mix | None
    """The commonest combinations' shares of the documents that have several labels."""

    def measures(self) -> list[Measure]:
        mixes = {"label shares": self.mix, "label combinations": self.combinations}
        return [
            Measure(f"change in {name}, first to last period", mix.change, mix.shuffled)
            for name, mix in mixes.items()
            if mix
        ]

    def records(self) -> Sequence[object]:
        return [
            {"label": label, "period": period, "share": share}
            for label, shares in self.mix.shares.items()
            for period, share in zip(self.periods, shares, strict=True)
        ]

    def sections(self) -> list[Section]:
        shown = [self.label] if self.label else self.labels
        rows = [(label, *self.mix.shares[label].tolist()) for label in shown]
        tables = [Table.first(_LISTED_LABELS, "Share of documents", ("label", *self.periods), rows)]
        if self.combinations and not self.label:
            rows = [(name, *shares.tolist()) for name, shares in self.combinations.shares.items()]
            title = "Share of the documents that have several labels"
            tables.append(Table(title, ("labels", *self.periods), rows))
        return [*tables, measure_table("How much of the mix has moved", self.measures())]

    def charts(self) -> list[Chart]:
        if self.label:
            return [self._label_chart(self.label)]
        charts = [self._mix_chart()]
        if mix := self.combinations:
            caption = f"The commonest, among documents with several labels. {mix.describe()}"
            charts.append(
                LineChart(
                    "Label combinations", caption, self.periods, mix.shares, number_format=".1%"
                )
            )
        return charts

    def _mix_chart(self) -> Chart:
        stacked = np.nan_to_num(list(self.mix.shares.values()))
        stacked = ratio(stacked, stacked.sum(0))
        series = dict(zip(self.labels[:_MAX_STACKED_LABELS], stacked, strict=False))
        if len(others := stacked[_MAX_STACKED_LABELS:]):
            series[f"{len(others):,} more"] = others.sum(0)
        caption = f"Each column is one period's mix of labels. {self.mix.describe()}"
        return StackedChart("Label shares", caption, self.periods, series, number_format=".1%")

    def _label_chart(self, label: str) -> Chart:
        shares, documents = self.mix.shares[label], self.documents
        overall_share = round(np.nansum(shares * documents)) / documents.sum()
        low, high = ratio(binom.ppf([[0.025], [0.975]], documents, overall_share), documents)
        return LineChart(
            title=f"Share of {label}",
            caption="The share of each period's documents. Points outside the grey band are more "
            "than chance; a gap means that no document had the label.",
            x=self.periods,
            series={label: shares},
            band=(low, high),
            band_name=f"{SHUFFLED} (95 %)",
            from_zero=True,
            number_format=".1%",
        )


@dataclass(frozen=True)
class TermShares:
    """How a vocabulary divides into lasting and passing terms."""

    stable: float
    """The mean share of a period's terms that every period has."""
    new: float
    """The mean share of a period's terms that no earlier period has, from the second period on."""
    hapax: float
    """The share of the last period's new terms that occur once."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """The terms of the corpus or of one label. Periods without documents are NaN."""

    documents: Floats
    """The sampled documents of each period."""
    stable: Floats
    """By period, the number of terms that every period has."""
    by_origin: Floats
    """The number of other terms, as periods x the period of first appearance."""
    new: Floats
    new_shuffled: Floats
    """By period, the number of terms that no earlier one has, and the same with shuffled dates."""
    shares: TermShares
    shuffled: TermShares
    """The shares of stable, new and hapax terms, and the same with shuffled dates."""
    size_r: float
    size_p: float
    size_r_shuffled: float
    """Pearson's r between the periods' documents and new terms, its p, and r with shuffled
    dates."""


@dataclass(frozen=True, eq=False, repr=False)
class Cohorts(LabelAnalysis):
    """Terms by the period in which they first appear."""

    per_period: int
    """The documents sampled from each period."""
    overall: Cohort
    """The terms of the whole corpus."""
    by_label: dict[str, Cohort]
    """The terms of each label."""

    @property
    def shown(self) -> Cohort:
        """The cohort of `label`, or else of the whole corpus."""
        return self.by_label[self.label] if self.label else self.overall

    def measures(self) -> list[Measure]:
        cohort = self.shown
        real, shuffled = cohort.shares, cohort.shuffled
        measures = [
            Measure("share of terms that are stable", real.stable, shuffled.stable),
            Measure("share of terms that are new", real.new, shuffled.new),
            Measure("share of the newest terms that occur once", real.hapax, shuffled.hapax),
        ]
        if self.label:
            name = "new terms against the label's size, r"
            measures.append(Measure(name, cohort.size_r, cohort.size_r_shuffled))
        return measures

    def records(self) -> Sequence[object]:
        return [
            {"label": label, **asdict(each.shares), "size_r": each.size_r, "size_p": each.size_p}
            for label, each in [(None, self.overall), *self.by_label.items()]
        ]

    def sections(self) -> list[Section]:
        note = f"In {self.per_period:,} documents of each period."
        summary = measure_table(f"Terms of {self.label or 'the corpus'}", self.measures(), note)
        if self.label or not self.by_label:
            return [summary]
        rows = []
        for label, cohort in self.by_label.items():
            pairs = zip(astuple(cohort.shares), astuple(cohort.shuffled), strict=True)
            rows.append((label, *chain(*pairs), cohort.size_r, cohort.size_p))
        shares = "stable", "shuffled", "new", "shuffled", "hapax", "shuffled"
        columns = "label", *shares, "r of size and new terms", "p"
        return [summary, Table.first(_LISTED_LABELS, "By label", columns, rows)]

    def charts(self) -> list[Chart]:
        cohort, subject = self.shown, self.label or "the corpus"
        if np.isnan(cohort.shares.new):
            return []
        bands = {"stable": cohort.stable}
        for group in np.array_split(np.flatnonzero(np.isfinite(cohort.stable)), _MAX_COHORT_BANDS):
            if len(group):
                name = " to ".join(dict.fromkeys([self.periods[group[0]], self.periods[group[-1]]]))
                bands[name] = cohort.by_origin[:, group].sum(1)
        by_origin = StackedChart(
            title=f"Terms of {subject}, by first appearance",
            caption="A column is a period's vocabulary, coloured by when each term first appeared. "
            "Stable terms are in every period. Bands that thin out are words that fade.",
            x=self.periods,
            series=bands,
            ordered=True,
            y_title="different terms",
            number_format=",.0f",
        )
        new_terms = LineChart(
            title=f"New terms of {subject}",
            caption="Terms that no earlier period has. Every sample brings some, as the dashed "
            "line shows: only the excess is new language, or longer documents.",
            x=self.periods,
            series={"new terms": cohort.new},
            baseline=cohort.new_shuffled,
            from_zero=True,
            height=180,
            number_format=",.0f",
        )
        return [by_origin, new_terms]


@dataclass(frozen=True, eq=False)
class LabelPair:
    """The similarity of two labels' vocabularies over time."""

    first: str
    second: str
    """The labels."""
    similarity: Floats
    shuffled: Floats
    """Their cosine in each period, or NaN where one has no documents; and with shuffled dates."""
    slope: float
    """The cosine's least-squares change per period."""
    p: float
    corrected_p: float
    """The slope's p, and that p after Benjamini and Hochberg's correction."""


@dataclass(frozen=True, eq=False, repr=False)
class Similarities(LabelAnalysis):
    """Whether labels grow more alike or apart."""

    tested: int
    """The pairs of labels that share enough periods to have a trend."""
    uncorrected: int
    significant: int
    """The pairs with p < .05, before and after the correction for their number."""
    significant_shuffled: int
    """The significant pairs with shuffled dates."""
    trends: list[LabelPair]
    """The significant pairs, steepest first."""
    nearest: dict[str, list[LabelPair]]
    """Each label's most similar labels."""

    def measures(self) -> list[Measure]:
        name = f"pairs of labels that converge or diverge, of {self.tested:,}"
        return [Measure(name, self.significant, self.significant_shuffled)] if self.tested else []

    def records(self) -> Sequence[LabelPair]:
        return self.nearest[self.label] if self.label else self.trends

    def sections(self) -> list[Section]:
        sections: list[Section] = [] if self.label else [self._summary()]
        rows = [
            (pair.first, pair.second, np.nanmean(pair.similarity), pair.slope, pair.corrected_p)
            for pair in self.records()[:_LISTED_PAIRS]
        ]
        if rows:
            columns = "label", "other label", "mean similarity", "slope per period", "corrected p"
            title = f"Labels nearest to {self.label}" if self.label else "The steepest trends"
            sections.append(Table(title, columns, rows))
        return sections

    def charts(self) -> list[Chart]:
        label = self.label or next(iter(self.labels), None)
        if label is None or not self.nearest[label]:
            return []
        pairs = self.nearest[label]
        chart = LineChart(
            title=f"Similarity of {label} to its nearest labels",
            caption="The cosine between the labels' vocabularies. A rising line means that two "
            "labels are becoming harder to tell apart.",
            x=self.periods,
            series={pair.second: pair.similarity for pair in pairs},
            baseline=pairs[0].shuffled,
            baseline_name=f"{pairs[0].second}, {SHUFFLED}",
            from_zero=True,
        )
        return [chart]

    def _summary(self) -> str:
        if not self.tested:
            return f"No two labels share {MIN_TREND_PERIODS} periods, so no trend can be tested."
        return (
            f"Of {pluralise(self.tested, 'pair')} of labels, {self.significant:,} grow "
            f"significantly more or less alike ({self.uncorrected:,} before correcting for the "
            f"number of tests; {self.significant_shuffled:,} with {SHUFFLED})."
        )
