"""How terms relate to labels: supervised term weights, and term selection by chi-square."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from chronotext._data.labels import Labels
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace
from chronotext._features.vocabulary import Vocabulary
from chronotext._utils.arrays import CSRArrays, CSRMatrix, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import parallel_map

# Set by hand. Added to each term's relative information, since terms may help in combination.
_INFORMATION_FLOOR = 0.1


def weight_by_information(space: FeatureSpace, documents: Dataset, emphasis: float) -> FeatureSpace:
    """Return `space` with term weight = sqrt(IDF) x information ^ `emphasis`, or as it is at 0."""
    if not emphasis:
        return space
    return apply_information(space, label_information(space, documents, documents.labels), emphasis)


def apply_information(space: FeatureSpace, information: Floats, emphasis: float) -> FeatureSpace:
    """Weight the terms by their `information`, unless none has any."""
    if not information.any():
        return space
    relative = information / information.mean() + _INFORMATION_FLOOR
    return space.with_term_weights(relative**emphasis * np.sqrt(space.term_weights))


def label_information(space: FeatureSpace, documents: Dataset, labels: Labels) -> Floats:
    """Return each term's information in a single shard: see `information_from_counts`."""
    return information_from_counts(count_by_label(space, documents, labels), labels.counts())


def count_by_label(space: FeatureSpace, documents: Dataset, labels: Labels) -> list[CSRMatrix]:
    """Return, for each block, labels x terms: how many documents have both. Shards' counts add."""
    rows_by_label = documents.rows[labels.row_indices[np.argsort(labels.ids, kind="stable")]]
    label_counts = labels.counts()
    members = to_indptr(label_counts), rows_by_label

    def count(vocabulary: Vocabulary) -> CSRMatrix:
        counts = term_counts(documents.store, vocabulary.block)
        entries = int(np.diff(counts.indptr)[rows_by_label].sum())
        capacity = min(entries, len(label_counts) * len(vocabulary)) + 1
        joint = CSRMatrix.empty(len(label_counts), len(vocabulary), capacity)
        frequencies = np.zeros(len(vocabulary) + 1, np.int32)
        _count_by_label(
            counts.arrays, vocabulary.columns_of(counts), members, frequencies, joint.arrays()
        )
        return joint.trimmed()

    return parallel_map(count, space.vocabularies)


def information_from_counts(counts: list[CSRMatrix], label_counts: Ints) -> Floats:
    """Return, for each term, the KL divergence of its label shares from the overall shares.

    This is the naive Bayes log-count ratio, averaged over labels. Each term is given one more
    document of the overall shares, so that a rare term cannot look certain.
    """
    shares = label_counts / max(label_counts.sum(), 1)

    def divergence(block: CSRMatrix) -> Floats:
        sums = np.zeros((block.width, 2))
        _sum_over_labels(block.arrays(), shares, sums)
        totals = sums[:, 0] + 1
        return np.asarray(sums[:, 1] / totals - np.log(totals))

    return np.concatenate(parallel_map(divergence, counts)).clip(0)


def select_by_chi_square(matrix: CSRMatrix, targets: CSRMatrix, terms_per_label: int) -> Mask:
    """Return whether each column is among the best `terms_per_label` of some label.

    The score is the simplified chi-square of Galavotti et al. (2000):
    P(t, c) P(not t, not c) - P(t, not c) P(not t, c), which comes to P(t, c) - P(t) P(c).
    """
    presence = replace(matrix, data=np.ones_like(matrix.data)).to_scipy()
    joint_counts = targets.to_scipy().T.tocsr() @ presence
    frequencies = np.bincount(matrix.indices, minlength=matrix.width)
    label_counts = np.bincount(targets.indices, minlength=targets.width)
    selected = np.zeros(matrix.width, np.bool_)
    for label_count, (start, end) in zip(label_counts, pairwise(joint_counts.indptr), strict=True):
        columns, joint = joint_counts.indices[start:end], joint_counts.data[start:end]
        scores = joint.astype(np.int64) * len(matrix) - frequencies[columns] * label_count
        cutoff = 0
        if len(scores) > terms_per_label:
            # All terms that tie at the cutoff are dropped, so that row order cannot matter.
            cutoff = max(np.partition(scores, -terms_per_label - 1)[-terms_per_label - 1], 0)
        selected[columns[scores > cutoff]] = True
    return selected


@compiled
def _count_by_label(
    counts: CSRArrays,
    columns: Ints,
    members: tuple[Ints, Ints],
    frequencies: Ints,
    joint: CSRArrays,
) -> None:
    """Fill `joint`. Unknown terms, at column -1, are counted in a spare last frequency."""
    term_indptr, term_ids, _ = counts
    label_indptr, rows_by_label = members
    indptr, indices, data = joint
    count = 0
    for label in range(len(label_indptr) - 1):
        for row in rows_by_label[label_indptr[label] : label_indptr[label + 1]]:
            for position in range(np.uint64(term_indptr[row]), np.uint64(term_indptr[row + 1])):
                column = columns[np.uint32(term_ids[position])]
                # Always written and only sometimes kept: a branch would often be mispredicted.
                indices[np.uint64(count)] = column
                count += 1 if (column >= 0) & (frequencies[column] == 0) else 0
                frequencies[column] += 1
        for entry in range(indptr[label], count):
            data[entry] = frequencies[indices[entry]]
            frequencies[indices[entry]] = 0
        indptr[label + 1] = count


@compiled
def _sum_over_labels(joint: CSRArrays, shares: Floats, sums: Floats) -> None:
    """Sum, for each term, its counts and (count + share) ln(count / share + 1)."""
    indptr, indices, data = joint
    for label, share in enumerate(shares):
        for entry in range(indptr[label], indptr[label + 1]):
            term, count = indices[entry], data[entry]
            sums[term, 0] += count
            sums[term, 1] += (count + share) * np.log(count / share + 1)
