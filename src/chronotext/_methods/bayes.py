"""`bayes`: multinomial naive Bayes, on the same terms and term weights as `winnow`."""

import math
from dataclasses import dataclass

from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext
from chronotext._methods.linear import LinearScorer
from chronotext._methods.term_selection import TermSelectionMethod
from chronotext._solvers.bayes import NaiveBayesWeights, fit_bayes

# The grids of decision rules, the safest first. Set by hand; the back-test picks from them.
_OFFSETS = (0.0, 0.25, 0.5, 0.75, 1.0)  # at 1, the prior is cancelled
_PROBABILITY_THRESHOLDS = (0.2, 0.15, 0.3, 0.1, 0.05, 0.4)


@dataclass(frozen=True)
class Bayes(TermSelectionMethod):
    """Multinomial naive Bayes with additive smoothing."""

    weights_class = NaiveBayesWeights
    alpha: float = 0.03  # added to every count; LTC weights are far smaller than word counts

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(1e-9 <= self.alpha <= 1e9, "alpha", "a number from 1e-9 to 1e9")

    def fit(self, dataset: Dataset, context: FitContext) -> LinearScorer:
        space = self.select_terms(dataset)
        matrix = space.transform(dataset)
        weights = fit_bayes(matrix, dataset.targets, self.alpha, dataset.weights)
        return LinearScorer(space, weights)

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        if not labels.multi_label:
            return [DecisionRule(offset) for offset in _OFFSETS]
        return [DecisionRule.above(math.log(p), labels) for p in _PROBABILITY_THRESHOLDS]
