"""What a model was trained on, and what was expected of it."""

import datetime
from dataclasses import dataclass

from chronotext._base.results import Result, Section, Table
from chronotext._methods.trials import Trial
from chronotext._validation.forecast import Forecast
from chronotext._validation.metrics import METRICS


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
                "A candidate replaces the best so far only if its gain stands out from the noise."
            )
            sections.append(Table("Back-test on the newest documents", columns, rows, note))
        sections.append(f"Method: {self.chosen}.")
        if self.forecast is None:
            return [*sections, f"Cannot forecast: {self.why_no_forecast}."]
        return sections + self.forecast.sections()
