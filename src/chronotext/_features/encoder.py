"""A pretrained encoder's vectors as a block of features, cached on disk by their text."""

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

# Set by hand. Longer texts are truncated, to bound the time.
_MAX_TOKENS, _MAX_CHARACTERS = 256, 4000
_BATCH_SIZE, _TEXTS_PER_SAVE = 32, 512
_ZERO_POINT = 128  # the byte that stands for 0 in a quantised vector
_DEQUANTISED = np.arange(256, dtype=np.float32) - _ZERO_POINT


def count_dimensions(texts: pl.Series, encoder: str) -> TermCounts:
    """Return the vectors as term counts: each dimension is a term that every document holds."""
    vectors = encode(texts.to_list(), EncoderSource.parse(encoder))
    count, width = vectors.shape
    return TermCounts(
        terms=StringArray.of(map(str, range(width))),
        indptr=np.arange(count + 1) * width,
        ids=np.tile(np.arange(width, dtype=np.int32), count),
        tf=vectors.ravel(),
        tf_values=_DEQUANTISED,
    )


def encode(texts: list[str], source: EncoderSource) -> Bytes:
    """Return quantised vectors, texts x dimensions. An interrupted run resumes from the cache."""
    if not texts:
        return encode([""], source)[:0]
    encoder = load_encoder(source)
    vector_cache = _VectorCache(f"{source.revision} {encoder.variant}")
    digests = [_digest(text) for text in texts]
    vectors = vector_cache.read(digests)
    missing = {
        digest: text for digest, text in zip(digests, texts, strict=True) if digest not in vectors
    }
    by_length = sorted(missing, key=lambda digest: (len(missing[digest]), digest))
    with task(f"Encoding with {source.name}", len(missing)) as advance:
        for start in range(0, len(by_length), _TEXTS_PER_SAVE):
            batch = by_length[start : start + _TEXTS_PER_SAVE]
            encoded = _quantise(encoder.encode([missing[digest] for digest in batch]))
            new_vectors = dict(zip(batch, map(bytes, encoded), strict=True))
            vector_cache.write(new_vectors)
            vectors |= new_vectors
            advance(len(batch))
    joined = bytearray().join(vectors[digest] for digest in digests)
    return np.frombuffer(joined, np.uint8).reshape(len(texts), -1)


class Encoder(Protocol):
    variant: str  # tells apart the files of one source, whose vectors differ a little

    def encode(self, texts: list[str]) -> Floats: ...


@cache
def load_encoder(source: EncoderSource) -> Encoder:
    """Load an encoder: with ONNX Runtime if it has such a file, else sentence-transformers."""
    folder = source.folder()
    file = next((name for name in onnx_files() if (folder / name).exists()), None)
    if file is None and not any(folder.glob("*.safetensors")):
        raise ChronotextError(
            f"the encoder {source.name} has no model.onnx or .safetensors file. Name another."
        )
    if file is None:
        require_sentence_transformers(source.name)
    try:
        return _OnnxEncoder(folder, file) if file else _TorchEncoder(folder)
    except Exception as error:  # These libraries' errors have no common base.
        cause = str(error).partition("\n")[0][:100]
        raise ChronotextError(
            f"the encoder {source.name} cannot be loaded ({cause}). Get it again, or name another."
        ) from error


class _OnnxEncoder:
    def __init__(self, folder: Path, file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.variant = file
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        limit = (self._tokenizer.truncation or {}).get("max_length", _MAX_TOKENS)
        limit = _read_config(folder / "sentence_bert_config.json").get("max_seq_length", limit)
        self._tokenizer.enable_truncation(min(limit, _MAX_TOKENS))
        pooling = _read_config(folder / "1_Pooling/config.json")
        self._cls_pooling = pooling.get("pooling_mode_cls_token")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        providers = ["CPUExecutionProvider"]
        if has_gpu():
            providers.insert(0, "CUDAExecutionProvider")
        self._session = onnxruntime.InferenceSession(folder / file, options, providers)
        self._input_names = [each.name for each in self._session.get_inputs()]
        # A quantised model scales by the whole batch, so other texts would change a text's vector.
        self._batch_size = 1 if file in QUANTISED_FILES else _BATCH_SIZE

    def encode(self, texts: list[str]) -> Floats:
        """Encode texts of one length together, so that nothing is padded."""
        ids = [self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids or [0] for text in texts]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        batches = []
        for _, group in groupby((ids[row] for row in order), key=len):
            same_length = list(group)
            batches += [same_length[rows] for rows in chunks(len(same_length), self._batch_size)]
        return np.concatenate(parallel_map(self._run, batches))[np.argsort(order)]

    def _run(self, batch: list[list[int]]) -> Floats:
        ids = np.array(batch, np.int64)
        known_inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: known_inputs.get(name, np.zeros_like(ids)) for name in self._input_names}
        states: Floats = self._session.run(None, inputs)[0]
        if states.ndim == 2:  # The model has pooled them itself.
            return states
        return states[:, 0] if self._cls_pooling else states.mean(axis=1)


class _TorchEncoder:
    """Runs sentence-transformers, which batches by length and takes a GPU if there is one."""

    variant = "torch"

    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(str(folder), local_files_only=True)
        self._lock = threading.Lock()

    def encode(self, texts: list[str]) -> Floats:
        truncated = [text[:_MAX_CHARACTERS] for text in texts]
        with self._lock:
            vectors = self._model.encode(truncated, batch_size=_BATCH_SIZE, show_progress_bar=False)
        return np.asarray(vectors)


class _VectorCache:
    """One SQLite file for each encoder. If it cannot be used, the texts are encoded again."""

    def __init__(self, encoder: str) -> None:
        self._path = cache_folder() / f"vectors-{_digest(encoder).hex()}.sqlite"
        self._warned = False

    def read(self, digests: Sequence[bytes]) -> dict[bytes, bytes]:
        query = "SELECT digest, vector FROM vectors WHERE digest = ?"
        with self._warning_on_failure(), closing(self._connect()) as database:
            return dict(row for digest in digests for row in database.execute(query, (digest,)))
        return {}

    def write(self, vectors: Mapping[bytes, bytes]) -> None:
        with self._warning_on_failure(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=30)
        database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"
        )
        return database

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                warn(f"{self._path}: cannot keep the encoder's vectors ({error}). Delete it.")
            self._warned = True


def _quantise(vectors: Floats) -> Bytes:
    """Return a byte for each dimension. Only the direction matters, so the largest is ±127."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    return np.asarray(np.rint(np.nan_to_num(vectors / largest) * 127) + _ZERO_POINT, np.uint8)


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _read_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
