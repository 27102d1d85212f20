"""Word vectors by period, and the folder that holds them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chronotext._features.embeddings import EMBEDDING_KINDS
from chronotext._features.strings import StringArray
from chronotext._utils import storage
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, atomic_write
from chronotext._utils.progress import task
from chronotext._utils.serialisation import State, check_stored, stored_array

OWN_FILE = "vectors.safetensors"
GENERAL = "general"


@dataclass(frozen=True, eq=False)
class WordVectors:
    """`views` names the periods, oldest first, and last the general vectors of the whole corpus."""

    embedding: str
    words: list[str]
    views: list[str]
    vectors: Floats  # views x words x dimensions
    counts: Ints  # views x words

    @property
    def file_names(self) -> list[str]:
        plain = ("".join(c if c.isalnum() and c.isascii() else "-" for c in v) for v in self.views)
        return [f"{name}.txt" for name in plain]

    def save(self, folder: StrPath) -> None:
        """Files that an earlier save wrote for other periods are removed."""
        folder, earlier = Path(folder), []
        with suppress(ChronotextError):
            earlier = WordVectors.load(folder).file_names
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise ChronotextError(
                f"{folder}: cannot be made ({error.strerror}). Choose another place."
            ) from None
        with task("Saving", len(self.views)) as advance:
            for name, vectors, counts in zip(
                self.file_names, self.vectors, self.counts, strict=True
            ):
                used = np.flatnonzero(counts)
                _write_word2vec(folder / name, [self.words[i] for i in used], vectors[used])
                advance(1)
        storage.write_state(
            folder / OWN_FILE, vars(self) | {"words": StringArray.of(self.words).state()}
        )
        for name in set(earlier) - set(self.file_names):
            (folder / name).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: StrPath) -> "WordVectors":
        return storage.read_state(Path(folder, OWN_FILE), cls._from_state)

    @classmethod
    def _from_state(cls, state: State) -> "WordVectors":
        words = StringArray.from_state(state["words"]).to_list()
        views = [view.encode().decode() for view in state["views"]]
        check_stored(
            state["embedding"] in EMBEDDING_KINDS and views and words and all(words), "embeddings"
        )
        vectors = stored_array(state, "vectors", np.float32, len(views), len(words), None)
        counts = stored_array(state, "counts", np.int64, len(views), len(words))
        return cls(state["embedding"], words, views, vectors, counts)


def _write_word2vec(path: Path, words: Sequence[str], vectors: Floats) -> None:
    numbers = " %.5g" * vectors.shape[1]
    with atomic_write(path) as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(words, vectors, strict=True):
            file.write(f"{word}{numbers % tuple(vector.tolist())}\n".encode())
