"""An encoder's vectors in the form of term counts, so that all that takes counts takes them."""

import numpy as np
import polars as pl

from chronotext._features.counts import TermCounts
from chronotext._features.encoder_runners import runner_of
from chronotext._features.encoder_source import Source
from chronotext._features.encoder_store import Store, digest_of
from chronotext._features.strings import StringArray
from chronotext._utils.arrays import Bytes, Floats
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import task

_TEXTS_PER_SAVE = 512
_LEVELS = np.arange(256, dtype=np.float32) - 128


def count_dimensions(texts: pl.Series, encoder: str) -> TermCounts:
    """Each dimension is a term that every document holds, at one of 255 signed strengths."""
    levels = encode(texts.to_list(), Source.parse(encoder))
    count, width = levels.shape
    ids = np.tile(np.arange(width, dtype=np.int32), count)
    names = StringArray.of(map(str, range(width)))
    return TermCounts(names, np.arange(count + 1) * width, ids, levels.ravel(), _LEVELS)


def encode(texts: list[str], source: Source) -> Bytes:
    """Texts x dimensions. What is done is saved as it goes, so an interrupted run resumes."""
    if not texts:
        return encode([""], source)[:0]
    runner = runner_of(source)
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
