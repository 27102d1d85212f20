"""Periods as the domains that Huang and Paul's methods adapt between."""

from dataclasses import dataclass

import numpy as np

from chronotext._data.dates import NO_DAY
from chronotext._data.periods import Periods, PeriodSpec
from chronotext._data.splits import advise_period, merge_thin, thin_periods
from chronotext._features.dataset import Dataset
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quote_all
from chronotext._utils.progress import note

# Each period costs a copy of the features, or a whole network.
MAX_PERIODS = 64
_FEWEST_DOCUMENTS, _FEWEST_BY_DEFAULT = 20, 3


@dataclass(frozen=True)
class PeriodRequirements:
    """What is needed of the periods: how many, and how many `tokens` each for its embeddings."""

    min_periods: int = 2
    max_periods: int | None = MAX_PERIODS
    min_tokens: int = 0

    def divide(self, documents: Dataset, rule: PeriodSpec) -> Periods:
        """With thin periods merged."""
        days, enough = documents.days, self._enough(documents)
        return merge_thin(days, _as_asked(days, rule, enough), enough)

    def index_of(self, documents: Dataset, rule: PeriodSpec) -> Ints:
        """The period of each document."""
        if documents.days[0] == NO_DAY:
            return np.zeros(len(documents), np.int64)
        return self.divide(documents, rule).index_of(documents.days)

    def validate(self, documents: Dataset, rule: PeriodSpec, user: str) -> None:
        """Refuse periods that will not do for `user`, and name those that are merged."""
        days, enough = documents.days, self._enough(documents)
        if days[0] == NO_DAY:
            raise ChronotextError(f"{user} needs dates. Name a date column with --date.")
        asked = _as_asked(days, rule, enough)
        sizes, count = asked.sizes(days), len(merge_thin(days, asked, enough))
        small = (sizes > 0) & (sizes < enough)
        # A stub is merged; but not a period that was drawn by hand, nor most of the corpus.
        if (
            self.min_tokens
            and small.any()
            and (rule.boundaries or 2 * sizes[small].sum() > len(days))
        ):
            first = int(small.argmax())
            fault = (
                f"needs {self.min_tokens:,} tokens in each period for embeddings, "
                f"or about {enough:,} "
                f"documents, and {asked.names[first]} is too small, with {sizes[first]:,}"
            )
        elif count < self.min_periods:
            fault = (
                f"needs {self.min_periods} periods of {enough:,} documents or more, and has {count}"
            )
        elif self.max_periods and count > self.max_periods:
            fault = f"takes up to {self.max_periods} periods, and has {count:,}"
        else:
            if thin := [
                asked.names[index] for index in thin_periods(days, asked, enough) if sizes[index]
            ]:
                note(f"Too few documents, so merged with a neighbour: {quote_all(thin)}.")
            return
        raise ChronotextError(f"{user} {fault}. {advise_period(days, self.min_periods, enough)}")

    def _enough(self, documents: Dataset) -> int:
        """The documents that a period needs."""
        if not self.min_tokens:
            return _FEWEST_DOCUMENTS
        mean_length = np.diff(documents.store.tokens.indptr)[documents.rows].mean()
        return max(_FEWEST_DOCUMENTS, int(np.ceil(self.min_tokens / max(mean_length, 1))))


def _as_asked(days: Ints, rule: PeriodSpec, enough: int) -> Periods:
    """Left to itself, about four periods as in the paper; more if too few of those are sound."""
    for most in (4, 6, 12, 24):
        periods = rule.divide(days, most)
        if len(merge_thin(days, periods, enough)) >= _FEWEST_BY_DEFAULT:
            break
    return periods
