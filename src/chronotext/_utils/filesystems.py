"""The few operations on files that must work alike on a disk and in object storage.

Every failure of either is an `OSError`. A URL stays a string, since `Path` would drop a slash.
"""

import errno
import glob
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from chronotext._utils.errors import ChronotextError, require_extra

StrPath = str | os.PathLike[str]

# The package that implements each scheme for fsspec. The extra `cluster` has only s3fs.
_DRIVERS = {
    **dict.fromkeys(["s3", "s3a"], "s3fs"),
    **dict.fromkeys(["gs", "gcs"], "gcsfs"),
    **dict.fromkeys(["az", "abfs"], "adlfs"),
}
_URL = re.compile(r"(\w\w+(?:\+\w+)?)://")
_URL_IN_A_PATH = re.compile(rf"({'|'.join(_DRIVERS)}|https?):[/\\](?!/)", re.IGNORECASE)
# What each service calls the field that changes whenever an object is written.
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified")


class FileStatus(NamedTuple):
    size: int  # in bytes
    version: object  # It changes whenever the file is written.


class Disk:
    """This machine's files."""

    def absolute(self, path: StrPath) -> str:
        return str(Path(path).absolute())

    def status(self, path: StrPath) -> FileStatus | None:
        """Return None unless `path` is a regular file."""
        if not Path(path).is_file():
            return None
        stat = Path(path).stat()
        return FileStatus(stat.st_size, stat.st_mtime_ns)

    def is_folder(self, path: StrPath) -> bool:
        return Path(path).is_dir()

    def list_files(self, folder: StrPath) -> list[str]:
        """Return the names of the files at any depth, relative to `folder`."""
        files = filter(Path.is_file, Path(folder).rglob("*"))
        return [file.relative_to(folder).as_posix() for file in files]

    def glob(self, pattern: str) -> tuple[list[str], list[str]]:
        """Return the files and the folders that match."""
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
        files = [match for match in matches if Path(match).is_file()]
        return files, [match for match in matches if Path(match).is_dir()]

    def reading(self, path: StrPath) -> AbstractContextManager[BinaryIO]:
        return Path(path).open("rb")

    @contextmanager
    def replacing(self, path: StrPath) -> Iterator[BinaryIO]:
        """Yield a file that takes the place of `path` if the block succeeds."""
        target = Path(os.path.realpath(path))
        temporary = target.with_name(draft_name(target.name[:50]))
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    _copy_access(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)

    def make_folder(self, folder: StrPath) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)

    def remove(self, path: StrPath) -> None:
        """Remove a file, if it is there."""
        Path(path).unlink(missing_ok=True)

    def remove_folder(self, folder: StrPath) -> None:
        shutil.rmtree(folder)


