"""A sheet or a routed file that people have since filled in is never overwritten."""

from itertools import count
from pathlib import Path

from chronotext._data.corpus import Corpus
from chronotext._data.doubts import tolerating_doubts
from chronotext._data.read_options import NONE, ReadOptions
from chronotext._evaluation.origins import NEEDS_REVIEW, PICKED_AS
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import text_fingerprints
from chronotext._io.read import read_corpus, stream_rows
from chronotext._model.model import Model
from chronotext._utils.errors import ChronotextError, ignoring_warnings
from chronotext._utils.files import StrPath, is_stream, write_errors
from chronotext._utils.filesystems import filesystem, is_url
from chronotext._utils.messages import pluralise
from chronotext._utils.progress import Listener, listening, note


def protect_labels(output: StrPath, model: Model) -> None:
    """Refuse an output that holds labels which the model has not learned yet.

    A file whose labels it has learned gets a number in its name, and makes way.
    """
    if output == "-" or is_stream(output) or filesystem(output).status(output) is None:
        return
    with ignoring_warnings(), listening(Listener()), tolerating_doubts("label", "rows"):
        filled = _rows_to_label(output, model)
    if filled is None or not len(filled := filled.take(filled.labelled)):
        return
    # An update leaves out some rows, such as unchecked answers, so most rows need not be learned.
    is_learned = model.has_learned(text_fingerprints(Dataset.in_file_order(filled)))
    was_collected = Path(output).name in (update.source for update in model.history.updates[-5:])
    if is_url(output) or not (is_learned.all() or (was_collected and is_learned.any())):
        raise ChronotextError(
            f"{output}: has {pluralise(len(filled), 'label')} filled in, "
            "which would be lost. Pass the file to `update` first, or name another output."
        )
    path = Path(output)
    stem, dot, suffix = path.name.partition(".")
    names = (path.with_name(f"{stem}-{number}{dot}{suffix}") for number in count(1))
    with write_errors(output):
        kept = path.rename(next(name for name in names if not name.exists()))
    note(f"{output}: had labels filled in, so it is kept as {kept.name}.")


def _rows_to_label(path: StrPath, model: Model) -> Corpus | None:
    """Read the file, if `select` or `predict` wrote it for people to label."""
    columns: list[str] = []
    try:
        columns = next(iter(stream_rows(path, ReadOptions(), model.read_options))).table.columns
        if {PICKED_AS, NEEDS_REVIEW}.isdisjoint(columns):
            return None
        return read_corpus(path, ReadOptions(date=NONE), model.read_options)
    except ChronotextError as error:
        if not columns:
            return None
        raise ChronotextError(
            f"{path}: may hold labels that would be lost, but cannot be read ({error}) "
            "Name another output."
        ) from None
