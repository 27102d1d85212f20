"""A linear model's scores for one text, in a fraction of the calls that suit a whole corpus."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from chronotext._base.arrays import Floats, Ints
from chronotext._base.matrix import Matrix
from chronotext._execution.compiled import compiled
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Scorer
from chronotext._text.blocks import parse_features
from chronotext._text.counts import DAMPED
from chronotext._text.strings import Strings
from chronotext._text.tokens import tokenise

# What the blocks of these names count. A model with any other block has no shortcut.
_OF_WORDS: dict[str, Callable[[list[str]], list[str]]] = {
    "words": lambda words: words,
    "pairs": lambda words: [*map(" ".join, pairwise(words))],
    "stems": lambda words: [word[:5] for word in words],
    "lead": lambda words: words[:12],
}
_SPAN_SIZES = {"bytes4": 4, "bytes6": 6}
_SPACES = re.compile(rb"\s+")


class Shortcut:
    def __init__(self, scorer: LinearScorer) -> None:
        self._space, self._weights = scorer.space, scorer.weights
        groups = parse_features(scorer.space.features)
        self._has_spans = any(block in _SPAN_SIZES for group in groups for block in group.blocks)
        self._group_ends = np.cumsum([len(group.blocks) for group in groups])
        weights = np.array([group.weight for group in groups])
        self._group_lengths = weights / np.linalg.norm(weights)

    @classmethod
    def of(cls, scorer: Scorer) -> "Shortcut | None":
        if type(scorer) is not LinearScorer:
            return None
        blocks = {vocabulary.block for vocabulary in scorer.space.vocabularies}
        return cls(scorer) if blocks <= {*_OF_WORDS, *_SPAN_SIZES} else None

    def covers(self, text: str) -> bool:
        return text.isascii() or not self._has_spans

    def scores(self, text: str) -> Floats:
        space, tokens = self._space, tokenise(pl.Series([text]))
        words = [*map(tokens.vocabulary.to_list().__getitem__, tokens.ids.tolist())]
        found = [each.terms.find(_terms(each.block, text, words)) for each in space.vocabularies]
        columns, sizes = np.concatenate(found), np.array([*map(len, found)])
        values, starts = np.empty(len(columns), np.float32), np.zeros(2, np.int64)
        layout = space.first_columns, self._group_ends, self._group_lengths
        known = _weigh(columns, sizes, *layout, DAMPED, space.term_weights, values, starts)
        scores = self._weights.scores(Matrix(starts, columns, values, space.width))
        return scores if known else scores * np.float32(np.nan)


def _terms(block: str, text: str, words: list[str]) -> Strings:
    if block in _OF_WORDS:
        return Strings.of(_OF_WORDS[block](words))
    pool = np.frombuffer(bytearray(_SPACES.sub(b" ", text.lower().encode()).strip()), np.uint8)
    begins = np.arange(len(pool))
    return Strings(pool, begins, np.minimum(begins + _SPAN_SIZES[block], len(pool)))


@compiled
def _weigh(
    columns: Ints, sizes: Ints, first_columns: Ints, group_ends: Ints, group_lengths: Floats,
    strengths: Floats, term_weights: Floats, values: Floats, starts: Ints,
) -> bool:  # fmt: skip
    """Turns each block's terms, as found or -1, into one row. Says if the first block knew any."""
    read = count = block = 0
    known = False
    for group in range(len(group_ends)):
        begin, squares = count, 0.0
        while block < group_ends[group]:
            end = read + sizes[block]
            columns[read:end].sort()
            while read < end:
                term, repeats = columns[read], 0
                while read < end and columns[read] == term:
                    read, repeats = read + 1, min(repeats + 1, len(strengths) - 1)
                if term >= 0:
                    columns[count] = first_columns[block] + term
                    values[count] = strengths[repeats] * term_weights[columns[count]]
                    squares += values[count] * values[count]
                    count, known = count + 1, known or block == 0
            block += 1
        for entry in range(begin, count):
            values[entry] *= group_lengths[group] / np.sqrt(squares) if squares else 0
    starts[1] = count
    return known
