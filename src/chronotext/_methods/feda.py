"""`feda`: frustratingly easy domain adaptation (Daumé, 2007), with periods as the domains.

Each feature has a general copy and one for each period. Prediction uses the general copy alone.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext
from chronotext._methods.domains import PeriodRequirements
from chronotext._methods.lr import Lr


@dataclass(frozen=True)
class Feda(Lr):
    """Logistic regression on features that are augmented by period."""

    domains: ClassVar[PeriodRequirements] = PeriodRequirements()

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        self.domains.validate(dataset, context.periods, "feda")

    def augment(self, matrix: Any, dataset: Dataset, context: FitContext) -> Any:
        from scipy.sparse import block_diag, hstack

        periods = self.domains.index_of(dataset, context.periods)
        by_period = block_diag([matrix[periods == period] for period in range(periods[-1] + 1)])
        return hstack([matrix, by_period], format="csr")
