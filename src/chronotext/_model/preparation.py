"""Changes to a labelled corpus before it is used. A model remembers them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.errors import ChronotextError, warn
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._text.tokens import tokenise

_SENTIMENTS = ("negative", "neutral", "positive")


@dataclass(frozen=True)
class Preparation:
    """Fields hold JSON values and have defaults, so that older model files still open."""

    stars: bool = False
    min_tokens: int = 0

    def relabel(self, corpus: Corpus) -> Corpus:
        """The labels as the model knows them. Evaluation does this too."""
        if not self.stars:
            return corpus
        labels = corpus.label_sets
        renamed = {name: _sentiment(name, corpus.source) for name in labels.names}
        lists = (map(renamed.__getitem__, names) for names in labels.to_lists())
        return replace(corpus, label_sets=Labels.from_lists(lists, labels.multi_label))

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
