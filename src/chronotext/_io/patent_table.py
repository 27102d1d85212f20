"""Publications, gathered from any number of files into one row for each patent."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.locations import SHOWN, RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._io.chunks import CHUNK_ROWS, Chunk
from chronotext._io.encoding import as_utf8, is_encoding
from chronotext._io.files import File
from chronotext._io.patent_documents import ROOTS, documents_in
from chronotext._io.patent_publication import Publication, publication_of
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import Advance, note

_LISTS = ("ipc", "cpc", "applicants", "inventors", "examiners")
_COLUMNS = ("id", "date", "title", "abstract", *_LISTS, "publications")


@dataclass(slots=True)
class _Patent:
    file: str
    position: int
    publications: list[Publication] = field(default_factory=list)


class Gatherer:
    """Publications of one patent lie in different files, so all are read before any is given."""

    def __init__(self, reading: ReadOptions, remembered: ReadOptions) -> None:
        self.reading = reading
        self.language = (reading.language or remembered.language or "en").lower()
        self.patents: dict[object, _Patent] = {}
        self.skipped: list[str] = []
        self.with_entities: list[str] = []
        self.other_files: list[str] = []

    def add(self, file: File, advance: Advance) -> None:
        position = 0
        encoding = self.reading.encoding or _declared_encoding(file)
        with as_utf8(file, replace(self.reading, encoding=encoding), ReadOptions()) as (content, _):
            for position, document in enumerate(
                documents_in(content, file.name, self.reading.limits), 1
            ):
                try:
                    root, unknown_entities = document.parsed()
                    publication = publication_of(root, self.language)
                except ValueError as error:
                    self._reject(f"{file.name}, document {position} ({document.name})", error)
                    continue
                if unknown_entities:
                    self.with_entities.append(publication.number)
                key = publication.patent or (file.name, position)
                patent = self.patents.setdefault(key, _Patent(file.name, position))
                patent.publications.append(publication)
                advance(1)
        if not position:
            self.other_files.append(file.name)

    def pieces(self) -> Iterator[Chunk]:
        if self.other_files and not self.patents:
            raise ChronotextError(
                f"{self.other_files[0]}: holds no patent: no element is one of "
                f"{', '.join(ROOTS)}. Export other XML as CSV or JSON Lines."
            )
        patents = list(self.patents.values())
        rows = [_merged(patent.publications) for patent in patents]
        self._report(rows, sum(len(patent.publications) for patent in patents))
        schema = dict.fromkeys(_COLUMNS, pl.String) | {"date": pl.Date}
        for part in chunks(len(patents), CHUNK_ROWS):
            files, file_ids = np.unique([p.file for p in patents[part]], return_inverse=True)
            positions = np.array([patent.position for patent in patents[part]])
            places = RowLocations(tuple(files.tolist()), file_ids, positions)
            yield Chunk(pl.DataFrame(rows[part], schema), places, {"language": self.language})

    def _reject(self, place: str, fault: ValueError) -> None:
        if not self.reading.skip_bad_rows:
            raise ChronotextError(f"{place}: {fault}. Correct it, or pass --skip-bad-rows.")
        self.skipped.append(place)

    def _report(self, rows: list[dict[str, Any]], publications: int) -> None:
        note(f"Read {pluralise(publications, 'publication')} of {pluralise(len(rows), 'patent')}.")
        no_abstract = [row["id"] for row in rows if not row["abstract"]]
        findings = {
            "Skipped, as unreadable": ("document", self.skipped),
            "Passed over, with no patent in it": ("file", self.other_files),
            "Read without the entities that a DTD defines": ("document", self.with_entities),
            f'No abstract in the --language "{self.language}"': ("patent", no_abstract),
            "No IPC code": ("patent", [row["id"] for row in rows if not row["ipc"]]),
        }
        for finding, (noun, names) in findings.items():
            if names:
                more = ", ..." if len(names) > SHOWN else ""
                warn(
                    f"{finding}: {pluralise(len(names), noun)} ({', '.join(names[:SHOWN])}{more})."
                )


def _declared_encoding(file: File) -> str | None:
    """None for Unicode, which the bytes themselves show more surely, and for unknown names."""
    declared = re.match(rb"\s*<\?xml[^>]*encoding=[\"']([\w-]+)", file.head(200))
    name = declared[1].decode().lower() if declared else "utf-8"
    return name if is_encoding(name) and not name.startswith("utf") else None


def _merged(publications: list[Publication]) -> dict[str, Any]:
    """The codes of all publications, and anything else from the newest that has it."""
    newest_first = sorted(
        publications, key=lambda p: (p.published or datetime.date.min, p.number), reverse=True
    )

    def all_of(name: str) -> list[Any]:
        return [value for publication in newest_first if (value := getattr(publication, name))]

    row: dict[str, Any] = {
        "id": newest_first[0].patent,
        "date": min(all_of("priority") or all_of("filed") or all_of("published"), default=None),
        "publications": "|".join(dict.fromkeys(reversed(all_of("number")))),
    }
    for name in ("title", "abstract"):
        row[name] = next(iter(all_of(name)), None)
    for name in _LISTS:
        lists = all_of(name) if name in ("ipc", "cpc") else all_of(name)[:1]
        row[name] = "|".join(dict.fromkeys(item for items in lists for item in items)) or None
    return row
