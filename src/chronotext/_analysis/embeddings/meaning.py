"""What vectors say of meaning: a word's neighbours, and the words that moved."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from chronotext._features.alignment import rotation
from chronotext._utils.arrays import Floats, Ints

# A word's vector says little until it has been seen this often in a period.
FEWEST_USES = 20
_FEWEST_AS_NEIGHBOUR = 5
_FEWEST_WORDS = 20


def neighbours(vectors: Floats, counts: Ints, word: int, most: int) -> tuple[Ints, Floats]:
    """The words nearest to `word` in one period, and their cosines."""
    used = np.flatnonzero((counts >= _FEWEST_AS_NEIGHBOUR) & (np.arange(len(counts)) != word))
    directions = _directions(vectors[np.append(used, word)])
    cosines = directions[:-1] @ directions[-1]
    nearest = np.argsort(-cosines, kind="stable")[:most]
    return used[nearest], cosines[nearest]


def movements(vectors: Floats, counts: Ints, words: Sequence[str]) -> tuple[Floats, Floats, Ints]:
    """For each word: its surprise, its cosine distance, and the two periods of that move.

    Rare words move more by chance, and short ones have fewer n-grams to hold them in place. So a
    move's surprise is how far it exceeds those of words like it, in standard deviations.
    It is minus infinity for a word that no two periods use often enough.
    """
    surprises, distances = np.full(len(words), -np.inf), np.zeros(len(words))
    between = np.zeros((len(words), 2), np.int64)
    lengths = np.array([*map(len, words)])
    for pair in map(list, combinations(range(len(vectors)), 2)):
        used = np.flatnonzero(counts[pair].min(0) >= FEWEST_USES)
        if len(used) < _FEWEST_WORDS:
            continue
        before, after = (_directions(vectors[period, used]) for period in pair)
        # Even within one model a period's words turn together, which is no change of meaning.
        distance = np.maximum(1 - (before @ rotation(before, after) * after).sum(1), 1e-6)
        rarity = np.log((1 / counts[pair][:, used]).sum(0))
        likeness = np.stack([np.ones(len(used)), rarity, rarity**2, 1 / lengths[used]], 1)
        excess = np.log(distance) - likeness @ np.linalg.lstsq(likeness, np.log(distance))[0]
        surprise = excess / max(excess.std(), 1e-6)
        larger = surprise > surprises[used]
        moved = used[larger]
        surprises[moved], distances[moved] = surprise[larger], distance[larger]
        between[moved] = pair
    return surprises, distances, between


def _directions(vectors: Floats) -> Floats:
    """Of unit length, without what all of a period's words have in common."""
    centred = vectors - vectors.mean(0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12))
