"""The kinds of feature, by name, and the notation that combines them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

from chronotext._features.counts import (
    TermCounts,
    count_characters,
    count_pairs,
    count_skips,
    count_spans,
    count_stems,
    count_words,
)
from chronotext._features.dataset import DocumentStore
from chronotext._utils.errors import ChronotextError

if TYPE_CHECKING:
    from chronotext._features.patents import Tagged


@dataclass(frozen=True)
class Block:
    count: Callable[[DocumentStore], TermCounts]
    # For terms that are parts of words: how one occurs in a word that has a space on either side.
    part_of_word: str = ""
    # Terms of several words are never kept from a single document, which they could spell out.
    single_words: bool = False
    # What it is counted from, which other blocks may share.
    source: Callable[[DocumentStore], object] = attrgetter("tokens")
    readable: bool = True  # spans of bytes and an encoder's dimensions mean nothing to a person


def _tagged_blocks(pipeline: str = "") -> dict[str, Block]:
    """The patent paper's terms, by the built-in tagger or by a spaCy `pipeline`."""

    def tagged(collection: DocumentStore) -> "Tagged":
        from chronotext._features.patents import tag

        return collection.cached(("tagged", pipeline), lambda: tag(collection.texts, pipeline))

    return {
        "lemmas": Block(lambda all_: tagged(all_).count_lemmas(), single_words=True, source=tagged),
        "skipgrams": Block(lambda all_: tagged(all_).count_skipgrams(), source=tagged),
    }


def _encoder_block(encoder: str) -> Block:
    def dimensions(collection: DocumentStore) -> TermCounts:
        from chronotext._features.encoder import count_dimensions

        return collection.cached(encoder, lambda: count_dimensions(collection.texts, encoder))

    return Block(dimensions, source=dimensions, readable=False)


class _Blocks(dict[str, Block]):
    """Also knows blocks by names such as `lemmas:en_core_web_sm` and `encoder:name@revision`."""

    def __missing__(self, name: str) -> Block:
        block, _, model = name.partition(":")
        if block == "encoder" and "@" in model:
            return _encoder_block(model)
        if not model.isidentifier():
            raise KeyError(name)
        return _tagged_blocks(model)[block]


BLOCKS = _Blocks(
    {
        "words": Block(lambda all_: count_words(all_.tokens), single_words=True),
        "pairs": Block(lambda all_: count_pairs(all_.tokens)),
        "stems": Block(lambda all_: count_stems(all_.tokens, 5), part_of_word=" {}"),
        "lead": Block(lambda all_: count_words(all_.tokens, first=12)),
        "chars": Block(lambda all_: count_characters(all_.tokens, 2, 5), part_of_word="{}"),
        "skips": Block(lambda all_: count_skips(all_.tokens)),
        "bytes4": Block(lambda all_: count_spans(all_.texts, 4), readable=False),
        "bytes6": Block(lambda all_: count_spans(all_.texts, 6), readable=False),
        **_tagged_blocks(),
    }
)


@dataclass(frozen=True)
class Group:
    """Blocks that are scaled together, to a length in proportion to `weight`."""

    blocks: tuple[str, ...]
    weight: float


def term_counts(collection: DocumentStore, block: str) -> TermCounts:
    return collection.cached(("counts", block), lambda: BLOCKS[block].count(collection))


def preprocess(collection: DocumentStore, features: str) -> None:
    """Tokenise, tag or encode on all threads, before jobs that need the result share them out."""
    for group in parse_features(features):
        for block in group.blocks:
            BLOCKS[block].source(collection)


def parse_features(features: str) -> list[Group]:
    """Commas part groups, `+` joins blocks in a group, and `*` gives a group's weight.

    >>> parse_features("words+pairs,lead*0.5")
    [Group(blocks=('words', 'pairs'), weight=1.0), Group(blocks=('lead',), weight=0.5)]
    """
    groups = []
    for part in features.split(","):
        names, _star, weight = part.partition("*")
        blocks = tuple(name.strip() for name in names.split("+"))
        try:
            group, _ = Group(blocks, float(weight or 1)), [BLOCKS[block] for block in blocks]
        except (ValueError, KeyError):
            group = Group(blocks, 0)
        if not 0 < group.weight < math.inf:
            raise ChronotextError(
                f'features: "{part}" is not understood. Combine {", ".join(BLOCKS)}, '
                'as in "words+pairs,lead*0.5".'
            )
        groups.append(group)
    return groups


def words_and_phrases(features: str) -> tuple[str, str]:
    """Words alone and with skip-grams: tagged if `features` are, and plain otherwise.

    >>> words_and_phrases("words+pairs"), words_and_phrases("skipgrams")
    (('words', 'words+skips'), ('lemmas', 'lemmas+skipgrams'))
    """
    for group in parse_features(features):
        for block, colon, pipeline in (name.partition(":") for name in group.blocks):
            if block in _tagged_blocks():
                words = f"lemmas{colon}{pipeline}"
                return words, f"{words}+skipgrams{colon}{pipeline}"
    return "words", "words+skips"
