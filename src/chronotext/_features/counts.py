"""How often each document holds each term. These kinds of term come from the token ids."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Bytes, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled

_WHOLE_DOCUMENT = 1 << 40
_MOST_REPEATS = 255
DAMPED = np.concatenate([[0], 1 + np.log(np.arange(1, _MOST_REPEATS + 1))]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TermCounts:
    """Document `i` holds the terms `ids[starts[i]:starts[i + 1]]`, each `repeats` times."""

    terms: StringArray
    indptr: Ints
    ids: Ints
    tf: Bytes
    # What each number of repeats is worth in a feature: 1 + ln tf, for ordinary terms.
    strengths: Floats = field(default_factory=lambda: DAMPED)

    def document_frequencies(self, rows: Ints) -> Ints:
        """For each term, how many of the documents `rows` hold it."""
        frequencies = np.zeros(len(self.terms), np.int32)
        _add_documents(self.indptr, self.ids, rows, frequencies)
        return frequencies


def count_words(tokens: Tokens, first: int = _WHOLE_DOCUMENT) -> TermCounts:
    """The tokens themselves, or only the `first` of each document."""
    each = np.arange(len(tokens.vocabulary) + 1)
    return _count(tokens, tokens.vocabulary, each, each[:-1].astype(np.int32), first)


def count_stems(tokens: Tokens, letters: int) -> TermCounts:
    """The first `letters` of each token: a stemmer for any language that inflects at the end."""
    words = tokens.vocabulary
    ends = np.empty_like(words.ends)
    _cut_short(words.pool, words.begins, words.ends, letters, ends)
    stems, ids = StringArray(words.pool, words.begins, ends).distinct()
    return _count(tokens, stems, np.arange(len(words) + 1), ids)


def count_characters(tokens: Tokens, shortest: int, longest: int) -> TermCounts:
    """Character n-grams within tokens. A space marks a token's beginning and its end."""
    words = tokens.vocabulary.packed(before=1, after=1)
    starts = np.zeros(len(words) + 1, np.int64)
    begins, ends = np.empty((2, len(words.pool) * (longest - shortest + 1)), np.int64)
    _cut_grams(words.pool, words.begins, words.ends, shortest, longest, starts, begins, ends)
    grams, ids = StringArray(words.pool, begins[: starts[-1]], ends[: starts[-1]]).distinct()
    return _count(tokens, grams, starts, ids)


def count_pairs(tokens: Tokens) -> TermCounts:
    """Each two neighbouring tokens."""
    starts = to_indptr(np.maximum(np.diff(tokens.indptr) - 1, 0))
    keys = np.empty(starts[-1], np.int64)
    _pair_keys(tokens.indptr, tokens.ids, keys)
    keys, ids = distinct_keys(keys)
    words = tokens.vocabulary
    pairs = words.take(keys >> 32).joined_with(words.take(keys & 0xFFFFFFFF))
    return count_words(Tokens(pairs, starts, ids))


