"""How much each term tells of the label."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from chronotext._data.labels import Labels
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace
from chronotext._features.vocabulary import Vocabulary
from chronotext._utils.arrays import CSRMatrix, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import parallel_map

# Even a term that tells nothing alone keeps this share of the mean, as it may in company.
_FLOOR = 0.1


def weight_by_information(space: FeatureSpace, documents: Dataset, emphasis: float) -> FeatureSpace:
    """`space`, with half of each term's IDF traded for its information to the power `emphasis`."""
    if not emphasis:
        return space
    return apply_information(space, label_information(space, documents, documents.labels), emphasis)


def apply_information(space: FeatureSpace, information: Floats, emphasis: float) -> FeatureSpace:
    if not information.any():
        return space
    relative = information / information.mean() + _FLOOR
    return space.with_term_weights(relative**emphasis * np.sqrt(space.term_weights))


def label_information(space: FeatureSpace, documents: Dataset, labels: Labels) -> Floats:
    """For each term, the KL divergence of its documents' label shares from the overall ones.

    This is the naive Bayes log-count ratio, averaged over labels. Each term is given one more
    document of the overall shares, so that a rare term cannot look sure.
    """
    members = documents.rows[labels.row_indices[np.argsort(labels.ids, kind="stable")]]
    member_starts = to_indptr(labels.counts())

    def measure(vocabulary: Vocabulary) -> Floats:
        counts = term_counts(documents.store, vocabulary.block)
        terms = counts.indptr, counts.ids, vocabulary.columns_of(counts)
        held, touched = np.zeros((2, len(vocabulary) + 1), np.int32)
        sums = np.zeros((len(vocabulary), 2))
        _add_labels(*terms, member_starts, members, held, touched, sums)
        total = sums[:, 0] + 1
        return np.asarray(sums[:, 1] / total - np.log(total))

    return np.concatenate(parallel_map(measure, space.vocabularies)).clip(0)


@compiled
def _add_labels(
    starts: Ints, ids: Ints, known: Ints, member_starts: Ints, members: Ints,
    held: Ints, touched: Ints, sums: Floats,
) -> None:  # fmt: skip
    """For each term, the sums over labels of count, and of (count + share) ln(count/share + 1)."""
    for label in range(len(member_starts) - 1):
        rows, count = members[member_starts[label] : member_starts[label + 1]], 0
        for row in rows:
            for position in range(starts[row], starts[row + 1]):
                term = known[ids[position]]  # an unknown one, -1, lands in a spare last place
                touched[count] = term
                count += term >= 0 and not held[term]
                held[term] += 1
        share = len(rows) / len(members)
        for term in touched[:count]:
            sums[term, 0] += held[term]
            sums[term, 1] += (held[term] + share) * np.log(held[term] / share + 1)
            held[term] = 0


def select_by_chi_square(matrix: CSRMatrix, targets: CSRMatrix, most: int) -> Mask:
    """Whether each column is among the `most` that speak most for some label.

    P(t, c) P(not t, not c) - P(t, not c) P(not t, c) comes to P(t, c) - P(t) P(c).
    """
    present = replace(matrix, data=np.ones_like(matrix.data)).to_scipy()
    together = targets.to_scipy().T.tocsr() @ present
    frequencies = np.bincount(matrix.indices, minlength=matrix.width)
    sizes = np.bincount(targets.indices, minlength=targets.width)
    chosen = np.zeros(matrix.width, np.bool_)
    for size, (start, end) in zip(sizes, pairwise(together.indptr), strict=True):
        columns = together.indices[start:end]
        merits = (
            together.data[start:end].astype(np.int64) * len(matrix) - frequencies[columns] * size
        )
        # Terms that tie at the limit all go: their order comes from that of a file's rows.
        limit = np.partition(merits, -most - 1)[-most - 1] if len(merits) > most else 0
        chosen[columns[merits > max(limit, 0)]] = True
    return chosen
