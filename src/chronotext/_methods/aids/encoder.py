"""`--encoder`: a pretrained encoder's vectors as one more block of a linear method's features."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from chronotext._base.errors import ChronotextError
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.registry import name_of
from chronotext._methods.svm.plain import Plain
from chronotext._methods.trials import Trials
from chronotext._methods.wrapper import Wrapper
from chronotext._text.blocks import parse_features
from chronotext._text.encoders.runners import runner_of
from chronotext._text.encoders.source import Source

# The vector's length beside that of all the other features together. Zero is tried first.
_WEIGHTS = (0.5, 1.0)


@dataclass(frozen=True)
class WithEncoder(Wrapper):
    name: str = ""

    def __post_init__(self) -> None:
        if not self.name:
            raise ChronotextError("--encoder: no encoder is named. Name a model or a folder.")
        if not isinstance(self.base, Plain):
            raise ChronotextError(
                f"--encoder: {name_of(self.base)} cannot use one. Pass auto, plain or layered."
            )

    @cached_property
    def source(self) -> Source:
        return Source.fetch(self.name)

    def check(self, examples: Examples, context: Context) -> None:
        super().check(examples, context)
        runner_of(self.source)

    def choose(self, trials: Trials) -> Method:
        base = self.base.choose(trials)
        if not trials.splits:
            return self._added_to(base, _WEIGHTS[0])
        light, heavy = (self._added_to(base, weight) for weight in _WEIGHTS)
        # The user has asked for it and paid for it, so any gain will do.
        return trials.best([trials.best([base, light], caution=0), heavy])

    def fit(self, examples: Examples, context: Context) -> Scorer:
        return self._added_to(self.base, _WEIGHTS[0]).fit(examples, context)

    def _added_to(self, base: Method, weight: float) -> Method:
        assert isinstance(base, Plain)
        others = math.hypot(*(group.weight for group in parse_features(base.features)))
        features = f"{base.features},encoder:{self.source}*{weight * others:.2g}"
        # Rows keep unit length, which shrinks the other features. The cost makes up for that.
        return replace(base, features=features, c=round(base.c * (1 + weight**2), 3))
