"""Tokens for the tagger, punctuation included, and the places where sentences end."""

import numpy as np
import polars as pl

from chronotext._features.patent_cleaning import EDGE
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Mask, to_indptr

# Their full stop ends no sentence. Dotted forms such as "e.g." need no entry.
_ABBREVIATIONS = (
    "abs al appl approx aq atm av avg ca cf co col conc corp deg dept diam dr eq eqs equiv esp "
    "excl fig figs incl inc ltd max min mol mr mrs no nos pat pp prof pt pts publ ref refs resp "
    "sat sec ser sol sp spp sq st subsp temp univ var viz vol vs wt"
)
_TOKEN = "|".join(
    [
        r"(?:[A-Za-z]\.){2,}",
        rf"(?i-u:{EDGE}(?:{_ABBREVIATIONS.replace(' ', '|')})\.)",
        r"[0-9]+(?:[.,][0-9]+)+",
        r"\w+(?:'\w+)*",
        r"[^\s-]",  # The parts of a hyphenated word are neighbours.
    ]
)
_SHORT = 3


def split(texts: pl.Series) -> tuple[Tokens, Mask]:
    """The tokens in their own case, and for each whether it is the mark that ends a sentence.

    >>> tokens, stops = split(pl.Series(["Use approx. 2.5 wt. E. coli. Stir."]))
    >>> tokens.to_lists(), stops.nonzero()[0].tolist()
    ([['Use', 'approx.', '2.5', 'wt.', 'E', '.', 'coli', '.', 'Stir', '.']], [7, 9])
    """
    lists = texts.str.extract_all(_TOKEN)
    flat = lists.filter(lists.list.len() > 0).explode().drop_nulls()
    words = flat.unique(maintain_order=True)
    ids = flat.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int32)
    starts = to_indptr(lists.list.len().to_numpy().astype(np.int64))

    def each(kind: pl.Series) -> Mask:
        return np.asarray(kind.to_numpy()[ids], np.bool_)

    # An abbreviation that is not listed: short, and the sentence goes on in lower case.
    goes_on = np.roll(each(words.str.contains(r"^\p{Ll}")), -1)
    goes_on[starts[starts > 0] - 1] = False
    abbreviated = np.roll(each(words.str.len_chars() <= _SHORT), 1) & goes_on
    stops = each(words.is_in(["!", "?"])) | each(words == ".") & ~abbreviated
    return Tokens(StringArray.of(words), starts, ids), stops
