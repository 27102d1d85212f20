"""Texts to vectors: by ONNX Runtime if the encoder has such a file, else sentence-transformers."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from chronotext._features.counts import TermCounts
from chronotext._features.encoder_source import (
    QUANTISED_FILES,
    EncoderSource,
    has_gpu,
    onnx_files,
    require_sentence_transformers,
)
from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Bytes, Floats
from chronotext._utils.cache import cache_folder
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.parallel import chunks, parallel_map
from chronotext._utils.progress import task

_MOST_TOKENS, _MOST_CHARACTERS = 256, 4000
_BATCH = 32


class Runner(Protocol):
    variant: str  # tells apart runners of one source whose vectors differ a little

    def encode(self, texts: list[str]) -> Floats: ...


@cache
def load_encoder(source: EncoderSource) -> Runner:
    folder = source.folder()
    file = next((name for name in onnx_files() if (folder / name).exists()), None)
    if file is None and not any(folder.glob("*.safetensors")):
        raise ChronotextError(
            f"the encoder {source.name} has no model.onnx or .safetensors file. Name another."
        )
    if file is None:
        require_sentence_transformers(source.name)
    try:
        return _Onnx(folder, file) if file else _SentenceTransformer(folder)
    except Exception as error:  # These libraries' errors have no common base.
        cause = str(error).partition("\n")[0][:100]
        raise ChronotextError(
            f"the encoder {source.name} cannot be loaded ({cause}). Get it again, or name another."
        ) from error


class _Onnx:
    def __init__(self, folder: Path, file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.variant = file
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        most = (self._tokenizer.truncation or {}).get("max_length", _MOST_TOKENS)
        most = _settings(folder / "sentence_bert_config.json").get("max_seq_length", most)
        self._tokenizer.enable_truncation(min(most, _MOST_TOKENS))
        self._first_token = _settings(folder / "1_Pooling/config.json").get(
            "pooling_mode_cls_token"
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        providers = ["CUDAExecutionProvider"] * has_gpu() + ["CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(folder / file, options, providers)
        self._inputs = [each.name for each in self._session.get_inputs()]
        # A quantised model scales by the whole batch, so a text's company would change its vector.
        self._batch = 1 if file in QUANTISED_FILES else _BATCH

    def encode(self, texts: list[str]) -> Floats:
        """Texts of one length go together, so nothing is padded."""
        ids = [self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids or [0] for text in texts]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        equals = ([ids[row] for row in rows] for _, rows in groupby(order, lambda r: len(ids[r])))
        batches = [rows[part] for rows in equals for part in chunks(len(rows), self._batch)]
        return np.concatenate(parallel_map(self._run, batches))[np.argsort(order)]

    def _run(self, batch: list[list[int]]) -> Floats:
        ids = np.array(batch, np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: given.get(name, np.zeros_like(ids)) for name in self._inputs}
        states: Floats = self._session.run(None, inputs)[0]
        return states if states.ndim == 2 else states[:, 0] if self._first_token else states.mean(1)


class _SentenceTransformer:
    """It batches by length itself, and takes a GPU if there is one."""

    variant = "torch"

    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(str(folder), local_files_only=True)
        self._lock = threading.Lock()

    def encode(self, texts: list[str]) -> Floats:
        cut = [text[:_MOST_CHARACTERS] for text in texts]
        with self._lock:
            return np.asarray(self._model.encode(cut, batch_size=_BATCH, show_progress_bar=False))


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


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


_TEXTS_PER_SAVE = 512
_LEVELS = np.arange(256, dtype=np.float32) - 128


def count_dimensions(texts: pl.Series, encoder: str) -> TermCounts:
    """Each dimension is a term that every document holds, at one of 255 signed strengths."""
    levels = encode(texts.to_list(), EncoderSource.parse(encoder))
    count, width = levels.shape
    ids = np.tile(np.arange(width, dtype=np.int32), count)
    names = StringArray.of(map(str, range(width)))
    return TermCounts(names, np.arange(count + 1) * width, ids, levels.ravel(), _LEVELS)


def encode(texts: list[str], source: EncoderSource) -> Bytes:
    """Texts x dimensions. What is done is saved as it goes, so an interrupted run resumes."""
    if not texts:
        return encode([""], source)[:0]
    runner = load_encoder(source)
    store, digests = Store(f"{source.revision} {runner.variant}"), [*map(digest_of, texts)]
    known = store.read(digests)
    missing = {
        digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known
    }
    by_length = sorted(missing, key=lambda digest: (len(missing[digest]), digest))
    with task(f"Encoding with {source.name}", len(missing)) as advance:
        for part in chunks(len(missing), _TEXTS_PER_SAVE) if missing else ():
            levels = _to_levels(runner.encode([missing[digest] for digest in by_length[part]]))
            fresh = dict(zip(by_length[part], map(bytes, levels), strict=True))
            store.write(fresh)
            known |= fresh
            advance(len(fresh))
    joined = bytearray().join(known[digest] for digest in digests)
    return np.frombuffer(joined, np.uint8).reshape(len(texts), -1)


def _to_levels(vectors: Floats) -> Bytes:
    """A byte for each dimension. Only the direction matters, so the largest is at the limit."""
    largest = np.maximum(np.abs(vectors).max(1, keepdims=True), 1e-12)
    return np.asarray(np.rint(np.nan_to_num(vectors / largest) * 127) + 128, np.uint8)
