"""The tokeniser: one compiled pass over the texts' bytes, giving integer ids."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Bytes, Ints, Mask, gather_rows, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import parallel_map

_BYTES_PER_JOB = 1 << 20
_JOINER = 0x200D
_APOSTROPHE, _HASH, _HYPHEN, _NINE, _PLUS = b"'#-9+"


@dataclass(frozen=True, eq=False)
class Tokens:
    """Document `i` is the tokens `ids[starts[i]:starts[i + 1]]`, which index `vocabulary`."""

    vocabulary: StringArray
    indptr: Ints
    ids: Ints

    @classmethod
    def from_lists(cls, documents: list[list[str]]) -> "Tokens":
        vocabulary, ids = StringArray.of(word for words in documents for word in words).distinct()
        return cls(vocabulary.packed(), to_indptr(np.array([*map(len, documents)], np.int64)), ids)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def take(self, rows: Ints) -> "Tokens":
        """These documents. The vocabulary stays whole, so count `ids` to see what they hold."""
        starts, positions = gather_rows(self.indptr, rows)
        return Tokens(self.vocabulary, starts, self.ids[positions])

    def keep(self, wanted: Mask) -> "Tokens":
        """Only the tokens whose entry in the vocabulary is `wanted`."""
        kept = wanted[self.ids]
        return Tokens(self.vocabulary, to_indptr(kept.view(np.int8))[self.indptr], self.ids[kept])

    def to_lists(self) -> list[list[str]]:
        words = np.array(self.vocabulary.to_list(), object)[self.ids].tolist()
        return [words[start:end] for start, end in pairwise(self.indptr.tolist())]


def tokenise(texts: pl.Series) -> Tokens:
    """Ids follow first appearance, so they do not depend on the number of threads.

    >>> tokenise(pl.Series(["Isn't C++ great? 👍🏽"])).to_lists()
    [["isn't", 'c++', 'great', '👍🏽']]
    """
    if texts.estimated_size() < _BYTES_PER_JOB:
        return _tokenise_part(texts)
    places = to_indptr(texts.str.len_bytes().to_numpy().astype(np.int64))[:-1]
    cuts = np.flatnonzero(np.diff(places // _BYTES_PER_JOB)) + 1
    spans = pairwise([0, *cuts.tolist(), len(texts)])
    parts = parallel_map(_tokenise_part, [texts[start:end] for start, end in spans], "Tokenising")
    vocabulary, merged = StringArray.concatenate([part.vocabulary for part in parts]).distinct()
    first_ids = to_indptr(np.array([len(part.vocabulary) for part in parts]))
    ids = [merged[first:].take(part.ids) for first, part in zip(first_ids, parts, strict=False)]
    lengths = np.concatenate([np.diff(part.indptr) for part in parts])
    return Tokens(vocabulary.packed(), to_indptr(lengths), np.concatenate(ids))


def _tokenise_part(texts: pl.Series) -> Tokens:
    encoded: list[bytes] = texts.cast(pl.Binary).to_list()
    segmented = np.zeros(len(encoded), np.bool_)
    for row, text in enumerate(encoded):
        if not text.isascii():
            prepared, segmented[row] = normalise(text.decode())
            encoded[row] = prepared.encode()
    column = StringArray.of_bytes(encoded)
    begins, ends = np.empty((2, len(column.pool)), np.int64)
    classify(np.unique(begins[: _survey(column.pool, KINDS, begins)]))
    starts = np.zeros(len(column) + 1, np.int64)
    _split(column.pool, column.begins, column.ends, segmented, KINDS, starts, begins, ends)
    vocabulary, ids = StringArray(column.pool, begins[: starts[-1]], ends[: starts[-1]]).distinct()
    return Tokens(vocabulary.packed(), starts, ids)


@compiled
def _decode(text: Bytes, position: int) -> tuple[int, int]:
    """The code point at `position` of valid UTF-8, and the position after it."""
    lead = np.int64(text[position])
    if lead < 0x80:
        return lead, position + 1  # type: ignore[return-value]
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code_point = lead & (0x7F >> length)
    for offset in range(1, length):
        code_point = code_point << 6 | text[position + offset] & 0x3F
    return code_point, position + length  # type: ignore[return-value]


@compiled
def _survey(text: Bytes, kinds: Bytes, unclassed: Ints) -> int:
    """Put ASCII in lower case, and list the code points that have no kind yet."""
    all_bits = 0
    for position in range(len(text)):
        all_bits |= text[position]
        text[position] |= 32 * ((text[position] >= 65) & (text[position] <= 90))
    position = count = 0
    while all_bits >= 0x80 and position < len(text):
        code_point, position = _decode(text, position)
        if not kinds[code_point]:
            unclassed[count] = code_point
            count += 1
    return count


@compiled
def _cluster_end(text: Bytes, position: int, end: int, kinds: Bytes) -> int:
    """The end of one character with its marks; of a flag's pair; or of a joined emoji."""
    first, position = _decode(text, position)
    previous = first
    pairing = kinds[first] == FLAG
    while position < end and text[position] >= 0x80:
        code_point, after = _decode(text, position)
        kind = kinds[code_point]
        joined = previous == _JOINER and kind == kinds[first]
        if not (kind == MARK or joined or (pairing and kind == FLAG)):
            break
        previous, position, pairing = code_point, after, False
    return position


