"""Changes to a labelled corpus before it is used. A model remembers them."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from chronotext._base.errors import ChronotextError, warn
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._corpus.places import counted, listed, quoted
from chronotext._text.tokens import tokenise

_SENTIMENTS = ("negative", "neutral", "positive")


@dataclass(frozen=True)
class Preparation:
    """Fields hold JSON values and have defaults, so that older model files still open."""

    stars: bool = False
    min_tokens: int = 0
    label_map: dict[str, str] = field(default_factory=dict)  # each straight to its last name
    retire: list[str] = field(default_factory=list)

    def changing(self, label_map: object, retire: object) -> "Preparation":
        """With a user's `--label-map` and `--retire`, whose labels may be of any type."""
        if not isinstance(label_map, Mapping | None):
            raise ChronotextError(f"label_map: {label_map!r:.40} is no map. Pass a dict.")
        steps = {tidy_label(old): tidy_label(new) for old, new in (label_map or {}).items()}
        if isinstance(retire, str) or not isinstance(retire, Iterable):
            retire = [] if retire is None else [retire]
        last_names = {old: _last_name(old, steps) for old in steps if steps[old] != old}
        return replace(self, label_map=last_names, retire=sorted({*map(tidy_label, retire)}))

    def followed_by(self, later: "Preparation") -> "Preparation":
        """With `later`'s changes to the labels too. A name that it gives out is in use again."""
        revived = set(later.since(self).label_map.values())
        onward = {old: later.label_map.get(new, new) for old, new in self.label_map.items()}
        label_map = {
            old: new for old, new in (onward | later.label_map).items() if old not in revived
        }
        retire = sorted(set(self.retire) - revived | set(later.retire))
        return replace(self, label_map=label_map, retire=retire)

    def since(self, earlier: "Preparation") -> "Preparation":
        """Only the changes to the labels that `earlier` does not make."""
        label_map = dict(sorted(self.label_map.items() - earlier.label_map.items()))
        return replace(self, label_map=label_map, retire=sorted({*self.retire} - {*earlier.retire}))

    def rename(self, label: str) -> str | None:
        """None if it is retired."""
        name = self.label_map.get(label, label)
        return None if label in self.retire or name in self.retire else name

    def warn_of_strangers(self, labels: Iterable[str]) -> None:
        """A slip in a label's spelling would otherwise change nothing, in silence."""
        known = {*labels, *self.label_map.values(), *(_SENTIMENTS if self.stars else ())}
        for flag, named in (("--label-map", self.label_map), ("--retire", self.retire)):
            if strangers := [name for name in named if name not in known]:
                warn(
                    f"{flag}: there is no label {listed(strangers, 5)} so far. Check the spelling."
                )

    def relabel(self, corpus: Corpus) -> Corpus:
        """The labels as the model knows them. Evaluation does this too."""
        if not (self.stars or self.label_map or self.retire):
            return corpus
        old = corpus.label_sets
        renamed = {
            name: self.rename(_sentiment(name, corpus.source) if self.stars else name)
            for name in old.names
        }
        lists = (filter(None, map(renamed.__getitem__, names)) for names in old.to_lists())
        labels = Labels.from_lists(lists, old.multi_label)
        if (emptied := (old.sizes > 0) & (labels.sizes == 0)).any():
            rows = f"{counted(emptied.sum(), 'row')} ({corpus.places.first_few(emptied)})"
            warn(f"{corpus.source}: only retired labels are in {rows}, so they count as none.")
        return replace(corpus, label_sets=labels, labelled=corpus.labelled & ~emptied)

    def select(self, corpus: Corpus) -> Corpus:
        """The documents to train and experiment on. Prediction never drops one."""
        corpus = corpus.usable(labels=True, dates=True)
        if not self.min_tokens:
            return corpus
        short = np.diff(tokenise(corpus.texts).starts) < self.min_tokens
        if short.all():
            raise ChronotextError(
                f"{corpus.source}: no document has {self.min_tokens} tokens. Lower --min-tokens."
            )
        if short.any():
            warn(
                f"{corpus.source}: left out {short.sum():,} with under {self.min_tokens} tokens "
                f"({corpus.places.first_few(short)})."
            )
        return corpus.take(~short)


def tidy_label(label: object) -> str:
    """As it would be read from a file."""
    return unicodedata.normalize("NFC", str(label).encode(errors="replace").decode()).strip()


def _last_name(label: str, steps: Mapping[str, str]) -> str:
    """
    >>> _last_name("a", {"a": "b", "b": "c", "c": "c"})
    'c'
    """
    name = label
    for _ in steps:
        name = steps.get(name, name)
    if not name or steps.get(name, name) != name:
        fault = "is renamed in a circle" if name else "gets an empty name"
        raise ChronotextError(f"--label-map: {quoted(label)} {fault}. Give it one final name.")
    return name


def _sentiment(label: str, source: str) -> str:
    try:
        stars = float(label)
    except ValueError:
        stars = math.nan
    if 0 <= stars <= 5:
        return _SENTIMENTS[1 + (stars > 3) - (stars < 3)]
    if label in _SENTIMENTS:
        return label
    raise ChronotextError(
        f'{source}: the label "{label}" is no rating from 0 to 5. Correct it, or drop --stars.'
    )
