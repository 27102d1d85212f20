"""Runs each analysis of a corpus when it is first asked for, on the documents that suit it."""

from functools import cached_property

import numpy as np

from chronotext._analysis.drift.analysis import ByLabel, DriftAnalysis
from chronotext._analysis.drift.causes import Causes, loss_causes
from chronotext._analysis.drift.cohorts import Cohorts, term_cohorts
from chronotext._analysis.drift.correlations import Correlations, correlations
from chronotext._analysis.drift.overlap import Overlaps, overlaps
from chronotext._analysis.drift.semantic import SemanticShift, sample_for_embeddings, semantic_shift
from chronotext._analysis.drift.shares import LabelShares, label_shares
from chronotext._analysis.drift.similarity import Similarities, label_similarities
from chronotext._analysis.drift.summary import ANALYSES, Drift
from chronotext._analysis.drift.timeline import Timeline
from chronotext._analysis.drift.verdict import Verdict, judge
from chronotext._analysis.drift.words import Words, moving_words
from chronotext._data.corpus import Corpus, check_labels
from chronotext._data.dates import date_of
from chronotext._data.splits import MIN_TRAIN_SIZE
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError, require_extra
from chronotext._utils.messages import quote_all, quoted
from chronotext._utils.parallel import raise_if_cancelled
from chronotext._utils.progress import note, task

_PER_PERIOD = 5000


class DriftAnalyzer:
    """Has a property for each of the `ANALYSES`, which is None where it cannot be run."""

    def __init__(
        self, corpus: Corpus, config: TrainConfig, per_period: int | None, embeddings: bool
    ) -> None:
        if per_period is not None and per_period < MIN_TRAIN_SIZE:
            raise ChronotextError(
                f"--per-period: {per_period} is too few. Pass {MIN_TRAIN_SIZE} or more."
            )
        if embeddings:
            require_extra("neural", "--embeddings", "gensim")
        if len(corpus) and not corpus.dated.any():
            raise ChronotextError(
                f"{corpus.source}: no row has a date, and drift is change over time. "
                f"Name the column with --date; there are {quote_all(corpus.table.columns)}."
            )
        corpus = config.label_map.apply(corpus).usable(labels=False, dates=True)
        if config.min_tokens:
            corpus = config.training_rows(corpus)
        self.corpus = corpus
        self.per_period = per_period or _PER_PERIOD
        self.context = config.fit_context(corpus.label_sets.multi_label)
        self.timeline, self.left_out = Timeline.of(corpus, self.context.periods, config.seed)
        self.labelled = self._labelled()
        # Made now, so that one that is too small is refused before any long work.
        self._embedded = sample_for_embeddings(self.sample, per_period) if embeddings else None

    @cached_property
    def sample(self) -> Timeline:
        return (self.labelled or self.timeline).equal_samples(self.per_period)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.timeline, self.labelled, self.context.periods)

    @cached_property
    def causes(self) -> Causes | None:
        return loss_causes(self.labelled, self.context) if self.labelled else None

    @cached_property
    def words(self) -> Words:
        return moving_words(self.timeline)

    @cached_property
    def overlaps(self) -> Overlaps:
        return overlaps(self.sample)

    @cached_property
    def semantic(self) -> SemanticShift | None:
        return semantic_shift(self._embedded) if self._embedded else None

    @cached_property
    def correlations(self) -> Correlations:
        measures = {"usage": self.overlaps.usage, "context": self.overlaps.context}
        if self.semantic:
            measures["distance"] = self.semantic.top.distances
        return correlations(measures, self.timeline.seed)

    @cached_property
    def shares(self) -> LabelShares | None:
        return label_shares(self.labelled) if self.labelled else None

    @cached_property
    def cohorts(self) -> Cohorts:
        return term_cohorts(self.sample)

    @cached_property
    def similarity(self) -> Similarities | None:
        return label_similarities(self.sample) if self.labelled else None

    def _labelled(self) -> Timeline | None:
        """Labels that show nothing over time are dropped from the whole timeline."""
        labelled = self.timeline.only_labelled()
        if np.count_nonzero(labelled.labels.counts()) > 1 and np.count_nonzero(labelled.sizes) > 1:
            check_labels(self.corpus)
            return labelled
        if self.timeline.labels.names:
            note(
                "Analyses of labels need two labels and two labelled periods, so they are left out."
            )
        self.timeline = self.timeline.without_labels()
        return None


_ADVICE = {
    "none": "Train on all the history, and retrain when there is much more of it.",
    "gradual": "Retrain on a schedule; chronotext report says how often, and on how much history.",
    "sudden": "Find out what caused the change, and try training only on what followed (--since).",
    "recurring": "Keep the old documents, since their time comes again; try --method ensemble.",
}


_HARMLESS = (
    "So far the drift costs nothing measurable: train on all the history, and check again later."
)


def check_analysis(analysis: str | None, of: str | None) -> None:
    if analysis not in (None, *ANALYSES):
        raise ChronotextError(
            f"--analysis: {quoted(analysis)} is unknown. Choose from {', '.join(ANALYSES)}."
        )
    if of is not None and analysis not in ("shares", "cohorts", "similarity"):
        raise ChronotextError("--of: goes with --analysis shares, cohorts or similarity. Add one.")


def analyse_drift(
    corpus: Corpus,
    config: TrainConfig,
    *,
    analysis: str | None = None,
    of: str | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
) -> DriftAnalysis:
    studying = DriftAnalyzer(corpus, config, per_period, embeddings or analysis == "semantic")
    if analysis is None:
        return analyse_all(studying)
    with task("Analysing drift"):
        found: DriftAnalysis | None = getattr(studying, analysis)
    if found is None:
        need = "more documents" if studying.labelled else "labels in two periods (--label)"
        raise ChronotextError(f"{corpus.source}: --analysis {analysis} needs {need}. Add them.")
    return found.of(of) if of is not None and isinstance(found, ByLabel) else found


def analyse_all(studying: DriftAnalyzer) -> Drift:
    found = {}
    with task("Analysing drift", len(ANALYSES)) as advance:
        for name in ANALYSES:
            raise_if_cancelled()
            found[name] = getattr(studying, name)
            advance(1)
    verdict, words, days = studying.verdict, studying.words, studying.timeline.documents.days
    costs_nothing = studying.causes is not None and studying.causes.main_cause is None
    harmless = costs_nothing and verdict.drift_type == "gradual"
    return Drift(
        drift_type=verdict.drift_type,
        change_points=verdict.change_points,
        similar_periods=verdict.similar_periods,
        rising_terms=words.rising_terms,
        falling_terms=words.falling_terms,
        changed_terms=words.changed_terms,
        documents=len(days),
        first_date=date_of(days[0]),
        last_date=date_of(days[-1]),
        periods=studying.timeline.names,
        left_out=studying.left_out,
        advice=_HARMLESS if harmless else _ADVICE[verdict.drift_type],
        **found,
    )
