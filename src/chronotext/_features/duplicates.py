"""Finds copies and near-copies of texts, which inflate a score if a split separates them."""

import numpy as np

from chronotext._features.dataset import Dataset
from chronotext._features.strings import mix
from chronotext._features.tokens import TokenArrays
from chronotext._utils.arrays import Ints
from chronotext._utils.compiled import compiled

# Set by hand. Texts are near-copies if their sets of words have at least this Jaccard similarity.
_MIN_SIMILARITY = 0.8
# MinHash with locality-sensitive hashing: these bands find 98 % of the pairs at that similarity.
_BANDS, _HASHES_PER_BAND = 8, 4


def text_fingerprints(documents: Dataset) -> Ints:
    """Return a 64-bit hash of each text's tokens, so case, spacing and punctuation do not count.

    Model files hold these, so the hash must never change.
    """
    tokens, fingerprints = documents.store.tokens, np.empty(len(documents), np.int64)
    _hash_documents(tokens.arrays, tokens.vocabulary.hashes(), documents.rows, fingerprints)
    return fingerprints


def first_copies(documents: Dataset) -> Ints:
    """Return, for each row, the first row that is a copy or a near-copy of it; or itself."""
    tokens, rows = documents.store.tokens, np.arange(len(documents))
    signatures = np.empty((len(documents), _BANDS * _HASHES_PER_BAND), np.uint32)
    factors = np.random.default_rng(0).integers(2**63, size=signatures.shape[1]) | 1
    _min_hashes(tokens.arrays, tokens.vocabulary.hashes(), documents.rows, factors, signatures)
    first = rows
    for band in np.split(signatures, _BANDS, axis=1):
        candidates = first_equal(band.astype(np.int64) @ factors[:_HASHES_PER_BAND])
        similar = (signatures == signatures[candidates]).mean(1) >= _MIN_SIMILARITY
        first = np.minimum(first, np.where(similar, candidates, rows))
    # A copy of a copy belongs with the original.
    while (first[first] != first).any():
        first = first[first]
    return first


def first_equal(keys: Ints) -> Ints:
    """Return, for each of `keys`, the first position that holds the same key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


@compiled
def _hash_documents(tokens: TokenArrays, word_hashes: Ints, rows: Ints, hashes: Ints) -> None:
    indptr, ids = tokens
    for index, row in enumerate(rows):
        state = 1
        for position in range(indptr[row], indptr[row + 1]):
            state = mix(state, word_hashes[ids[position]])
        hashes[index] = state


@compiled
def _min_hashes(
    tokens: TokenArrays, word_hashes: Ints, rows: Ints, factors: Ints, signatures: Ints
) -> None:
    indptr, ids = tokens
    for index, row in enumerate(rows):
        signature = signatures[index]
        signature[:] = 0xFFFFFFFF
        for position in range(indptr[row], indptr[row + 1]):
            word_hash = word_hashes[ids[position]]
            for slot in range(len(factors)):
                signature[slot] = min(signature[slot], np.uint32(word_hash * factors[slot] >> 32))
