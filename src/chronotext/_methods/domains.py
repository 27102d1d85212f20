"""Periods as the domains that Huang and Paul's methods adapt between."""

from dataclasses import dataclass

import numpy as np

from chronotext._data.periods import Periods, PeriodSpec
from chronotext._data.splits import (
    MIN_PERIOD_SIZE,
    advise_period,
    merge_thin,
    note_merged,
    thin_periods,
)
from chronotext._features.dataset import Dataset
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option

MAX_DOMAINS = 64  # each costs a copy of the features, or a whole network
# By default there are about four periods, as in the paper. If too many are thin, the next count
# is tried. Set by hand.
DEFAULT_PERIOD_COUNTS = (4, 6, 12, 24)
MIN_DEFAULT_PERIODS = 3


@dataclass(frozen=True)
class PeriodRequirements:
    """The number of periods that a method needs, and the tokens in each for its embeddings."""

    min_periods: int = 2
    max_periods: int | None = MAX_DOMAINS
    min_tokens: int = 0

    def divide(self, documents: Dataset, spec: PeriodSpec) -> Periods:
        """Return the periods, with the thin ones merged."""
        days, min_size = documents.days, self._min_size(documents)
        return merge_thin(days, _unmerged_periods(days, spec, min_size), min_size)

    def index_of(self, documents: Dataset, spec: PeriodSpec) -> Ints:
        """Return the period of each document."""
        if not documents.dated:
            return np.zeros(len(documents), np.int64)
        return self.divide(documents, spec).index_of(documents.days)

    def validate(self, documents: Dataset, spec: PeriodSpec, purpose: str) -> None:
        """Refuse periods that do not suit `purpose`, and say which thin periods are merged."""
        if not documents.dated:
            raise ChronotextError(
                f"{purpose} needs dates. Name a date column with {option('date')}."
            )
        days, min_size = documents.days, self._min_size(documents)
        periods = _unmerged_periods(days, spec, min_size)
        if problem := self._find_problem(days, periods, min_size, bool(spec.boundaries)):
            remedy = advise_period(days, self.min_periods, min_size)
            raise ChronotextError(f"{purpose} {problem}. {remedy}")
        sizes = periods.sizes(days)
        note_merged(periods, [i for i in thin_periods(days, periods, min_size) if sizes[i]])

    def _find_problem(self, days: Ints, periods: Periods, min_size: int, by_hand: bool) -> str:
        """Return what is wrong with the periods as a clause, or an empty string."""
        sizes, count = periods.sizes(days), len(merge_thin(days, periods, min_size))
        is_small = (sizes > 0) & (sizes < min_size)
        # Small periods are merged, unless the user set the boundaries or they hold most documents.
        can_merge = not by_hand and 2 * sizes[is_small].sum() <= len(days)
        if self.min_tokens and is_small.any() and not can_merge:
            first = int(is_small.argmax())
            return (
                f"needs {self.min_tokens:,} tokens in each period for embeddings, or about "
                f"{min_size:,} documents, and {periods.names[first]} is too small, "
                f"with {sizes[first]:,}"
            )
        if count < self.min_periods:
            needed = f"{self.min_periods} periods of {min_size:,} documents or more"
            return f"needs {needed}, and has {count}"
        if self.max_periods and count > self.max_periods:
            return f"takes up to {self.max_periods} periods, and has {count:,}"
        return ""

    def _min_size(self, documents: Dataset) -> int:
        """Return how many documents a period needs."""
        if not self.min_tokens:
            return MIN_PERIOD_SIZE
        mean_length = np.diff(documents.store.tokens.indptr)[documents.rows].mean()
        return max(MIN_PERIOD_SIZE, int(np.ceil(self.min_tokens / max(mean_length, 1))))


def _unmerged_periods(days: Ints, spec: PeriodSpec, min_size: int) -> Periods:
    for count in DEFAULT_PERIOD_COUNTS:
        periods = spec.divide(days, count)
        if len(merge_thin(days, periods, min_size)) >= MIN_DEFAULT_PERIODS:
            break
    return periods
