"""`auto`: the linear recipe that does best in a back-test inside the training data."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from chronotext._learners.lanes import LANES
from chronotext._methods.layered import Layered
from chronotext._methods.method import Method
from chronotext._methods.plain import Plain
from chronotext._methods.trials import Trials

_SHORT_LAYERS = (0.5, 0.25, 0.1, 0.03, 0.01)
_SHORT_TEXT = 60  # tokens; character n-grams of longer texts cost much and add nothing
_RARE_SHARE = 0.05  # with no label rarer than this, the decision rule does all the balancing
_CHEAP_WORK = 3_000_000  # tokens times blocks of labels


@dataclass(frozen=True)
class Auto(Plain):
    """Its settings are the first candidate. Any that the user changes stay as they are."""

    features: str = "words,pairs*1.2,stems,lead*0.5"
    emphasis: float = 0.4
    balance: float = 0.5
    effort: Literal["quick", "normal", "thorough"] = "normal"

    def choose(self, trials: Trials) -> Method:
        best, labels = Plain(**self._settings_of(self)), trials.examples.labels
        if labels.counts().min() >= _RARE_SHARE * len(labels):
            best = replace(best, **{"balance": 0.0} | self._pinned())
        tokens = len(trials.examples.documents.tokens.ids)
        cheap = tokens * math.ceil(len(labels.names) / LANES) < _CHEAP_WORK
        if self.effort != "quick":
            best = self._vary(trials, best, {"emphasis": 0.75}, self._settings_of(Plain()))
        if self.effort == "thorough" or (self.effort == "normal" and cheap):
            best = self._vary(trials, best, {"c": 0.3}, {"c": 1.2})
        if self.effort == "thorough":
            best = self._vary(trials, best, {"balance": 0.0}, {"balance": 0.8})
            if tokens < _SHORT_TEXT * len(labels):
                best = self._vary(trials, best, {"features": f"{best.features},chars"})
        if not trials.by_date:
            return best
        # Layers add weights that fit the same documents, which a lower cost makes up for.
        cost = best.c if "c" in self._pinned() else round(0.75 * best.c, 3)
        layered = Layered(**self._settings_of(best) | {"c": cost}, strength=0.6)
        if trials.best([best, layered]) is best:
            return best
        if self.effort == "thorough":
            return self._vary(trials, layered, {"layers": _SHORT_LAYERS}, {"strength": 1.0})
        return layered

    def _vary(self, trials: Trials, best: Plain, *changes: dict[str, Any]) -> Plain:
        pinned = self._pinned()
        varied = [replace(best, **change | pinned) for change in changes]
        return trials.best(list(dict.fromkeys([best, *varied])))

    def _pinned(self) -> dict[str, Any]:
        usual = self._settings_of(Auto())
        return {key: value for key, value in self._settings_of(self).items() if value != usual[key]}

    @staticmethod
    def _settings_of(method: Plain) -> dict[str, Any]:
        return {field.name: getattr(method, field.name) for field in fields(Plain)}
