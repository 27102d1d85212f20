"""The preprocessing of D'hondt et al. (2014): cleaning, sentences, parts of speech and lemmas."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from chronotext._features.counts import TermCounts, count_skips, count_words
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Bytes, Ints, Mask, to_indptr
from chronotext._utils.errors import ChronotextError, require_extra
from chronotext._utils.parallel import chunks, parallel_map

# Unicode word boundaries would need a slower regex engine for every text that is not ASCII.
_BOUNDARY = r"(?-u:\b)"
_AND = r"\s*(?:,\s*(?:and|or)|[,;/–-]|and/or|and|or|to|through)\s*"


def _series(item: str) -> str:
    return f"{item}(?:{_AND}{item})*"


_NUMBER = rf"[0-9]+[a-z]?{_BOUNDARY}['′″\"]*"
_LETTER = r"(?:[a-z]|[ivx]{2,4})"
# "Figure of merit" stays: a reference needs its number.
_FIGURE = rf"(?:figs?\.?|figures?|drawings?)\s*{_series(_NUMBER)}"
_CLAIM = (
    rf"(?:(?:any\s+)?(?:one\s+)?of\s+)?(?:the\s+)?(?:(?:preceding|previous|foregoing)\s+claims?"
    rf"(?:\s+{_series(_NUMBER)})?|claims?\s+{_series(_NUMBER)})"
)
_REFERRING_PHRASE = (
    r"(?:(?:as\s+)?(?:claimed|defined|described|illustrated|recited|set\s+forth|shown)\s+in"
    r"|according\s+to|in\s+accordance\s+with|see|cf\.|in|of)\s+"
)
_REFERENCE_SIGN = rf"(?:[a-z]{{0,3}}{_NUMBER}|{_LETTER}{_BOUNDARY}['′]*)"

# Pattern and replacement, in order. Case is ignored.
_RULES = (
    (r"</?(?:sub|sup|b|i|u|o)>", ""),  # inside a word, as in CO<sub>2</sub>
    (r"<!--.*?-->|</?[a-z][\w:-]*(?:\s+[\w:-]+\s*=[^<>]*)?\s*/?>", " "),
    # A word that was broken over two lines is joined, but not "mono- or di-ester".
    (rf"- (and|or|to){_BOUNDARY}", " $1"),
    (r"(?-i)([a-z]{2})-\s+([a-z]{2})", "$1$2"),
    (rf"{_BOUNDARY}(?:{_REFERRING_PHRASE})?(?:{_FIGURE}|{_CLAIM})", " "),
    # Reference signs and list designators: (12), (3a, 3b), [0012], (iv), b), 1. and bullets.
    (rf"(^|\s)[(\[]\s*(?:{_series(_REFERENCE_SIGN)})?\s*[)\]]", "$1"),
    (rf"\({_series(_NUMBER)}\)", " "),
    (rf"(^|[.:;,\n]\s*|{_BOUNDARY}(?:and|or)\s+)(?:[0-9]{{1,2}}|{_LETTER})\)\s", "$1"),
    (r"(^|[:;\n])\s*(?:[0-9]{1,2}\.|[-*•·–])\s", "$1 "),
)


def clean(texts: pl.Series) -> pl.Series:
    """Remove markup, reference signs, and references to figures and claims.

    >>> clean(pl.Series(["A <b>pump</b> (12) as claimed in claim 1 has: a) a caf&eacute;"]))[0]
    'A pump has: a café'
    """
    cleaned = pl.lit(_repair_encoding(texts))
    for pattern, replacement in _RULES:
        cleaned = cleaned.str.replace_all(f"(?i){pattern}", replacement)
    return pl.select(cleaned.str.replace_all(r"\s{2,}", " ").str.strip_chars()).to_series()


def _repair_encoding(texts: pl.Series) -> pl.Series:
    """Repair wrongly decoded text, entities, ligatures and control characters."""
    from ftfy import fix_text

    rows = texts.str.contains(r"[^\x20-\x7e\n\t]|&#?\w+;").arg_true()
    repaired = [
        fix_text(text, unescape_html=True, normalization="NFKC").replace("\xad", "")
        for text in texts.gather(rows)
    ]
    return texts.clone().scatter(rows, pl.Series(repaired, dtype=pl.String))


# A full stop after these ends no sentence. Dotted forms such as "e.g." need no entry.
_ABBREVIATIONS = (
    "abs al appl approx aq atm av avg ca cf co col conc corp deg dept diam dr eq eqs equiv esp "
    "excl fig figs incl inc ltd max min mol mr mrs no nos pat pp prof pt pts publ ref refs resp "
    "sat sec ser sol sp spp sq st subsp temp univ var viz vol vs wt"
)
_TOKEN = "|".join(
    [
        r"(?:[A-Za-z]\.){2,}",
        rf"(?i-u:{_BOUNDARY}(?:{_ABBREVIATIONS.replace(' ', '|')})\.)",
        r"[0-9]+(?:[.,][0-9]+)+",
        r"\w+(?:'\w+)*",
        r"[^\s-]",  # The parts of a hyphenated word are neighbours.
    ]
)
_MAX_ABBREVIATION_LENGTH = 3


def split(texts: pl.Series) -> tuple[Tokens, Mask]:
    """Return the tokens with their case and punctuation, and whether each ends a sentence.

    >>> tokens, sentence_ends = split(pl.Series(["Use approx. 2.5 wt. E. coli. Stir."]))
    >>> tokens.to_lists(), sentence_ends.nonzero()[0].tolist()
    ([['Use', 'approx.', '2.5', 'wt.', 'E', '.', 'coli', '.', 'Stir', '.']], [7, 9])
    """
    lists = texts.str.extract_all(_TOKEN)
    flat = lists.filter(lists.list.len() > 0).explode().drop_nulls()
    words = flat.unique(maintain_order=True)
    ids = flat.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int32)
    indptr = to_indptr(lists.list.len().to_numpy().astype(np.int64))

    def per_token(per_word: pl.Series) -> Mask:
        return np.asarray(per_word.to_numpy()[ids], np.bool_)

    # An abbreviation that is not listed is short, and the sentence goes on in lower case.
    lower_case_follows = _next_token_is(per_token(words.str.contains(r"^\p{Ll}")), indptr)
    after_short_word = np.roll(per_token(words.str.len_chars() <= _MAX_ABBREVIATION_LENGTH), 1)
    is_full_stop = per_token(words == ".") & ~(after_short_word & lower_case_follows)
    sentence_ends = is_full_stop | per_token(words.is_in(["!", "?"]))
    return Tokens(StringArray.of(words), indptr, ids), sentence_ends


def _next_token_is(mask: Mask, indptr: Ints) -> Mask:
    """Return whether `mask` marks the token after each, within the same document."""
    shifted = np.roll(mask, -1)
    shifted[indptr[indptr > 0] - 1] = False
    return shifted


NOUN, VERB, ADJECTIVE, OTHER, SENTENCE_END = b"NVA-."


@dataclass(frozen=True, eq=False)
class TaggedTokens:
    """Lemmas with their parts of speech."""

    lemmas: Tokens
    tags: Bytes  # one for each token

    @classmethod
    def concatenate(cls, parts: Sequence["TaggedTokens"]) -> "TaggedTokens":
        lemmas = Tokens.concatenate([part.lemmas for part in parts])
        return cls(lemmas, np.concatenate([part.tags for part in parts]))

    @property
    def content(self) -> Mask:
        """Whether each token is a noun, a verb or an adjective, the only kinds that count."""
        return np.asarray((self.tags != OTHER) & (self.tags != SENTENCE_END))

    def count_lemmas(self) -> TermCounts:
        return count_words(self.lemmas.filter(self.content))

    def count_skipgrams(self) -> TermCounts:
        return count_skips(self.lemmas, self.content, self.tags == SENTENCE_END)


# From words to their lemmas and tags.
Tagger = Callable[[Tokens], tuple[Tokens, Bytes]]

_DOCUMENTS_PER_JOB = 2000
_PENN_TAGS = {"NN": NOUN, "VB": VERB, "MD": VERB, "JJ": ADJECTIVE}
_SPACY_TAGS = {"NOUN": NOUN, "PROPN": NOUN, "VERB": VERB, "AUX": VERB, "ADJ": ADJECTIVE}
_MAX_ACRONYM_LENGTH = 3
_LOADING = threading.Lock()


def tag(texts: pl.Series, pipeline: str = "") -> TaggedTokens:
    """Tag with TextBlob's PatternTagger and simplemma, or with this spaCy `pipeline`."""
    require_extra("patents", "Tagging patent text", "ftfy", "simplemma", "textblob")
    with _LOADING:
        tagger = _spacy_tagger(pipeline) if pipeline else _pattern_tagger()

    def tag_part(rows: slice) -> TaggedTokens:
        words, sentence_ends = split(clean(texts[rows]))
        lemmas, tags = tagger(words)
        tags[sentence_ends] = SENTENCE_END
        tags[_said_before_noun_phrase(words, tags)] = ADJECTIVE
        return TaggedTokens(lemmas, tags)

    return TaggedTokens.concatenate(
        parallel_map(tag_part, chunks(len(texts), _DOCUMENTS_PER_JOB), "Tagging")
    )


