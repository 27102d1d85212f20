"""One way of training, held fixed through a study, so that only the training data varies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from chronotext._execution.executor import spread
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod
from chronotext._methods.method import Context, Method
from chronotext._methods.predictor import Predictor
from chronotext._methods.trials import Trials
from chronotext._text.blocks import prepare
from chronotext._validation.calibration import Calibration
from chronotext._validation.decision import Rule, recent_prior

Item = TypeVar("Item")
Found = TypeVar("Found")


@dataclass(frozen=True)
class Recipe:
    method: Method
    rule: Rule
    context: Context

    @classmethod
    def chosen_on(cls, examples: Examples, method: Method, context: Context) -> "Recipe":
        """Makes the method's choices once. No test of the study may come from `examples`."""
        examples = examples.narrowed()
        method.check(examples, context)
        trials = Trials(examples, context, method.most_folds)
        chosen = method.choose(trials)
        if isinstance(chosen, LinearMethod):
            prepare(examples.documents.collection, chosen.features)
        return cls(chosen, trials.rule(chosen, trials.choosing_folds), context)

    def fit(self, examples: Examples) -> Predictor:
        examples = examples.narrowed()
        labels, scorer = examples.labels, self.method.fit(examples, self.context)
        prior, uncalibrated = recent_prior(labels, examples.days), Calibration(labels.multi_label)
        return Predictor(self.method, scorer, labels.names, prior, self.rule, uncalibrated)

    def each(self, job: Callable[[Item], Found], items: Sequence[Item], title: str) -> list[Found]:
        """Jobs that fit. Only linear methods give the same models when they run side by side."""
        return spread(job, items, title, threaded=isinstance(self.method, LinearMethod))
