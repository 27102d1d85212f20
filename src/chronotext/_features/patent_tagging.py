"""Raw patent text to tagged lemmas, a share of the documents on each core."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from chronotext._features.patent_cleaning import clean
from chronotext._features.patent_sentences import split
from chronotext._features.patent_tagged import ADJECTIVE, NOUN, OTHER, STOP, VERB, Tagged
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Bytes, Mask
from chronotext._utils.errors import ChronotextError, require_extra
from chronotext._utils.parallel import chunks, parallel_map

# From words to their lemmas and tags.
Tagger = Callable[[Tokens], tuple[Tokens, Bytes]]

_DOCUMENTS_PER_JOB = 2000
_PENN_TAGS = {"NN": NOUN, "VB": VERB, "MD": VERB, "JJ": ADJECTIVE}
_SPACY_TAGS = {"NOUN": NOUN, "PROPN": NOUN, "VERB": VERB, "AUX": VERB, "ADJ": ADJECTIVE}
_LONGEST_ACRONYM = 3
_loading = threading.Lock()


def tag(texts: pl.Series, pipeline: str = "") -> Tagged:
    """With TextBlob's PatternTagger and simplemma, or with the spaCy `pipeline` of that name."""
    require_extra("patents", "Tagging patent text", "ftfy", "simplemma", "textblob")
    with _loading:
        tagger = _spacy_tagger(pipeline) if pipeline else _pattern_tagger()

    def tag_part(rows: slice) -> Tagged:
        words, stops = split(clean(texts[rows]))
        lemmas, tags = tagger(words)
        tags[stops] = STOP
        tags[_said_before_noun_phrase(words, tags)] = ADJECTIVE
        return Tagged(lemmas, tags)

    return Tagged.concatenate(
        parallel_map(tag_part, chunks(len(texts), _DOCUMENTS_PER_JOB), "Tagging")
    )


def _said_before_noun_phrase(words: Tokens, tags: Bytes) -> Mask:
    """Patents write "said compound" and "said rotating shaft" for "the"."""
    said = np.array([word.lower() == "said" for word in words.vocabulary.to_list()], np.bool_)
    opens_phrase = np.roll((tags != OTHER) & (tags != STOP), -1)
    opens_phrase[words.indptr[words.indptr > 0] - 1] = False
    return np.asarray(said[words.ids] & opens_phrase)


@cache
def _pattern_tagger() -> Tagger:
    """It goes by a word's spelling alone, so each distinct word is tagged once."""
    from simplemma import lemmatize
    from textblob.en import parser

    @lru_cache(1 << 18)
    def analyse(word: str) -> tuple[str, int]:
        lower = word.lower().removesuffix("'s")
        [(_, penn)] = parser.find_tags([lower])
        kind = _PENN_TAGS.get(penn[:2], OTHER) if any(map(str.isalpha, lower)) else OTHER
        is_acronym = word.isupper() and len(word) <= _LONGEST_ACRONYM  # LED is no form of "lead"
        return lower if kind == OTHER or is_acronym else lemmatize(lower, "en").lower(), kind

    def tagger(words: Tokens) -> tuple[Tokens, Bytes]:
        found = [analyse(word) for word in words.vocabulary.to_list()]
        lemmas = Tokens(StringArray.of(lemma for lemma, _ in found), words.indptr, words.ids)
        return lemmas, np.array([kind for _, kind in found], np.uint8)[words.ids]

    analyse("words")  # Both libraries load their tables on first use, which threads must not share.
    return tagger


@cache
def _spacy_tagger(name: str) -> Tagger:
    try:
        import spacy
    except ImportError:
        raise ChronotextError(f'features: "{name}" needs spaCy. Run: pip install spacy') from None
    # A model file holds this name too, and must not get any other package imported by it.
    if name not in spacy.util.get_installed_models():
        raise ChronotextError(
            f'features: the spaCy pipeline "{name}" is not installed. '
            f"Run: python -m spacy download {name}"
        )
    return partial(_tag_with_spacy, spacy.load(name, exclude=["parser", "ner", "senter"]))


def _tag_with_spacy(pipeline: Any, words: Tokens) -> tuple[Tokens, Bytes]:
    from spacy.tokens import Doc

    lemmas, tags = [], bytearray()
    for document in pipeline.pipe(Doc(pipeline.vocab, each) for each in words.to_lists()):
        lemmas.append([(token.lemma_ or token.text).lower() for token in document])
        tags.extend(_SPACY_TAGS.get(token.pos_, OTHER) for token in document)
    return Tokens.from_lists(lemmas), np.frombuffer(tags, np.uint8)
