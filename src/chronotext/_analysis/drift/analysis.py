"""What the results of all the analyses share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chronotext._data.periods import Periods
from chronotext._utils.arrays import Floats
from chronotext._utils.charts import SHUFFLED, ChartedResult
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quote_all, quoted
from chronotext._utils.results import Table
from chronotext._utils.serialisation import json_keys

Measure = tuple[str, float, float]  # a name, the value, and the value with shuffled dates


class DriftAnalysis(ChartedResult):
    def measures(self) -> list[Measure]:
        """Its findings in a number or two."""
        return []


@json_keys("periods", "labels", "label")
@dataclass(frozen=True, eq=False, repr=False)
class ByLabel(DriftAnalysis):
    """Shows the whole corpus, or one `label`."""

    periods: list[str]
    labels: list[str]
    label: str | None

    def of(self, label: str) -> Self:
        """The same analysis, shown for `label`."""
        if label not in self.labels:
            known = f"Choose from {quote_all(self.labels)}." if self.labels else "There is none."
            raise ChronotextError(f"--of: {quoted(label)} is no label that was analysed. {known}")
        return replace(self, label=label)


def span_name(edges: tuple[int, ...], first: int, end: int) -> str:
    """Of the periods from `first` to the one before `end`."""
    return Periods((edges[first], edges[end])).names[0]


def few(periods: list[str], most: int = 6) -> str:
    more = f" and {len(periods) - most:,} more" if len(periods) > most else ""
    return ", ".join(periods[:most]) + more


def measure_table(title: str, measures: list[Measure], note: str = "") -> Table:
    return Table(title, ("measure", "found", SHUFFLED), measures, note)


def pair_table(title: str, periods: list[str], values: Floats, note: str) -> Table:
    rows = [(name, *row) for name, row in zip(periods, values.tolist(), strict=True)]
    return Table(title, ("", *periods), rows, note)


def farthest(values: Floats) -> float:
    """Of periods x periods, the value for the first and the last period that have any."""
    known = np.flatnonzero(np.isfinite(values).any(0))
    return float(values[known[0], known[-1]]) if len(known) else np.nan
