"""The file behind `--label-map`: two columns, or a JSON object, from old labels to new ones."""

import json
from collections.abc import Mapping
from pathlib import Path

from chronotext._data.labels import tidy_label
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_text
from chronotext._io.pieces import joined
from chronotext._io.source import read_pieces
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.messages import quoted

_HEADINGS = {"old", "new", "from", "to", "source", "target", "before", "after", "label"}


def read_label_map(path: StrPath) -> Mapping[str, str]:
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


def _from_table(path: StrPath) -> list[tuple[str, str, str]]:
    whole = joined(list(read_pieces(path, ReadOptions(header_row=0), ReadOptions())))
    if whole.table.width != 2:
        raise ChronotextError(
            f"{path}: has {whole.table.width} columns, not 2. "
            "Write an old label and a new one in each row."
        )
    olds, news = (as_text(column).fill_null("").to_list() for column in whole.table)
    rows = [(whole.locations.describe(row), olds[row], news[row]) for row in range(len(olds))]
    heading = f"{olds[0]} {news[0]}".lower().replace("_", " ").split() if rows else []
    return rows[1:] if _HEADINGS.issuperset(heading) else rows


def _from_json(path: StrPath) -> list[tuple[str, str, str]]:
    try:
        pairs = json.loads(Path(path).read_bytes(), parse_int=str, parse_float=str)
    except OSError as error:
        raise ChronotextError(f"{path}: cannot be read ({error.strerror}). Check it.") from None
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(new, str) for new in pairs.values()):
        raise ChronotextError(f'{path}: is no map of labels. Write it like {{"old": "new"}}.')
    return [(str(path), old, new) for old, new in pairs.items()]
