"""Names to open files: folders and globs are listed, and archives unpacked."""

import glob
import re
import shutil
import signal
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from chronotext._data.read_options import MEGABYTE, Limits
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import pluralise, quote_all
from chronotext._utils.progress import note

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip", ".tar", ".tgz")
_TABLES = (
    *(".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xml"),
    *(".parquet", ".pq", ".arrow", ".feather", ".ipc", ".xlsx", ".xlsm", ".xls", ".ods"),
)
# Small files may grow by any factor: some honest ones repeat themselves a great deal.
_ALWAYS_ALLOWED = MEGABYTE
_DEEPEST_ARCHIVE = 5


@dataclass(frozen=True)
class File:
    """Its `content` can be read more than once, and stays open until the next file is asked for."""

    name: str
    content: IO[bytes]
    is_alone: bool

    @property
    def suffix(self) -> str:
        suffixes = [s for s in PurePosixPath(self.name.lower()).suffixes if s not in _PACKED]
        return suffixes[-1] if suffixes else ""

    @property
    def size(self) -> int:
        size = self.content.seek(0, 2)
        self.content.seek(0)
        return size

    def head(self, size: int) -> bytes:
        self.content.seek(0)
        head = self.content.read(size)
        self.content.seek(0)
        return head


class Allowance:
    """The bytes that may still come out of one packed file, however deep its archives nest."""

    def __init__(self, file: File, limits: Limits) -> None:
        self.name, self.factor = file.name, limits.max_expansion
        self.left = self.factor * max(file.size, _ALWAYS_ALLOWED)

    def blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while block := stream.read(2**20):
            self.left -= len(block)
            if self.left < 0:
                raise ChronotextError(
                    f"{self.name}: unpacks to more than {self.factor:,} times its size. "
                    "If you trust it, raise --max-expansion."
                )
            yield block


def open_files(sources: list[str], limits: Limits) -> Iterator[File]:
    paths = [path for source in sources for path in expand_path(source)]
    for path in paths:
        with _opened(path) as content:
            file = File("standard input" if path == "-" else path, content, len(paths) == 1)
            yield from _unpacked(file, Allowance(file, limits), depth=0)


def scratch_file() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(max_size=2**20)


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Turns the many ways in which an archive can be damaged into one message."""
    try:
        yield
    except ChronotextError:
        raise
    except Exception as error:  # Each library has its own errors, and lets others slip through.
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == 28:
            raise
        cause = "it is cut short" if isinstance(error, EOFError | zlib.error) else error
        raise ChronotextError(
            f"{name}: cannot be unpacked ({cause}). Copy or export it again."
        ) from error


def expand_path(source: str) -> list[str]:
    if source == "-":
        return [source]
    if not source or "\0" in source or re.match(r"\w\w+://", source):
        raise ChronotextError(f'"{source}": is not the name of a file. Pass one on this computer.')
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    if path.is_dir():
        inside = [found for found in path.rglob("*") if found.is_file()]
        names = _data_files(source, [found.relative_to(path).as_posix() for found in inside])
        return [str(path / name) for name in names]
    if path.exists():
        return [str(path)]
    matches = sorted(glob.glob(str(path), recursive=True), key=_natural_order)  # noqa: PTH207
    if files := [match for match in matches if Path(match).is_file()]:
        return files
    if matches:
        return [file for folder in matches if Path(folder).is_dir() for file in expand_path(folder)]
    fault = "no file matches" if glob.has_magic(source) else "no such file"
    raise ChronotextError(f"{source[:300]}: {fault}. Check the name.")


def _data_files(container: str, names: list[str]) -> list[str]:
    shown = sorted((name for name in names if not _is_hidden(name)), key=_natural_order)
    chosen = [name for name in shown if _is_data(name)] or (shown if len(shown) == 1 else [])
    if not chosen:
        raise ChronotextError(
            f"{container}: holds no data file. Their names end in {', '.join(_TABLES)}."
        )
    if others := sorted(set(shown) - set(chosen)):
        note(f"{container}: passed over {pluralise(len(others), 'file')}: {quote_all(others, 3)}.")
    return chosen


def _is_hidden(name: str) -> bool:
    return any(re.match(r"\.[^.]|~\$|__MACOSX", part) for part in PurePosixPath(name).parts)


def _is_data(name: str) -> bool:
    own = PurePosixPath(name).name.lower()
    return own.endswith(_TABLES + _PACKED) and not own.startswith(("readme", "license", "licence"))


def _natural_order(name: str) -> list[Any]:
    """part2 before part10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]{1,18})", name))]


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise ChronotextError("standard input: nothing is piped in. Pipe a table, or name a file.")
    if path == "-":
        with _copy_of(sys.stdin.buffer) as copy:
            yield copy
        return
    with Path(path).open("rb") as file:
        if file.seekable():
            yield file
        else:
            with _copy_of(file) as copy:
                yield copy


