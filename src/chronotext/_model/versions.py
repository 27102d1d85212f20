"""A model's file and its last few versions, which lie beside it as NAME.previous and so on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from chronotext._model.history import Version
from chronotext._model.model import Model
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, atomic_write
from chronotext._utils.filesystems import is_url
from chronotext._utils.messages import command_name, option, quote_all, quoted
from chronotext._utils.progress import note
from chronotext._utils.results import Result, Section

VERSIONS_KEPT = 5
_SECONDS_TO_WAIT = 60


@dataclass(frozen=True, repr=False)
class Rollback(Result):
    """What `rollback` has done."""

    id: str
    """The id of the model that is now in the file."""
    replaced: str | None
    """The id of the model that was there, which is now the newest kept version. None if the file
    was damaged."""

    def sections(self) -> list[Section]:
        undo = f" To undo this, pass {option('to', self.replaced)}." if self.replaced else ""
        return [f"Version {self.id} is back in place.{undo}"]


@dataclass(frozen=True)
class ModelFile:
    """The file that a model was loaded from, and the id that it had then."""

    path: Path
    id: str

    @classmethod
    def of(cls, path: StrPath, model: Model) -> "ModelFile":
        return cls(Path(path).resolve(), model.id)


def save_model(model: Model, path: StrPath, source: ModelFile | None) -> None:
    """Write a model. If it replaces its parent, keep the parent as a version.

    Once a file has versions, every model that it loses is kept. A concurrent update is refused.
    """
    target = Path(path).resolve()
    parent = (
        source.id if source and target == source.path and source.id in model.ancestors else None
    )
    if parent and is_url(path):
        raise ChronotextError(
            f"{path}: object storage has no lock, so one update could overwrite another. "
            "Name another output."
        )
    if is_url(path) or not target.is_file() or not (parent or _slots(target)[0].exists()):
        model.save(path)
        return
    with _locked(target):
        current = _id_of(target)
        if parent and current != parent:
            raise ChronotextError(
                f"{path}: another update replaced it while this one ran, so this one is not "
                "saved. Run it again."
            )
        if current != model.id:
            _keep_as_newest(target, _slots(target)[-1])
            note(f"The old model is kept, and {command_name('rollback')} puts it back.")
        model.save(path)


def kept_versions(path: StrPath) -> list[Version]:
    """Return the versions beside a model's file that can be opened, newest first."""
    versions = []
    for slot in [] if is_url(path) else _slots(Path(path).resolve()):
        with suppress(ChronotextError):
            model = Model.load(slot)
            history, parents = model.history, model.ancestors
            parent = parents[-1] if parents else None
            versions.append(
                Version(model.id, slot.name, parent, history.documents, history.last_date)
            )
    return versions


def roll_back(path: Path, wanted: str | None) -> Rollback:
    """Put a kept version in the file's place: by default the one that the model came from."""
    target = path.resolve()
    if not target.is_file():
        raise ChronotextError(f"{path}: is not a file. Name the model that `update` has replaced.")
    with _locked(target):
        versions, current = kept_versions(target), _id_of(target)
        if wanted is not None and wanted == current:
            return Rollback(wanted, None)
        version = _choose(path, versions, current, wanted)
        slot = target.with_name(version.file)
        content = slot.read_bytes()
        with atomic_write(target) as file:
            file.write(content)
            _keep_as_newest(target, slot)
    return Rollback(version.id, current)


def _choose(
    path: Path, versions: list[Version], current: str | None, wanted: str | None
) -> Version:
    if wanted is not None:
        matches = [version for version in versions if version.id == wanted]
    else:
        ancestors = Model.load(path).ancestors if current else []
        later = {current}  # Skip the descendants, which an earlier rollback has undone.
        for _ in versions:
            later |= {version.id for version in versions if current and version.parent in later}
        matches = [version for version in versions if version.id not in later]
        matches.sort(key=lambda version: version.id not in ancestors[-1:])
    if matches:
        return matches[0]
    cause = "has no earlier version" if wanted is None else f"has no version {quoted(wanted)}"
    remedy = f"{command_name('update')} keeps one when it writes over the model."
    if versions:
        remedy = f"Pass {option('to')} one of {quote_all(version.id for version in versions)}."
    raise ChronotextError(f"{path}: {cause}. {remedy}")


def _slots(target: Path) -> list[Path]:
    """Return the places of a file's versions, newest first."""
    numbers = ["", *(f".{number}" for number in range(2, VERSIONS_KEPT + 1))]
    return [target.with_name(f"{target.name}.previous{number}") for number in numbers]


def _keep_as_newest(target: Path, overwritten: Path) -> None:
    """Copy the file to the first slot. The versions before `overwritten` each move down by one."""
    slots = _slots(target)
    with target.open("rb") as model, atomic_write(slots[0]) as copy:
        shutil.copyfileobj(model, copy)
        for position in reversed(range(slots.index(overwritten))):
            with suppress(FileNotFoundError):
                slots[position].replace(slots[position + 1])
    shutil.copymode(target, slots[0])


def _id_of(path: Path) -> str | None:
    with suppress(ChronotextError):
        return Model.load(path).id
    return None


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    from filelock import SoftFileLock, Timeout

    lock = SoftFileLock(target.with_name(f".{target.name}.lock"), timeout=_SECONDS_TO_WAIT)
    try:
        with lock:
            yield
    except Timeout:
        raise ChronotextError(
            f"{target.name}: another update is writing it. Run again, or if none is, delete "
            f"{lock.lock_file}."
        ) from None
