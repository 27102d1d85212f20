"""Lemmas with their parts of speech, and the terms that come of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Bytes, Flags, starts_of
from chronotext._text.counts import Counts, count_words
from chronotext._text.skips import count_skips
from chronotext._text.strings import Strings
from chronotext._text.tokens import Tokens

NOUN, VERB, ADJECTIVE, OTHER, STOP = b"NVA-."


@dataclass(frozen=True, eq=False)
class Tagged:
    lemmas: Tokens
    tags: Bytes  # one for each token; STOP ends a sentence

    @classmethod
    def concatenate(cls, parts: Sequence["Tagged"]) -> "Tagged":
        """A lemma that several words or parts share gets one id."""
        lemmas = [part.lemmas for part in parts]
        vocabulary, merged = Strings.concatenate([each.vocabulary for each in lemmas]).distinct()
        firsts = starts_of(np.array([len(each.vocabulary) for each in lemmas]))
        ids = [merged[first:][each.ids] for first, each in zip(firsts, lemmas, strict=False)]
        starts = starts_of(np.concatenate([np.diff(each.starts) for each in lemmas]))
        tokens = Tokens(vocabulary.packed(), starts, np.concatenate(ids))
        return cls(tokens, np.concatenate([part.tags for part in parts]))

    @property
    def content(self) -> Flags:
        """The paper's filter: nouns, verbs and adjectives."""
        return np.asarray((self.tags != OTHER) & (self.tags != STOP))

    def count_lemmas(self) -> Counts:
        lemmas, kept = self.lemmas, self.content
        starts = starts_of(kept.view(np.int8))[lemmas.starts]
        return count_words(Tokens(lemmas.vocabulary, starts, lemmas.ids[kept]))

    def count_skipgrams(self) -> Counts:
        return count_skips(self.lemmas, self.content, self.tags == STOP)
