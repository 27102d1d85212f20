"""The term selection and weights of D'hondt et al. (2014), for `winnow` and `bayes`."""

from dataclasses import dataclass

import numpy as np

from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.information import select_by_chi_square
from chronotext._features.space import FeatureSpace
from chronotext._features.vocabulary import Vocabulary
from chronotext._methods.linear import LinearMethod
from chronotext._utils.arrays import Floats, gather_rows


@dataclass(frozen=True)
class TermSelectionMethod(LinearMethod):
    """A linear method on selected terms. The defaults are the paper's."""

    uses_weights = True

    features: str = "words"
    min_df: int = 2  # documents that must hold a term; `MIN_DF` applies too
    min_tf: int = 3  # times that it must occur in all
    terms_per_label: int | None = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("min_df", "min_tf", "terms_per_label")

    def select_terms(self, dataset: Dataset) -> FeatureSpace:
        """Select terms by frequency and then by chi-square, with LTC weights.

        An LTC weight is (1 + ln tf) ln(N / df), normalised by length.
        """
        space = FeatureSpace.fit(self.features, dataset)
        occurrences = np.concatenate([_occurrences(v, dataset) for v in space.vocabularies])
        kept = (space.frequencies >= self.min_df) & (occurrences >= self.min_tf)
        if self.terms_per_label:
            matrix = space.transform(dataset)
            matrix = matrix.filter_entries(kept[matrix.indices])
            kept = select_by_chi_square(matrix, dataset.targets, self.terms_per_label)
        space = space.take(np.flatnonzero(kept))
        return space.with_term_weights(np.log(len(dataset) / space.frequencies))


def _occurrences(vocabulary: Vocabulary, documents: Dataset) -> Floats:
    """Return how often each term of the vocabulary occurs in the documents."""
    counts = term_counts(documents.store, vocabulary.block)
    _, entries = gather_rows(counts.indptr, documents.rows)
    columns = vocabulary.columns_of(counts)[counts.ids[entries]]
    return np.bincount(columns + 1, counts.tf[entries], len(vocabulary) + 1)[1:].astype(float)
