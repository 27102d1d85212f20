"""`lr`: Huang and Paul's logistic regression on the commonest words and word pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.state import State
from chronotext._corpus.labels import Labels
from chronotext._learners.logistic import fit_logistic
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod, LinearScorer
from chronotext._methods.method import Context, Terms
from chronotext._methods.odds import odds_rules
from chronotext._methods.settings import require_positive
from chronotext._text.documents import Documents
from chronotext._text.features import FeatureSpace
from chronotext._text.placeholders import with_placeholders
from chronotext._validation.decision import Rule


@dataclass(frozen=True)
class Lr(LinearMethod):
    c: float = 1.0
    terms: int = 15_000
    placeholders: bool = False
    tune_rule: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "c", "terms")

    def fit(self, examples: Examples, context: Context) -> LinearScorer:
        documents = examples.documents
        documents = with_placeholders(documents) if self.placeholders else documents
        space = _commonest(FeatureSpace.fit(self.features, documents), self.terms)
        matrix = self.augmented(space.transform(documents).to_scipy(), examples, context)
        weights = fit_logistic(matrix, examples.targets, self.c, examples.weights, space.width)
        return self._scorer(space, weights)

    def augmented(self, matrix: Any, examples: Examples, context: Context) -> Any:
        """`matrix`, followed by any columns that serve in training only."""
        return matrix

    def restore(self, state: State, label_count: int) -> LinearScorer:
        return self._scorer.from_state(state, label_count)

    def rules(self, labels: Labels) -> list[Rule]:
        return odds_rules(labels, self.tune_rule)

    @property
    def _scorer(self) -> type[LinearScorer]:
        return _PlaceholderScorer if self.placeholders else LinearScorer


class _PlaceholderScorer(LinearScorer):
    def scores(self, documents: Documents) -> Floats:
        return super().scores(with_placeholders(documents))

    def explain(self, documents: Documents, labels: Labels, count: int) -> list[Terms]:
        return super().explain(with_placeholders(documents), labels, count)

    def compact(self) -> LinearScorer:
        return _PlaceholderScorer(**vars(super().compact()))


def _commonest(space: FeatureSpace, most: int) -> FeatureSpace:
    """Ties go by spelling, so that the order of a file's rows does not matter."""
    order = space.alphabetical_order()
    kept = np.argsort(-space.frequencies[order], kind="stable")[:most]
    return space.take(order[np.sort(kept)])