@compiled
def _word_end(text: Bytes, begin: int, end: int, kinds: Bytes, segmented: bool) -> int:
    position = begin
    while position < end:
        code_point, after = _decode(text, position)
        kind = kinds[code_point]
        if kind == LETTER or kind == MARK or (segmented and _is_han(code_point, kind)):
            position = after
            continue
        letter_follows = after < end and kinds[_decode(text, after)[0]] == LETTER
        numbered = letter_follows and text[after] <= _NINE < text[begin]  # cve-2021-44228
        if (code_point == _APOSTROPHE and letter_follows) or (code_point == _HYPHEN and numbered):
            position = after
        elif code_point == _PLUS and after < end and text[after] == _PLUS:  # c++
            return after + 1
        elif code_point == _HASH and position == begin + 1 and not letter_follows:  # c#
            return after
        else:
            break
    return position


@compiled
def _is_han(code_point: int, kind: int) -> bool:
    return kind == UNSPACED and code_point >= 0x3400 and not 0xA000 <= code_point < 0xF900


@compiled
def _split(
    text: Bytes, text_begins: Ints, text_ends: Ints, segmented: Mask, kinds: Bytes,
    starts: Ints, begins: Ints, ends: Ints,
) -> None:  # fmt: skip
    count = 0
    for row in range(len(text_begins)):
        position, end = text_begins[row], text_ends[row]
        while position < end:
            code_point, after = _decode(text, position)
            kind = kinds[code_point]
            if kind == SPACE or kind == MARK:
                position = after
                continue
            if kind == LETTER or (segmented[row] and _is_han(code_point, kind)):
                after = token_end = _word_end(text, position, end, kinds, segmented[row])
            else:
                after = token_end = _cluster_end(text, position, end, kinds)
                # Scripts without spaces give overlapping pairs of characters.
                if kind == UNSPACED and after < end and kinds[_decode(text, after)[0]] == UNSPACED:
                    token_end = _cluster_end(text, after, end, kinds)
            if count == 0 or token_end > ends[count - 1]:
                begins[count], ends[count] = position, token_end
                count += 1
            position = after
        starts[row + 1] = count


# KINDS is filled in as characters are met: classing all of Unicode would slow every start.
UNCLASSED, SPACE, LETTER, MARK, SYMBOL, FLAG, UNSPACED = range(7)
KINDS = np.zeros(0x110000, np.uint8)

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u30a1-\u30fa"
# Thai, Lao, Tibetan, Myanmar, Khmer, Tai, Balinese, Javanese, Yi, and the Japanese repeat signs.
_OTHERS = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\ua980-\ua9df\ua000-\ua48f々ー"
_UNSPACED = re.compile(f"[{_HAN}{_KANA}{_OTHERS}]")
_HAN_RUN = re.compile(f"[{_HAN}]+")
_ANY_KANA = re.compile(f"[{_KANA}]")
# Soft hyphens, direction marks and variation selectors change how a word looks, not what it is.
_INVISIBLE = re.compile("[\u00ad\u200e\u200f\u2060\ufe0e\ufe0f\ufeff]")


def normalise(text: str) -> tuple[str, bool]:
    """`text` normalised and in lower case, and whether its Chinese has been cut into words."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).lower()).replace("’", "'")
    if not _HAN_RUN.search(text) or _ANY_KANA.search(text):
        return text, False
    import rjieba

    return _HAN_RUN.sub(lambda run: f" {' '.join(rjieba.cut(run[0]))} ", text), True


def classify(code_points: Ints) -> None:
    for code_point in code_points.tolist():
        KINDS[code_point] = _kind(chr(code_point))


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    joins = character in "\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"
    if category[0] == "M" or joins or "\U0001f3fb" <= character <= "\U0001f3ff":  # skin tones
        return MARK
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    if category[0] in "LN" or character == "_":
        return UNSPACED if category[0] == "L" and _UNSPACED.match(character) else LETTER
    # Punctuation made no corpus more accurate. Unassigned code points are mostly new emoji.
    is_symbol = category in ("Sc", "So", "Cn", "Co") or (category == "Sm" and character > "~")
    return SYMBOL if is_symbol else SPACE


_ABBREVIATION = r"\b(\p{Lu}|Mrs?|Ms|Dr|Prof|St|Inc|Corp|Co|Ltd|vs|e\.g|i\.e)\."
# A full stop ends a sentence only before a space; Chinese needs none.
_END = r"""\.["'”’)\]]*\s|[!?…。！？؟।\n]"""
_CUT = "\x1e"


def tokenise_sentences(texts: pl.Series) -> tuple[Tokens, Mask]:
    """The documents' tokens, and for each of their `ids` whether it opens a sentence.

    >>> tokens, opens = tokenise_sentences(pl.Series(["Mr. Li paid 2.50. Why?"]))
    >>> [word for word, first in zip(tokens.to_lists()[0], opens) if first]
    ['mr', 'why']
    """
    cut = texts.str.replace_all(_ABBREVIATION, "$1 ").str.replace_all(_END, _CUT)
    pieces = cut.str.split(_CUT)
    sentences = tokenise(pieces.explode(empty_as_null=False))
    opens = np.zeros(len(sentences.ids) + 1, np.bool_)
    opens[sentences.indptr] = True
    starts = sentences.indptr[to_indptr(pieces.list.len().to_numpy().astype(np.int64))]
    return Tokens(sentences.vocabulary, starts, sentences.ids), opens[:-1]


classify(np.arange(128))
