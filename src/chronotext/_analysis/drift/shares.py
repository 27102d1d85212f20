"""Label shares and label combinations over time: D'hondt et al. (2014), section 4.1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from chronotext._analysis.drift.analysis import ByLabel, Measure, measure_table
from chronotext._analysis.drift.timeline import Sparse, Timeline, ratio, sums_by
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, LineChart, StackedChart
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_STACKED, _LISTED, _COMBINATIONS = 7, 15, 6


@json_keys("shares", "change", "shuffled")
@dataclass(frozen=True, eq=False)
class Mix:
    """The share of each period's documents that has each name; NaN where none has."""

    shares: dict[str, Floats]
    change: float  # total variation distance between the first and the last period
    shuffled: float


@json_keys("documents", "mix", "combinations")
@dataclass(frozen=True, eq=False, repr=False)
class LabelShares(ByLabel):
    documents: Ints
    mix: Mix
    combinations: Mix | None  # among documents with several labels; the commonest are listed

    def measures(self) -> list[Measure]:
        mixes = {"label shares": self.mix, "label combinations": self.combinations}
        return [
            (f"change in {name}, first to last period", mix.change, mix.shuffled)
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
        tables = [Table.first(_LISTED, "Share of documents", ("label", *self.periods), rows)]
        if self.combinations and not self.label:
            rows = [(name, *shares.tolist()) for name, shares in self.combinations.shares.items()]
            title = "Share of the documents that have several labels"
            tables.append(Table(title, ("labels", *self.periods), rows))
        return [*tables, measure_table("How much of the mix has moved", self.measures())]

    def charts(self) -> list[Chart]:
        if self.label:
            return [self._one_label(self.label)]
        shares = np.nan_to_num([*self.mix.shares.values()])
        shares = ratio(shares, shares.sum(0))
        series = dict(zip(self.labels[:_STACKED], shares, strict=False))
        if others := self.labels[_STACKED:]:
            series[f"{len(others):,} more"] = shares[_STACKED:].sum(0)
        reading = f"Each column is one period's mix of labels. {_moved(self.mix)}"
        charts: list[Chart] = [
            StackedChart("Label shares", reading, self.periods, series, number_format=".1%")
        ]
        if mix := self.combinations:
            reading = f"The commonest, among documents with several labels. {_moved(mix)}"
            title, shown = "Label combinations", mix.shares
            charts.append(LineChart(title, reading, self.periods, shown, number_format=".1%"))
        return charts

    def _one_label(self, label: str) -> Chart:
        shares, total = self.mix.shares[label], self.documents.sum()
        members = round(np.nansum(shares * self.documents))
        low, high = (
            ratio(stats.binom.ppf(tail, self.documents, members / total), self.documents)
            for tail in (0.025, 0.975)
        )
        return LineChart(
            f"Share of {label}",
            "The share of each period's documents. Points outside the grey band are more than "
            "chance; a gap means that there were none.",
            self.periods,
            {label: shares},
            band=(low, high),
            band_name=f"{SHUFFLED} (95 %)",
            from_zero=True,
            number_format=".1%",
        )


def label_shares(timeline: Timeline) -> LabelShares:
    names = list(timeline.labels.names)
    several = timeline.take(timeline.labels.sizes > 1)
    combinations = None
    if len(np.unique(several.periods)) > 1:
        spelled = [" + ".join(sorted(labels)) for labels in several.labels.to_lists()]
        numbers = {name: n for n, (name, _) in enumerate(Counter(spelled).most_common())}
        parts = np.ones(len(spelled)), [numbers[name] for name in spelled], range(len(spelled) + 1)
        combinations = _mix(several, sparse.csr_array(parts), [*numbers][:_COMBINATIONS])
    mix = _mix(timeline, timeline.memberships, names)
    return LabelShares(timeline.names, names, None, timeline.sizes, mix, combinations)


def _mix(timeline: Timeline, members: Sparse, names: list[str]) -> Mix:
    """`members` is documents x kinds, of which the first are the `names`."""
    count, ends = len(timeline.names), [timeline.periods[0], timeline.periods[-1]]

    def change(periods: Ints) -> float:
        counts = sums_by(periods, count, members)[ends].toarray().astype(float)
        first, last = ratio(counts, counts.sum(1, keepdims=True))
        return float(np.abs(first - last).sum() / 2)

    counts = sums_by(timeline.periods, count, members[:, : len(names)]).toarray().T
    shares = ratio(np.where(counts > 0, counts, np.nan), timeline.sizes)
    floor = float(np.mean([change(periods) for periods in timeline.shuffles()]))
    return Mix(dict(zip(names, shares, strict=True)), change(timeline.periods), floor)


def _moved(mix: Mix) -> str:
    return (
        f"From the first period to the last, {mix.change:.0%} of the mix moved; "
        f"with {SHUFFLED}, {mix.shuffled:.0%} does."
    )
