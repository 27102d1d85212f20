"""2-skip-2-grams: pairs of tokens with up to two others between them."""

import numpy as np

from chronotext._features.counts import TermCounts, count_words
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.compiled import compiled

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
