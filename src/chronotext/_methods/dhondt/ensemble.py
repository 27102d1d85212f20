"""`ensemble`: a model for each period, weighted by how it does on the newest documents.

Age itself counts for nothing, so an old model returns when its period's usage does.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chronotext._base.arrays import Flags, Ints
from chronotext._base.state import State
from chronotext._execution.progress import task
from chronotext._methods.blend import Blend
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Scorer
from chronotext._methods.settings import require_positive
from chronotext._methods.wrapper import Wrapper
from chronotext._validation.decision import recent_prior
from chronotext._validation.folds import newest_rows
from chronotext._validation.outcome import Outcome

_JUDGING_SHARE, _MOST_JUDGING = 1 / 3, 3000  # of the newest period
_NEGLIGIBLE = 0.02  # of the best member's weight


@dataclass(frozen=True)
class Ensemble(Wrapper):
    members: int = 12  # the most that are kept
    temperature: float = 0.05  # a score this much below the best gets 1/e of its weight

    def __post_init__(self) -> None:
        require_positive(self, "members", "temperature")

    def fit(self, examples: Examples, context: Context) -> Blend:
        *older, newest = _by_period(examples, context)
        if not older:
            return Blend.of([(self.base.fit(newest, context), newest.labels)], [1])
        judging = _judging_rows(newest.days)
        judges, prior = newest.take(judging), recent_prior(examples.labels, examples.days)
        rule = self.base.rules(examples.labels)[0]

        def score(scorer: Scorer) -> float:
            scores = scorer.scores(judges.documents)
            tally = Outcome(examples.labels.names, prior, scores, judges.labels).tally(rule)
            return float(np.nan_to_num(tally.score(context.metric)))

        # The newest member is judged without the judging documents, and then learns them too.
        kept: list[tuple[float, Scorer, Examples]] = []
        with task("Models of one period", len(older) + 1) as advance:
            for period in (newest, *reversed(older)):
                scorer = self.base.fit(period, context)
                judged = self.base.fit(newest.take(~judging), context) if not kept else scorer
                kept.append((score(judged), scorer, period))
                kept = sorted(kept, key=lambda member: -member[0])[: self.members]
                advance(1)
        weights = np.exp([(member[0] - kept[0][0]) / self.temperature for member in kept])
        weights = weights[weights > _NEGLIGIBLE]
        members = [(scorer, period.labels) for _, scorer, period in kept[: len(weights)]]
        return Blend.of(members, weights / weights.sum())

    def restore(self, state: State, label_count: int) -> Blend:
        return Blend.from_state(state, self.base, label_count)


def _by_period(examples: Examples, context: Context) -> list[Examples]:
    if not examples.dated:
        return [examples]
    days = examples.days
    cuts = np.searchsorted(days, context.periods.divide(days).merging_thin(days).edges)
    return [examples.take(slice(*span)) for span in pairwise(cuts.tolist())]


def _judging_rows(days: Ints) -> Flags:
    """The newest; or evenly spread ones, if dates are too coarse to tell which are."""
    share, rows = min(_JUDGING_SHARE, _MOST_JUDGING / len(days)), np.arange(len(days))
    start = newest_rows(days, share).start
    return np.asarray(rows >= start if start >= len(days) / 2 else rows % round(1 / share) == 0)
