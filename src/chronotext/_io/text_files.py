"""Many text files, each of them one document."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import polars as pl

from chronotext._data.column_names import is_known
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._io.chunks import Chunk
from chronotext._io.encoding import as_utf8
from chronotext._io.files import File
from chronotext._utils.messages import pluralise
from chronotext._utils.progress import Advance, note


def is_document(file: File) -> bool:
    """Whether `file` is one of many text files, and does not begin as a table would."""
    if file.is_alone or file.suffix != ".txt":
        return False
    lines = file.head(4096).replace(b"\0", b"").decode(errors="ignore").splitlines()[:5]
    rows = [re.split("[,;\t|]", line) for line in lines]
    has_header = any(sum(map(is_known, cells)) > max(len(cells) / 2, 1) for cells in rows)
    return not has_header and not (lines and all("\t" in line.strip() for line in lines))


class Gatherer:
    """Gives the columns file, folder and text. Folders often stand for labels or for years."""

    def __init__(self, reading: ReadOptions, remembered: ReadOptions) -> None:
        self.reading, self.remembered = reading, remembered
        self.texts: dict[str, str] = {}

    def add(self, file: File, advance: Advance) -> None:
        with as_utf8(file, self.reading, self.remembered) as (content, _):
            text = content.read(self.reading.limits.document_bytes + 1)
        if len(text) > self.reading.limits.document_bytes:
            raise self.reading.limits.too_long(file.name)
        self.texts[file.name] = text.decode(errors="backslashreplace")
        advance(1)

    def pieces(self) -> Iterator[Chunk]:
        note(f"Read {pluralise(len(self.texts), 'text file')}, each as one document.")
        names = [name.encode(errors="replace").decode() for name in self.texts]
        folders = [PurePath(name).parent.name for name in names]
        table = pl.DataFrame({"file": names, "folder": folders, "text": list(self.texts.values())})
        yield Chunk(
            table, RowLocations.concatenate([RowLocations.in_file(name, [1]) for name in names])
        )
