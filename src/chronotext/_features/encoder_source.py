"""Finding the files of a pretrained encoder. Only `EncoderSource.fetch` ever downloads."""

import hashlib
import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, unquote

from chronotext._utils.errors import ChronotextError, require_extra
from chronotext._utils.messages import option, quoted

QUANTISED_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx")
FULL_FILES = ("onnx/model.onnx", "model.onnx")
_MODULES = ("onnxruntime", "tokenizers", "huggingface_hub")
_TORCH_FILES = ("*.safetensors", "*.model")
_SETTINGS_FILES = ("*.json", "*.txt")


@dataclass(frozen=True)
class EncoderSource:
    """Identifies an encoder: by a hub's name and commit, or a folder's full path and digest."""

    name: str
    revision: str

    @classmethod
    def fetch(cls, name: str) -> "EncoderSource":
        """Identify the encoder in a folder, or download one from the hub."""
        require_extra("encoder", option("encoder"), *_MODULES)
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()), _digest(Path(name)))
        return cls(name, _download(name).name)

    @classmethod
    def parse(cls, text: str) -> "EncoderSource":
        name, _, revision = text.rpartition("@")
        return cls(unquote(name), revision)

    def __str__(self) -> str:
        """Return a form that is safe inside the notation of features, and that `parse` reads."""
        return f"{quote(self.name)}@{self.revision}"

    def folder(self) -> Path:
        """Return the folder that holds this very revision, without downloading anything."""
        require_extra("encoder", "This model", *_MODULES)
        if Path(self.name).is_absolute():
            path = Path(os.environ.get("CHRONOTEXT_ENCODER", self.name))
            if not path.is_dir() or _digest(path) != self.revision:
                fault = "has changed" if path.is_dir() else "is missing"
                raise ChronotextError(
                    f"the model's encoder, {path}, {fault}. Put back the folder that it was "
                    "trained with, or name a copy in CHRONOTEXT_ENCODER."
                )
            return path
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        if not isinstance(config, str):
            raise ChronotextError(
                f"the model's encoder, {self.name}, is not on this machine. "
                f"Get it with: hf download {self.name} --revision {self.revision}"
            )
        return Path(config).parent


def has_gpu() -> bool:
    import onnxruntime

    return "CUDAExecutionProvider" in onnxruntime.get_available_providers()


def onnx_files() -> tuple[str, ...]:
    """Return the file names by preference: quantised models are faster only on a CPU."""
    return FULL_FILES + QUANTISED_FILES if has_gpu() else QUANTISED_FILES + FULL_FILES


def _download(name: str) -> Path:
    from huggingface_hub import HfApi, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        info = HfApi().model_info(name, timeout=10)
        listed = {file.rfilename for file in info.siblings or ()}
        weights = [file for file in onnx_files() if file in listed][:1]
        if not weights:
            require_sentence_transformers(name)
        wanted = [*(weights or _TORCH_FILES), *_SETTINGS_FILES]
        if not sys.stderr.isatty():
            disable_progress_bars()
        return Path(str(snapshot_download(name, revision=info.sha, allow_patterns=wanted)))
    except ChronotextError:
        raise
    except HFValidationError:
        cause = "is neither a folder nor a model's name"
    except HfHubHTTPError as error:
        cause = f"is no folder, and the hub does not offer it (HTTP {error.response.status_code})"
    except Exception:  # Which error means "no network" depends on the hub's HTTP library.
        cause = "is no folder, and the hub cannot be reached"
        if cached := _newest_cached(name):
            return cached
    raise ChronotextError(
        f"{option('encoder')}: {quoted(name, 200)} {cause}. "
        "Name a folder, or one such as Xenova/all-MiniLM-L6-v2."
    )


def _newest_cached(name: str) -> Path | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    configs = sorted(snapshots.glob("*/config.json"), key=lambda file: file.stat().st_mtime)
    return configs[-1].parent if configs else None


def require_sentence_transformers(name: str) -> None:
    if find_spec("sentence_transformers") is None:
        raise ChronotextError(
            f"the encoder {name} has no ONNX file. Name one that has, "
            "or install what runs it: pip install sentence-transformers"
        )


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    patterns = ("*.onnx", "*.bin", *_TORCH_FILES, *_SETTINGS_FILES)
    nested_patterns = tuple(f"*/{pattern}" for pattern in patterns)
    paths = [path for pattern in patterns + nested_patterns for path in folder.glob(pattern)]
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
