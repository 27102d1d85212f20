"""Texts to vectors: by ONNX Runtime if the encoder has such a file, else sentence-transformers."""

import json
import threading
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from chronotext._features.encoder_source import (
    QUANTISED_FILES,
    Source,
    has_gpu,
    onnx_files,
    require_sentence_transformers,
)
from chronotext._utils.arrays import Floats
from chronotext._utils.errors import ChronotextError
from chronotext._utils.parallel import chunks, parallel_map

_MOST_TOKENS, _MOST_CHARACTERS = 256, 4000
_BATCH = 32


class Runner(Protocol):
    variant: str  # tells apart runners of one source whose vectors differ a little

    def encode(self, texts: list[str]) -> Floats: ...


@cache
def runner_of(source: Source) -> Runner:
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
