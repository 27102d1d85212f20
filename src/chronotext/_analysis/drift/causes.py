"""Why a model does worse on later documents than on a random test set.

One model is tested on held-out old documents and on the newest ones. The old test set is then
weighted to resemble the new one, first in its labels and then also in how many of its words the
model never saw. Each step's fall in score goes to that cause. What is left is a loss on documents
with the same labels and as familiar words: those words have come to mean other labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._analysis.drift.analysis import DriftAnalysis
from chronotext._analysis.drift.timeline import MOST_LABELS, SHUFFLES, Timeline, rarest_labels
from chronotext._data.dates import date_of
from chronotext._data.labels import Labels
from chronotext._data.splits import MIN_TRAIN_SIZE, Horizon, rolling_folds
from chronotext._evaluation.metrics import METRICS, ConfusionCounts
from chronotext._methods.base import FitContext
from chronotext._methods.plain import Plain
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.charts import SHUFFLED, BarChart, Chart
from chronotext._utils.messages import format_points
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_REMEDIES = {
    "label shares": "Labels that are hard or were rare have grown: label more documents of those.",
    "new vocabulary": "Add newly labelled documents often; the old ones can stay.",
    "words that changed label": "Old labels now mislead: favour recent documents, as auto does.",
}
_REMAINDER = (
    "The third cause is what the other two leave. It includes the help that near-copies of "
    "training documents give to a random test set."
)
_HELD_SHARE = 0.2
_UNSEEN_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.4)
# Old documents stand in for new ones of their kind if there are so many, or so many per new one.
_ENOUGH_OLD, _ENOUGH_PER_NEW = 10, 0.2
# A loss is real if it is this many times the mean size of the losses with shuffled dates.
_BEYOND_NOISE = 2.5


@json_keys("name", "loss", "shuffled")
@dataclass(frozen=True)
class Cause:
    name: str
    loss: float
    shuffled: float  # the mean size of this loss when the test documents' dates are shuffled


@json_keys("metric", "tested_from", "past_score", "future_score", "total", "causes")
@dataclass(frozen=True, eq=False, repr=False)
class Causes(DriftAnalysis):
    metric: str
    tested_from: str
    past_score: float
    future_score: float
    total: Cause
    causes: list[Cause]

    @property
    def main_cause(self) -> Cause | None:
        """None if the whole loss may be chance."""
        is_real = self.total.loss > _BEYOND_NOISE * self.total.shuffled
        return max(self.causes, key=lambda cause: cause.loss) if is_real else None

    def records(self) -> Sequence[object]:
        return [*self.causes, self.total]

    def sentences(self) -> list[str]:
        scores = (
            f"A plain model trained before {self.tested_from} has a {METRICS[self.metric]} of "
            f"{self.past_score:.3f} on documents of its own time, and {self.future_score:.3f} "
            "on later ones"
        )
        if (main := self.main_cause) is None:
            return [f"{scores}: no loss beyond chance."]
        return [
            f"{scores}: a loss of {format_points(self.total.loss)}.",
            f"The main cause is {main.name} ({format_points(main.loss)}). {_REMEDIES[main.name]}",
        ]

    def table(self) -> Table:
        rows = [(c.name, round(c.loss, 3) + 0.0, c.shuffled) for c in (*self.causes, self.total)]
        columns = "cause", f"{METRICS[self.metric]} lost", SHUFFLED
        return Table("The cause of the loss", columns, rows, _REMAINDER)

    def sections(self) -> list[Section]:
        return [*self.sentences(), self.table()]

    def charts(self) -> list[Chart]:
        chart = BarChart(
            "The cause of the loss",
            "The bars add up to the loss on later documents; one to the left is a gain. A bar "
            f"that ends near its black mark may be chance. {_REMAINDER}",
            {cause.name: 100 * cause.loss for cause in self.causes},
            [100 * np.copysign(cause.shuffled, cause.loss) for cause in self.causes],
            x_title=f"points of {METRICS[self.metric]} lost",
            number_format=".1f",
        )
        return [chart]


def loss_causes(timeline: Timeline, context: FitContext) -> Causes | None:
    """None if too few documents come before the newest fifth."""
    days, random = timeline.documents.days, np.random.default_rng(timeline.seed)
    folds = rolling_folds(days, Horizon(), 1)
    cut = len(days[folds[0].train]) if folds else 0
    if cut < 2 * MIN_TRAIN_SIZE:
        return None
    tested = np.append(random.permutation(cut) < _HELD_SHARE * cut, np.ones(len(days) - cut, bool))
    train, test = timeline.take(~tested), timeline.take(tested)
    dataset = train.documents.with_labels(train.labels).drop_unused_labels()
    rule = Plain().decision_rules(train.labels)[0]
    predictions = Plain().fit(dataset, context).test(dataset, test.documents, rule)
    predicted = predictions.predicted.reindex(test.labels.names)

    unseen = test.presence @ (train.presence.sum(0) < 2) / test.presence.sum(1).clip(1)
    splitting = _Splitting(test.labels, predicted, np.searchsorted(_UNSEEN_SHARES, unseen), context)
    later = test.documents.days >= days[cut]
    scores = splitting.scores(later)
    shuffled = np.array([splitting.scores(random.permutation(later)) for _ in range(SHUFFLES)])
    parts = zip(_REMEDIES, -np.diff(scores), np.abs(np.diff(shuffled)).mean(0), strict=True)
    floor = float(np.abs(shuffled[:, 0] - shuffled[:, -1]).mean())
    return Causes(
        metric=context.metric,
        tested_from=date_of(days[cut]).isoformat(),
        past_score=float(scores[0]),
        future_score=float(scores[-1]),
        total=Cause("all", float(scores[0] - scores[-1]), floor),
        causes=[Cause(name, float(loss), float(noise)) for name, loss, noise in parts],
    )


class _Splitting:
    """Test documents in cells, by their label and by how unfamiliar their words are."""

    def __init__(
        self, truth: Labels, predicted: Labels, novelty: Ints, context: FitContext
    ) -> None:
        self.truth, self.predicted, self.metric = truth, predicted, context.metric
        kinds = np.stack([rarest_labels(truth).clip(max=MOST_LABELS) + 1, novelty])
        found, self.cells = np.unique(kinds, axis=1, return_inverse=True)
        self.strata = found[0]

    def scores(self, later: Mask) -> Floats:
        """Of the old documents; of those with the new labels; with new words too; of the new."""
        count = len(self.strata)
        tally = ConfusionCounts.from_labels(
            self.truth, self.predicted, self.cells + count * later, 2 * count
        )
        old, new = tally.documents.reshape(2, count)

        def resembling(groups: Ints) -> Floats:
            """Where the old documents have no counterpart, the new ones stand for themselves."""
            olds, news = np.bincount(groups, old)[groups], np.bincount(groups, new)[groups]
            stands_in = (olds >= _ENOUGH_OLD) | (olds >= _ENOUGH_PER_NEW * news)
            return np.concatenate([stands_in * news / olds.clip(1), ~stands_in])

        steps = resembling(self.strata), resembling(np.arange(count))
        weights = np.stack([np.repeat([1, 0], count), *steps, np.repeat([0, 1], count)])
        return np.nan_to_num(tally.weighted_sums(weights).scores(self.metric))