class ObjectStore:
    """S3 and similar services, through fsspec, which finds the credentials in the usual places."""

    def __init__(self, scheme: str) -> None:
        driver = _DRIVERS[scheme]
        if driver == "s3fs":
            require_extra("cluster", f"{scheme}://", driver)
        elif find_spec(driver) is None:
            raise ChronotextError(f"{scheme}:// needs {driver}. Install it: pip install {driver}")
        self._scheme = scheme

    def absolute(self, path: StrPath) -> str:
        return str(path).rstrip("/")

    def status(self, path: StrPath) -> FileStatus | None:
        with suppress(FileNotFoundError), self._connected(path) as store:
            info = store.info(path)
            if info["type"] == "file":
                return FileStatus(info["size"], [str(info.get(name)) for name in _VERSION_FIELDS])
        return None

    def is_folder(self, path: StrPath) -> bool:
        with suppress(FileNotFoundError), self._connected(path) as store:
            return bool(store.info(path)["type"] == "directory")
        return False

    def list_files(self, folder: StrPath) -> list[str]:
        prefix = join(folder, "").partition("://")[2]
        with self._connected(folder) as store:
            keys: list[str] = store.find(folder)
        # Some tools mark a folder with an empty object whose name ends in a slash.
        return [key[len(prefix) :] for key in keys if key.startswith(prefix) and key[-1] != "/"]

    def glob(self, pattern: str) -> tuple[list[str], list[str]]:
        with self._connected(pattern) as store:
            found = store.glob(pattern, detail=True) if glob.has_magic(pattern) else {}
        files, folders = list[str](), list[str]()
        for key, info in found.items():
            # As on a disk, a wildcard passes over hidden files, such as `predict`'s receipts.
            if "/." not in key or "/." in pattern:
                (files if info["type"] == "file" else folders).append(f"{self._scheme}://{key}")
        return files, folders

    @contextmanager
    def reading(self, path: StrPath) -> Iterator[BinaryIO]:
        """Yield a local copy: readers pass over a file several times, and some need its handle."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "object")
            with self._connected(path) as store:
                store.get_file(path, str(copy))
            with copy.open("rb") as file:
                yield file

    @contextmanager
    def replacing(self, path: StrPath) -> Iterator[BinaryIO]:
        """Yield a local file, which is uploaded if the block succeeds. An upload is atomic."""
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "object")
            with draft.open("wb") as file:
                yield file
            with self._connected(path) as store:
                store.put_file(str(draft), path)

    def make_folder(self, folder: StrPath) -> None:
        """Do nothing: a folder exists as soon as it holds an object."""

    def remove(self, path: StrPath) -> None:
        with suppress(FileNotFoundError), self._connected(path) as store:
            store.rm_file(path)

    def remove_folder(self, folder: StrPath) -> None:
        for name in self.list_files(folder):
            self.remove(join(folder, name))

    @contextmanager
    def _connected(self, path: StrPath) -> Iterator[Any]:
        import fsspec

        try:
            # A cached listing would hide what other machines have written since.
            yield fsspec.filesystem(self._scheme, use_listings_cache=False)
        except FileNotFoundError as error:
            raise OSError(errno.ENOENT, "no such bucket or object", path) from error
        except Exception as error:  # Each service's client has errors of its own.
            cause = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
            raise OSError(errno.EIO, cause, path) from error


def _copy_access(source: Path, target: Path) -> None:
    """Give `target` the group, the owner and the mode of `source`, as far as this user may."""
    if sys.platform != "win32":
        status = source.stat()
        with suppress(OSError):  # Any member may set the group, but only root may set the owner.
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    shutil.copymode(source, target)


def filesystem(path: StrPath) -> Disk | ObjectStore:
    """Return the file system of `path`. Refuse a URL that is not of object storage."""
    name = os.fspath(path)
    if _URL_IN_A_PATH.match(name):
        raise ChronotextError(
            f"{name}: is a URL that has lost a slash, as it does in a Path. Pass it as a string."
        )
    if not (url := _URL.match(name)):
        return Disk()
    if url[1] not in _DRIVERS:
        raise ChronotextError(
            f'"{without_password(name)}": is not the name of a file. '
            "Pass one on this computer, or in object storage (s3://, gs:// or az://)."
        )
    return ObjectStore(url[1])


def is_url(path: object) -> bool:
    """Return whether `path` is a URL, or was one before `Path` dropped a slash."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
    return bool(_URL.match(name) or _URL_IN_A_PATH.match(name))


def local_path(path: StrPath) -> Path:
    """Return `path` for work that only a disk allows. Refuse a URL."""
    if is_url(path):
        raise ChronotextError(
            f"{without_password(os.fspath(path))}: a URL does not work here. "
            "Name a place on this computer."
        )
    return Path(path)


def join(folder: StrPath, name: str) -> str:
    return f"{str(folder).rstrip('/')}/{name}" if is_url(folder) else str(Path(folder, name))


def sibling(path: StrPath, name: str) -> str:
    """Return the path of `name` in the folder that holds `path`."""
    return join(str(path).rpartition("/")[0] if is_url(path) else Path(path).parent, name)


def draft_name(name: str) -> str:
    """Return a new hidden name, for a file that is soon renamed or removed."""
    return f".{name}.{secrets.token_hex(4)}.part"


def without_password(name: str) -> str:
    """Return a name that is fit for a message: a database's address may hold a password."""
    return re.sub(r"(?<=://)[^/]*@", "...@", name)
