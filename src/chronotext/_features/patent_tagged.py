"""Lemmas with their parts of speech, and the terms that come of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._features.counts import TermCounts, count_words
from chronotext._features.skips import count_skips
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Bytes, Mask, to_indptr

NOUN, VERB, ADJECTIVE, OTHER, STOP = b"NVA-."


@dataclass(frozen=True, eq=False)
class Tagged:
    lemmas: Tokens
    tags: Bytes  # one for each token; STOP ends a sentence

    @classmethod
    def concatenate(cls, parts: Sequence["Tagged"]) -> "Tagged":
        """A lemma that several words or parts share gets one id."""
        lemmas = [part.lemmas for part in parts]
        vocabulary, merged = StringArray.concatenate(
            [each.vocabulary for each in lemmas]
        ).distinct()
        firsts = to_indptr(np.array([len(each.vocabulary) for each in lemmas]))
        ids = [merged[first:][each.ids] for first, each in zip(firsts, lemmas, strict=False)]
        starts = to_indptr(np.concatenate([np.diff(each.indptr) for each in lemmas]))
        tokens = Tokens(vocabulary.packed(), starts, np.concatenate(ids))
        return cls(tokens, np.concatenate([part.tags for part in parts]))

    @property
    def content(self) -> Mask:
        """The paper's filter: nouns, verbs and adjectives."""
        return np.asarray((self.tags != OTHER) & (self.tags != STOP))

    def count_lemmas(self) -> TermCounts:
        lemmas, kept = self.lemmas, self.content
        starts = to_indptr(kept.view(np.int8))[lemmas.indptr]
        return count_words(Tokens(lemmas.vocabulary, starts, lemmas.ids[kept]))

    def count_skipgrams(self) -> TermCounts:
        return count_skips(self.lemmas, self.content, self.tags == STOP)
