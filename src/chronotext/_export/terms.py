"""Terms as integer keys, computed alike from a vocabulary in NumPy and from a text in the graph.

A term is a sequence of tokens or of characters. The hash of each is the sum of a random number for
each of its bytes at its place. The term's key adds those hashes, each times the next power of two.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from chronotext._export.graph import Graph, Tensor
from chronotext._export.tokenizers import SPACE, piece_tokenizer, unit_tokenizer
from chronotext._utils.arrays import Ints, Mask, to_indptr

_PLACES = 64
# With 48 bits, one unknown term in 300 million matches one of a million known terms.
_RANDOM = np.random.RandomState(0).randint(1, 2**48, _PLACES * 256, np.int64)
_TOKENIZERS: dict[str, Callable[[], str]] = {"units": unit_tokenizer, "pieces": piece_tokenizer}


class Terms(NamedTuple):
    """How the terms of a block are found in a text."""

    source: str  # the graph's input
    lengths: Sequence[int] = (1,)
    of_characters: bool = False  # otherwise of tokens
    first: int | None = None  # the number of tokens that are read

    def vocabulary_keys(self, terms: list[str]) -> Ints:
        """Return the key of each term."""
        # Case folding leaves Cherokee in upper case, but the tokenisers know only lower case.
        spelled = [(term if self.of_characters else f" {term}").lower().encode() for term in terms]
        text = np.frombuffer(b"".join(spelled), np.uint8)
        is_start = self._starts[text]
        starts = np.flatnonzero(is_start)
        places = np.arange(len(text)) - starts[is_start.cumsum() - 1]
        hashes = np.add.reduceat(_RANDOM[places % _PLACES * 256 + text], starts)
        bounds = np.searchsorted(starts, to_indptr(np.array([*map(len, spelled)], np.int64)))
        powers = np.arange(len(starts)) - np.repeat(bounds[:-1], np.diff(bounds))
        return np.add.reduceat(hashes << powers, bounds[:-1])

    def text_keys(self, graph: Graph) -> Tensor:
        """Return the key of each term of the text. The last key is of no term, but of the end."""
        hashes = graph.once((self.source, self.of_characters), lambda: self._hashes(graph))
        hashes = hashes[: self.first]
        padded = hashes.op("Concat", np.ones(max(self.lengths), np.int64), axis=0)
        keys = [hashes]
        for place in range(1, max(self.lengths)):
            keys.append(keys[-1] + padded[place:][: hashes.op("Size")] * 2**place)
        return graph.op("Concat", *(keys[length - 1] for length in self.lengths), axis=0)

    def _hashes(self, graph: Graph) -> Tensor:
        text = graph.once(self.source, lambda: graph.input(self.source, _TOKENIZERS[self.source]()))
        is_start = graph.constant(self._starts)[text]
        starts, owners = is_start.op("NonZero")[0], is_start.to_int().op("CumSum", 0) - 1
        places = text.positions() - starts[owners]
        numbers = graph.once("random", lambda: graph.constant(_RANDOM))
        return numbers[places % _PLACES * 256 + text].sum_by(owners, starts.op("Size"))

    @property
    def _starts(self) -> Mask:
        """Whether each byte value starts a character, or a token."""
        values = np.arange(256)
        return np.asarray(values >> 6 != 0b10 if self.of_characters else values == SPACE)


# The blocks of `_features.blocks` that can be exported.
BLOCK_TERMS = {
    "units": Terms("units"),
    "unit_chars": Terms("units", range(2, 6), of_characters=True),
    "pieces": Terms("pieces"),
    "piece_pairs": Terms("pieces", (2,)),
    "first8": Terms("pieces", first=8),
    "first40": Terms("pieces", first=40),
}
