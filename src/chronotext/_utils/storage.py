"""The model file: safetensors for the arrays, and JSON in its header for all else."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from chronotext._utils.arrays import Array
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, atomic_write
from chronotext._utils.filesystems import filesystem
from chronotext._utils.serialisation import State

FORMAT_VERSION = 3
_KEY = "chronotext"  # of the JSON in the safetensors metadata
_ARRAY = "$array"  # the key of a reference from the JSON to an array
_SIGNATURE_BYTES = 64
# What a crafted or damaged file can make decoding raise.
_DECODING_ERRORS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    msgspec.MsgspecError,
    RecursionError,
    SafetensorError,
    TypeError,
    ValueError,
)

Restored = TypeVar("Restored")


def write_state(path: StrPath, state: State) -> None:
    """Write `state` to a file, atomically."""
    content = encode(state)
    with atomic_write(path) as file:
        file.write(content)


def read_state(path: StrPath, restore: Callable[[State], Restored]) -> Restored:
    """Read a file that `write_state` wrote, and return what `restore` makes of its state."""
    try:
        with filesystem(path).reading(path) as file:
            content = file.read(_SIGNATURE_BYTES)
            if _has_signature(content):  # Any other file may be huge, and is not read.
                content += file.read()
    except OSError as error:
        raise ChronotextError(
            f"{path}: cannot be read ({error.strerror}). Name a file that `train` wrote."
        ) from None
    return decode(content, str(path), restore)


def encode(state: State) -> bytes:
    """Return the content of a file that holds `state`."""
    arrays: dict[str, Array] = {}
    tree = _extract_arrays(state, "model", arrays)
    record = {"version": FORMAT_VERSION, "sha256": _checksum(tree, arrays), "model": tree}
    return save(arrays, {_KEY: json.dumps(record, allow_nan=False)})


def digest(state: State) -> str:
    """Return the SHA-256 of all the values and arrays in `state`."""
    arrays: dict[str, Array] = {}
    return _checksum(_extract_arrays(state, "model", arrays), arrays)


def decode(content: bytes, name: str, restore: Callable[[State], Restored]) -> Restored:
    """Return what `restore` makes of the state in `content`. Errors begin with `name`.

    Nothing in `content` is run. `restore` must check every value, since anyone can compute a
    valid checksum.
    """
    if not _has_signature(content):
        is_short = len(content) < _SIGNATURE_BYTES
        cause = "is cut short, or is not a model" if is_short else "is not a chronotext model"
        raise ChronotextError(f"{name}: {cause}. Name a file that `train` wrote.")
    try:
        record = _read_header(content)
        arrays = load(content)
        if record["sha256"] != _checksum(record["model"], arrays):
            raise ValueError("its checksum does not match")
        return restore(_insert_arrays(record["model"], arrays))
    except ChronotextError as error:
        raise ChronotextError(f"{name}: {error}") from None
    except _DECODING_ERRORS as error:
        raise ChronotextError(
            f"{name}: the model is altered or damaged ({str(error)[:80]}). "
            "Restore it from a copy, or train again."
        ) from None


def _has_signature(content: bytes) -> bool:
    return _KEY.encode() in content[:_SIGNATURE_BYTES]


def _read_header(content: bytes) -> State:
    cut_short = ChronotextError("the model is cut short. Copy it again, or train again.")
    header_end = 8 + int.from_bytes(content[:8], "little")
    if len(content) < header_end:
        raise cut_short
    header = json.loads(content[8:header_end])
    record: State = msgspec.json.decode(header.pop("__metadata__")[_KEY])
    if record["version"] > FORMAT_VERSION:
        raise ChronotextError(
            f"the model is from a newer version (format {record['version']}; "
            f"this one reads up to {FORMAT_VERSION}). Upgrade chronotext."
        )
    if record["version"] < 1:
        raise ValueError("no such format version")
    if len(content) < header_end + max(entry["data_offsets"][1] for entry in header.values()):
        raise cut_short
    return record


def _checksum(tree: State, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _extract_arrays(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """Return `value` with references in place of its arrays, which are added to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[path] = np.require(value, requirements="C")
        return {_ARRAY: path}
    if isinstance(value, dict):
        return {key: _extract_arrays(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_extract_arrays(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
    return value


def _insert_arrays(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_insert_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get(_ARRAY), str):
        return arrays[value[_ARRAY]]
    return {key: _insert_arrays(item, arrays) for key, item in value.items()}
