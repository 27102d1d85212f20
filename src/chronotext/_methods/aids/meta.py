"""`--meta`: a separate classifier on metadata columns, whose evidence is added to the text's.

The second proposal of D'hondt et al. (2014), section 8. Each applicant, inventor or other value
is one term. A value that training never saw leaves the text's scores as they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.errors import ChronotextError
from chronotext._base.state import State, stored_array
from chronotext._corpus.labels import Labels
from chronotext._execution.progress import note
from chronotext._methods.blend import merged
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Context, Method, Scorer, Terms
from chronotext._methods.settings import require
from chronotext._methods.svm.plain import Plain
from chronotext._methods.trials import Trials
from chronotext._methods.wrapper import Wrapper
from chronotext._text.documents import Documents
from chronotext._text.metadata import metadata_of
from chronotext._validation.outcome import recency_weights, score_rules

_LEARNER = Plain(features="words", c=0.3)
_WEIGHTS = 0.5, 0.25, 0.1, 1.0, 2.0, 4.0
_MOST_SCORES = 4_000_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """How far a document's metadata lifts each label above its score for the average document."""

    columns: tuple[str, ...]
    scorer: LinearScorer
    usual: Floats

    @classmethod
    def fit(cls, columns: tuple[str, ...], examples: Examples, context: Context) -> "Evidence":
        documents = metadata_of(examples.documents, columns)
        scorer = _LEARNER.fit(replace(examples, documents=documents), context)
        step = len(examples) * len(examples.labels.names) // _MOST_SCORES + 1
        sample = scorer.space.transform(documents.take(slice(None, None, step)))
        return cls(columns, scorer, scorer.weights.scores(sample).mean(0))

    def scores(self, documents: Documents) -> Floats:
        return np.nan_to_num(self.scorer.scores(metadata_of(documents, self.columns)) - self.usual)


@dataclass(frozen=True, eq=False)
class MetaScorer(Scorer):
    text: Scorer
    evidence: Evidence
    weight: float

    def scores(self, documents: Documents) -> Floats:
        return self.text.scores(documents) + np.float32(self.weight) * self.evidence.scores(
            documents
        )

    def compact(self) -> "MetaScorer":
        evidence = replace(self.evidence, scorer=self.evidence.scorer.compact())
        return MetaScorer(self.text.compact(), evidence, self.weight)

    def state(self) -> State:
        meta = self.evidence
        return {"text": self.text.state(), "meta": meta.scorer.state(), "usual": meta.usual}

    def explain(self, documents: Documents, labels: Labels, count: int) -> list[Terms]:
        values = metadata_of(documents, self.evidence.columns)
        by_text = self.text.explain(documents, labels, count)
        by_values = self.evidence.scorer.explain(values, labels, count)
        pairs = zip(by_text, by_values, strict=True)
        return [merged(pair, (1, self.weight), count) for pair in pairs]

    def top_terms(self, label: int, count: int) -> Terms:
        both = self.text.top_terms(label, count), self.evidence.scorer.top_terms(label, count)
        return merged(both, (1, self.weight), count)


@dataclass(frozen=True)
class WithMeta(Wrapper):
    columns: tuple[str, ...] = ()
    weight: float | None = None  # of the metadata, beside 1 for the text; None: by back-test

    def __post_init__(self) -> None:
        if not self.columns:
            raise ChronotextError("--method: meta needs a column. Use --meta COL.")
        require(self.weight is None or 0 < self.weight <= 1000, self, "weight", "0 to 1000")

    def check(self, examples: Examples, context: Context) -> None:
        metadata_of(examples.documents, self.columns)
        super().check(examples, context)

    def choose(self, trials: Trials) -> Method:
        blended = self.with_chosen_base(trials)
        if self.weight is not None or not trials.splits:
            return blended
        blended = replace(blended, weight=blended._best_weight(trials))
        if (chosen := trials.best([blended, blended.base])) is not blended:
            note("--meta is not used: in the back-test the text alone does clearly better.")
        return chosen

    def fit(self, examples: Examples, context: Context) -> MetaScorer:
        evidence = Evidence.fit(self.columns, examples, context)
        return MetaScorer(self.base.fit(examples, context), evidence, self.weight or _WEIGHTS[0])

    def restore(self, state: State, label_count: int) -> MetaScorer:
        usual = stored_array(state, "usual", np.float32, label_count)
        evidence = Evidence(self.columns, _LEARNER.restore(state["meta"], label_count), usual)
        text = self.base.restore(state["text"], label_count)
        return MetaScorer(text, evidence, self.weight or _WEIGHTS[0])

    def _best_weight(self, trials: Trials) -> float:
        """The text's scores on each fold are kept, so trying a weight fits no text model."""
        folds, rules = trials.choosing_folds, self.rules(trials.examples.labels)
        totals = np.zeros((len(_WEIGHTS), len(rules)))
        for fold, say in zip(folds, recency_weights(len(folds)), strict=True):
            (past, future), text = trials.splits[fold], trials.outcome(self.base, fold)
            evidence = Evidence.fit(self.columns, past.narrowed(), trials.context)
            lifts = evidence.scores(future.documents)
            for total, weight in zip(totals, _WEIGHTS, strict=True):
                outcome = replace(text, scores=text.scores + np.float32(weight) * lifts)
                total += say * score_rules(outcome, rules, trials.context.metric)
        return _WEIGHTS[int(totals.max(1).round(9).argmax())]
