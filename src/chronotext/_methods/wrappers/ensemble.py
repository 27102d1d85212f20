"""`ensemble`: a model for each period, weighted by its score on the newest documents.

Age itself has no weight, so an old model counts again if its period's usage comes back.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chronotext._data.labels import Labels
from chronotext._data.splits import merge_thin, newest_or_interleaved, period_rows
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Scorer
from chronotext._methods.fitting import Fitted
from chronotext._methods.wrappers.base import MeanScorer, Wrapper
from chronotext._utils.progress import task
from chronotext._utils.serialisation import State

# Set by hand.
_VALIDATION_SHARE = 1 / 3  # of the newest period
_MAX_VALIDATION_SIZE = 3000
_MIN_WEIGHT = 0.02  # relative to the best member's


class _Member(NamedTuple):
    scorer: Scorer
    labels: Labels
    score: float


@dataclass(frozen=True)
class Ensemble(Wrapper):
    needs_dates = True

    members: int = 12  # the maximum number of models
    temperature: float = 0.05  # weight = exp((score - best score) / temperature)

    def __post_init__(self) -> None:
        self.require_positive("members", "temperature")

    def fit(self, dataset: Dataset, context: FitContext) -> MeanScorer:
        *older, newest = _by_period(dataset, context)
        if not older:
            return MeanScorer.of([(self.base.fit(newest, context), newest.labels)], [1])
        share = min(_VALIDATION_SHARE, _MAX_VALIDATION_SIZE / len(newest))
        held_out = newest_or_interleaved(newest.days, share)
        validation_set, rule = newest.take(held_out), self.decision_rules(dataset.labels)[0]

        kept: list[_Member] = []
        with task("Models of one period", len(older) + 1) as advance:
            for period in (newest, *reversed(older)):
                scorer = scored = self.base.fit(period, context)
                if period is newest:  # It contains the validation set, so refit without that.
                    scored = self.base.fit(newest.take(~held_out), context)
                tested = Fitted.of(scored, dataset).test(validation_set, rule)
                score = tested.score(context.metric)
                kept.append(_Member(scorer, period.labels, float(np.nan_to_num(score))))
                kept = sorted(kept, key=lambda member: -member.score)[: self.members]
                advance(1)
        weights = np.exp([(member.score - kept[0].score) / self.temperature for member in kept])
        weights = weights[weights > _MIN_WEIGHT]
        members = [(member.scorer, member.labels) for member in kept[: len(weights)]]
        return MeanScorer.of(members, weights / weights.sum())

    def restore(self, state: State, label_count: int) -> MeanScorer:
        return MeanScorer.restore(state, self.base, label_count)


def _by_period(dataset: Dataset, context: FitContext) -> list[Dataset]:
    if not dataset.dated:
        return [dataset]
    days = dataset.days
    periods = merge_thin(days, context.periods.divide(days))
    return [dataset.take(rows) for rows in period_rows(days, periods)]
