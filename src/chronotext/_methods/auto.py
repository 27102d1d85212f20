"""`auto`: the linear recipe that does best in a back-test inside the training data."""

from dataclasses import asdict, dataclass, replace

from chronotext._methods.layered import Layered
from chronotext._methods.method import Method
from chronotext._methods.plain import Plain
from chronotext._methods.trials import Trials


@dataclass(frozen=True)
class Auto(Plain):
    def choose(self, trials: Trials) -> Method:
        simple = Plain(**asdict(self))
        best = trials.best([simple, Layered(**asdict(self))])
        return trials.best([best, replace(best, features="words,pairs,stems,lead*0.5")])
