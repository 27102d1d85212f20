"""A feature space from shards: each counts its own terms, and the counts are merged in pairs."""

from collections.abc import Callable, Iterable, Sequence
from operator import add
from typing import Any

import numpy as np

from chronotext._distributed.executor import Remote, Submit, current_cluster
from chronotext._distributed.shards import Share
from chronotext._features.blocks import term_counts
from chronotext._features.information import apply_information
from chronotext._features.space import FeatureSpace, blocks_of
from chronotext._features.vocabulary import Vocabulary, min_df
from chronotext._utils.arrays import CSRMatrix, Floats, Ints

# Terms never stop coming, so only the commonest are kept: in a model, and of a block while merging.
MOST_FEATURES, MOST_TERMS = 1_000_000, 3_000_000


def fit_space(features: str, shares: Sequence[Share]) -> Remote:
    """What `FeatureSpace.fit` would give, but for the order of the terms and the limits."""
    with current_cluster().stage("Counting terms", 2 * len(shares)) as submit:
        counted = (submit(_count, features, share) for share in shares)
        documents = sum(len(share.places) for share in shares)
        return submit(_space, features, _reduce(submit, _merge, counted), documents)


def emphasise(
    space: Remote, shares: Sequence[Share], targets: Iterable[CSRMatrix], label_counts: Floats,
    emphasis: float,
) -> Remote:  # fmt: skip
    """What `emphasised` would give. `targets` are those of each share."""
    with current_cluster().stage("Weighing terms", 2 * len(shares)) as submit:
        tallies = (submit(_tally, space, *each) for each in zip(shares, targets, strict=True))
        return submit(_weigh, space, _reduce(submit, add, tallies), label_counts, emphasis)


def _reduce(submit: Submit, merge: Callable[..., Any], values: Iterable[Remote]) -> Remote:
    """As a balanced tree, and each pair as soon as it is there, so that few wait in memory."""
    waiting: list[Remote] = []
    for count, value in enumerate(values, 1):
        while count % 2 == 0:
            value, count = submit(merge, waiting.pop(), value), count // 2
        waiting.append(value)
    while len(waiting) > 1:
        waiting[-2:] = [submit(merge, *waiting[-2:])]
    return waiting[0]


def _count(features: str, share: Share) -> list[Vocabulary]:
    """Terms of one document too, since other shards may hold them."""
    documents, found = share.documents(), []
    for block in blocks_of(features):
        counts = term_counts(documents.store, block)
        frequencies = counts.document_frequencies(documents.rows)
        found.append(_held_by(1, Vocabulary(block, counts.terms, frequencies)))
    return found


def _merge(left: list[Vocabulary], right: list[Vocabulary]) -> list[Vocabulary]:
    merged = (one.extend(other)[0] for one, other in zip(left, right, strict=True))
    return [_held_by(_fewest(each.frequencies, MOST_TERMS), each) for each in merged]


def _space(features: str, vocabularies: list[Vocabulary], documents: int) -> FeatureSpace:
    fewest = _fewest(np.concatenate([each.frequencies for each in vocabularies]), MOST_FEATURES)
    kept = [_held_by(max(fewest, min_df(v.block, documents)), v) for v in vocabularies]
    return FeatureSpace.of(features, kept, documents)


def _fewest(frequencies: Ints, most: int) -> int:
    """The lowest frequency that no more than `most` terms reach.

    >>> _fewest(np.array([5, 2, 2, 1]), 2), _fewest(np.array([5, 2, 2, 1]), 4)
    (3, 1)
    """
    return (
        int(np.partition(frequencies, -most - 1)[-most - 1]) + 1 if len(frequencies) > most else 1
    )


def _held_by(fewest: int, vocabulary: Vocabulary) -> Vocabulary:
    return vocabulary.take(np.flatnonzero(vocabulary.frequencies >= fewest))


def _tally(space: FeatureSpace, share: Share, targets: CSRMatrix) -> Any:
    """Labels x terms: how many documents have both."""
    held = space.transform(share.documents())
    held.data[:] = 1
    return (targets.to_scipy().T.tocsr() @ held.to_scipy()).astype(np.int32)


def _weigh(space: FeatureSpace, tally: Any, label_counts: Floats, emphasis: float) -> FeatureSpace:
    """By the measure of `label_information`."""
    totals, sums = np.ones(space.width), np.zeros(space.width)
    for label, share in enumerate(label_counts / label_counts.sum()):
        entries = slice(*tally.indptr[label : label + 2])
        terms, held = tally.indices[entries], tally.data[entries]
        totals[terms] += held
        sums[terms] += (held + share) * np.log(held / share + 1)
    return apply_information(space, (sums / totals - np.log(totals)).clip(0), emphasis)
