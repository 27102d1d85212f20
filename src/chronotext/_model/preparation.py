"""Changes to a labelled corpus before it is used. A model remembers them."""

from dataclasses import dataclass

from chronotext._corpus.corpus import Corpus


@dataclass(frozen=True)
class Preparation:
    """Fields hold JSON values and have defaults, so that older model files still open."""

    def relabel(self, corpus: Corpus) -> Corpus:
        """The labels as the model knows them. Evaluation does this too."""
        return corpus

    def select(self, corpus: Corpus) -> Corpus:
        """The documents to train and experiment on. Prediction never drops one."""
        return corpus.usable(labels=True, dates=True)
