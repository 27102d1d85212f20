"""`feda`: frustratingly easy domain adaptation (Daumé, 2007), with periods as the domains.

Each feature has a general copy and one for each period. Prediction uses the general copy alone.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Presets
from chronotext._methods.domains import PeriodRequirements
from chronotext._methods.linear import LinearScorer
from chronotext._methods.lr import Lr


@dataclass(frozen=True)
class Feda(Lr):
    """Logistic regression on features that are augmented by period."""

    domains = PeriodRequirements()
    # The authors scale by 30 to 300, by corpus. The ratio is scikit-learn's default.
    presets: ClassVar[Presets] = {
        "authors": {
            "solver": "sgd",
            "l1_ratio": 0.15,
            "balanced": True,
            "test_scale": 100,
            "tune_rule": False,
        }
    }

    test_scale: float = 1.0  # multiplies the features in prediction, and so weakens the bias

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.test_scale <= 1000, "test_scale", "a number above 0, up to 1000")

    def fit(self, dataset: Dataset, context: FitContext) -> LinearScorer:
        scorer = super().fit(dataset, context)
        factors = np.full(scorer.space.width, self.test_scale, np.float32)
        return replace(scorer, weights=scorer.weights.scaled(factors))

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        self.domains.validate(dataset, context.periods, "feda")

    def augment(self, matrix: Any, dataset: Dataset, context: FitContext) -> Any:
        from scipy.sparse import block_diag, hstack

        periods = self.domains.index_of(dataset, context.periods)
        by_period = block_diag([matrix[periods == period] for period in range(periods[-1] + 1)])
        return hstack([matrix, by_period], format="csr")
