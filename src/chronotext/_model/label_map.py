"""The file behind `--label-map`: two columns, or a JSON object, from old labels to new ones."""

import json
from collections.abc import Mapping
from pathlib import Path

from chronotext._base.errors import ChronotextError
from chronotext._base.files import AnyPath
from chronotext._corpus.cells.values import as_text
from chronotext._corpus.places import quoted
from chronotext._corpus.reading import Reading
from chronotext._corpus.sources.pieces import joined
from chronotext._corpus.sources.source import read_pieces
from chronotext._model.preparation import tidy_label

_HEADINGS = {"old", "new", "from", "to", "source", "target", "before", "after", "label"}


def read_label_map(path: AnyPath) -> Mapping[str, str]:
    rows = _from_json(path) if Path(path).suffix.lower() == ".json" else _from_table(path)
    renamed: dict[str, str] = {}
    for place, old, new in rows:
        old, new = tidy_label(old), tidy_label(new)
        if not (old and new):
            raise ChronotextError(
                f"{place}: {quoted(old or new)} stands alone. "
                "Give both the old label and the new one, or withdraw a label with --retire."
            )
        if renamed.setdefault(old, new) != new:
            raise ChronotextError(
                f"{place}: {quoted(old)} already becomes {quoted(renamed[old])}. Keep one."
            )
    return renamed


def _from_table(path: AnyPath) -> list[tuple[str, str, str]]:
    whole = joined(list(read_pieces(path, Reading(header_row=0), Reading())))
    if whole.table.width != 2:
        raise ChronotextError(
            f"{path}: has {whole.table.width} columns, not 2. "
            "Write an old label and a new one in each row."
        )
    olds, news = (as_text(column).fill_null("").to_list() for column in whole.table)
    rows = [(whole.places.name(row), olds[row], news[row]) for row in range(len(olds))]
    heading = f"{olds[0]} {news[0]}".lower().replace("_", " ").split() if rows else []
    return rows[1:] if _HEADINGS.issuperset(heading) else rows


def _from_json(path: AnyPath) -> list[tuple[str, str, str]]:
    try:
        pairs = json.loads(Path(path).read_bytes(), parse_int=str, parse_float=str)
    except OSError as error:
        raise ChronotextError(f"{path}: cannot be read ({error.strerror}). Check it.") from None
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(new, str) for new in pairs.values()):
        raise ChronotextError(f'{path}: is no map of labels. Write it like {{"old": "new"}}.')
    return [(str(path), old, new) for old, new in pairs.items()]
