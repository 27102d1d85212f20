"""Terms as integer keys, computed alike from a vocabulary in NumPy and from a text in the graph.

A term is a sequence of tokens or of characters. The hash of each is the sum of a random number for
each of its bytes at its place. The term's key adds those hashes, each times the next power of two.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from chronotext._export.graph import Graph, Tensor
from chronotext._export.tokenizers import SPACE, punctuation_marks, unit_tokenizer
from chronotext._features.counts import PIECE_LENGTH
from chronotext._utils.arrays import Ints, to_indptr

_PLACES = 64
# With 48 bits, about one unknown term in 200 million matches one of a million known terms.
_RANDOM = np.random.RandomState(0).randint(1, 2**48, _PLACES * 256, np.int64)
_STARTS_CHARACTER = np.arange(256) >> 6 != 0b10  # for each byte of UTF-8


def _text(graph: Graph) -> Tensor:
    """Return the bytes of the text's units, with a space before each unit and one at the end."""
    return graph.input("units", unit_tokenizer())


def _units(graph: Graph) -> Tensor:
    text = graph.once(_text)
    return _hashes(text, text.equals(SPACE))


def _is_word(graph: Graph) -> Tensor:
    keys = Terms(_units).vocabulary_keys(punctuation_marks())
    return ~graph.once(_units).search(np.sort(keys))[1]


def _words(graph: Graph) -> Tensor:
    return graph.once(_units).op("Compress", graph.once(_is_word))


def _pieces(graph: Graph) -> Tensor:
    text = graph.once(_text)
    is_space, is_character = text.equals(SPACE), graph.constant(_STARTS_CHARACTER)[text]
    characters = is_character.run_numbers()
    in_unit = characters - characters.op("Compress", is_space)[is_space.run_numbers()]
    is_cut = is_character & (in_unit > 1) & (in_unit % PIECE_LENGTH).equals(1)
    # Each piece is hashed as if a space came before it.
    has_no_space = is_cut.op("Compress", is_space | is_cut).to_int()
    return _hashes(text, is_space | is_cut, has_no_space) + has_no_space * int(_RANDOM[SPACE])


def _characters(graph: Graph) -> Tensor:
    """Return the hashes of the words' characters, and of the spaces around the words."""
    text = graph.once(_text)
    text = text.op("Compress", graph.once(_is_word)[text.equals(SPACE).run_numbers()])
    return _hashes(text, graph.constant(_STARTS_CHARACTER)[text])


def _hashes(text: Tensor, is_start: Tensor, first_places: Tensor | int = 0) -> Tensor:
    """Return the hash of each run of bytes."""
    starts, runs = is_start.op("NonZero")[0], is_start.run_numbers()
    places = text.positions() - (starts - first_places)[runs]
    numbers = text.graph.once(_random_numbers)[places % _PLACES * 256 + text]
    return numbers.sum_by(runs, starts.op("Size"))


def _random_numbers(graph: Graph) -> Tensor:
    return graph.constant(_RANDOM)


class Terms(NamedTuple):
    """How the terms of a block are found in a text."""

    elements: Callable[[Graph], Tensor]  # gives the hashes of the text's tokens or characters
    lengths: Sequence[int] = (1,)
    first: int | None = None  # the number of elements that are read

    def vocabulary_keys(self, terms: list[str]) -> Ints:
        """Return the key of each term."""
        prefix = "" if self.elements is _characters else " "
        # Case folding leaves Cherokee in upper case, but the tokeniser knows only lower case.
        spelled = [(prefix + term).lower().encode() for term in terms]
        text = np.frombuffer(b"".join(spelled), np.uint8)
        is_start = text == SPACE if prefix else _STARTS_CHARACTER[text]
        starts = np.flatnonzero(is_start)
        places = np.arange(len(text)) - starts[is_start.cumsum() - 1]
        hashes = np.add.reduceat(_RANDOM[places % _PLACES * 256 + text], starts)
        bounds = np.searchsorted(starts, to_indptr(np.array([*map(len, spelled)], np.int64)))
        powers = np.arange(len(starts)) - np.repeat(bounds[:-1], np.diff(bounds))
        return np.add.reduceat(hashes << powers, bounds[:-1])

    def text_keys(self, graph: Graph) -> Tensor:
        """Return the key of each term of the text. The keys that reach its end match no term."""
        hashes = graph.once(self.elements)[: self.first]
        padded = hashes.op("Concat", np.ones(max(self.lengths), np.int64), axis=0)
        keys = [hashes]
        for place in range(1, max(self.lengths)):
            keys.append(keys[-1] + padded[place:][: hashes.op("Size")] * 2**place)
        return graph.op("Concat", *(keys[length - 1] for length in self.lengths), axis=0)


# The blocks of `_features.blocks` that can be exported.
BLOCK_TERMS = {
    "units": Terms(_words),
    "unit_pairs": Terms(_units, lengths=(2,)),
    "unit_chars": Terms(_characters, lengths=range(2, 6)),
    "pieces": Terms(_pieces),
    "piece_pairs": Terms(_pieces, lengths=(2,)),
    "first8": Terms(_pieces, first=8),
    "first40": Terms(_pieces, first=40),
}
