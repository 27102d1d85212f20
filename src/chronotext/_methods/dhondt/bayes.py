"""`bayes`: multinomial naive Bayes, on the same terms and strengths as `winnow`."""

import math
from dataclasses import dataclass

from chronotext._corpus.labels import Labels
from chronotext._learners.bayes import Posteriors, fit_bayes
from chronotext._methods.dhondt.selected import SelectingMethod
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Context
from chronotext._methods.settings import require
from chronotext._validation.decision import Rule

_OFFSETS = (0.0, 0.25, 0.5, 0.75, 1.0)  # at 1, the prior has no say
_CHANCES = (0.2, 0.15, 0.3, 0.1, 0.05, 0.4)


@dataclass(frozen=True)
class Bayes(SelectingMethod):
    weights_class = Posteriors
    alpha: float = 0.03  # added to every count; strengths are far smaller than word counts

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1e-9 <= self.alpha <= 1e9, self, "alpha", "a number from 1e-9 to 1e9")

    def fit(self, examples: Examples, context: Context) -> LinearScorer:
        space = self.space_for(examples)
        matrix = space.transform(examples.documents)
        weights = fit_bayes(matrix, examples.targets, self.alpha, examples.weights)
        return LinearScorer(space, weights)

    def rules(self, labels: Labels) -> list[Rule]:
        if not labels.multi_label:
            return [Rule(offset) for offset in _OFFSETS]
        return [Rule.above(math.log(chance), labels) for chance in _CHANCES]
