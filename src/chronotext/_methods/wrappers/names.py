"""`names`: a label gains where its own name or description is in the text.

score + `weight` x the cosine of the text and the name. That lets a label with no example be given.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace, count_terms
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.wrappers.base import Rescorer, Wrapper, best_score
from chronotext._solvers.neighbours import keep_largest, nearest, transpose
from chronotext._solvers.svm import NEGATIVE_MARGIN
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.compiled import compiled
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import note
from chronotext._utils.serialisation import State, check_stored, stored_array

# Chosen inside the training part of tib_german. The back-test picks one of the weights.
_FEATURES = "words+pairs,lead*0.6"
_WEIGHTS, _DEFAULT_WEIGHT = (0.0, 0.5, 1.0, 1.5, 2.2), 1.0
_MATCHES, _NAMES_PER_TERM = 30, 500


@dataclass(frozen=True, eq=False)
class NameIndex:
    """The labels' names as TF-IDF vectors, with the frequencies of the training documents."""

    space: FeatureSpace
    index: Weights  # terms x names, with no bias
    label_ids: Ints  # of each name, or -1 if its label is gone

    @classmethod
    def fit(cls, dataset: Dataset, context: FitContext) -> "NameIndex":
        numbers = {label: number for number, label in enumerate(dataset.labels.names)}
        pairs = [(numbers[label], name) for label, name in context.label_names if label in numbers]
        names = Dataset.from_texts(pl.Series([name for _, name in pairs], dtype=pl.String))
        # Every term of a name is kept, even one that no document has held so far.
        vocabularies, frequencies = count_terms(_FEATURES, names), []
        for ours, theirs in zip(vocabularies, count_terms(_FEATURES, dataset), strict=True):
            frequencies.append(np.append(theirs.frequencies, 0)[theirs.terms.find(ours.terms)])
        idf = np.log((1 + len(dataset)) / (1 + np.concatenate(frequencies)), dtype=np.float32)
        space = FeatureSpace(_FEATURES, vocabularies, len(dataset), idf)
        index = keep_largest(transpose(space.transform(names)), _NAMES_PER_TERM)
        label_ids = np.array([label for label, _ in pairs], np.int32)
        return cls(space, Weights(index, np.zeros(len(pairs), np.float32)), label_ids)

    def matches(self, documents: Dataset) -> tuple[Ints, Floats]:
        """Return the labels whose names each document matches best, and the cosines."""
        names, cosines = nearest(self.space.transform(documents), self.index.by_feature, _MATCHES)
        return self.label_ids[names], cosines

    def compact(self) -> "NameIndex":
        columns = self.space.alphabetical_order()
        index = self.index.compact(columns, len(self.index.by_feature.data))
        return NameIndex(self.space.take(columns), index, self.label_ids)

    def state(self) -> State:
        return {"space": self.space.state(), "index": self.index.state(), "labels": self.label_ids}

    @classmethod
    def from_state(cls, state: State, label_count: int) -> "NameIndex":
        space, label_ids = (
            FeatureSpace.from_state(state["space"]),
            stored_array(state, "labels", np.int32, None),
        )
        check_stored(label_ids.max() < label_count, "labels")
        return cls(
            space, Weights.from_state(state["index"], space.width, len(label_ids)), label_ids
        )


@dataclass(frozen=True, eq=False)
class NameScorer(Rescorer):
    names: NameIndex
    weight: float

    def scores(self, documents: Dataset) -> ScoreMatrix:
        labels, cosines = self.names.matches(documents)
        return _with_matches(self.base.scores(documents), labels, self.weight * cosines)

    def compact(self) -> "NameScorer":
        return replace(super().compact(), names=self.names.compact())

    def state(self) -> State:
        return {"base": self.base.state(), "names": self.names.state()}


