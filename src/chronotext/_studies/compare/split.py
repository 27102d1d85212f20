"""The paper's split: earlier periods train; the last is halved into development and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._corpus.periods import PeriodRule, Periods
from chronotext._methods.domains import MOST_DOMAINS, Domains
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method
from chronotext._validation.folds import FEWEST_TO_TRAIN


@dataclass(frozen=True, eq=False)
class Split:
    periods: Periods
    train: Examples
    development: Examples
    test: Examples

    @classmethod
    def of(
        cls, examples: Examples, context: Context, methods: Sequence[Method], source: str
    ) -> "Split":
        domains, days = _needed_by(methods), examples.days
        domains.check(examples.documents, context.periods, f"{source}: the comparison")
        periods = domains.divide(examples.documents, context.periods)
        last = slice(int(np.searchsorted(days, periods.edges[-2])), len(days))
        train, newest = examples.take(context.horizon.fold(days, last).train), examples.take(last)
        if len(train) < FEWEST_TO_TRAIN:
            raise ChronotextError(
                f"{source}: the gap leaves {len(train)} documents to train on. Shorten --gap."
            )
        tested = np.random.default_rng(context.seed).permutation(len(newest)) >= len(newest) // 2
        return cls(periods, train, newest.take(~tested), newest.take(tested))

    def told_to_methods(self, context: Context) -> Context:
        rule = PeriodRule(boundaries=self.periods.edges[1:-1])
        return replace(context, development=self.development, periods=rule)


def _needed_by(methods: Sequence[Method]) -> Domains:
    """What the methods that adapt to periods need of them, and one more period to test on."""
    wishes = [domains for method in methods if (domains := getattr(method, "domains", None))]
    return Domains(
        fewest=1 + max((each.fewest for each in wishes), default=1),
        most=1 + MOST_DOMAINS if wishes else None,
        tokens=max((each.tokens for each in wishes), default=0),
    )
