"""One way of training, held fixed through a study, so that only the training data varies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from chronotext._distributed.executor import distribute
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._features.blocks import preprocess
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method
from chronotext._methods.linear import LinearMethod
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig

Item = TypeVar("Item")
Found = TypeVar("Found")


@dataclass(frozen=True)
class Recipe:
    method: Method
    rule: DecisionRule
    context: FitContext

    @classmethod
    def chosen_on(cls, dataset: Dataset, method: Method, config: TrainConfig) -> "Recipe":
        """Tune the method once. No test of the study may come from `dataset`."""
        backtester = Backtester(dataset, config, method)
        chosen = backtester.tune()
        if isinstance(chosen, LinearMethod):
            preprocess(dataset.store, chosen.features)
        rule = backtester.best_rule(chosen, backtester.selection_splits)
        return cls(chosen, rule, backtester.context)

    def test(self, train: Dataset, *tests: Dataset) -> list[OutOfTimePredictions]:
        """Fit once, and predict each of `tests`."""
        train = train.drop_unused_labels()
        scorer = self.method.fit(train, self.context)
        return [scorer.test(train, test, self.rule) for test in tests]

    def each(self, job: Callable[[Item], Found], items: Sequence[Item], title: str) -> list[Found]:
        """Jobs that fit. Only linear methods give the same models when they run side by side."""
        return distribute(job, items, title, threaded=isinstance(self.method, LinearMethod))
