"""`meta`: a separate classifier on metadata columns, whose evidence is added to the text's.

The second proposal of D'hondt et al. (2014), section 8. Each applicant, inventor or other value
is one term. A value that training never saw leaves the text's scores as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._features.metadata import metadata_of
from chronotext._methods.base import FitContext, Method, Search, WeightedTerms, batch_size
from chronotext._methods.linear import LinearScorer
from chronotext._methods.plain import Plain
from chronotext._methods.wrappers.rescoring import Evidence, Rescoring
from chronotext._solvers.svm import NEGATIVE_MARGIN
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import note
from chronotext._utils.serialisation import State, StoredArray, json_keys

# Set by hand, as are the weights.
_METADATA_METHOD = Plain(features="words", c=0.3)
_MAX_SCORES = 4_000_000


@json_keys(meta="scorer", usual="mean_scores", without=("columns",))
@dataclass(frozen=True, eq=False)
class _MetadataEvidence(Evidence):
    """How far a document's metadata lifts each label above its mean score."""

    base_key = "text"

    columns: tuple[str, ...]
    scorer: LinearScorer
    mean_scores: Annotated[Floats, StoredArray(np.float32, "label_count")]

    def add_to(
        self, scores: ScoreMatrix, documents: Dataset, weights: Sequence[float]
    ) -> Iterator[ScoreMatrix]:
        metadata, parts = metadata_of(documents, self.columns), []
        for rows in chunks(len(documents), batch_size(len(self.mean_scores))):
            of_all_labels = self.scorer.scores(metadata.take(rows)).values - self.mean_scores
            parts.append(scores.take(rows).gather(np.nan_to_num(of_all_labels)))
        lifts = np.concatenate(parts)
        return (scores + np.float32(weight) * lifts for weight in weights)

    def merge_labels(self, targets: Ints, label_count: int) -> Self:
        lifts = np.bincount(targets + 1, self.mean_scores - NEGATIVE_MARGIN, label_count + 1)[1:]
        scorer = _METADATA_METHOD.merge_labels(self.scorer, targets, label_count)
        return replace(
            self, scorer=scorer, mean_scores=(NEGATIVE_MARGIN + lifts).astype(np.float32)
        )

    def update(self, dataset: Dataset, context: FitContext) -> Self:
        # The evidence is measured from the mean scores, so the update must not move them.
        metadata = metadata_of(dataset, self.columns)
        scorer = _METADATA_METHOD.update(self.scorer, metadata, context, keep_label_shares=True)
        return replace(self, scorer=scorer)

    def compact(self) -> Self:
        return replace(self, scorer=self.scorer.compact())

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        return self.scorer.explain(metadata_of(documents, self.columns), labels, count)

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        return self.scorer.top_terms(label, count)


@dataclass(frozen=True)
class WithMeta(Rescoring):
    added_by = "meta"
    default_weight = 0.5
    candidate_weights = 0.5, 0.25, 0.1, 1.0, 2.0, 4.0

    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.columns:
            raise ChronotextError(
                f"{option('method')}: meta needs a column. Name one with {option('meta')}."
            )
        self.require(self.weight is None or 0 < self.weight <= 1000, "weight", "0 to 1000")

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        metadata_of(dataset, self.columns)
        super().validate(dataset, context)

    def fit_evidence(self, dataset: Dataset, context: FitContext) -> Evidence:
        metadata = metadata_of(dataset, self.columns)
        scorer = _METADATA_METHOD.fit(metadata, context)
        step = len(dataset) * len(dataset.labels.names) // _MAX_SCORES + 1
        sample = scorer.space.transform(metadata.take(slice(None, None, step)))
        return _MetadataEvidence(self.columns, scorer, scorer.weights.scores(sample).mean(0))

    def restore_evidence(self, state: State, label_count: int) -> Evidence:
        return _MetadataEvidence.from_state(state, columns=self.columns, label_count=label_count)

    def choose_weight(self, scores: Floats, search: Search) -> Method:
        weighted = replace(self, weight=self.candidate_weights[scores.argmax()])
        chosen = search.best([weighted, self.base])
        if chosen is not weighted:
            note(f"{option('meta')} is not used: in the back-test, text alone does clearly better.")
        return chosen
