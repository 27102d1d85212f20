"""Term frequencies: of words and their parts, bigrams, skip-grams and byte spans."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from chronotext._features.strings import RawStrings, StringArray
from chronotext._features.tokens import Folding, TokenArrays, Tokens, fold_case
from chronotext._utils.arrays import Bytes, CSRArrays, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map

# Chosen inside the training parts of the benchmark corpora. Saved models depend on this value.
PIECE_LENGTH = 4
_UNLIMITED = 1 << 40
_TEXTS_PER_JOB = 2048
_MAX_TF = 255  # A term frequency takes one byte.
_SUBLINEAR_TF = np.concatenate([[0], 1 + np.log(np.arange(1, _MAX_TF + 1))]).astype(np.float32)
_SPAN_HASH = 0x2545F4914F6CDD1D  # Saved models depend on this value.
_SKIP_WINDOW = 3  # 2-skip-2-grams pair a token with each of the next three.
_DIGIT = re.compile(r"\d")

_NORMALISED = (
    pl.first()
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_all(r"\s{2,}|[^\S ]", " ")
    .str.strip_chars()
    .cast(pl.Binary)
)


@dataclass(frozen=True, eq=False)
class TermCounts:
    """Document `i` holds the terms `ids[indptr[i]:indptr[i + 1]]`, each `tf` times."""

    terms: StringArray
    indptr: Ints
    ids: Ints
    tf: Bytes
    tf_values: Floats = field(default_factory=lambda: _SUBLINEAR_TF)  # each tf's feature value

    @property
    def arrays(self) -> CSRArrays:
        return self.indptr, self.ids, self.tf

    def document_frequencies(self, rows: Ints) -> Ints:
        """Return, for each term, how many of the documents `rows` hold it."""
        frequencies = np.zeros(len(self.terms), np.int32)
        _count_documents(self.indptr, self.ids, rows, frequencies)
        return frequencies


def count_words(tokens: Tokens, max_tokens: int = _UNLIMITED) -> TermCounts:
    """Count the tokens themselves, or only the first `max_tokens` of each document."""
    capacity = min(len(tokens.ids), max_tokens * len(tokens))
    indptr = np.zeros(len(tokens) + 1, np.int64)
    ids, tf = np.empty(capacity, np.int32), np.empty(capacity, np.uint8)
    in_row = np.zeros(len(tokens.vocabulary), np.uint8)
    _count_terms(tokens.arrays, max_tokens, in_row, (indptr, ids, tf))
    return TermCounts(tokens.vocabulary, indptr, ids[: indptr[-1]], tf[: indptr[-1]])


def count_parts(tokens: Tokens, expansions: Tokens) -> TermCounts:
    """Count terms, where row `t` of `expansions` lists the terms that token `t` stands for."""
    return count_words(tokens.expand(expansions))


def stems(words: StringArray, length: int) -> Tokens:
    """Return each word's first `length` characters: a stemmer for any language with suffixes."""
    ends = np.empty_like(words.ends)
    _truncate(words.arrays, length, ends)
    distinct, ids = StringArray(words.buffer, words.starts, ends).distinct()
    return Tokens(distinct, np.arange(len(words) + 1), ids)


