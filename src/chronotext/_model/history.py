"""What a model was trained on, and what was expected of it."""

import datetime
from dataclasses import dataclass, field

from chronotext._evaluation.forecast import Forecast
from chronotext._evaluation.metrics import METRICS
from chronotext._utils.messages import pluralise, quote_all, quoted
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys

_RENAMED_SHOWN = 8


@json_keys("method", "folds", "score", "gain", "noise", "kept")
@dataclass(frozen=True)
class Trial:
    """How one candidate did in the back-test.

    Attributes
    ----------
    method : str
        The candidate: the first in full, and each later one as its change to the best so far.
    folds : int
        How many of the newest folds it was tried on.
    score : float
        Its mean score on them.
    gain, noise : float or None
        Its lead on the best so far, and the standard error of that lead. None for the first.
    kept : bool
        Whether it became the best so far.
    """

    method: str
    folds: int
    score: float
    gain: float | None = None
    noise: float | None = None
    kept: bool = True


@json_keys(
    "parent",
    "version",
    "renamed",
    "retired",
    "source",
    "documents",
    "first_date",
    "last_date",
    "old_score",
    "random_rows",
    "old_score_on_random",
    "refreshed",
    "new_labels",
    "new_words",
)
@dataclass(frozen=True, repr=False)
class Update:
    """One step of a model's lineage. Scores are the `parent`'s, in the model's metric."""

    parent: str
    version: str
    renamed: dict[str, str]
    retired: list[str]
    source: str | None = None
    documents: int = 0
    first_date: datetime.date | None = None
    last_date: datetime.date | None = None
    old_score: float | None = None
    random_rows: int = 0
    old_score_on_random: float | None = None
    refreshed: bool = False
    new_labels: list[str] = field(default_factory=list)
    new_words: int = 0

    def sentences(self, metric: str) -> list[str]:
        sentences = describe_changes(self.renamed, self.retired)
        if not self.documents:
            return sentences
        dates = f" from {self.first_date} to {self.last_date}" if self.first_date else ""
        labels = f" New labels: {quote_all(self.new_labels)}." if self.new_labels else ""
        on_random = ""
        if 0 < self.random_rows < self.documents:
            on_random = (
                f", and {self.old_score_on_random:.3f} on the {self.random_rows:,} drawn at random"
            )
        return [
            *sentences,
            f"Learned from {pluralise(self.documents, 'document')}{dates}, "
            f"with {pluralise(self.new_words, 'new word')}.{labels}",
            f"The old model's {METRICS[metric]} was {self.old_score:.3f} on them{on_random}.",
            f"The calibration and the forecast are refreshed from {self.random_rows:,} rows, "
            "taken to be a random sample."
            if self.refreshed
            else "The calibration and the forecast stay: too few rows are a random sample.",
        ]


def describe_changes(renamed: dict[str, str], retired: list[str]) -> list[str]:
    pairs = [f"{quoted(old)} to {quoted(new)}" for old, new in renamed.items()]
    more = f", and {len(pairs) - _RENAMED_SHOWN:,} more" if pairs[_RENAMED_SHOWN:] else ""
    sentences = [f"Renamed: {', '.join(pairs[:_RENAMED_SHOWN])}{more}."] if pairs else []
    return [*sentences, f"Retired: {quote_all(retired)}."] if retired else sentences


@json_keys(
    "method",
    "chosen",
    "metric",
    "documents",
    "labels",
    "multi_label",
    "first_date",
    "last_date",
    "forecast",
    "why_no_forecast",
    "trials",
    "seed",
    "version",
    "updates",
)
@dataclass(frozen=True, repr=False)
class History(Result):
    method: str  # as asked for
    chosen: str  # as fitted, with its settings
    metric: str
    documents: int
    labels: dict[str, int]
    multi_label: bool
    first_date: datetime.date | None
    last_date: datetime.date | None
    forecast: Forecast | None
    why_no_forecast: str | None
    trials: list[Trial]
    seed: int
    version: str
    updates: list[Update]

    def sections(self) -> list[Section]:
        several = ", several to a document" if self.multi_label else ""
        dates = f" from {self.first_date} to {self.last_date}" if self.first_date else ""
        labels = f"{len(self.labels):,} labels{several}"
        sections: list[Section] = [
            f"Trained on {self.documents:,} documents{dates}, with {labels}."
        ]
        if self.trials:
            columns = "candidate", "folds", METRICS[self.metric], "gain", "noise", "taken"
            rows = [(t.method, t.folds, t.score, t.gain, t.noise, t.kept) for t in self.trials]
            note = (
                "Each row changes the best so far. It is taken if its gain stands out from the "
                "noise; layers and spans of bytes, also if they clearly do no harm; an encoder, "
                "for any gain."
            )
            sections.append(Table("Back-test on the newest documents", columns, rows, note))
        sections.append(f"Method: {self.chosen}.")
        if self.updates:
            sections.append(self._lineage())
        if self.forecast is None:
            return [*sections, f"Cannot forecast: {self.why_no_forecast}."]
        return sections + self.forecast.sections()

    def _lineage(self) -> Table:
        columns = "from model", "data", "documents", "until", "its score", "new words", "new labels"
        rows = [
            (
                u.parent,
                u.source,
                u.documents,
                u.last_date,
                u.old_score,
                u.new_words,
                len(u.new_labels),
            )
            for u in self.updates
        ]
        return Table("Updates, oldest first", columns, rows)
