"""`lr`: Huang and Paul's logistic regression on the commonest words and word pairs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule, logit_rules
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._features.placeholders import with_placeholders
from chronotext._features.space import FeatureSpace
from chronotext._methods.base import FitContext, Presets, WeightedTerms
from chronotext._methods.linear import LinearMethod, LinearScorer
from chronotext._solvers.logistic import fit_logistic
from chronotext._utils.serialisation import State


@dataclass(frozen=True)
class Lr(LinearMethod):
    """Logistic regression on the features of Huang and Paul (2019), by default as TF-IDF."""

    uses_weights = True
    presets: ClassVar[Presets] = {
        "authors": {"solver": "sgd", "raw_counts": True, "balanced": True, "tune_rule": False}
    }

    c: float = 1.0  # of liblinear
    solver: Literal["liblinear", "sgd"] = "liblinear"
    l1_ratio: float = 0.0  # of the elastic net of sgd
    raw_counts: bool = False
    balanced: bool = False
    terms: int = 15_000
    placeholders: bool = False
    tune_rule: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("c", "terms")
        self.require(0 <= self.l1_ratio <= 1, "l1_ratio", "0 to 1")
        self.require(self.solver == "sgd" or not self.l1_ratio, "l1_ratio", "0, or solver=sgd")

    def fit(self, dataset: Dataset, context: FitContext) -> LinearScorer:
        documents = with_placeholders(dataset) if self.placeholders else dataset
        space = _keep_commonest(self.fit_space(documents), self.terms)
        if self.raw_counts:
            space = space.with_raw_counts()
        matrix = self.augment(space.transform(documents).to_scipy(), dataset, context)
        estimator = self._estimator(context.seed)
        weights = fit_logistic(matrix, dataset.targets, estimator, dataset.weights, space.width)
        return self._scorer_class(space, weights)

    def augment(self, matrix: Any, dataset: Dataset, context: FitContext) -> Any:
        """Return `matrix`, followed by any columns that serve in training only."""
        return matrix

    def restore(self, state: State, label_count: int) -> LinearScorer:
        return self._scorer_class.from_state(state, label_count=label_count)

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        return logit_rules(labels, self.tune_rule)

    def _estimator(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression, SGDClassifier

        class_weight = "balanced" if self.balanced else None
        if self.solver == "liblinear":
            return LogisticRegression(
                C=self.c, solver="liblinear", class_weight=class_weight, random_state=0
            )
        return SGDClassifier(
            loss="log_loss",
            penalty="elasticnet",
            l1_ratio=self.l1_ratio,
            class_weight=class_weight,
            random_state=seed,
        )

    @property
    def _scorer_class(self) -> type[LinearScorer]:
        return _PlaceholderScorer if self.placeholders else LinearScorer


class _PlaceholderScorer(LinearScorer):
    """A scorer that first replaces user names, links and hashtags by placeholders."""

    def scores(self, documents: Dataset) -> ScoreMatrix:
        return super().scores(with_placeholders(documents))

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        return super().explain(with_placeholders(documents), labels, count)


def _keep_commonest(space: FeatureSpace, max_terms: int) -> FeatureSpace:
    """Return the commonest terms. Ties go by spelling, so the order of rows does not matter."""
    order = space.alphabetical_order()
    kept = np.argsort(-space.frequencies[order], kind="stable")[:max_terms]
    return space.take(order[np.sort(kept)])