def distinct_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Those of `keys`, which are used up, in order of first appearance; and each one's index."""
    ids = np.empty(len(keys), np.int32)
    slots = np.zeros(2 << (len(keys) * 5 // 8).bit_length(), np.int32)
    return keys[: _number_keys(keys, slots, ids)].copy(), ids


def _count(
    tokens: Tokens, terms: StringArray, part_starts: Ints, parts: Ints, first: int = _WHOLE_DOCUMENT
) -> TermCounts:
    """Count `terms`, where token `t` stands for `parts[part_starts[t]:part_starts[t + 1]]`."""
    one_each = len(parts) == len(tokens.vocabulary)
    room = len(tokens.ids) if one_each else int(np.diff(part_starts).take(tokens.ids).sum())
    starts = np.zeros(len(tokens) + 1, np.int64)
    ids, repeats = np.empty(room, np.int32), np.empty(room, np.uint8)
    places = np.full(len(terms), -1, np.int64)
    _tally(tokens.indptr, tokens.ids, first, part_starts, parts, places, starts, ids, repeats)
    return TermCounts(terms, starts, ids[: starts[-1]], repeats[: starts[-1]])


@compiled
def _tally(
    token_starts: Ints, tokens: Ints, first: int, part_starts: Ints, parts: Ints,
    places: Ints, starts: Ints, ids: Ints, repeats: Bytes,
) -> None:  # fmt: skip
    count = 0
    for row in range(len(token_starts) - 1):
        begin = token_starts[row]
        for position in range(begin, min(token_starts[row + 1], begin + first)):
            token = tokens[position]
            for part in range(part_starts[token], part_starts[token + 1]):
                term = parts[part]
                if places[term] < starts[row]:
                    places[term], ids[count], repeats[count] = count, term, 1
                    count += 1
                elif repeats[places[term]] < _MOST_REPEATS:
                    repeats[places[term]] += 1
        starts[row + 1] = count


@compiled
def _pair_keys(starts: Ints, tokens: Ints, keys: Ints) -> None:
    count = 0
    for row in range(len(starts) - 1):
        for position in range(starts[row] + 1, starts[row + 1]):
            keys[count] = np.int64(tokens[position - 1]) << 32 | tokens[position]
            count += 1


@compiled
def _number_keys(keys: Ints, slots: Ints, ids: Ints) -> int:
    mask, count = len(slots) - 1, 0
    for index in range(len(keys)):
        key = keys[index]
        slot = (key * 0x5851F42D4C957F2D >> 32) & mask
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not slots[slot]:
            keys[count] = key
            count += 1
            slots[slot] = count
        ids[index] = slots[slot] - 1
    return count


@compiled
def _next_character(pool: Bytes, position: int, end: int) -> int:
    position += 1
    while position < end and pool[position] & 0xC0 == 0x80:
        position += 1
    return position


@compiled
def _cut_short(pool: Bytes, begins: Ints, ends: Ints, letters: int, cuts: Ints) -> None:
    for word in range(len(begins)):
        position = begins[word]
        for _ in range(letters):
            if position < ends[word]:
                position = _next_character(pool, position, ends[word])
        cuts[word] = position


@compiled
def _cut_grams(
    pool: Bytes, word_begins: Ints, word_ends: Ints, shortest: int, longest: int,
    starts: Ints, begins: Ints, ends: Ints,
) -> None:  # fmt: skip
    count = 0
    for word in range(len(word_begins)):
        begin, end = word_begins[word], word_ends[word]
        while begin < end:
            position, length = begin, 0
            while position < end and length < longest:
                position, length = _next_character(pool, position, end), length + 1
                if length >= shortest:
                    begins[count], ends[count] = begin, position
                    count += 1
            begin = _next_character(pool, begin, end)
        starts[word + 1] = count


@compiled
def _add_documents(starts: Ints, ids: Ints, rows: Ints, frequencies: Ints) -> None:
    for row in rows:
        for position in range(starts[row], starts[row + 1]):
            frequencies[ids[position]] += 1


_REACH = 3


def count_skips(
    tokens: Tokens, paired: Mask | None = None, stops: Mask | None = None
) -> TermCounts:
    """Only `paired` tokens form pairs, though all count as skipped. No pair spans one of `stops`.

    >>> count_skips(Tokens.from_lists([list("abcde")])).terms.to_list()
    ['a_b', 'a_c', 'a_d', 'b_c', 'b_d', 'b_e', 'c_d', 'c_e', 'd_e']
    """
    paired = np.ones(len(tokens.ids), np.bool_) if paired is None else paired
    stops = np.zeros(len(tokens.ids), np.bool_) if stops is None else stops
    room = _REACH * int(paired.sum())
    starts = np.zeros(len(tokens) + 1, np.int64)
    ids, keys = np.empty(room, np.int32), np.empty(room, np.int64)
    slots = np.zeros(2 << (room // 2).bit_length(), np.int32)
    keys = keys[: _number(tokens.indptr, tokens.ids, paired, stops, slots, starts, ids, keys)]
    firsts = tokens.vocabulary.take(keys >> 32)
    terms = firsts.joined_with(tokens.vocabulary.take(keys & 0xFFFFFFFF))
    terms.pool[terms.begins + firsts.lengths] = ord("_")
    ids = ids[: starts[-1]]
    if ord("_") in tokens.vocabulary.pool:  # a_b with c is spelled like a with b_c
        terms, merged = terms.distinct()
        ids[:] = merged[ids]
    return count_words(Tokens(terms, starts, ids))


@compiled
def _number(
    token_starts: Ints, tokens: Ints, paired: Mask, stops: Mask, slots: Ints,
    starts: Ints, ids: Ints, keys: Ints,
) -> int:  # fmt: skip
    mask, count, done = len(slots) - 1, 0, 0
    for row in range(len(token_starts) - 1):
        end = token_starts[row + 1]
        for first in range(token_starts[row], end):
            for second in range(first + 1, min(first + _REACH + 1, end)):
                if stops[second] or not paired[first]:
                    break
                if not paired[second]:
                    continue
                key = np.int64(tokens[first]) << 32 | tokens[second]
                slot = (key * 0x5851F42D4C957F2D >> 32) & mask
                while slots[slot] and keys[slots[slot] - 1] != key:
                    slot = (slot + 1) & mask
                if not slots[slot]:
                    keys[count] = key
                    count += 1
                    slots[slot] = count
                ids[done] = slots[slot] - 1
                done += 1
        starts[row + 1] = done
    return count


def count_spans(texts: pl.Series, size: int) -> TermCounts:
    """From each character on, the whole characters that fit in `size` bytes, which is 4 to 7.

    >>> count_spans(pl.Series(["No,  好看!"]), 6).terms.to_list()
    ['no, ', 'o, 好', ', 好', ' 好', '好看', '看!', '!']
    """
    texts = texts.str.normalize("NFKC").str.to_lowercase()
    texts = texts.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
    column = StringArray.of_bytes(texts.cast(pl.Binary).to_list())
    starts = to_indptr(texts.str.len_chars().to_numpy().astype(np.int64))
    keys = np.empty(starts[-1], np.int64)
    _span_keys(column.pool, column.begins, column.ends, size, keys)
    keys, ids = distinct_keys(keys)
    begins = 8 * np.arange(len(keys))
    spans = StringArray(keys.astype("<i8").view(np.uint8), begins, begins + (keys >> 56))
    return count_words(Tokens(spans, starts, ids))


@compiled
def _span_keys(text: Bytes, begins: Ints, ends: Ints, size: int, keys: Ints) -> None:
    """A key holds the span's bytes, lowest first, and their number in its top byte."""
    count = 0
    for row in range(len(begins)):
        for begin in range(begins[row], ends[row]):
            if text[begin] & 0xC0 == 0x80:
                continue
            end = min(begin + size, ends[row])
            while end < ends[row] and text[end] & 0xC0 == 0x80:
                end -= 1
            key = (end - begin) << 56
            for offset in range(end - begin):
                key |= np.int64(text[begin + offset]) << 8 * offset
            keys[count] = key
            count += 1
