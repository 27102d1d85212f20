"""Vectors on disk by the digest of their text, so that no text is encoded twice."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from chronotext._utils.cache import cache_folder
from chronotext._utils.errors import warn


def digest_of(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class Store:
    """One SQLite file for each encoder. If it cannot be used, the work is simply done again."""

    def __init__(self, encoder: str) -> None:
        self._path = cache_folder() / f"vectors-{digest_of(encoder).hex()}.sqlite"
        self._usable = True

    def read(self, digests: Sequence[bytes]) -> dict[bytes, bytes]:
        query = "SELECT digest, vector FROM vectors WHERE digest = ?"
        with self._forgiving(), closing(self._connect()) as database:
            return dict(row for each in digests for row in database.execute(query, (each,)))
        return {}

    def write(self, vectors: Mapping[bytes, bytes]) -> None:
        with self._forgiving(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=30)
        database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"
        )
        return database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if self._usable:
                warn(f"{self._path}: cannot keep the encoder's vectors ({error}). Delete it.")
            self._usable = False
