"""`auto`: the linear recipe that does best in a back-test inside the training data."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from chronotext._methods.layered import Layered
from chronotext._methods.method import Method
from chronotext._methods.plain import Plain
from chronotext._methods.trials import Trials

_SHORT_LAYERS = (0.5, 0.25, 0.1, 0.03, 0.01)
_SHORT_TEXT = 40  # tokens


@dataclass(frozen=True)
class Auto(Plain):
    """Its settings are the first candidate. Any that the user changes stay as they are."""

    features: str = "words,pairs*1.2,stems,lead*0.5"
    emphasis: float = 0.4
    balance: float = 0.5
    effort: Literal["quick", "normal", "thorough"] = "normal"

    def choose(self, trials: Trials) -> Method:
        best = Plain(**self._settings_of(self))
        if self.effort != "quick":
            best = self._vary(trials, best, {"emphasis": 0.75}, self._settings_of(Plain()))
        if self.effort == "thorough":
            best = self._vary(trials, best, {"c": 0.3}, {"c": 1.2})
            best = self._vary(trials, best, {"balance": 0.0}, {"balance": 0.8})
            best = self._vary(trials, best, *({"features": f} for f in _richer(best, trials)))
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


def _richer(method: Plain, trials: Trials) -> list[str]:
    """Skip-grams, and for short texts character n-grams, whose cost grows fast with length."""
    tokens = trials.examples.documents.collection.tokens
    extras = (
        ("skips*0.8", "chars") if len(tokens.ids) < _SHORT_TEXT * len(tokens) else ("skips*0.8",)
    )
    return [f"{method.features},{extra}" for extra in extras]
