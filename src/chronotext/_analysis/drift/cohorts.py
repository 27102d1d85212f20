"""Terms by the period in which they first appear: D'hondt et al. (2014), section 4.2."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import chain

import numpy as np

from chronotext._analysis.drift.analysis import ByLabel, Measure, measure_table
from chronotext._analysis.drift.correlations import pearson
from chronotext._analysis.drift.timeline import Sparse, Timeline, mean_of_known, ratio, sums_by
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import Chart, LineChart, StackedChart
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_MOST_BANDS, _LISTED = 12, 15


@json_keys("stable", "new", "hapax")
@dataclass(frozen=True)
class TermShares:
    stable: float  # of a period's terms, on average: those that every period has
    new: float  # likewise, those that no earlier period has; the first period does not count
    hapax: float  # of the last period's new terms, those that occur once


@json_keys(
    "documents",
    "stable",
    "by_origin",
    "new",
    "new_shuffled",
    "shares",
    "shuffled",
    "size_r",
    "size_p",
    "size_r_shuffled",
)
@dataclass(frozen=True, eq=False)
class Cohort:
    """The terms of the corpus or of one label. Periods without documents are NaN."""

    documents: Floats
    stable: Floats
    by_origin: Floats  # periods x the period of first appearance, without the stable terms
    new: Floats
    new_shuffled: Floats
    shares: TermShares
    shuffled: TermShares
    size_r: float  # Pearson's r between documents and new terms, over the periods
    size_p: float
    size_r_shuffled: float


@json_keys("per_period", "overall", "by_label")
@dataclass(frozen=True, eq=False, repr=False)
class Cohorts(ByLabel):
    per_period: int
    overall: Cohort
    by_label: dict[str, Cohort]

    @property
    def shown(self) -> Cohort:
        return self.by_label[self.label] if self.label else self.overall

    def measures(self) -> list[Measure]:
        own, floor = self.shown.shares, self.shown.shuffled
        measures = [
            ("share of terms that are stable", own.stable, floor.stable),
            ("share of terms that are new", own.new, floor.new),
            ("share of the newest terms that occur once", own.hapax, floor.hapax),
        ]
        size = (
            "new terms against the label's size, r",
            self.shown.size_r,
            self.shown.size_r_shuffled,
        )
        return [*measures, size] if self.label else measures

    def records(self) -> Sequence[object]:
        return [
            {"label": label, **vars(each.shares), "size_r": each.size_r, "size_p": each.size_p}
            for label, each in [(None, self.overall), *self.by_label.items()]
        ]

    def sections(self) -> list[Section]:
        sampled = f"In {self.per_period:,} documents of each period."
        summary = measure_table(f"Terms of {self.label or 'the corpus'}", self.measures(), sampled)
        if self.label or not self.by_label:
            return [summary]
        rows = [
            (
                label,
                *chain(*zip(astuple(c.shares), astuple(c.shuffled), strict=True)),
                c.size_r,
                c.size_p,
            )
            for label, c in self.by_label.items()
        ]
        shares = (name for share in ("stable", "new", "hapax") for name in (share, "shuffled"))
        columns = "label", *shares, "r of size and new terms", "p"
        return [summary, Table.first(_LISTED, "By label", columns, rows)]

    def charts(self) -> list[Chart]:
        cohort, whose = self.shown, self.label or "the corpus"
        if np.isnan(cohort.shares.new):
            return []
        bands = {"stable": cohort.stable}
        for group in np.array_split(np.flatnonzero(cohort.documents > 0), _MOST_BANDS):
            if len(group):
                name = " to ".join(dict.fromkeys(self.periods[end] for end in group[[0, -1]]))
                bands[name] = cohort.by_origin[:, group].sum(1)
        stack = StackedChart(
            f"Terms of {whose}, by first appearance",
            "A column is a period's vocabulary, coloured by when each term first appeared; stable "
            "terms are in every period. Bands that thin out to the right are words that fade.",
            self.periods,
            bands,
            ordered=True,
            y_title="different terms",
            number_format=",.0f",
        )
        lines = LineChart(
            f"New terms of {whose}",
            "Terms that no earlier period has. Every sample brings some, as the dashed line "
            "shows: only the excess is new language, or longer documents.",
            self.periods,
            {"new terms": cohort.new},
            cohort.new_shuffled,
            from_zero=True,
            height=180,
            number_format=",.0f",
        )
        return [stack, lines]


def term_cohorts(sample: Timeline) -> Cohorts:
    count, real, labels = len(sample.names), sample.periods, sample.common_labels
    anyhow, within = sample.shuffles(1)[0], sample.shuffles(1, within_labels=True)[0]
    own, shuffled = sums_by(real, count, sample.counts), sums_by(anyhow, count, sample.counts)
    overall, by_label = _cohort(own, shuffled, sample.sizes), {}
    own, shuffled = sample.term_counts_by_label(real), sample.term_counts_by_label(within)
    for index, (label, sizes) in enumerate(zip(labels, sample.label_sizes(real).T, strict=False)):
        rows = slice(index * count, (index + 1) * count)
        by_label[label] = _cohort(own[rows], shuffled[rows], sizes)
    return Cohorts(sample.names, labels, None, int(sample.sizes.max()), overall, by_label)


def _cohort(counts: Sparse, shuffled: Sparse, sizes: Ints | Floats) -> Cohort:
    """From periods x vocabulary, as dated and as shuffled."""
    documents = np.where(sizes > 0, sizes, np.nan)
    stable, by_origin, new, shares = _origins(counts)
    *_, new_shuffled, floor = _origins(shuffled)
    size = *pearson(documents, new)[1:], pearson(documents, new_shuffled)[1]
    return Cohort(documents, stable, by_origin, new, new_shuffled, shares, floor, *size)


def _origins(sparse_counts: Sparse) -> tuple[Floats, Floats, Floats, TermShares]:
    counts = sparse_counts[:, np.unique(sparse_counts.indices)].toarray()
    present = counts > 0
    filled, first = np.flatnonzero(present.any(1)), present.argmax(0)
    stable, new = np.full((2, len(counts)), np.nan)
    by_origin = np.full((len(counts), len(counts)), np.nan)
    if len(filled) < 2:
        return stable, by_origin, new, TermShares(np.nan, np.nan, np.nan)
    lasting = present[filled].all(0)
    stable[filled] = lasting.sum()
    for period in filled:
        by_origin[period] = np.bincount(first[present[period] & ~lasting], minlength=len(counts))
    new[filled[1:]] = by_origin.diagonal()[filled[1:]]
    stable_share, new_share = (mean_of_known(ratio(n, present.sum(1))) for n in (stable, new))
    hapax = mean_of_known(counts[filled[-1], first == filled[-1]] == 1)
    return stable, by_origin, new, TermShares(stable_share, new_share, hapax)
