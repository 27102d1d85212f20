"""From the contributions of features to the words that explain a document's labels."""

from itertools import pairwise

import numpy as np

from chronotext._features.blocks import BLOCKS
from chronotext._features.counts import cut_into_pieces, list_pairs
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace
from chronotext._features.strings import StringArray
from chronotext._features.tokens import (
    TokenArrays,
    Tokens,
    is_punctuation,
    is_unspaced,
    join_unspaced,
)
from chronotext._utils.arrays import CSRMatrix, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled


def explainable(space: FeatureSpace) -> Mask:
    """Return whether each column can be shown as words."""
    blocks = [BLOCKS[vocabulary.block] for vocabulary in space.vocabularies]
    are_shown = [block.readable or block.piece_count > 0 for block in blocks]
    return np.repeat(are_shown, np.diff(space.block_offsets))


def rank_words(
    contributions: CSRMatrix, space: FeatureSpace, documents: Dataset, count: int
) -> list[list[tuple[str, float]]]:
    """Return each document's `count` terms of the largest positive total contribution.

    A term that is in several blocks counts once. A part of a word, such as a stem or a piece, is
    credited to the first word of the document that holds it, and a pair of pieces to its one or
    two words. Punctuation is not shown.
    """
    terms, term_ids = _as_words(contributions, space, documents).distinct()
    width = max(len(terms), 1)
    cells, inverse = np.unique(contributions.row_indices * width + term_ids, return_inverse=True)
    totals, rows = np.bincount(inverse, contributions.data), cells // width
    totals = np.where(terms.lengths[cells % width] > 0, totals, 0)
    order = np.lexsort((-totals, rows))
    places = np.arange(len(rows)) - to_indptr(np.bincount(rows))[rows]
    kept = order[(places < count) & (totals[order] > 0)]
    pairs = list(zip(terms.take(cells[kept] % width).to_list(), totals[kept].tolist(), strict=True))
    indptr = to_indptr(np.bincount(rows[kept], minlength=len(contributions)))
    return [pairs[start:end] for start, end in pairwise(indptr.tolist())]


def _as_words(matrix: CSRMatrix, space: FeatureSpace, documents: Dataset) -> StringArray:
    """Return the words that stand for each entry of `matrix`."""
    strings, all_entries, rows = [], [], matrix.row_indices
    for vocabulary, (start, end) in zip(
        space.vocabularies, pairwise(space.block_offsets), strict=True
    ):
        block = BLOCKS[vocabulary.block]
        entries = np.flatnonzero((start <= matrix.indices) & (matrix.indices < end))
        terms = vocabulary.terms.take(matrix.indices[entries] - start)
        if block.piece_count:
            units = _of_rows(documents.store.units, documents.rows)
            terms = _words_of_pieces(terms, rows[entries], units, block.piece_count)
        elif block.parts:
            words = _of_rows(block.preprocess(documents.store), documents.rows)
            parts = block.parts(words.vocabulary)
            found = _first_positions(terms, rows[entries], words.expand(parts))
            terms = words.vocabulary.take(_owners(words, parts)[found])
        strings.append(terms)
        all_entries.append(entries)
    terms = StringArray.concatenate(strings).take(np.argsort(np.concatenate(all_entries)))
    if any(BLOCKS[vocabulary.block].piece_count for vocabulary in space.vocabularies):
        return _as_segmented_words(terms, rows, documents)
    return terms


def _words_of_pieces(terms: StringArray, rows: Ints, units: Tokens, count: int) -> StringArray:
    """Return the words in which each term of `count` pieces first occurs in its row."""
    parts = cut_into_pieces(units.vocabulary)
    pieces, owners = units.expand(parts), _owners(units, parts)
    sequence = pieces if count == 1 else list_pairs(pieces)
    found = _first_positions(terms, rows, sequence) - sequence.indptr[rows] + pieces.indptr[rows]
    words = units.vocabulary
    ends = np.where(is_punctuation(words), words.starts, words.ends)
    words = StringArray(words.buffer, words.starts, ends)
    first, last = owners[found], owners[found + count - 1]
    left, right = words.take(first), words.take(last)
    # A word that follows itself is shown once, like a word that holds both pieces.
    has_left, has_right = left.lengths > 0, (right.lengths > 0) & (first != last)
    both = left.joined_with(right, " ")
    starts = np.where(has_left, both.starts, both.ends - right.lengths)
    ends = np.where(has_right | ~has_left, both.ends, both.starts + left.lengths)
    return StringArray(both.buffer, starts, ends)


def _as_segmented_words(terms: StringArray, rows: Ints, documents: Dataset) -> StringArray:
    """Replace letters of scripts without spaces by the row's first token that holds them."""
    entries = np.flatnonzero(terms.lengths > 0)
    entries = entries[is_unspaced(terms.take(entries))]
    if not len(entries):
        return terms
    tokens, words = documents.tokens.to_lists(), []
    for term, row in zip(terms.take(entries).to_list(), rows[entries].tolist(), strict=True):
        letters = join_unspaced(term)
        words.append(next((token for token in tokens[row] if letters in token), letters))
    places = np.arange(len(terms))
    places[entries] = len(terms) + np.arange(len(entries))
    return StringArray.concatenate([terms, StringArray.of(words)]).take(places)


def _of_rows(tokens: Tokens, rows: Ints) -> Tokens:
    """Return these documents with only their own words, since the store may have many more."""
    tokens = tokens.take(rows)
    used = np.bincount(tokens.ids, minlength=len(tokens.vocabulary)) > 0
    ids = (np.cumsum(used, dtype=np.int32) - 1)[tokens.ids]
    return Tokens(tokens.vocabulary.take(np.flatnonzero(used)), tokens.indptr, ids)


def _owners(words: Tokens, parts: Tokens) -> Ints:
    """Return the word that each position of `words.expand(parts)` comes from."""
    return np.repeat(words.ids, np.diff(parts.indptr)[words.ids])


def _first_positions(terms: StringArray, rows: Ints, sequence: Tokens) -> Ints:
    """Return the position in `sequence` at which each term first occurs in its row."""
    positions = np.zeros(len(rows), np.int64)
    _find_first(sequence.vocabulary.find(terms), rows, sequence.arrays, positions)
    return positions


@compiled
def _find_first(terms: Ints, rows: Ints, sequence: TokenArrays, positions: Ints) -> None:
    indptr, ids = sequence
    for entry, row in enumerate(rows):
        for position in range(indptr[row], indptr[row + 1]):
            if ids[position] == terms[entry]:
                positions[entry] = position
                break
