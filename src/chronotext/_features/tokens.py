"""The tokeniser: one compiled pass over the texts' bytes, which gives integer ids."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from chronotext._features.strings import RawStrings, StringArray
from chronotext._utils.arrays import Bytes, Ints, Mask, gather_rows, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import parallel_map

# How letter case is removed. Models in files of format 1 were trained on `str.lower`.
Folding = Literal["full", "lower"]
# How compiled code takes `Tokens`: their `indptr` and `ids`.
TokenArrays = tuple[Ints, Ints]

_BYTES_PER_JOB = 1 << 20
_ZERO_WIDTH_JOINER = 0x200D
_BLANK, _APOSTROPHE, _HASH, _HYPHEN, _NINE, _PLUS, _CAPITAL_A, _CAPITAL_Z = b" '#-9+AZ"
_LOWER_CASE_BIT = 0x20

# Each code point is classified when it is first met. Classifying them all would slow every start.
UNKNOWN, SPACE, LETTER, MARK, SYMBOL, FLAG, UNSPACED, PUNCTUATION = range(8)
_CLASSES = np.zeros(0x110000, np.uint8)

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u30a1-\u30fa"
# Thai, Lao, Tibetan, Myanmar, Khmer, Tai, Balinese, Javanese, Yi, and the Japanese repeat signs.
_OTHERS = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\ua980-\ua9df\ua000-\ua48f々ー"
_UNSPACED_LETTER = re.compile(f"[{_HAN}{_KANA}{_OTHERS}]")
_HAN_RUN = re.compile(f"[{_HAN}]+")
_ANY_KANA = re.compile(f"[{_KANA}]")
# Soft hyphens, direction marks and variation selectors affect only how a word is displayed.
INVISIBLE = re.compile("[\u00ad\u200e\u200f\u2060\ufe0e\ufe0f\ufeff]")

_ABBREVIATION = r"\b(\p{Lu}|Mrs?|Ms|Dr|Prof|St|Inc|Corp|Co|Ltd|vs|e\.g|i\.e)\."
# A full stop ends a sentence only before a space; Chinese needs none.
_SENTENCE_END = r"""\.["'”’)\]]*\s|[!?…。！？؟।\n]"""
_SENTENCE_SEPARATOR = "\x1e"


@dataclass(frozen=True, eq=False)
class Tokens:
    """Document `i` is the tokens `ids[indptr[i]:indptr[i + 1]]`, which index `vocabulary`."""

    vocabulary: StringArray
    indptr: Ints
    ids: Ints

    @classmethod
    def from_lists(cls, documents: list[list[str]]) -> "Tokens":
        vocabulary, ids = StringArray.of(word for words in documents for word in words).distinct()
        lengths = np.array([len(words) for words in documents], np.int64)
        return cls(vocabulary.packed(), to_indptr(lengths), ids)

    @classmethod
    def concatenate(cls, parts: Sequence["Tokens"]) -> "Tokens":
        """Join the documents of `parts`, with one id for each distinct token."""
        vocabularies = [part.vocabulary for part in parts]
        vocabulary, new_ids = StringArray.concatenate(vocabularies).distinct()
        offsets = to_indptr(np.array([len(each) for each in vocabularies]))[:-1]
        ids = [new_ids[offset:].take(part.ids) for offset, part in zip(offsets, parts, strict=True)]
        lengths = np.concatenate([np.diff(part.indptr) for part in parts])
        return cls(vocabulary.packed(), to_indptr(lengths), np.concatenate(ids))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> TokenArrays:
        return self.indptr, self.ids

    def take(self, rows: Ints) -> "Tokens":
        """Return these documents. The vocabulary stays whole, so it may have unused entries."""
        indptr, positions = gather_rows(self.indptr, rows)
        return Tokens(self.vocabulary, indptr, self.ids[positions])

    def expand(self, parts: "Tokens") -> "Tokens":
        """Replace each token `t` by row `t` of `parts`."""
        indptr = np.zeros_like(self.indptr)
        ids = np.empty(
            np.bincount(self.ids, minlength=len(parts)) @ np.diff(parts.indptr), np.int32
        )
        _expand(self.arrays, parts.arrays, (indptr, ids))
        return Tokens(parts.vocabulary, indptr, ids)

    def filter(self, mask: Mask) -> "Tokens":
        """Keep the tokens that `mask` marks. It has an entry for each of `ids`."""
        return Tokens(self.vocabulary, to_indptr(mask.view(np.int8))[self.indptr], self.ids[mask])

    def to_lists(self) -> list[list[str]]:
        words = np.array(self.vocabulary.to_list(), object)[self.ids].tolist()
        return [words[start:end] for start, end in pairwise(self.indptr.tolist())]


def tokenise(texts: pl.Series, folding: Folding = "full", as_units: bool = False) -> Tokens:
    """Split texts into tokens, numbered by first appearance on any number of threads.

    Units are tokens that a regular expression can find, so an exported model needs no segmenter.
    Each punctuation mark is a unit too, and so is each letter of a script without spaces.

    >>> tokenise(pl.Series(["Isn't C++ great? 👍🏽"])).to_lists()
    [["isn't", 'c++', 'great', '👍🏽']]
    >>> tokenise(pl.Series(["Great, 好看!"]), as_units=True).to_lists()
    [['great', ',', '好', '看', '!']]
    """
    if texts.estimated_size() < _BYTES_PER_JOB:
        return _tokenise_chunk(texts, folding, as_units)
    offsets = to_indptr(texts.str.len_bytes().to_numpy().astype(np.int64))[:-1]
    cuts = np.flatnonzero(np.diff(offsets // _BYTES_PER_JOB)) + 1
    chunks = [texts[start:end] for start, end in pairwise([0, *cuts.tolist(), len(texts)])]
    job = partial(_tokenise_chunk, folding=folding, as_units=as_units)
    return Tokens.concatenate(parallel_map(job, chunks, "Tokenising"))


def tokenise_sentences(texts: pl.Series, folding: Folding = "full") -> tuple[Tokens, Mask]:
    """Return the documents' tokens, and for each token whether it starts a sentence.

    >>> tokens, is_first = tokenise_sentences(pl.Series(["Mr. Li paid 2.50. Why?"]))
    >>> tokens.filter(is_first).to_lists()
    [['mr', 'why']]
    """
    marked = texts.str.replace_all(_ABBREVIATION, "$1 ")
    marked = marked.str.replace_all(_SENTENCE_END, _SENTENCE_SEPARATOR)
    sentence_lists = marked.str.split(_SENTENCE_SEPARATOR)
    sentences = tokenise(sentence_lists.explode(empty_as_null=False), folding)
    is_first = np.zeros(len(sentences.ids) + 1, np.bool_)
    is_first[sentences.indptr] = True
    first_sentences = to_indptr(sentence_lists.list.len().to_numpy().astype(np.int64))
    tokens = Tokens(sentences.vocabulary, sentences.indptr[first_sentences], sentences.ids)
    return tokens, is_first[:-1]


def fold_case(text: str) -> str:
    """Return the text in NFKC and without case. The four Turkish forms of i become one.

    >>> fold_case("İade YAZICI yazıcı Straße")
    'iade yazici yazici strasse'
    """
    folded = _nfkc(text).casefold()
    # Case folding separates some letters from their accents, so NFKC is applied again.
    return _nfkc(folded.replace("ı", "i").replace("i\u0307", "i"))


def _nfkc(text: str) -> str:
    """Return the NFKC form. NFKD and then NFC is faster, since NFC can often skip its work."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text))


def normalise(text: str, folding: Folding = "full", segment: bool = True) -> tuple[str, bool]:
    """Return the text in NFKC and without case, and whether its Chinese was cut into words."""
    text = fold_case(text) if folding == "full" else _nfkc(text).lower()
    text = INVISIBLE.sub("", text).replace("’", "'")
    if not segment or not _HAN_RUN.search(text) or _ANY_KANA.search(text):
        return text, False
    import rjieba

    return _HAN_RUN.sub(lambda run: f" {' '.join(rjieba.cut(run[0]))} ", text), True


def join_unspaced(pair: str) -> str:
    """Remove the space from a pair of units, if both are of a script without spaces.

    >>> join_unspaced("好 看"), join_unspaced("好 ok")
    ('好看', '好 ok')
    """
    units = pair.split(" ")
    return "".join(units) if all(map(_UNSPACED_LETTER.match, units)) else pair


def is_punctuation(units: StringArray) -> Mask:
    """Return whether each of the units that `tokenise` has found is a punctuation mark."""
    return _first_classes(units) == PUNCTUATION  # type: ignore[no-any-return]


def is_unspaced(units: StringArray) -> Mask:
    """Return whether each of the units begins with a letter of a script without spaces."""
    return _first_classes(units) == UNSPACED  # type: ignore[no-any-return]


def _first_classes(units: StringArray) -> Bytes:
    code_points = np.empty(len(units), np.int64)
    _first_code_points(units.arrays, code_points)
    _classify(np.unique(code_points[_CLASSES[code_points] == UNKNOWN]))
    return _CLASSES[code_points]


def _tokenise_chunk(texts: pl.Series, folding: Folding, as_units: bool) -> Tokens:
    encoded: list[bytes] = texts.cast(pl.Binary).to_list()
    segmented = np.zeros(len(encoded), np.bool_)
    for row, text in enumerate(encoded):
        if not text.isascii():
            normalised, segmented[row] = normalise(text.decode(), folding, not as_units)
            encoded[row] = normalised.encode()
    documents = StringArray.of_bytes(encoded)
    buffer = documents.buffer
    starts, ends = np.empty((2, len(buffer)), np.int64)
    if not _lower_ascii(buffer):
        unknown = starts  # Scratch space, until the tokens' starts are written.
        _classify(np.unique(unknown[: _find_unclassified(buffer, _CLASSES, unknown)]))
    indptr = np.zeros(len(documents) + 1, np.int64)
    _find_tokens(documents.arrays, segmented, as_units, _CLASSES, indptr, starts, ends)
    vocabulary, ids = StringArray(buffer, starts[: indptr[-1]], ends[: indptr[-1]]).distinct()
    return Tokens(vocabulary.packed(), indptr, ids)


def _classify(code_points: Ints) -> None:
    for code_point in code_points.tolist():
        _CLASSES[code_point] = character_class(chr(code_point))


def character_class(character: str) -> int:
    category = unicodedata.category(character)
    is_joiner = character in "\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    if category[0] == "M" or is_joiner or is_skin_tone:
        return MARK
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    if category[0] == "L" and _UNSPACED_LETTER.match(character):
        return UNSPACED
    if category[0] in "LN" or character == "_":
        return LETTER
    # Unassigned code points are mostly new emoji.
    if category in ("Sc", "So", "Cn", "Co") or (category == "Sm" and not character.isascii()):
        return SYMBOL
    return PUNCTUATION if category[0] in "PS" else SPACE


_classify(np.arange(128))


@compiled
def _expand(tokens: TokenArrays, parts: TokenArrays, expanded: TokenArrays) -> None:
    (indptr, ids), (part_indptr, part_ids), (new_indptr, new_ids) = tokens, parts, expanded
    count = 0
    for row in range(len(indptr) - 1):
        for token in ids[indptr[row] : indptr[row + 1]]:
            start, end = part_indptr[np.uint32(token)], part_indptr[np.uint32(token + 1)]
            for position in range(np.uint64(start), np.uint64(end)):
                new_ids[np.uint64(count)] = part_ids[position]
                count += 1
        new_indptr[row + 1] = count


@compiled
def _decode(text: Bytes, position: int) -> tuple[int, int]:
    """Return the code point at `position` of valid UTF-8, and the position after it."""
    lead = np.int64(text[position])
    if lead < 0x80:
        return lead, position + 1  # type: ignore[return-value]
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code_point = lead & (0x7F >> length)
    for offset in range(1, length):
        code_point = code_point << 6 | text[position + offset] & 0x3F
    return code_point, position + length  # type: ignore[return-value]


@compiled
def _first_code_points(strings: RawStrings, code_points: Ints) -> None:
    text, starts, _ = strings
    for index, start in enumerate(starts):
        code_points[index] = _decode(text, start)[0]


@compiled
def _lower_ascii(text: Bytes) -> bool:
    """Put the ASCII letters in lower case, in place. Return whether the text is all ASCII."""
    all_bits = 0
    for position in range(len(text)):
        byte = text[position]
        all_bits |= byte
        text[position] = byte | _LOWER_CASE_BIT if _CAPITAL_A <= byte <= _CAPITAL_Z else byte
    return all_bits < 0x80


@compiled
def _find_unclassified(text: Bytes, classes: Bytes, code_points: Ints) -> int:
    """Write the code points that have no class yet to `code_points`, and return their number."""
    position = count = 0
    while position < len(text):
        code_point, position = _decode(text, position)
        if classes[code_point] == UNKNOWN:
            code_points[count] = code_point
            count += 1
    return count


@compiled
def _grapheme_end(text: Bytes, position: int, end: int, classes: Bytes) -> int:
    """Return the end of one character with its marks, of a flag, or of a joined emoji."""
    first, position = _decode(text, position)
    previous = first
    in_flag = classes[first] == FLAG
    while position < end and text[position] >= 0x80:
        code_point, after = _decode(text, position)
        kind = classes[code_point]
        joined = previous == _ZERO_WIDTH_JOINER and kind == classes[first]
        if not (kind == MARK or joined or (in_flag and kind == FLAG)):
            break
        previous, position, in_flag = code_point, after, False
    return position


@compiled
def _word_end(text: Bytes, start: int, end: int, classes: Bytes, segmented: bool) -> int:
    position = start
    while position < end:
        byte = text[np.uint64(position)]
        if byte < 0x80 and classes[byte] == LETTER:  # the commonest case, without decoding
            position += 1
            continue
        if byte == _BLANK:
            break
        code_point, after = _decode(text, position)
        kind = classes[code_point]
        if kind == LETTER or kind == MARK or (segmented and _is_han(code_point, kind)):
            position = after
            continue
        letter_follows = after < end and classes[_decode(text, after)[0]] == LETTER
        is_code = letter_follows and text[after] <= _NINE < text[start]  # cve-2021-44228
        if (code_point == _APOSTROPHE and letter_follows) or (code_point == _HYPHEN and is_code):
            position = after
        elif code_point == _PLUS and after < end and text[after] == _PLUS:  # c++
            return after + 1
        elif code_point == _HASH and position == start + 1 and not letter_follows:  # c#
            return after
        else:
            break
    return position


@compiled
def _is_han(code_point: int, kind: int) -> bool:
    return kind == UNSPACED and code_point >= 0x3400 and not 0xA000 <= code_point < 0xF900


@compiled
def _find_tokens(
    texts: RawStrings,
    segmented: Mask,
    as_units: bool,
    classes: Bytes,
    indptr: Ints,
    starts: Ints,
    ends: Ints,
) -> None:
    """Write the tokens' bounds to `starts` and `ends`, and the documents' to `indptr`."""
    text, text_starts, text_ends = texts
    count = 0
    for row in range(len(text_starts)):
        position, end = text_starts[row], text_ends[row]
        while position < end:
            code_point, after = _decode(text, position)
            kind = classes[code_point]
            if kind == SPACE or kind == MARK or (kind == PUNCTUATION and not as_units):
                position = after
                continue
            if kind == PUNCTUATION:
                token_end = after
            elif kind == LETTER or (segmented[row] and _is_han(code_point, kind)):
                after = token_end = _word_end(text, position, end, classes, segmented[row])
            else:
                after = token_end = _grapheme_end(text, position, end, classes)
                # Scripts without spaces give overlapping pairs of characters.
                may_pair = kind == UNSPACED and after < end and not as_units
                if may_pair and classes[_decode(text, after)[0]] == UNSPACED:
                    token_end = _grapheme_end(text, after, end, classes)
            if count == 0 or token_end > ends[count - 1]:
                starts[count], ends[count] = position, token_end
                count += 1
            position = after
        indptr[row + 1] = count
