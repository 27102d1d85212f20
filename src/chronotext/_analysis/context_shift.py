"""Which words' contexts change with time by more than shuffled dates would give.

Each use of a word is a weighted sum of the vectors of the words around it, as in the embedding
regression of Rodriguez, Spirling and Stewart (2023). So the dates can be shuffled without training
again.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from chronotext._analysis.drift.dataset import group_sums
from chronotext._features.strings import StringArray
from chronotext._features.tokens import Tokens
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.parallel import raise_if_cancelled
from chronotext._utils.progress import task
from chronotext._utils.serialisation import Stored, StoredArray

# These thresholds decide which words are listed. All are set by hand.
MIN_USES = 20  # A word is tested only in periods that use it this often.
_WINDOW = 10  # tokens on either side
_MIN_RATE_RATIO = 1 / 3  # A context word must reach this share of its rate in every period.
_DIMENSIONS = 32  # principal components of the vectors
_MAX_USES = 1000  # of one word, to bound the time
_SHUFFLES_FOR_SCALE = 20  # which give each word's mean and deviation by chance
_SHUFFLES_FOR_THRESHOLD = 99  # so that by chance any word is listed once in a hundred times


@dataclass(frozen=True, eq=False)
class ContextShifts(Stored):
    """The words that stand out, the largest shift first."""

    words: Annotated[Ints, StoredArray(np.int64, "shifts", indexes="word_count")]
    # Standard deviations beyond the word's own shift under shuffled dates.
    z_scores: Annotated[Floats, StoredArray(np.float64, "shifts")]
    # The two periods that differ most.
    periods: Annotated[Ints, StoredArray(np.int64, "shifts", 2, indexes="period_count")]


def find_context_shifts(
    tokens: Tokens, period_ids: Ints, words: list[str], vectors: Floats, seed: int
) -> ContextShifts:
    """Test the `words`, whose `vectors` disregard time. `period_ids` has an entry for each text."""
    random = np.random.default_rng(seed)
    uses = _Uses.collect(tokens, period_ids, words, vectors, random)
    shuffled = []
    with task("Shuffling the dates", _SHUFFLES_FOR_SCALE + _SHUFFLES_FOR_THRESHOLD) as advance:
        for _ in range(_SHUFFLES_FOR_SCALE + _SHUFFLES_FOR_THRESHOLD):
            raise_if_cancelled()
            shuffled.append(uses.explained_variance(random.permutation(period_ids)))
            advance(1)
    for_scale, for_threshold = np.split(np.array(shuffled), [_SHUFFLES_FOR_SCALE])
    mean, deviation = for_scale.mean(0), for_scale.std(0).clip(1e-9)
    # Westfall and Young's max-T: a word must beat every word of every shuffle.
    threshold = ((for_threshold - mean) / deviation).max(initial=0)
    excess = uses.explained_variance(period_ids) - mean
    ranked = np.argsort(-excess, kind="stable")
    ranked = ranked[excess[ranked] > threshold * deviation[ranked]]
    periods = uses.farthest_periods(period_ids, ranked)
    return ContextShifts(uses.word_ids[ranked], (excess / deviation)[ranked], periods)


@dataclass(frozen=True, eq=False)
class _Uses:
    """A sample of the uses of each word that two periods use often enough."""

    word_ids: Ints  # of the tested words
    is_frequent: Mask  # tested words x periods
    tested: Ints  # for each use, its word's position in `word_ids`
    documents: Ints  # for each use
    contexts: Floats  # uses x dimensions, centred on the word's mean, with a total variance of 1

    @classmethod
    def collect(
        cls,
        tokens: Tokens,
        period_ids: Ints,
        words: list[str],
        vectors: Floats,
        random: np.random.Generator,
    ) -> "_Uses":
        ids = StringArray.of(words).find(tokens.vocabulary)[tokens.ids]  # -1 without a vector
        documents = np.repeat(np.arange(len(tokens)), np.diff(tokens.indptr))
        counts = np.zeros((len(words) + 1, period_ids.max() + 1))
        np.add.at(counts, (ids, period_ids[documents]), 1)
        counts[-1] = 0
        is_tested = (counts >= MIN_USES).sum(1) >= 2
        sampling_rates = is_tested * _MAX_USES / counts.sum(1).clip(1)
        positions = np.flatnonzero(random.random(len(ids)) < sampling_rates[ids])
        word_ids, tested = np.unique(ids[positions].astype(np.int64), return_inverse=True)

        by_word = _whitened(vectors) * _context_weights(counts)[:, None]
        starts, ends = tokens.indptr[documents[positions]], tokens.indptr[documents[positions] + 1]
        contexts = np.zeros((len(positions), by_word.shape[1]), np.float32)
        for offset in (*range(-_WINDOW, 0), *range(1, _WINDOW + 1)):
            inside = (starts <= positions + offset) & (positions + offset < ends)
            contexts[inside] += by_word[ids[positions[inside] + offset]]

        sizes = np.bincount(tested)[:, None]
        contexts -= (group_sums(contexts, tested, len(word_ids)) / sizes)[tested]
        contexts /= np.sqrt(np.bincount(tested, (contexts**2).sum(1)).clip(1e-30))[tested, None]
        return cls(word_ids, counts[word_ids] >= MIN_USES, tested, documents[positions], contexts)

    def explained_variance(self, period_ids: Ints) -> Floats:
        """Return the share of each word's variance in context that the periods explain."""
        shifts, counts = self._own_shifts(period_ids)
        return np.asarray(np.einsum("wp,wpd,wpd->w", counts, shifts, shifts))

    def farthest_periods(self, period_ids: Ints, positions: Ints) -> Ints:
        """Return, for these tested words, the two periods whose contexts differ most."""
        shifts, counts = (each[positions] for each in self._own_shifts(period_ids))
        earlier, later = np.triu_indices(counts.shape[1], 1)
        distances = ((shifts[:, earlier] - shifts[:, later]) ** 2).sum(2)
        frequent = self.is_frequent[positions]
        best = np.where(frequent[:, earlier] & frequent[:, later], distances, -1).argmax(1)
        return np.stack([earlier[best], later[best]], 1)

    def _own_shifts(self, period_ids: Ints) -> tuple[Floats, Floats]:
        """Return each word's mean context and its uses in each period, as words x periods.

        When topics come and go, the contexts of all general words move together. That is no change
        of meaning, so each word's part in it is regressed out.
        """
        shape = len(self.word_ids), int(period_ids.max()) + 1
        cells = np.ravel_multi_index((self.tested, period_ids[self.documents]), shape)
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
        sums = group_sums(self.contexts, cells, counts.size).reshape(*shape, self.contexts.shape[1])
        shifts = sums / counts.clip(1)[..., None]
        common = sums.sum(0) / counts.sum(0).clip(1)[:, None]
        slopes = np.einsum("wpd,pd->w", sums, common) / (counts @ (common**2).sum(1)).clip(1e-12)
        return shifts - slopes.clip(0)[:, None, None] * common, counts


def _whitened(vectors: Floats) -> Floats:
    """Return the vectors' leading components, whitened and at unit length, and a row of zeros."""
    components = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, :_DIMENSIONS]
    components /= np.linalg.norm(components, axis=1, keepdims=True).clip(1e-9)
    return np.vstack([components, np.zeros_like(components[:1])])


def _context_weights(counts: Floats) -> Floats:
    """Return the inverse root of each word's count, from `counts` of words x periods.

    A word that comes or goes gets no weight: it changes its neighbours' contexts, but not what
    they mean.
    """
    totals = counts.sum(1)
    expected = np.outer(totals, counts.sum(0) / counts.sum())
    is_stable = (counts >= _MIN_RATE_RATIO * expected).all(1) & (totals >= MIN_USES)
    return np.asarray(is_stable / np.sqrt(totals.clip(1)), np.float32)
