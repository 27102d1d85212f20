"""What the methods that are built on another one share."""

from dataclasses import dataclass, field, replace
from typing import Self

from chronotext._base.state import State
from chronotext._corpus.labels import Labels
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.svm.plain import Plain
from chronotext._methods.trials import Trials
from chronotext._validation.decision import Rule

_PLAIN = Plain()


@dataclass(frozen=True)
class Wrapper(Method):
    """Its scores are on the scale of its `base`, whose decision rules therefore apply."""

    base: Method = field(default=_PLAIN)

    @property
    def most_folds(self) -> int:  # type: ignore[override]
        return self.base.most_folds

    def restore(self, state: State, label_count: int) -> Scorer:
        return self.base.restore(state, label_count)

    def check(self, examples: Examples, context: Context) -> None:
        self.base.check(examples, context)

    def choose(self, trials: Trials) -> Method:
        return self.with_chosen_base(trials)

    def with_chosen_base(self, trials: Trials) -> Self:
        return replace(self, base=self.base.choose(trials))

    def rules(self, labels: Labels) -> list[Rule]:
        return self.base.rules(labels)
