"""`winnow`: Balanced Winnow, configured as in D'hondt et al. (2014), section 3.1."""

from dataclasses import dataclass

from chronotext._corpus.labels import Labels
from chronotext._learners.filled import FilledWeights
from chronotext._learners.winnow import BalancedWinnow
from chronotext._methods.dhondt.selected import SelectingMethod
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Context
from chronotext._methods.settings import require, require_positive
from chronotext._validation.decision import Rule


@dataclass(frozen=True)
class Winnow(SelectingMethod):
    weights_class = FilledWeights
    alpha: float = BalancedWinnow.alpha
    beta: float = BalancedWinnow.beta
    theta_plus: float = BalancedWinnow.theta_plus
    theta_minus: float = BalancedWinnow.theta_minus
    epochs: int = BalancedWinnow.epochs
    # Where documents have several labels: those that score over the threshold, within these counts.
    threshold: float = 1.0
    min_labels: int = 1
    max_labels: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "epochs", "max_labels")
        require(1 < self.alpha <= 10, self, "alpha", "a number above 1, up to 10")
        require(0 < self.beta < 1, self, "beta", "a number between 0 and 1")
        require(self.theta_minus <= self.theta_plus, self, "theta_minus", "at most theta_plus")
        lowest = int(self.max_labels == 1)
        fitting = lowest <= self.min_labels <= self.max_labels
        require(fitting, self, "min_labels", f"{lowest} to {self.max_labels}")

    def fit(self, examples: Examples, context: Context) -> LinearScorer:
        space = self.space_for(examples)
        thresholds = self.theta_plus, self.theta_minus
        winnow = BalancedWinnow(self.alpha, self.beta, *thresholds, self.epochs, context.seed)
        matrix = space.transform(examples.documents)
        return LinearScorer(space, winnow.fit(matrix, examples.targets, examples.weights))

    def rules(self, labels: Labels) -> list[Rule]:
        if not labels.multi_label:
            return [Rule()]
        return [Rule(0.0, self.threshold, self.min_labels, self.max_labels)]
