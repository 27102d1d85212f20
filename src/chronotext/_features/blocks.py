"""The blocks of features by name, and the notation that combines them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from chronotext._features.counts import (
    TermCounts,
    character_ngrams,
    count_pairs,
    count_parts,
    count_skips,
    count_spans,
    count_words,
    cut_into_pieces,
    hashed_ngrams,
    normalise_for_spans,
    stems,
)
from chronotext._features.dataset import DocumentStore
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens, is_punctuation
from chronotext._utils.errors import ChronotextError
from chronotext._utils.parallel import parallel_map

if TYPE_CHECKING:
    from chronotext._features.patents import TaggedTokens

# Set by hand. A model file holds only the names of its blocks, so these must not change.
_STEM_LENGTH = 5
_LEAD_TOKENS = 12
_MIN_NGRAM, _MAX_NGRAM = 2, 5
# Each bucket holds over a hundred possible n-grams of Latin letters, so it reveals no word.
_MAX_HASHED_NGRAM, _BUCKETS = 4, 4096
# A block with this prefix uses lower case in place of full case folding.
_LOWER_CASE = "lower:"


@dataclass(frozen=True)
class Block:
    """One kind of term."""

    count: Callable[[Any], TermCounts]  # from the preprocessed texts
    preprocess: Callable[[DocumentStore], Any] = attrgetter("tokens")  # cached in the store
    # For terms that are parts of words: the function that lists the parts of each word.
    parts: Callable[[StringArray], Tokens] | None = None
    hashed: bool = False  # Hashed terms reveal no word, so even rare ones are kept.
    readable: bool = True  # Pieces, spans and an encoder's dimensions mean nothing to a person.
    piece_count: int = 0  # for terms that are made of neighbouring pieces: of how many


def _part_block(parts: Callable[[StringArray], Tokens], hashed: bool = False) -> Block:
    def count(tokens: Tokens) -> TermCounts:
        return count_parts(tokens, parts(tokens.vocabulary))

    return Block(count, parts=parts, hashed=hashed)


def _word_units(store: DocumentStore) -> Tokens:
    """Return the units that are not punctuation."""

    def drop_punctuation() -> Tokens:
        units = store.units
        return units.filter(~is_punctuation(units.vocabulary)[units.ids])

    return store.cached("word units", drop_punctuation)


def _piece_block(count: Callable[[Tokens], TermCounts], piece_count: int = 1) -> Block:
    def cut(store: DocumentStore) -> Tokens:
        units = store.units
        return store.cached("pieces", lambda: units.expand(cut_into_pieces(units.vocabulary)))

    return Block(count, cut, readable=False, piece_count=piece_count)


def _span_block(size: int, one_in: int = 1) -> Block:
    def normalise(store: DocumentStore) -> StringArray:
        return store.cached("span texts", lambda: normalise_for_spans(store.texts, store.folding))

    return Block(lambda texts: count_spans(texts, size, one_in), normalise, readable=False)


def _tagged_blocks(pipeline: str = "") -> dict[str, Block]:
    """Return the blocks of D'hondt et al. (2014), by the built-in tagger or a spaCy `pipeline`."""

    def tag(store: DocumentStore) -> "TaggedTokens":
        from chronotext._features import patents

        return store.cached(("tagged", pipeline), lambda: patents.tag(store.texts, pipeline))

    return {
        "lemmas": Block(lambda tagged: tagged.count_lemmas(), tag),
        "skipgrams": Block(lambda tagged: tagged.count_skipgrams(), tag),
    }


def _encoder_block(encoder: str) -> Block:
    def encode(store: DocumentStore) -> TermCounts:
        from chronotext._features.encoder import count_dimensions

        return store.cached(encoder, lambda: count_dimensions(store.texts, encoder))

    return Block(lambda counts: counts, encode, readable=False)


def _lower_case_block(block: Block) -> Block:
    return replace(block, preprocess=lambda store: block.preprocess(store.with_folding("lower")))


class _BlockRegistry(dict[str, Block]):
    """Also resolves `lower:words`, `lemmas:en_core_web_sm`, `encoder:name@revision` and such."""

    def __missing__(self, name: str) -> Block:
        if name.startswith(_LOWER_CASE):
            return _lower_case_block(self[name.removeprefix(_LOWER_CASE)])
        block, _, model = name.partition(":")
        if block == "encoder" and "@" in model:
            return _encoder_block(model)
        if not model.isidentifier():
            raise KeyError(name)
        return _tagged_blocks(model)[block]


