"""The terms and strengths of D'hondt et al. (2014), section 3.1, for `winnow` and `bayes`."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats, gather_runs
from chronotext._learners.selection import best_for_any_label
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearMethod
from chronotext._methods.settings import require_positive
from chronotext._text.blocks import counts_of
from chronotext._text.documents import Documents
from chronotext._text.features import FeatureSpace
from chronotext._text.vocabulary import Vocabulary


@dataclass(frozen=True)
class SelectingMethod(LinearMethod):
    features: str = "words"
    min_df: int = 2  # documents that must hold a term
    min_tf: int = 3  # times that it must occur in all
    terms_per_label: int | None = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "min_df", "min_tf", "terms_per_label")

    def space_for(self, examples: Examples) -> FeatureSpace:
        """Global and then per-label selection. Strengths are LTC: (1 + ln tf) ln(N / df)."""
        documents = examples.documents
        space = FeatureSpace.fit(self.features, documents)
        occurrences = np.concatenate([_occurrences(v, documents) for v in space.vocabularies])
        kept = (space.frequencies >= self.min_df) & (occurrences >= self.min_tf)
        if self.terms_per_label:
            matrix = space.transform(documents)
            matrix = matrix.keep(kept[matrix.columns])
            kept = best_for_any_label(matrix, examples.targets, self.terms_per_label)
        space = space.take(np.flatnonzero(kept))
        return space.weighted(np.log(len(documents) / space.frequencies))


def _occurrences(vocabulary: Vocabulary, documents: Documents) -> Floats:
    counts = counts_of(documents.collection, vocabulary.block)
    _, entries = gather_runs(counts.starts, documents.rows)
    columns = vocabulary.columns_of(counts)[counts.ids[entries]]
    return np.bincount(columns + 1, counts.repeats[entries], len(vocabulary) + 1)[1:].astype(float)