def _said_before_noun_phrase(words: Tokens, tags: Bytes) -> Mask:
    """Mark "said" where it means "the", as in "said compound" and "said rotating shaft"."""
    said = np.array([word.lower() == "said" for word in words.vocabulary.to_list()], np.bool_)
    is_content = (tags != OTHER) & (tags != SENTENCE_END)
    return np.asarray(said[words.ids] & _next_token_is(is_content, words.indptr))


@cache
def _pattern_tagger() -> Tagger:
    """Load the built-in tagger. It ignores context, so each distinct word is tagged once."""
    from simplemma import lemmatize
    from textblob.en import parser

    @lru_cache(1 << 18)
    def analyse(word: str) -> tuple[str, int]:
        lower = word.lower().removesuffix("'s")
        [(_, penn)] = parser.find_tags([lower])
        kind = _PENN_TAGS.get(penn[:2], OTHER) if any(map(str.isalpha, lower)) else OTHER
        is_acronym = word.isupper() and len(word) <= _MAX_ACRONYM_LENGTH  # LED is no form of "lead"
        if kind == OTHER or is_acronym:
            return lower, kind
        return lemmatize(lower, "en").lower(), kind

    def tagger(words: Tokens) -> tuple[Tokens, Bytes]:
        analyses = [analyse(word) for word in words.vocabulary.to_list()]
        lemmas = Tokens(StringArray.of(lemma for lemma, _ in analyses), words.indptr, words.ids)
        return lemmas, np.array([kind for _, kind in analyses], np.uint8)[words.ids]

    analyse("words")  # Both libraries load tables on first use, which is not thread-safe.
    return tagger


@cache
def _spacy_tagger(name: str) -> Tagger:
    try:
        import spacy
    except ImportError:
        raise ChronotextError(f'features: "{name}" needs spaCy. Run: pip install spacy') from None
    # The name may come from a model file, which must not be able to import an arbitrary package.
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
