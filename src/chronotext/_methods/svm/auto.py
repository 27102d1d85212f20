"""`auto`: the linear recipe that does best in a back-test inside the training data."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from chronotext._execution.progress import note
from chronotext._learners.lanes import LANES
from chronotext._methods.examples import Examples
from chronotext._methods.method import Method
from chronotext._methods.svm.layered import Layered
from chronotext._methods.svm.plain import Plain
from chronotext._methods.trials import Trials

_SHORT_LAYERS = (0.5, 0.25, 0.1, 0.03, 0.01)
SPANS = "bytes4*1.1,bytes6*1.1"
_RARE_SHARE = 0.05  # with no label rarer than this, the decision rule does all the balancing
# Work is tokens times blocks of labels.
_CHEAP_WORK, _MOST_WORK_TO_CHOOSE = 3_000_000, 250_000_000
_MOST_DOCUMENTS_TO_CHOOSE = 250_000  # with few labels, making features costs more than that work
_MOST_SPANS = 20_000_000  # bytes of text; each takes about 80 bytes of memory as spans
# Layers cost little where nothing drifts, and save much where drift begins after the back-test.
# Spans seldom hurt. So both are taken where the back-test shows that they lose less than this.
_HARMLESS = 0.003


@dataclass(frozen=True)
class Auto(Plain):
    """Its settings are the first candidate. Any that the user changes stay as they are."""

    features: str = "words,pairs*1.2,stems,lead*0.5"
    emphasis: float = 0.4
    balance: float = 0.5
    effort: Literal["quick", "normal", "thorough"] = "normal"

    def choose(self, trials: Trials) -> Method:
        share = min(
            _MOST_WORK_TO_CHOOSE / max(_work(trials.examples), 1),
            _MOST_DOCUMENTS_TO_CHOOSE / len(trials.examples),
        )
        # The winner is fitted again on whole folds, so only a much smaller sample saves time.
        if share > 0.5 or self.effort == "thorough":
            return self._compare(trials)
        note(f"The candidates are compared on {share:.0%} of the documents.")
        with trials.on_sample(share):
            return self._compare(trials)

    def _compare(self, trials: Trials) -> Method:
        best, examples = Plain(**self._settings_of(self)), trials.examples
        if examples.labels.counts().min() >= _RARE_SHARE * len(examples):
            best = replace(replace(best, balance=0.0), **self._pinned())
        thorough = self.effort == "thorough"
        at_length = thorough or (self.effort == "normal" and _work(examples) < _CHEAP_WORK)
        if self.effort != "quick":
            best = self._vary(trials, best, {"emphasis": 0.75}, self._settings_of(Plain()))
        if at_length:
            best = self._vary(trials, best, {"c": 0.2}, {"c": 1.2})
        if thorough:
            best = self._vary(trials, best, {"balance": 0.0}, {"balance": 0.8})
        if trials.by_date:
            # Layers add weights that fit the same documents, which a lower cost makes up for.
            cost = best.c if "c" in self._pinned() else round(0.75 * best.c, 3)
            layered = Layered(**self._settings_of(replace(best, c=cost)), strength=0.6)
            best = trials.best([best, layered], credit=_HARMLESS)
        if self.effort != "quick" and isinstance(best, Layered):
            stronger = {"strength": 0.85, "c": round(0.55 * best.c, 3)}
            best = self._vary(trials, best, stronger, *[{"layers": _SHORT_LAYERS}] * thorough)
        size = math.inf if trials.sampled else examples.documents.texts.str.len_bytes().sum()
        if at_length and size < _MOST_SPANS:
            spans = {"features": f"{best.features},{SPANS}"}
            best = self._vary(trials, best, spans, credit=_HARMLESS)
        return best

    def _vary(
        self, trials: Trials, best: Plain, *changes: dict[str, Any], credit: float = 0
    ) -> Plain:
        pinned = self._pinned()
        varied = [replace(best, **change | pinned) for change in changes]
        return trials.best(list(dict.fromkeys([best, *varied])), credit=credit)

    def _pinned(self) -> dict[str, Any]:
        usual = self._settings_of(Auto())
        return {key: value for key, value in self._settings_of(self).items() if value != usual[key]}

    @staticmethod
    def _settings_of(method: Plain) -> dict[str, Any]:
        return {field.name: getattr(method, field.name) for field in fields(Plain)}


def _work(examples: Examples) -> int:
    blocks = math.ceil(len(examples.labels.names) / LANES)
    return len(examples.documents.tokens.ids) * blocks
