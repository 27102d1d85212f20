"""The end of an update: its report, and putting the new model in the old one's place."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from chronotext._evaluation.forecast import Forecast
from chronotext._model.history import Update
from chronotext._model.model import Model
from chronotext._utils.errors import GATE_FAILED, ChronotextError
from chronotext._utils.files import StrPath, atomic_write
from chronotext._utils.filesystems import is_url
from chronotext._utils.progress import note
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys

_SECONDS_TO_WAIT = 60


@json_keys("id", "metric", "forecast", "why_not_saved", "exit_status")
@dataclass(frozen=True, repr=False, kw_only=True)
class UpdateReport(Update, Result):
    """What an update changed. It has the attributes of an `Update`, and these.

    Attributes
    ----------
    id : str
        The new model's id.
    metric : str
        The metric of the scores.
    forecast : Forecast or None
        The new model's forecast.
    why_not_saved : str or None
        Why the new model failed the gate `only_if_better`; None if it was saved.
    exit_status : int
        3 if it failed that gate, and otherwise 0.
    """

    id: str
    metric: str
    forecast: Forecast | None
    why_not_saved: str | None
    exit_status: int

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
        forecast = self.forecast.sections() if self.forecast and self.documents else []
        return [*self.sentences(self.metric), *forecast, f"Model {self.id}, from {self.parent}."]


@dataclass(frozen=True)
class ModelFile:
    """The file that a model was loaded from, and the id that it had then."""

    path: Path
    id: str

    @classmethod
    def of(cls, path: StrPath, model: Model) -> "ModelFile":
        return cls(Path(path).resolve(), model.id)


def save_model(model: Model, path: StrPath, origin: ModelFile | None) -> None:
    """Write a model. If it replaces its parent, keep that, and overwrite no other update."""
    parents = [update.parent for update in model.history.updates]
    target = Path(path).resolve()
    replaces_parent = origin is not None and target == origin.path and origin.id in parents
    if replaces_parent and is_url(path):
        raise ChronotextError(
            f"{path}: object storage has no lock, so one update could overwrite another. "
            "Name another output."
        )
    if origin is None or not replaces_parent or not target.is_file():
        model.save(path)
        return

    from filelock import SoftFileLock, Timeout

    lock = SoftFileLock(target.with_name(f".{target.name}.lock"), timeout=_SECONDS_TO_WAIT)
    previous = target.with_name(f"{target.name}.previous")
    try:
        with lock:
            if Model.load(target).id != origin.id:
                raise ChronotextError(
                    f"{path}: another update replaced it while this one ran, so this one is not "
                    "saved. Run it again."
                )
            with target.open("rb") as parent, atomic_write(previous) as copy:
                shutil.copyfileobj(parent, copy)
            shutil.copymode(target, previous)
            model.save(path)
    except Timeout:
        raise ChronotextError(
            f"{path}: another update is writing it. Run again, or if none is, delete "
            f"{lock.lock_file}."
        ) from None
    note(f"The old model is in {previous.name}. To roll back, copy that over {target.name}.")
