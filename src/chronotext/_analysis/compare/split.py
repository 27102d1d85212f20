"""The paper's split: earlier periods train; the last is halved into development and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.periods import Periods, PeriodSpec
from chronotext._data.splits import MIN_TRAIN_SIZE, known_before
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method
from chronotext._methods.domains import MAX_PERIODS, PeriodRequirements
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError


@dataclass(frozen=True, eq=False)
class ComparisonSplit:
    periods: Periods
    train: Dataset
    development: Dataset
    test: Dataset

    @classmethod
    def of(
        cls, dataset: Dataset, config: TrainConfig, methods: Sequence[Method], source: str
    ) -> "ComparisonSplit":
        domains, days = _needed_by(methods), dataset.days
        domains.validate(dataset, config.parse_periods(), f"{source}: the comparison")
        periods = domains.divide(dataset, config.parse_periods())
        last = slice(int(np.searchsorted(days, periods.edges[-2])), len(days))
        train, newest = (
            dataset.take(known_before(days, last.start, config.parse_horizon().gap)),
            dataset.take(last),
        )
        if len(train) < MIN_TRAIN_SIZE:
            raise ChronotextError(
                f"{source}: the gap leaves {len(train)} documents to train on. Shorten --gap."
            )
        tested = np.random.default_rng(config.seed).permutation(len(newest)) >= len(newest) // 2
        return cls(periods, train, newest.take(~tested), newest.take(tested))

    def told_to_methods(self, context: FitContext) -> FitContext:
        rule = PeriodSpec(boundaries=self.periods.edges[1:-1])
        return replace(context, validation_set=self.development, periods=rule)


def _needed_by(methods: Sequence[Method]) -> PeriodRequirements:
    """What the methods that adapt to periods need of them, and one more period to test on."""
    wishes = [domains for method in methods if (domains := getattr(method, "domains", None))]
    return PeriodRequirements(
        min_periods=1 + max((each.min_periods for each in wishes), default=1),
        max_periods=1 + MAX_PERIODS if wishes else None,
        min_tokens=max((each.min_tokens for each in wishes), default=0),
    )
