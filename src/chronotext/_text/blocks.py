"""The kinds of feature, by name, and the notation that combines them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from chronotext._base.errors import ChronotextError
from chronotext._text.counts import Counts, count_characters, count_pairs, count_stems, count_words
from chronotext._text.documents import Collection


@dataclass(frozen=True)
class Block:
    count: Callable[[Collection], Counts]
    # For terms that are parts of words: how one occurs in a word that has a space on either side.
    part_of_word: str = ""
    # Terms of several words are never kept from a single document, which they could spell out.
    single_words: bool = False


BLOCKS = {
    "words": Block(lambda all_: count_words(all_.tokens), single_words=True),
    "pairs": Block(lambda all_: count_pairs(all_.tokens)),
    "stems": Block(lambda all_: count_stems(all_.tokens, 5), part_of_word=" {}"),
    "lead": Block(lambda all_: count_words(all_.tokens, first=12)),
    "chars": Block(lambda all_: count_characters(all_.tokens, 2, 5), part_of_word="{}"),
}


@dataclass(frozen=True)
class Group:
    """Blocks that are scaled together, to a length in proportion to `weight`."""

    blocks: tuple[str, ...]
    weight: float


def counts_of(collection: Collection, block: str) -> Counts:
    return collection.derived(("counts", block), lambda: BLOCKS[block].count(collection))


def parse_features(features: str) -> list[Group]:
    """Commas part groups, `+` joins blocks in a group, and `*` gives a group's weight.

    >>> parse_features("words+pairs,lead*0.5")
    [Group(blocks=('words', 'pairs'), weight=1.0), Group(blocks=('lead',), weight=0.5)]
    """
    groups = []
    for part in features.split(","):
        names, _, weight = part.partition("*")
        blocks = tuple(name.strip() for name in names.split("+"))
        try:
            group = Group(blocks, float(weight or 1))
        except ValueError:
            group = Group(blocks, 0)
        if not (BLOCKS.keys() >= set(blocks) and 0 < group.weight < math.inf):
            raise ChronotextError(
                f'features: "{part}" is not understood. Combine {", ".join(BLOCKS)}, '
                'as in "words+pairs,lead*0.5".'
            )
        groups.append(group)
    return groups
