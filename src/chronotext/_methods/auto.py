"""`auto`: the linear recipe that does best in a back-test inside the training data."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from chronotext._features.dataset import Dataset
from chronotext._methods.base import AnyMethod, Method, Search
from chronotext._methods.layered import Layered
from chronotext._methods.linear import FEW_DOCUMENTS, HASHED, has_mostly_rare_words
from chronotext._methods.plain import Plain
from chronotext._methods.shortlist import Shortlist, has_many_labels
from chronotext._solvers.lanes import LANES
from chronotext._utils.progress import note
from chronotext._utils.serialisation import State

# The recipes and their challengers were chosen on back-tests inside the training parts of the
# benchmark corpora; docs/benchmarks.md gives what each ingredient adds.
_MANY_TOPICS = 10  # labels
_FOR_MANY_TOPICS = Layered(
    features="units,unit_pairs*1.2,pieces*0.8,first8*0.35,first40*0.55",
    c=0.32,
    emphasis=0.6,
    balance=0.35,
    layers=(0.5, 0.2, 0.06),
    strength=0.7,
)
_COST_FOR_FEW_TOPICS = 0.32
_LAYER_STRENGTH = 0.6
# Layers add weights that fit the same documents, so each step up in strength lowers the cost.
_LAYER_COST_FACTOR = 0.7
_STRONG_LAYERS: State = {"strength": 1.0, "layers": (0.5, 0.25, 0.1, 0.03, 0.01)}
# Layers cost little where nothing drifts, and save much where drift begins after the back-test.
# So they are dropped only if their loss plus its standard error exceeds this.
# See benchmarks/ingredients.py.
_MAX_LOSS_FROM_LAYERS = 0.003
# Set by hand. A large gain from time layers means drift. Above `_DRIFT_GAIN`, training on the
# newest half alone is tried; above `_STRONG_DRIFT_GAIN`, the newest quarter and stronger layers.
_DRIFT_GAIN, _STRONG_DRIFT_GAIN = 0.02, 0.04
# The challengers that only `thorough` tries have no evidence in their favour beforehand. One in six
# would pass a test of one standard error by luck; about one in 160 passes this.
_THOROUGH_MIN_Z = 2.5
_THOROUGH_CHANGES: tuple[dict[str, Any], ...] = (
    {"emphasis": 0.2},
    {"emphasis": 0.75},
    {"c": 0.2},
    {"c": 0.9},
    {"balance": 0.0},
    {"balance": 0.8},
)
_SHORTLIST_CHANGES: tuple[dict[str, Any], ...] = (
    {"emphasis": 0.3},
    {"c": 0.8},
    {"cosine_weight": 0.6},
    {"negatives": 60},
)

# With few documents, few words recur and rare labels are outvoted, so parts of words and full
# class weights do better. Chosen on samples inside the training parts of the benchmark corpora.
_CHARS = "unit_chars*1.7"
_FOR_FEW_DOCUMENTS = Plain(
    features=f"units,pieces,piece_pairs,first40*0.4,{_CHARS}", c=1.0, emphasis=0.5, balance=1.0
)
_MAX_DOCUMENTS_TO_HASH = 50  # From about 30 documents on, hashed terms add nothing to `unit_chars`.
_FEW_DOCUMENTS_MIN_Z = 2.0  # A back-test of a few dozen rows often favours the worse candidate.

# Bounds on time and memory, set by hand. Work is tokens x blocks of labels.
_MAX_SEARCH_WORK = 250_000_000
_MAX_SEARCH_DOCUMENTS = 250_000
_MAX_CHARACTER_BYTES = 20_000_000


@dataclass(frozen=True)
class Auto(Plain):
    """The defaults start the search. A setting that the user gives is fixed in every candidate."""

    features: str = "units+pieces,unit_pairs+piece_pairs*1.3,first8*0.3,first40*0.35"
    emphasis: float = 0.4
    balance: float = 0.5
    effort: Literal["quick", "normal", "thorough"] = "normal"
    keep: tuple[str, ...] = ()  # the settings that stay although they equal their defaults

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.plain_settings()
        self.require({*self.keep} <= names.keys(), "keep", f"some of {', '.join(names)}")

    @classmethod
    def from_settings(cls, given: State) -> Self:
        defaults = cls().plain_settings().items()
        restated = [key for key, default in defaults if key in given and given[key] == default]
        method = cls(**given)
        return replace(method, keep=tuple(sorted({*method.keep, *restated})))

    def scores_per_document(self, label_count: int) -> int:
        return Shortlist.size if has_many_labels(label_count) else label_count

    def tune(self, search: Search) -> Method:
        if has_many_labels(len(search.dataset.labels.names)):
            return self._shortlist_search(search)
        # Multi-label corpora did not gain from the recipe for few documents.
        if _is_small(search.dataset) and not search.dataset.labels.multi_label:
            return self._cautious_search(search)
        recipe = self.first_candidate(search)
        share = min(
            _MAX_SEARCH_WORK / max(len(search.dataset.tokens.ids) * _blocks(search.dataset), 1),
            _MAX_SEARCH_DOCUMENTS / len(search.dataset),
        )
        # The winner is fitted again on whole folds, so only a much smaller sample saves time.
        if share > 0.5 or self.effort == "thorough":
            return self._greedy_search(search, recipe)
        note(f"The candidates are compared on {share:.0%} of the documents.")
        with search.sampling(share):
            return self._greedy_search(search, recipe)

    def first_candidate(self, search: Search) -> Plain:
        """Return the recipe to beat, which goes by the labels and the share of rare words."""
        dataset = search.dataset
        recipe: Plain
        if len(dataset.labels.names) >= _MANY_TOPICS:
            recipe = _FOR_MANY_TOPICS
        else:
            recipe = replace(_with_layers(Plain(**Auto().plain_settings())), c=_COST_FOR_FEW_TOPICS)
        if has_mostly_rare_words(dataset):
            recipe = _with_hashes(replace(recipe, features=f"{recipe.features},{_CHARS}"), dataset)
        return replace(recipe if search.by_date else without_layers(recipe), **self._pinned())

    def _cautious_search(self, search: Search) -> Method:
        """Keep the recipe for few documents, unless another is far ahead."""
        pinned = self._pinned()
        candidates = [replace(_with_hashes(_FOR_FEW_DOCUMENTS, search.dataset), **pinned)]
        if self.effort != "quick":
            candidates.append(Plain(**self.plain_settings()))
        best = search.best(list(dict.fromkeys(candidates)), min_z=_FEW_DOCUMENTS_MIN_Z)
        if not search.by_date:
            return best
        return search.best([best, replace(_with_layers(best), **pinned)])

    def _greedy_search(self, search: Search, best: Plain) -> Method:
        """Try one change after another against the best so far."""
        changes: list[State] = []  # skipped by `normal`, and tried by `thorough`
        if search.by_date:
            layered, plain = best, replace(without_layers(best), **self._pinned())
            best = search.best([layered, plain], min_z=-1, min_gain=_MAX_LOSS_FROM_LAYERS)
        if search.by_date and best is layered and self.effort != "quick":
            gain, _ = search.gain(best, plain, search.selection_splits)
            stronger: State = _STRONG_LAYERS | {"c": round(_LAYER_COST_FACTOR * best.c, 3)}
            for needed_gain, change in (
                (_STRONG_DRIFT_GAIN, stronger),
                (_DRIFT_GAIN, {"recent": 0.5}),
                (_STRONG_DRIFT_GAIN, {"recent": 0.25}),
            ):
                if gain > needed_gain:
                    best = self._vary(search, best, change, min_z=1)
                else:
                    changes.append(change)
        # `thorough` goes on from the choice of `normal`, which only strong evidence overturns.
        if self.effort == "thorough":
            for change in (*changes, *_THOROUGH_CHANGES, Plain().plain_settings()):
                best = self._vary(search, best, change)
        return best

    def _vary(
        self, search: Search, best: AnyMethod, change: State, min_z: float = _THOROUGH_MIN_Z
    ) -> AnyMethod:
        challenger = replace(best, **change | self._pinned())
        return search.best(list(dict.fromkeys([best, challenger])), min_z)

    def _shortlist_search(self, search: Search) -> Method:
        """Take the defaults, which no other candidate has beaten by much, unless told to search."""
        best = Shortlist(**self._pinned())
        for change in _SHORTLIST_CHANGES if self.effort == "thorough" else ():
            best = self._vary(search, best, change)
        return best

    def _pinned(self) -> dict[str, Any]:
        """Return the settings that the user has given."""
        defaults = Auto().plain_settings()
        return {
            key: value
            for key, value in self.plain_settings().items()
            if key in self.keep or value != defaults[key]
        }


def _with_hashes(method: Plain, dataset: Dataset) -> Plain:
    """Add hashed parts of words, if there are so few documents that hardly any term is kept."""
    if len(dataset) < _MAX_DOCUMENTS_TO_HASH and has_mostly_rare_words(dataset):
        return replace(method, features=f"{method.features},{HASHED}")
    return method


def _with_layers(method: Plain) -> Layered:
    layered = Layered(**method.plain_settings(), strength=_LAYER_STRENGTH)
    return replace(layered, c=round(method.c * _LAYER_COST_FACTOR, 3))


def without_layers(method: Plain) -> Plain:
    return replace(Plain(**method.plain_settings()), c=round(method.c / _LAYER_COST_FACTOR, 3))


def _blocks(dataset: Dataset) -> int:
    return math.ceil(len(dataset.labels.names) / LANES)


def _byte_count(dataset: Dataset) -> int:
    return int(dataset.texts.str.len_bytes().cast(int).sum())


def _is_small(dataset: Dataset) -> bool:
    return len(dataset) < FEW_DOCUMENTS and _byte_count(dataset) < _MAX_CHARACTER_BYTES
