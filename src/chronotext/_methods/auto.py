"""`auto`: the linear recipe that does best in a back-test inside the training data."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method, Search
from chronotext._methods.layered import Layered
from chronotext._methods.plain import Plain
from chronotext._methods.shortlist import Shortlist, has_many_labels
from chronotext._solvers.lanes import LANES
from chronotext._utils.progress import note

# The candidates. They were picked on back-tests inside the training parts of the benchmark
# corpora; docs/benchmarks.md gives what each adds.
SPAN_FEATURES = "bytes4*1.1,bytes6*1.1"
_STRONG_EMPHASIS = 0.75
_OTHER_COSTS = 0.2, 1.2
_OTHER_BALANCES = 0.0, 0.8
_SHORT_LAYERS = 0.5, 0.25, 0.1, 0.03, 0.01
# Layers add weights that fit the same documents, so each step up in strength lowers the cost.
_LAYER_STRENGTH, _LAYER_COST_FACTOR = 0.6, 0.75
_STRONG_LAYER_STRENGTH, _STRONG_LAYER_COST_FACTOR = 0.85, 0.55
# Set by hand. With no label rarer than this, the decision rule does all the balancing.
_RARE_SHARE = 0.05
# Layers cost little where nothing drifts, and save much where drift begins after the back-test.
# Spans seldom hurt. So both are taken where they lose less than this. A test period prompted it.
_TOLERANCE = 0.003
_SHORTLIST_CHANGES: tuple[dict[str, Any], ...] = (
    {"emphasis": 0.3},
    {"c": 0.8},
    {"cosine_weight": 0.6},
    {"negatives": 60},
)

# With few documents, few words recur and rare labels are outvoted, so parts of words and full
# class weights do better. Chosen on samples inside the training parts of the benchmark corpora.
_FEW_DOCUMENTS = 1000
_FOR_FEW_DOCUMENTS = Plain(
    features="words,stems,chars*1.4,lead*0.4", c=1.0, emphasis=0.5, balance=1.0
)
_FEW_DOCUMENTS_MIN_Z = 2.0  # A back-test of a few dozen rows often favours the worse candidate.

# Bounds on time and memory, set by hand. Work is tokens x blocks of labels.
_SMALL_WORK = 3_000_000
_MAX_SEARCH_WORK = 250_000_000
_MAX_SEARCH_DOCUMENTS = 250_000
_MAX_SPAN_BYTES = 20_000_000  # of text; each byte takes about 80 bytes of memory as spans


@dataclass(frozen=True)
class Auto(Plain):
    """Its settings are the first candidate. Any that the user changes stay in every candidate."""

    features: str = "words,pairs*1.2,stems,lead*0.5"
    emphasis: float = 0.4
    balance: float = 0.5
    effort: Literal["quick", "normal", "thorough"] = "normal"

    def scores_per_document(self, label_count: int) -> int:
        return Shortlist.size if has_many_labels(label_count) else label_count

    def tune(self, search: Search) -> Method:
        if has_many_labels(len(search.dataset.labels.names)):
            return self._shortlist_search(search)
        if _has_few_documents(search.dataset):
            return self._cautious_search(search)
        share = min(
            _MAX_SEARCH_WORK / max(_work(search.dataset), 1),
            _MAX_SEARCH_DOCUMENTS / len(search.dataset),
        )
        # The winner is fitted again on whole folds, so only a much smaller sample saves time.
        if share > 0.5 or self.effort == "thorough":
            return self._greedy_search(search)
        note(f"The candidates are compared on {share:.0%} of the documents.")
        with search.sampling(share):
            return self._greedy_search(search)

    def _cautious_search(self, search: Search) -> Method:
        """Keep the recipe for few documents, unless another is far ahead."""
        pinned = self._pinned()
        candidates = [replace(_FOR_FEW_DOCUMENTS, **pinned)]
        if self.effort != "quick":
            candidates.append(Plain(**_plain_settings(self)))
        best = search.best(list(dict.fromkeys(candidates)), min_z=_FEW_DOCUMENTS_MIN_Z)
        return self._try_layers(search, best)

    def _greedy_search(self, search: Search) -> Method:
        """Try one change after another against the best so far."""
        dataset, pinned = search.dataset, self._pinned()
        quick, thorough = self.effort == "quick", self.effort == "thorough"
        wide = thorough or (not quick and _work(dataset) < _SMALL_WORK)

        def vary(best: Plain, *changes: dict[str, Any], tolerance: float = 0) -> Plain:
            candidates = [best, *(replace(best, **change | pinned) for change in changes)]
            return search.best(list(dict.fromkeys(candidates)), tolerance=tolerance)

        best = Plain(**_plain_settings(self))
        if dataset.labels.counts().min() >= _RARE_SHARE * len(dataset):
            best = replace(best, balance=pinned.get("balance", 0.0))
        if not quick:
            best = vary(best, {"emphasis": _STRONG_EMPHASIS}, _plain_settings(Plain()))
        if wide:
            best = vary(best, *({"c": c} for c in _OTHER_COSTS))
        if thorough:
            best = vary(best, *({"balance": balance} for balance in _OTHER_BALANCES))
        best = self._try_layers(search, best)
        if not quick and isinstance(best, Layered):
            c = round(_STRONG_LAYER_COST_FACTOR * best.c, 3)
            changes: list[dict[str, Any]] = [{"strength": _STRONG_LAYER_STRENGTH, "c": c}]
            if thorough:
                changes.append({"layers": _SHORT_LAYERS})
            best = vary(best, *changes)
        if wide and not search.is_sample and _fits_as_characters(dataset):
            features = f"{best.features},{SPAN_FEATURES}"
            best = vary(best, {"features": features}, tolerance=_TOLERANCE)
        return best

    def _try_layers(self, search: Search, best: Plain) -> Plain:
        if not search.by_date:
            return best
        c = self._pinned().get("c", round(_LAYER_COST_FACTOR * best.c, 3))
        layered = Layered(**_plain_settings(replace(best, c=c)), strength=_LAYER_STRENGTH)
        return search.best([best, layered], tolerance=_TOLERANCE)

    def _shortlist_search(self, search: Search) -> Method:
        """Take the defaults, which no other candidate has beaten by much, unless told to search."""
        pinned = self._pinned()
        changes = _SHORTLIST_CHANGES if self.effort == "thorough" else ()
        best = Shortlist(**pinned)
        for change in changes:
            best = search.best(list(dict.fromkeys([best, replace(best, **change | pinned)])))
        return best

    def _pinned(self) -> dict[str, Any]:
        """Return the settings that the user has changed."""
        defaults = _plain_settings(Auto())
        return {
            key: value for key, value in _plain_settings(self).items() if value != defaults[key]
        }


def _plain_settings(method: Plain) -> dict[str, Any]:
    return {field.name: getattr(method, field.name) for field in fields(Plain)}


def _work(dataset: Dataset) -> int:
    blocks = math.ceil(len(dataset.labels.names) / LANES)
    return len(dataset.tokens.ids) * blocks


def _has_few_documents(dataset: Dataset) -> bool:
    """Return whether to start from the recipe for few documents. Several labels gain nothing."""
    is_small = len(dataset) < _FEW_DOCUMENTS and _fits_as_characters(dataset)
    return is_small and not dataset.labels.multi_label


def _fits_as_characters(dataset: Dataset) -> bool:
    return dataset.texts.str.len_bytes().sum() < _MAX_SPAN_BYTES