@dataclass(frozen=True)
class WithNames(Wrapper):
    weight: float | None = None  # None: by back-test

    def __post_init__(self) -> None:
        self.require(self.weight is None or 0 < self.weight <= 100, "weight", "0 to 100")

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        if not context.label_names:
            raise ChronotextError(
                f"{option('method')}: names needs the labels' names. Pass {option('label_names')}."
            )
        super().validate(dataset, context)

    def tune(self, search: Search) -> Method:
        tuned = self.with_tuned_base(search)
        if self.weight is not None or not search.selection_splits:
            return tuned
        by_weight: list[list[OutOfTimePredictions]] = [[] for _ in _WEIGHTS]
        for split in search.selection_splits:
            fold = search.predict(tuned.base, split)
            train = split.train.with_labels(split.train.labels.reindex(fold.predicted.names))
            labels, cosines = NameIndex.fit(train, search.context).matches(split.test)
            for folds, weight in zip(by_weight, _WEIGHTS, strict=True):
                scores = _with_matches(fold.kept_scores, labels, weight * cosines)
                folds.append(replace(fold, scores=scores))
        by_score = np.array([best_score(tuned, folds, search) for folds in by_weight])
        # Only its name can rightly give a label with no example, and no back-test can show that.
        if not search.dataset.labels.counts().all():
            by_score[0] = -np.inf
        weight = _WEIGHTS[int(by_score.argmax())]
        if not weight:
            note(f"{option('label_names')} is not used: the back-test shows no gain.")
        return replace(tuned, weight=weight) if weight else tuned.base

    def fit(self, dataset: Dataset, context: FitContext) -> NameScorer:
        base, names = self.base.fit(dataset, context), NameIndex.fit(dataset, context)
        return NameScorer(base, len(dataset.labels.names), names, self.weight or _DEFAULT_WEIGHT)

    @property
    def can_update(self) -> bool:
        return self.base.can_update

    def update(
        self, scorer: Scorer, dataset: Dataset, context: FitContext, keep_label_shares: bool = False
    ) -> NameScorer:
        assert isinstance(scorer, NameScorer)
        return replace(
            scorer, base=self.base.update(scorer.base, dataset, context, keep_label_shares)
        )

    def merge_labels(self, scorer: Scorer, targets: Ints, label_count: int) -> NameScorer:
        assert isinstance(scorer, NameScorer)
        label_ids = np.append(targets, -1).astype(np.int32)[scorer.names.label_ids]
        base = self.base.merge_labels(scorer.base, targets, label_count)
        return NameScorer(
            base, label_count, replace(scorer.names, label_ids=label_ids), scorer.weight
        )

    def restore(self, state: State, label_count: int) -> NameScorer:
        base = self.base.restore(state["base"], label_count)
        names = NameIndex.from_state(state["names"], label_count)
        return NameScorer(base, label_count, names, self.weight or _DEFAULT_WEIGHT)


def _with_matches(scores: ScoreMatrix, labels: Ints, gains: Floats) -> ScoreMatrix:
    """Add the gains of each document's matching `labels`, of which the best come first."""
    values, listed = scores.values.copy(), scores.labels.copy()
    # A text that the base cannot read may still hold a name.
    is_named = ((gains > 0) & (labels >= 0)).any(1)
    values[scores.is_unreadable & is_named] = NEGATIVE_MARGIN
    _add_matches(values, listed, labels, gains, NEGATIVE_MARGIN)
    return ScoreMatrix(values, scores.label_count, listed if scores.is_shortlisted else None)


@compiled
def _add_matches(scores: Floats, listed: Ints, labels: Ints, gains: Floats, floor: float) -> None:
    """A label gains once. One that is not listed starts from `floor`, and may oust the worst."""
    for row in range(len(scores)):
        for match, label in enumerate(labels[row]):
            gain = gains[row, match]
            if label < 0 or gain <= 0 or label in labels[row, :match]:
                continue
            found, worst = -1, 0
            for column in range(scores.shape[1]):
                found = column if listed[row, column] == label else found
                worst = column if scores[row, column] < scores[row, worst] else worst
            if found >= 0:
                scores[row, found] += gain
            elif floor + gain > scores[row, worst]:
                listed[row, worst], scores[row, worst] = label, floor + gain