@contextmanager
def _copy_of(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    if hasattr(signal, "siginterrupt"):
        # Importing Polars makes a waiting read resume after Ctrl-C, which could never end it.
        signal.siginterrupt(signal.SIGINT, True)
    with scratch_file() as copy:
        shutil.copyfileobj(pipe, copy, 2**16)
        yield copy


def _unpacked(file: File, allowance: Allowance, depth: int) -> Iterator[File]:
    with unpacking(file.name):
        members = _members(file)
    if members is None:
        yield file
        return
    if depth == _DEEPEST_ARCHIVE:
        raise ChronotextError(f"{file.name}: has archives {depth} deep. Unpack it first.")
    while True:
        with scratch_file() as content:
            with unpacking(file.name):
                if (member := next(members, None)) is None:
                    return
                for block in allowance.blocks(member.content):
                    content.write(block)
            yield from _unpacked(replace(member, content=content), allowance, depth + 1)


def _members(file: File) -> Iterator[File] | None:
    """What is packed in `file`, each readable once only; None if it is no archive."""
    head = file.head(262)
    if stream := _decompressed(head, file.content):
        return iter([replace(file, content=stream)])
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        import zipfile

        archive = zipfile.ZipFile(file.content)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return None  # A workbook.
        entries: dict[str, Any] = {e.filename: e for e in archive.infolist() if not e.is_dir()}
        open_entry: Any = archive.open
    elif head[257:] == b"ustar" and b"\0" in head:
        import tarfile

        tape = tarfile.TarFile(fileobj=file.content)
        entries, open_entry = {e.name: e for e in tape if e.isfile()}, tape.extractfile
    else:
        return None
    names = _data_files(file.name, list(entries))
    is_alone = file.is_alone and len(names) == 1
    return (File(f"{file.name}/{name}", open_entry(entries[name]), is_alone) for name in names)


def _decompressed(head: bytes, content: IO[bytes]) -> Any:
    if head.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open(content)
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", head):
        import bz2

        return bz2.open(content)
    if head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.open(content)
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):
        return _Zstandard(content)
    return None


class _Zstandard:
    """The library's own stream ends in silence when its input is cut short. This one does not."""

    # One byte can stand for 32,000, so this bounds what a single step may produce.
    _STEP = 1024

    def __init__(self, packed: IO[bytes]) -> None:
        import zstandard

        self.packed = packed
        self.decompressor = zstandard.ZstdDecompressor()
        self.frame: Any = None

    def read(self, _size: int) -> bytes:
        while data := self.packed.read(self._STEP):
            self.frame = self.frame or self.decompressor.decompressobj()
            block: bytes = self.frame.decompress(data)
            if self.frame.eof:
                self.packed.seek(-len(self.frame.unused_data), 1)
                self.frame = None
            if block:
                return block
        if self.frame:
            raise EOFError
        return b""