_CHARS = _part_block(lambda words: character_ngrams(words, _MIN_NGRAM, _MAX_NGRAM))
BLOCKS = _BlockRegistry(
    units=Block(count_words, _word_units),
    unit_pairs=Block(count_pairs, attrgetter("units")),
    pieces=_piece_block(count_words),
    piece_pairs=_piece_block(count_pairs, piece_count=2),
    **{f"first{n}": _piece_block(partial(count_words, max_tokens=n)) for n in (8, 40)},
    unit_chars=replace(_CHARS, preprocess=_word_units),
    words=Block(count_words),
    pairs=Block(count_pairs),
    stems=_part_block(lambda words: stems(words, _STEM_LENGTH)),
    lead=Block(lambda tokens: count_words(tokens, max_tokens=_LEAD_TOKENS)),
    chars=_CHARS,
    hashed=_part_block(
        lambda words: hashed_ngrams(words, _MIN_NGRAM, _MAX_HASHED_NGRAM, _BUCKETS), hashed=True
    ),
    skips=Block(count_skips),
    bytes4=_span_block(4),
    bytes6=_span_block(6),
    **{f"bytes6/{one_in}": _span_block(6, one_in) for one_in in (2, 4)},
    **_tagged_blocks(),
)


@dataclass(frozen=True)
class BlockGroup:
    """Blocks that are normalised together, to a length in proportion to `weight`."""

    blocks: tuple[str, ...]
    weight: float


def term_counts(store: DocumentStore, block: str) -> TermCounts:
    """Return a block's term frequencies in every document of the store. They are counted once."""
    kind = BLOCKS[block]
    return store.cached(("counts", block), lambda: kind.count(kind.preprocess(store)))


def preprocess(store: DocumentStore, features: str) -> None:
    """Tokenise, tag or encode now, with all threads. A later job would have fewer threads."""
    for block in block_names(features):
        BLOCKS[block].preprocess(store)


def count_blocks(store: DocumentStore, features: str) -> None:
    """Count every block now, with all threads, so that later jobs need not wait for counts."""
    preprocess(store, features)
    # The larger blocks usually come last, and should start first.
    parallel_map(partial(term_counts, store), block_names(features)[::-1])


@lru_cache
def parse_features(features: str) -> tuple[BlockGroup, ...]:
    """Parse the notation: commas separate groups, `+` joins blocks, and `*` gives a weight.

    >>> [(group.blocks, group.weight) for group in parse_features("words+pairs,lead*0.5")]
    [(('words', 'pairs'), 1.0), (('lead',), 0.5)]
    """
    return tuple(_parse_group(group) for group in features.split(","))


def block_names(features: str) -> list[str]:
    """Return the blocks of every group, in the order of their columns."""
    return [block for group in parse_features(features) for block in group.blocks]


def in_lower_case(features: str) -> str:
    """Return the features as a model from a file of format 1 computes them.

    >>> in_lower_case("words+pairs,lead*0.5")
    'lower:words+lower:pairs,lower:lead*0.5'
    """
    return re.sub(r"(?:^|(?<=[+,]))\s*(?!encoder:)(?=[a-z])", _LOWER_CASE, features)


def words_and_phrases(features: str) -> tuple[str, str]:
    """Return features without and with skip-grams. Both use lemmas if `features` does.

    >>> words_and_phrases("words+pairs"), words_and_phrases("skipgrams")
    (('words', 'words+skips'), ('lemmas', 'lemmas+skipgrams'))
    """
    for name in block_names(features):
        block, colon, pipeline = name.partition(":")
        if block in _tagged_blocks():
            words = f"lemmas{colon}{pipeline}"
            return words, f"{words}+skipgrams{colon}{pipeline}"
    return "words", "words+skips"


def _parse_group(text: str) -> BlockGroup:
    names, _, weight = text.partition("*")
    blocks = tuple(name.strip() for name in names.split("+"))
    try:
        group = BlockGroup(blocks, float(weight or 1))
        is_valid = 0 < group.weight < math.inf and all(BLOCKS[block] for block in blocks)
    except (ValueError, KeyError):
        is_valid = False
    if not is_valid:
        raise ChronotextError(
            f'features: "{text}" is not understood. Combine {", ".join(BLOCKS)}, '
            'as in "words+pairs,lead*0.5".'
        )
    return group
