"""Which row of a sheet or a CSV file names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from chronotext._data.column_names import is_known
from chronotext._data.read_options import ReadOptions
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise, quote_all
from chronotext._utils.progress import note

TOP_ROWS = 100
_CELLS_JUDGED = 200
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b|\d{8,13}\s*$)")

Row = Sequence[str | None]


@dataclass(frozen=True)
class Header:
    # The data begins after this many rows.
    rows: int
    # None where the columns have no names.
    cells: Row | None
    width: int
    known_names: int = 0


def find_header(top: Sequence[Row], reading: ReadOptions, remembered: ReadOptions) -> Header:
    """`top` is the first rows, blank ones too."""
    expected = {name.casefold() for name in (*reading.column_names, *remembered.column_names)}
    filled = [
        [cell.strip() for cell in row[:_CELLS_JUDGED] if cell and cell.strip()] for row in top
    ]
    used = [index for index, cells in enumerate(filled) if cells]

    def known(index: int) -> int:
        if any(map(_DATE.match, filled[index])):
            return 0
        return sum(cell.casefold() in expected or is_known(cell) for cell in filled[index])

    def at(index: int) -> Header:
        return Header(index + 1, top[index], len(top[index]), known(index))

    if reading.header_row:
        if reading.header_row > len(top):
            raise ChronotextError(f"--header-row: row {reading.header_row} is too far down.")
        return at(reading.header_row - 1)
    if not used:
        return Header(0, None, 1)
    if reading.header_row == 0:
        return Header(0, None, Counter(len(top[index]) for index in used).most_common(1)[0][0])

    # Titles fill few of the columns and come first. A full row may still be a title, as in
    # "Exported by;me" over two columns, if the familiar names come right after it.
    sizes = sorted(len(filled[index]) for index in used)
    usual = sizes[len(sizes) * 3 // 4]
    first = next(
        index
        for index in used
        if 2 * len(filled[index]) > usual
        or (known(index) > 1 and len(top[index]) >= usual)
        or (known(index) and len(top[index]) == usual == 2 and not (top[index][0] or "").strip())
    )
    for index in used[used.index(first) + 1 : 20]:
        is_fuller = len(filled[index]) > len(filled[first])
        if known(index) > max(known(first), 1) and (is_fuller or not known(first)):
            if 2 * known(index) > len(filled[index]):
                first = index
        elif _is_data(filled[index]) and len(filled[index]) >= usual:
            break
    if not known(first) and (remembered.header_row == 0 or _is_data(filled[first])):
        return Header(0, None, max(len(top[first]), usual))
    return at(first)


def column_names(header: Header, file: str) -> list[str]:
    """A name of its own for each column. Tells of every row that is not taken as data."""
    if header.cells is None:
        note(f"{file}: no row names the columns. If one does, pass --header-row.")
    elif header.rows > 1:
        above = pluralise(header.rows - 1, "row")
        note(f"{file}: row {header.rows} names the columns; passed over {above} above it.")
    cells = [(cell or "").strip().strip("\ufeff") for cell in header.cells or [""] * header.width]
    return distinct_names(cells, file)


def distinct_names(cells: Sequence[str], file: str) -> list[str]:
    taken, uses = set(cells), Counter[str]()
    names = []
    for position, cell in enumerate(cells, 1):
        uses[cell] += 1
        name = cell
        if not cell or uses[cell] > 1:
            name = f"{cell}_{uses[cell]}" if cell else f"column_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    if renamed := [name for name, cell in zip(names, cells, strict=True) if cell and name != cell]:
        warn(
            f"{file}: some columns share a name, so the later ones are called "
            f"{quote_all(renamed, 4)}. Choose among them with --text, --label or --date."
        )
    return names


def _is_data(cells: Sequence[str]) -> bool:
    """Whether a row holds a date or a sentence, and so can be no header."""
    has_sentence = any(len(cell.split()) > 3 and not cell.endswith("?") for cell in cells)
    return any(map(_DATE.match, cells)) or (has_sentence and len(cells) <= 3)