def cut_into_pieces(words: StringArray) -> Tokens:
    """Return each word's pieces: runs of `PIECE_LENGTH` characters from the left, and the rest.

    >>> cut_into_pieces(StringArray.of(["vulnerable", "née"])).to_lists()
    [['vuln', 'erab', 'le'], ['née']]
    """
    indptr = np.zeros(len(words) + 1, np.int64)
    starts, ends = np.empty((2, int(words.lengths.sum()) // PIECE_LENGTH + len(words)), np.int64)
    _find_pieces(words.arrays, indptr, starts, ends)
    pieces, ids = StringArray(words.buffer, starts[: indptr[-1]], ends[: indptr[-1]]).distinct()
    return Tokens(pieces, indptr, ids)


def character_ngrams(words: StringArray, min_n: int, max_n: int) -> Tokens:
    """Return each word's character n-grams. A space marks the word's start and its end."""
    words = words.packed(padding=1)
    indptr = np.zeros(len(words) + 1, np.int64)
    starts, ends = np.empty((2, len(words.buffer) * (max_n - min_n + 1)), np.int64)
    _find_ngrams(words.arrays, min_n, max_n, indptr, starts, ends)
    ngrams, ids = StringArray(words.buffer, starts[: indptr[-1]], ends[: indptr[-1]]).distinct()
    return Tokens(ngrams, indptr, ids)


def hashed_ngrams(words: StringArray, min_n: int, max_n: int, bucket_count: int) -> Tokens:
    """Return the buckets that each word's character n-grams hash to, as strings of two bytes.

    A model must not reveal rare words or numbers. So an n-gram that holds the whole word is left
    out, and a word with a digit has no n-grams at all.

    >>> buckets = hashed_ngrams(StringArray.of(["a", "cat", "r2d2"]), 2, 4, 4096)
    >>> np.diff(buckets.indptr).tolist()
    [0, 6, 0]
    """
    ngrams = character_ngrams(words, min_n, max_n)
    texts, counts = ngrams.vocabulary, np.diff(ngrams.indptr)
    spaces = (texts.buffer[[texts.starts, texts.ends - 1]] == ord(" ")).sum(0)
    is_part = (texts.lengths - spaces)[ngrams.ids] < np.repeat(words.lengths, counts)
    has_digit = np.array([bool(_DIGIT.search(word)) for word in words.to_list()], np.bool_)
    kept = ngrams.filter(is_part & ~np.repeat(has_digit, counts))
    buckets, ids = np.unique(texts.hashes() % bucket_count, return_inverse=True)
    names = StringArray.from_lengths(buckets.astype("<u2").view(np.uint8), np.full(len(buckets), 2))
    return Tokens(names, kept.indptr, ids.astype(np.int32)[kept.ids])


def count_pairs(tokens: Tokens) -> TermCounts:
    return count_words(list_pairs(tokens))


def list_pairs(tokens: Tokens) -> Tokens:
    """Return the bigrams. Listing all their keys first is much faster than `count_skips` is."""
    indptr = to_indptr(np.maximum(np.diff(tokens.indptr) - 1, 0))
    keys = np.empty(indptr[-1], np.int64)
    _pair_keys(tokens.indptr, tokens.ids, keys)
    keys, ids = _distinct_keys(keys)
    return Tokens(_spell_pairs(tokens.vocabulary, keys, " "), indptr, ids)


def count_skips(
    tokens: Tokens, eligible: Mask | None = None, sentence_ends: Mask | None = None
) -> TermCounts:
    """Count 2-skip-2-grams: pairs of tokens with up to two others between them.

    Only `eligible` tokens form pairs, though all count as skipped. No pair spans a sentence's end.

    >>> count_skips(Tokens.from_lists([list("abcde")])).terms.to_list()
    ['a_b', 'a_c', 'a_d', 'b_c', 'b_d', 'b_e', 'c_d', 'c_e', 'd_e']
    """
    if eligible is None:
        eligible = np.ones(len(tokens.ids), np.bool_)
    if sentence_ends is None:
        sentence_ends = np.zeros(len(tokens.ids), np.bool_)
    capacity = _SKIP_WINDOW * int(eligible.sum())
    indptr = np.zeros(len(tokens) + 1, np.int64)
    ids, keys = np.empty(capacity, np.int32), np.empty(capacity, np.int64)
    table = np.zeros(2 << (capacity // 2).bit_length(), np.int32)
    key_count = _find_skipgrams(tokens.arrays, eligible, sentence_ends, table, (indptr, ids), keys)
    terms, ids = _spell_pairs(tokens.vocabulary, keys[:key_count], "_"), ids[: indptr[-1]]
    if ord("_") in tokens.vocabulary.buffer:  # Then (a_b, c) is spelled like (a, b_c).
        terms, new_ids = terms.distinct()
        ids[:] = new_ids[ids]
    return count_words(Tokens(terms, indptr, ids))


def normalise_for_spans(texts: pl.Series, folding: Folding = "full") -> StringArray:
    """Return the texts in NFKC and without case, with single spaces."""

    def normalise(rows: slice) -> list[bytes]:
        chunk = texts[rows]
        if folding == "full":
            folded = [text if text.isascii() else fold_case(text) for text in chunk.to_list()]
            chunk = pl.Series(folded, dtype=pl.String)
        return chunk.to_frame().select(_NORMALISED).to_series().to_list()

    parts = parallel_map(normalise, chunks(len(texts), _TEXTS_PER_JOB))
    return StringArray.of_bytes([text for part in parts for text in part])


def count_spans(texts: StringArray, size: int, one_in: int = 1) -> TermCounts:
    """Count spans: from each character on, as many characters as fit in `size` bytes (4 to 7).

    Spans cross words and punctuation. Bytes of UTF-8 suit any script: six bytes are six Latin
    letters, three Cyrillic ones, or two Chinese characters.

    `one_in`, a power of two, keeps only one in that many distinct spans, chosen by their hash.
    Neighbouring spans overlap, so the others would add little.

    >>> count_spans(normalise_for_spans(pl.Series(["No,  好看!"])), 6).terms.to_list()
    ['no, ', 'o, 好', ', 好', ' 好', '好看', '看!', '!']
    """
    indptr, keys = np.zeros(len(texts) + 1, np.int64), np.empty(len(texts.buffer), np.int64)
    _span_keys(texts.arrays, size, one_in, indptr, keys)
    distinct, ids = _distinct_keys(keys[: indptr[-1]])
    starts = 8 * np.arange(len(distinct))
    spans = StringArray(distinct.astype("<i8").view(np.uint8), starts, starts + (distinct >> 56))
    return count_words(Tokens(spans, indptr, ids))


def _spell_pairs(words: StringArray, keys: Ints, separator: str) -> StringArray:
    """Return the text of pairs whose keys hold one word's id in each half."""
    return words.take(keys >> 32).joined_with(words.take(keys & 0xFFFFFFFF), separator)


def _distinct_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return the distinct keys by first appearance, and each key's index. Overwrites `keys`."""
    ids = np.empty(len(keys), np.int32)
    table = np.zeros(2 << (len(keys) * 5 // 8).bit_length(), np.int32)
    return keys[: _factorise_keys(keys, table, ids)].copy(), ids


@compiled
def _count_terms(tokens: TokenArrays, max_tokens: int, in_row: Bytes, counts: CSRArrays) -> None:
    """Fill `counts`. `in_row` has each term's frequency in the current row."""
    token_indptr, token_ids = tokens
    indptr, ids, tf = counts
    count = 0
    for row in range(len(token_indptr) - 1):
        start = token_indptr[row]
        for token in token_ids[start : min(token_indptr[row + 1], start + max_tokens)]:
            frequency = in_row[np.uint32(token)]
            in_row[np.uint32(token)] = min(frequency + 1, _MAX_TF)
            # Always written and only sometimes kept: a branch would often be mispredicted.
            ids[np.uint64(count)] = token
            count += 0 if frequency else 1
        for entry in range(np.uint64(indptr[row]), np.uint64(count)):
            term = np.uint32(ids[entry])
            tf[entry], in_row[term] = in_row[term], 0
        indptr[row + 1] = count


@compiled
def _count_documents(indptr: Ints, ids: Ints, rows: Ints, frequencies: Ints) -> None:
    for row in rows:
        for position in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            frequencies[np.uint32(ids[position])] += 1


@compiled
def _factorise_keys(keys: Ints, table: Ints, ids: Ints) -> int:
    """Move the distinct keys to the front, and return their number. A slot holds an id plus one."""
    mask, count = len(table) - 1, 0
    for index in range(len(keys)):
        key = keys[index]
        slot = (key * 0x5851F42D4C957F2D >> 32) & mask
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not table[slot]:
            keys[count] = key
            count += 1
            table[slot] = count
        ids[index] = table[slot] - 1
    return count


@compiled
def _pair_keys(indptr: Ints, ids: Ints, keys: Ints) -> None:
    count = 0
    for row in range(len(indptr) - 1):
        for position in range(indptr[row] + 1, indptr[row + 1]):
            keys[count] = np.int64(ids[position - 1]) << 32 | ids[position]
            count += 1


@compiled
def _find_skipgrams(
    tokens: TokenArrays,
    eligible: Mask,
    sentence_ends: Mask,
    table: Ints,
    pairs: TokenArrays,
    keys: Ints,
) -> int:
    """Fill `pairs` and their distinct `keys`, and return the number of keys.

    Each key is looked up as it is made: a list of all keys would take 24 bytes for each token.
    """
    token_indptr, token_ids = tokens
    indptr, ids = pairs
    mask, key_count, entry_count = len(table) - 1, 0, 0
    for row in range(len(token_indptr) - 1):
        end = token_indptr[row + 1]
        for first in range(token_indptr[row], end):
            for second in range(first + 1, min(first + _SKIP_WINDOW + 1, end)):
                if sentence_ends[second] or not eligible[first]:
                    break
                if not eligible[second]:
                    continue
                key = np.int64(token_ids[first]) << 32 | token_ids[second]
                slot = (key * 0x5851F42D4C957F2D >> 32) & mask
                while table[slot] and keys[table[slot] - 1] != key:
                    slot = (slot + 1) & mask
                if not table[slot]:
                    keys[key_count] = key
                    key_count += 1
                    table[slot] = key_count
                ids[entry_count] = table[slot] - 1
                entry_count += 1
        indptr[row + 1] = entry_count
    return key_count


@compiled
def _span_keys(texts: RawStrings, size: int, one_in: int, indptr: Ints, keys: Ints) -> None:
    """Write a key for each span: its bytes, lowest first, with their number in the top byte."""
    text, starts, ends = texts
    count = 0
    for row in range(len(starts)):
        for start in range(starts[row], ends[row]):
            if _is_continuation(text[start]):
                continue
            end = min(start + size, ends[row])
            while end < ends[row] and _is_continuation(text[end]):
                end -= 1
            key = (end - start) << 56
            for offset in range(end - start):
                key |= np.int64(text[start + offset]) << 8 * offset
            # Always written and only sometimes kept: a branch would often be mispredicted.
            keys[count] = key
            count += 0 if (key * _SPAN_HASH >> 56) & (one_in - 1) else 1
        indptr[row + 1] = count


@compiled
def _is_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@compiled
def _next_character(text: Bytes, position: int, end: int) -> int:
    position += 1
    while position < end and _is_continuation(text[position]):
        position += 1
    return position


@compiled
def _truncate(words: RawStrings, length: int, new_ends: Ints) -> None:
    text, starts, ends = words
    for word in range(len(starts)):
        position = starts[word]
        for _ in range(length):
            if position < ends[word]:
                position = _next_character(text, position, ends[word])
        new_ends[word] = position


@compiled
def _find_pieces(words: RawStrings, indptr: Ints, starts: Ints, ends: Ints) -> None:
    text, word_starts, word_ends = words
    count = 0
    for word in range(len(word_starts)):
        position, end = word_starts[word], word_ends[word]
        while position < end:
            starts[count] = position
            for _ in range(PIECE_LENGTH):
                if position < end:
                    position = _next_character(text, position, end)
            ends[count] = position
            count += 1
        indptr[word + 1] = count


@compiled
def _find_ngrams(
    words: RawStrings, min_n: int, max_n: int, indptr: Ints, starts: Ints, ends: Ints
) -> None:
    text, word_starts, word_ends = words
    count = 0
    for word in range(len(word_starts)):
        start, end = word_starts[word], word_ends[word]
        while start < end:
            position, length = start, 0
            while position < end and length < max_n:
                position, length = _next_character(text, position, end), length + 1
                if length >= min_n:
                    starts[count], ends[count] = start, position
                    count += 1
            start = _next_character(text, start, end)
        indptr[word + 1] = count
