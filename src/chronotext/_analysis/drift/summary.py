"""Every analysis of drift, together or one at a time."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from chronotext._analysis.drift.analysis import DriftAnalysis, Measure, few, measure_table
from chronotext._analysis.drift.causes import Causes
from chronotext._analysis.drift.cohorts import Cohorts
from chronotext._analysis.drift.correlations import Correlations
from chronotext._analysis.drift.overlap import Overlaps
from chronotext._analysis.drift.patterns import Kind
from chronotext._analysis.drift.semantic import SemanticShift
from chronotext._analysis.drift.shares import LabelShares
from chronotext._analysis.drift.similarity import Similarities
from chronotext._analysis.drift.terms import MovedTerm, Term
from chronotext._analysis.drift.verdict import Verdict
from chronotext._analysis.drift.words import Words
from chronotext._utils.charts import SHUFFLED, Chart
from chronotext._utils.messages import pluralise
from chronotext._utils.results import Section
from chronotext._utils.serialisation import json_keys

NO_EMBEDDINGS = (
    "How far words' meanings move is measured only with --embeddings, which takes minutes and "
    "needs the extra: pip install 'chronotext[neural]'"
)
NO_LABELS = "The analyses of labels need labelled documents in two periods. See --label."


@json_keys(
    "drift_type",
    "change_points",
    "similar_periods",
    "rising_terms",
    "falling_terms",
    "changed_terms",
    "documents",
    "first_date",
    "last_date",
    "periods",
    "left_out",
    "advice",
    "verdict",
    "causes",
    "words",
    "overlaps",
    "semantic",
    "correlations",
    "shares",
    "cohorts",
    "similarity",
)
@dataclass(frozen=True, eq=False, repr=False)
class Drift(DriftAnalysis):
    """The fields of `verdict` and the lists of `words` are repeated at the top, for scripts."""

    drift_type: Kind
    change_points: list[datetime.date]
    similar_periods: list[list[str]]
    rising_terms: list[Term]
    falling_terms: list[Term]
    changed_terms: list[MovedTerm] | None
    documents: int
    first_date: datetime.date
    last_date: datetime.date
    periods: list[str]
    left_out: list[str]  # periods with too few documents
    advice: str
    verdict: Verdict
    causes: Causes | None
    words: Words
    overlaps: Overlaps
    semantic: SemanticShift | None
    correlations: Correlations
    shares: LabelShares | None
    cohorts: Cohorts
    similarity: Similarities | None

    def describe(self) -> str:
        text = (
            f"{pluralise(self.documents, 'document')} from {self.first_date} to {self.last_date}, "
            f"in {pluralise(len(self.periods), 'period')}."
        )
        thin = f" Left out, with too few documents: {few(self.left_out)}."
        return text + thin * bool(self.left_out)

    def measures(self) -> list[Measure]:
        return [measure for analysis in self._analyses() for measure in analysis.measures()]

    def records(self) -> Sequence[object]:
        return [
            dict(zip(("measure", "found", "shuffled"), m, strict=True)) for m in self.measures()
        ]

    def sections(self) -> list[Section]:
        note = f"Only the difference from {SHUFFLED} is drift. --analysis NAME shows one in full."
        return [
            self.describe(),
            "",
            *self.verdict.sentences(),
            *(self.causes.sentences() if self.causes else []),
            self.advice,
            self.verdict.table(),
            *([self.causes.table()] if self.causes else []),
            *self.words.sections(),
            measure_table("The papers' measures", self.measures(), note),
            *([*self.semantic.sections(), *self.correlations.sections()] if self.semantic else []),
            *([] if self.semantic else [NO_EMBEDDINGS]),
            *([] if self.shares else [NO_LABELS]),
        ]

    def charts(self) -> list[Chart]:
        return [chart for analysis in self._analyses() for chart in analysis.charts()]

    def _analyses(self) -> list[DriftAnalysis]:
        return [analysis for name in ANALYSES if (analysis := getattr(self, name))]


ANALYSES = (
    "verdict",
    "causes",
    "words",
    "overlaps",
    "semantic",
    "correlations",
    "shares",
    "cohorts",
    "similarity",
)
