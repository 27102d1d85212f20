"""`meta`: a separate classifier on metadata columns, whose evidence is added to the text's.

The second proposal of D'hondt et al. (2014), section 8. Each applicant, inventor or other value
is one term. A value that training never saw leaves the text's scores as they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.predictions import recency_weights
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._features.metadata import metadata_of
from chronotext._methods.base import FitContext, Method, Scorer, Search, WeightedTerms, batch_size
from chronotext._methods.linear import LinearScorer
from chronotext._methods.plain import Plain
from chronotext._methods.wrappers.base import Wrapper, merge_terms
from chronotext._solvers.svm import NEGATIVE_MARGIN
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import note
from chronotext._utils.serialisation import State, stored_array

# Set by hand. The back-test picks one of the weights; the first is the default.
_METADATA_METHOD = Plain(features="words", c=0.3)
_WEIGHTS = 0.5, 0.25, 0.1, 1.0, 2.0, 4.0
_MAX_SCORES = 4_000_000


@dataclass(frozen=True, eq=False)
class MetadataEvidence:
    """How far a document's metadata lifts each label above its mean score."""

    columns: tuple[str, ...]
    scorer: LinearScorer
    mean_scores: Floats

    @classmethod
    def fit(
        cls, columns: tuple[str, ...], dataset: Dataset, context: FitContext
    ) -> "MetadataEvidence":
        metadata = metadata_of(dataset, columns)
        scorer = _METADATA_METHOD.fit(metadata, context)
        step = len(dataset) * len(dataset.labels.names) // _MAX_SCORES + 1
        sample = scorer.space.transform(metadata.take(slice(None, None, step)))
        return cls(columns, scorer, scorer.weights.scores(sample).mean(0))

    def lifts(self, documents: Dataset, scores: ScoreMatrix) -> Floats:
        """Return the lift for each cell of `scores`."""
        metadata, parts = metadata_of(documents, self.columns), []
        for rows in chunks(len(documents), batch_size(len(self.mean_scores))):
            lifts = self.scorer.scores(metadata.take(rows)).values - self.mean_scores
            parts.append(scores.take(rows).gather(np.nan_to_num(lifts)))
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class MetaScorer(Scorer):
    text: Scorer
    evidence: MetadataEvidence
    weight: float

    @property
    def shortlist_size(self) -> int | None:
        return self.text.shortlist_size

    def scores(self, documents: Dataset) -> ScoreMatrix:
        scores = self.text.scores(documents)
        return scores + np.float32(self.weight) * self.evidence.lifts(documents, scores)

    def compact(self) -> "MetaScorer":
        evidence = replace(self.evidence, scorer=self.evidence.scorer.compact())
        return MetaScorer(self.text.compact(), evidence, self.weight)

    def state(self) -> State:
        return {
            "text": self.text.state(),
            "meta": self.evidence.scorer.state(),
            "usual": self.evidence.mean_scores,
        }

    def explain(self, documents: Dataset, labels: Labels, count: int) -> list[WeightedTerms]:
        metadata = metadata_of(documents, self.evidence.columns)
        by_text = self.text.explain(documents, labels, count)
        by_metadata = self.evidence.scorer.explain(metadata, labels, count)
        pairs = zip(by_text, by_metadata, strict=True)
        return [merge_terms(pair, (1, self.weight), count) for pair in pairs]

    def top_terms(self, label: int, count: int) -> WeightedTerms:
        both = self.text.top_terms(label, count), self.evidence.scorer.top_terms(label, count)
        return merge_terms(both, (1, self.weight), count)


@dataclass(frozen=True)
class WithMeta(Wrapper):
    columns: tuple[str, ...] = ()
    weight: float | None = None  # of the metadata, beside 1 for the text; None: by back-test

    def __post_init__(self) -> None:
        if not self.columns:
            raise ChronotextError(
                f"{option('method')}: meta needs a column. Name one with {option('meta')}."
            )
        self.require(self.weight is None or 0 < self.weight <= 1000, "weight", "0 to 1000")

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        metadata_of(dataset, self.columns)
        super().validate(dataset, context)

    def tune(self, search: Search) -> Method:
        blended = self.with_tuned_base(search)
        if self.weight is not None or not search.selection_splits:
            return blended
        blended = replace(blended, weight=blended._best_weight(search))
        chosen = search.best([blended, blended.base])
        if chosen is not blended:
            note(f"{option('meta')} is not used: in the back-test, text alone does clearly better.")
        return chosen

    def fit(self, dataset: Dataset, context: FitContext) -> MetaScorer:
        evidence = MetadataEvidence.fit(self.columns, dataset, context)
        return MetaScorer(self.base.fit(dataset, context), evidence, self.weight or _WEIGHTS[0])

    @property
    def can_update(self) -> bool:
        return self.base.can_update

    def update(
        self, scorer: Scorer, dataset: Dataset, context: FitContext, keep_label_shares: bool = False
    ) -> MetaScorer:
        assert isinstance(scorer, MetaScorer)
        text = self.base.update(scorer.text, dataset, context, keep_label_shares)
        # The evidence is measured from the mean scores, so those must stay.
        metadata = _METADATA_METHOD.update(
            scorer.evidence.scorer,
            metadata_of(dataset, self.columns),
            context,
            keep_label_shares=True,
        )
        return replace(scorer, text=text, evidence=replace(scorer.evidence, scorer=metadata))

    def merge_labels(self, scorer: Scorer, targets: Ints, label_count: int) -> MetaScorer:
        assert isinstance(scorer, MetaScorer)
        old = scorer.evidence
        lifts = np.bincount(targets + 1, old.mean_scores - NEGATIVE_MARGIN, label_count + 1)[1:]
        evidence = MetadataEvidence(
            self.columns,
            _METADATA_METHOD.merge_labels(old.scorer, targets, label_count),
            (NEGATIVE_MARGIN + lifts).astype(np.float32),
        )
        text = self.base.merge_labels(scorer.text, targets, label_count)
        return replace(scorer, text=text, evidence=evidence)

    def restore(self, state: State, label_count: int) -> MetaScorer:
        evidence = MetadataEvidence(
            self.columns,
            _METADATA_METHOD.restore(state["meta"], label_count),
            stored_array(state, "usual", np.float32, label_count),
        )
        text = self.base.restore(state["text"], label_count)
        return MetaScorer(text, evidence, self.weight or _WEIGHTS[0])

    def _best_weight(self, search: Search) -> float:
        """Pick the weight by back-test. The text's scores are kept, and not fitted again."""
        splits, rules = search.selection_splits, self.decision_rules(search.dataset.labels)
        totals = np.zeros((len(_WEIGHTS), len(rules)))
        for split, fold_weight in zip(splits, recency_weights(len(splits)), strict=True):
            text = search.predict(self.base, split)
            train = split.train.with_labels(split.train.labels.reindex(text.predicted.names))
            evidence = MetadataEvidence.fit(self.columns, train, search.context)
            lifts = evidence.lifts(split.test, text.kept_scores)
            for total, weight in zip(totals, _WEIGHTS, strict=True):
                blended = replace(text, scores=text.kept_scores + np.float32(weight) * lifts)
                total += fold_weight * blended.score_rules(rules, search.context.metric)
        return _WEIGHTS[int(totals.max(1).round(9).argmax())]
