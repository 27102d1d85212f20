"""`feda`: frustratingly easy domain adaptation (Daumé, 2007), with periods as the domains.

Each feature has a general copy and one for each period. Prediction uses the general copy alone.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from chronotext._methods.baselines.lr import Lr
from chronotext._methods.domains import Domains
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context


@dataclass(frozen=True)
class Feda(Lr):
    domains: ClassVar[Domains] = Domains()

    def check(self, examples: Examples, context: Context) -> None:
        self.domains.check(examples.documents, context.periods, "feda")

    def augmented(self, matrix: Any, examples: Examples, context: Context) -> Any:
        from scipy.sparse import block_diag, hstack

        periods = self.domains.of(examples.documents, context.periods)
        by_period = block_diag([matrix[periods == period] for period in range(periods[-1] + 1)])
        return hstack([matrix, by_period], format="csr")
