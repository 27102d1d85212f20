"""Periods as the domains that Huang and Paul's methods adapt between."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Ints
from chronotext._base.errors import ChronotextError
from chronotext._corpus.days import NO_DAY
from chronotext._corpus.periods import PeriodRule, Periods, advise_period
from chronotext._corpus.places import listed
from chronotext._execution.progress import note
from chronotext._text.documents import Documents

# Each period costs a copy of the features, or a whole network.
MOST_DOMAINS = 64
_FEWEST_DOCUMENTS, _FEWEST_BY_DEFAULT = 20, 3


@dataclass(frozen=True)
class Domains:
    """What is needed of the periods: how many, and how many `tokens` each for its embeddings."""

    fewest: int = 2
    most: int | None = MOST_DOMAINS
    tokens: int = 0

    def divide(self, documents: Documents, rule: PeriodRule) -> Periods:
        """With thin periods merged."""
        days, enough = documents.days, self._enough(documents)
        return _as_asked(days, rule, enough).merging_thin(days, enough)

    def of(self, documents: Documents, rule: PeriodRule) -> Ints:
        """The period of each document."""
        if documents.days[0] == NO_DAY:
            return np.zeros(len(documents), np.int64)
        return self.divide(documents, rule).of(documents.days)

    def check(self, documents: Documents, rule: PeriodRule, user: str) -> None:
        """Refuse periods that will not do for `user`, and name those that are merged."""
        days, enough = documents.days, self._enough(documents)
        if days[0] == NO_DAY:
            raise ChronotextError(f"{user} needs dates. Name a date column with --date.")
        asked = _as_asked(days, rule, enough)
        sizes, count = asked.sizes(days), len(asked.merging_thin(days, enough))
        small = (sizes > 0) & (sizes < enough)
        # A stub is merged; but not a period that was drawn by hand, nor most of the corpus.
        if self.tokens and small.any() and (rule.boundaries or 2 * sizes[small].sum() > len(days)):
            first = int(small.argmax())
            fault = (
                f"needs {self.tokens:,} tokens in each period for embeddings, or about {enough:,} "
                f"documents, and {asked.names[first]} is too small, with {sizes[first]:,}"
            )
        elif count < self.fewest:
            fault = f"needs {self.fewest} periods of {enough:,} documents or more, and has {count}"
        elif self.most and count > self.most:
            fault = f"takes up to {self.most} periods, and has {count:,}"
        else:
            if thin := [asked.names[index] for index in asked.thin(days, enough) if sizes[index]]:
                note(f"Too few documents, so merged with a neighbour: {listed(thin)}.")
            return
        raise ChronotextError(f"{user} {fault}. {advise_period(days, self.fewest, enough)}")

    def _enough(self, documents: Documents) -> int:
        """The documents that a period needs."""
        if not self.tokens:
            return _FEWEST_DOCUMENTS
        mean_length = np.diff(documents.collection.tokens.starts)[documents.rows].mean()
        return max(_FEWEST_DOCUMENTS, int(np.ceil(self.tokens / max(mean_length, 1))))


def _as_asked(days: Ints, rule: PeriodRule, enough: int) -> Periods:
    """Left to itself, about four periods as in the paper; more if too few of those are sound."""
    for most in (4, 6, 12, 24):
        periods = rule.divide(days, most)
        if len(periods.merging_thin(days, enough)) >= _FEWEST_BY_DEFAULT:
            break
    return periods
