"""From the contributions of features to the words that explain a document's labels."""

from itertools import pairwise

import numpy as np

from chronotext._features.blocks import BLOCKS
from chronotext._features.space import FeatureSpace
from chronotext._features.strings import StringArray
from chronotext._features.tokens import TokenArrays, Tokens
from chronotext._utils.arrays import CSRMatrix, Ints, to_indptr
from chronotext._utils.compiled import compiled


def rank_words(
    contributions: CSRMatrix, space: FeatureSpace, tokens: Tokens, count: int
) -> list[list[tuple[str, float]]]:
    """Return each document's `count` terms of the largest positive total contribution.

    A term that is in several blocks counts once. A part of a word, such as a stem, is credited to
    the first word of the document that holds it.
    """
    terms, term_ids = _as_words(contributions, space, tokens)
    width = max(len(terms), 1)
    cells, inverse = np.unique(contributions.row_indices * width + term_ids, return_inverse=True)
    totals, rows = np.bincount(inverse, contributions.data), cells // width
    order = np.lexsort((-totals, rows))
    places = np.arange(len(rows)) - to_indptr(np.bincount(rows))[rows]
    kept = order[(places < count) & (totals[order] > 0)]
    pairs = list(zip(terms.take(cells[kept] % width).to_list(), totals[kept].tolist(), strict=True))
    indptr = to_indptr(np.bincount(rows[kept], minlength=len(contributions)))
    return [pairs[start:end] for start, end in pairwise(indptr.tolist())]


def _as_words(matrix: CSRMatrix, space: FeatureSpace, tokens: Tokens) -> tuple[StringArray, Ints]:
    """Return distinct strings, and the one that stands for each entry of `matrix`."""
    # The vocabulary may cover many more documents. Only the words of these documents are split.
    used = np.bincount(tokens.ids, minlength=len(tokens.vocabulary)) > 0
    word_ids = (np.cumsum(used, dtype=np.int32) - 1)[tokens.ids]
    rows, words = matrix.row_indices, tokens.vocabulary.take(np.flatnonzero(used))
    strings, places = [words], np.empty(len(rows), np.int64)
    for vocabulary, (start, end) in zip(
        space.vocabularies, pairwise(space.block_offsets), strict=True
    ):
        entries = np.flatnonzero((start <= matrix.indices) & (matrix.indices < end))
        terms = vocabulary.terms.take(matrix.indices[entries] - start)
        places[entries] = sum(map(len, strings)) + np.arange(len(entries))
        strings.append(terms)
        if split := BLOCKS[vocabulary.block].parts:
            parts, holders = split(words), np.full(len(entries), -1, np.int64)
            found = parts.vocabulary.find(terms)
            _find_holders(found, rows[entries], (tokens.indptr, word_ids), parts.arrays, holders)
            places[entries] = np.where(holders >= 0, holders, places[entries])
    distinct, ids = StringArray.concatenate(strings).distinct()
    return distinct, ids[places]


@compiled
def _find_holders(
    parts: Ints, rows: Ints, tokens: TokenArrays, word_parts: TokenArrays, holders: Ints
) -> None:
    """Find, for each of `parts`, the first word of its row that holds it."""
    indptr, ids = tokens
    part_indptr, part_ids = word_parts
    for entry, row in enumerate(rows):
        for word in ids[indptr[row] : indptr[row + 1]]:
            for position in range(part_indptr[word], part_indptr[word + 1]):
                if part_ids[position] == parts[entry]:
                    holders[entry] = word
            if holders[entry] >= 0:
                break
