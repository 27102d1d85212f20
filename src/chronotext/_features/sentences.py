"""Where sentences begin, which the tokeniser cannot tell once it has dropped punctuation."""

import numpy as np
import polars as pl

from chronotext._features.tokens import Tokens, tokenise
from chronotext._utils.arrays import Mask, to_indptr

_ABBREVIATION = r"\b(\p{Lu}|Mrs?|Ms|Dr|Prof|St|Inc|Corp|Co|Ltd|vs|e\.g|i\.e)\."
# A full stop ends a sentence only before a space; Chinese needs none.
_END = r"""\.["'”’)\]]*\s|[!?…。！？؟।\n]"""
_CUT = "\x1e"


def tokenise_sentences(texts: pl.Series) -> tuple[Tokens, Mask]:
    """The documents' tokens, and for each of their `ids` whether it opens a sentence.

    >>> tokens, opens = tokenise_sentences(pl.Series(["Mr. Li paid 2.50. Why?"]))
    >>> [word for word, first in zip(tokens.to_lists()[0], opens) if first]
    ['mr', 'why']
    """
    cut = texts.str.replace_all(_ABBREVIATION, "$1 ").str.replace_all(_END, _CUT)
    pieces = cut.str.split(_CUT)
    sentences = tokenise(pieces.explode(empty_as_null=False))
    opens = np.zeros(len(sentences.ids) + 1, np.bool_)
    opens[sentences.indptr] = True
    starts = sentences.indptr[to_indptr(pieces.list.len().to_numpy().astype(np.int64))]
    return Tokens(sentences.vocabulary, starts, sentences.ids), opens[:-1]
