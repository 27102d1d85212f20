"""The report of an update."""

from dataclasses import dataclass

from chronotext._evaluation.constants import MIN_RANDOM_ROWS
from chronotext._evaluation.forecast import Forecast
from chronotext._model.history import Update
from chronotext._model.model import Model
from chronotext._utils.errors import GATE_FAILED
from chronotext._utils.results import Result, Section


@dataclass(frozen=True, repr=False, kw_only=True)
class UpdateReport(Update, Result):
    """What an update changed. It has the attributes of an `Update`, and these."""

    id: str
    """The new model's id."""
    metric: str
    """The metric of the scores."""
    forecast: Forecast | None
    """The new model's forecast."""
    why_not_saved: str | None
    """Why the new model failed the gate `only_if_better`; None if it was saved."""
    exit_status: int
    """3 if it failed that gate, and otherwise 0."""

    @classmethod
    def of(cls, model: Model, why_not_saved: str | None = None) -> "UpdateReport":
        """Describe the model's latest update."""
        return cls(
            **vars(model.history.updates[-1]),
            id=model.id,
            metric=model.history.metric,
            forecast=model.history.forecast,
            why_not_saved=why_not_saved,
            exit_status=GATE_FAILED if why_not_saved else 0,
        )

    def sections(self) -> list[Section]:
        if self.why_not_saved:
            comparison = [self.comparison.describe(self.metric)] if self.comparison else []
            return [f"Not saved: {self.why_not_saved}.", *comparison]
        forecast = (
            self.forecast.sections(self.last_date) if self.forecast and self.documents else []
        )
        return [*self.sentences(self.metric), *forecast, f"Model {self.id}, from {self.parent}."]


def why_not_better(update: Update) -> str | None:
    """Return why an update fails the gate `only_if_better`, as a clause; or None if it passes."""
    if update.comparison is None:
        return (
            f"comparing the two models takes {MIN_RANDOM_ROWS} new texts drawn at random, and "
            f"this batch has {update.random_rows}"
        )
    if update.comparison.difference <= 0:
        return "the new model is no better than the old one"
    return None
