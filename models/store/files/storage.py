"""Images and model files, named by their content, in a folder or behind any fsspec URL."""

import hashlib
import io
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeVar

from ...errors import SparsightError, UsageError
from ...settings import Settings
from ..errors import NotFoundError, OutageError

Category = Literal["images", "models", "pictures"]
"""What users gave, what was learned, and what was drawn."""

_KEY = re.compile(r"[a-z]+/[0-9a-f]{2}/[0-9a-f]{64}")
_LAST_WRITE_S = 5.0
T = TypeVar("T")


@dataclass(frozen=True)
class StoredFile:
    """A file in storage, and the name that its user knows it by."""

    name: str
    key: str

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "key": self.key}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "StoredFile":
        return cls(data["name"], data["key"])


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def key_of(category: Category, digest: str) -> str:
    return f"{category}/{digest[:2]}/{digest}"


def content_hash(key: str) -> str:
    """The SHA-256 of the file that `key` names."""
    return key.rpartition("/")[2]


class Storage:
    """A file is whole and durable by the time its key is returned. Thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._writing = threading.Condition()
        self._writers = 0
        self._closed = False
        self.remote: Any = None
        """The fsspec file system, or None when `root` is a local folder."""
        url = settings.storage_url
        if url is None:
            self.root = str(settings.folder("files"))
        elif "://" not in url or url.startswith("file://"):
            self.root = str(Path(url.removeprefix("file://")).expanduser().absolute())
        else:
            from fsspec.core import url_to_fs

            try:
                self.remote, root = url_to_fs(url, use_listings_cache=False)
            except (ImportError, ValueError) as error:
                raise UsageError(f"SPARSIGHT_STORAGE_URL: {error}") from error
            self.root = root.rstrip("/")

    def put(self, data: bytes, category: Category = "images", *, digest: str | None = None) -> str:
        """`digest` is the SHA-256 of `data`, for a caller that has it already."""
        key = key_of(category, digest or hashlib.sha256(data).hexdigest())
        with self._write(key):
            if self.remote is None:
                self._keep(key, lambda file: file.write(data))
            else:
                self._upload(key, lambda target: self.remote.pipe_file(target, data))
        return key

    def put_saved(self, save: Callable[[Path], object], category: Category = "models") -> str:
        """Store the file that `save(path)` writes, without holding it in memory."""
        scratch = self._settings.folder("cache") / f".{uuid.uuid4().hex}.part"
        with self._write(category):
            try:
                save(scratch)
                with scratch.open("rb") as source:
                    key = key_of(category, hashlib.file_digest(source, "sha256").hexdigest())
                    source.seek(0)
                    if self.remote is None:
                        self._keep(key, lambda file: shutil.copyfileobj(source, file))
                    else:
                        self._upload(key, lambda to: self.remote.put_file(str(scratch), to))
            finally:
                scratch.unlink(missing_ok=True)
        return key

    def get(self, key: str) -> bytes:
        if self.remote is None:
            return self.read(key, _read_whole)
        return self.read(key, self.remote.cat_file)

    def read(self, key: str, use: Callable[[str], T]) -> T:
        """`use(address)` of wherever the file is, even while it moves to the trash or back."""
        with storage_outages(key, reading=True):
            for address in (self.address(key), self.trash_address(key)):
                with suppress(FileNotFoundError):
                    return use(address)
            if self._is_unmounted():
                raise OSError("its folder is missing or empty, so it may not be mounted")
            return use(self.address(key))

    def local_path(self, key: str) -> Path:
        """A path to memory-map. A remote file is fetched once per host, into `home/cache`."""
        if self.remote is None:
            return self.read(key, lambda address: Path(address).resolve(strict=True))
        path = self._settings.folder("cache") / content_hash(key)
        if not path.exists():
            with self._write(key), storage_outages(key, reading=True):
                _write_whole(path, lambda file: self._download(key, file))
        return path

    def address(self, key: str) -> str:
        if not is_key(key):
            raise UsageError(f"{key!r} is not the key of a stored file")
        return f"{self.root}/{key}"

    def trash_address(self, key: str) -> str:
        """Where retention holds a file until it is sure that nothing has come to need it."""
        return f"{self.root}/trash/{key}"

    def close(self) -> None:
        """Refuse new writes and let those under way end, so that exiting leaves no part file."""
        with self._writing:
            self._closed = True
            self._writing.wait_for(lambda: not self._writers, _LAST_WRITE_S)

    def _is_unmounted(self) -> bool:
        """Images then wait for the share, rather than all ending as errors."""
        if self.remote is not None or self._settings.storage_url is None:
            return False
        return not any(Path(self.root).glob("*"))

    def _keep(self, key: str, write: Callable[[BinaryIO], object]) -> None:
        path = Path(self.address(key))
        new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
        try:
            # A fresh time tells a clean-up that a row is about to refer to this file again.
            os.utime(path)
        except (FileNotFoundError, PermissionError):
            _write_whole(path, write)
        for entry in (path, *new_folders):
            sync_folder(entry.parent)

    def _upload(self, key: str, send: Callable[[str], object]) -> None:
        target = self.address(key)
        if self.remote.async_impl:  # an object store, which shows an object whole or not at all
            send(target)
            return
        aside = f"{target}.{uuid.uuid4().hex}.part"
        self.remote.makedirs(target.rpartition("/")[0], exist_ok=True)
        send(aside)
        self.remote.mv(aside, target)

    def _download(self, key: str, file: BinaryIO) -> None:
        digest = hashlib.sha256()
        with self.read(key, lambda address: self.remote.open(address, "rb")) as source:
            while block := source.read(1 << 23):
                digest.update(block)
                file.write(block)
        if digest.hexdigest() != content_hash(key):
            raise SparsightError(f"the stored file {key} is damaged")

    @contextmanager
    def _write(self, what: str) -> Iterator[None]:
        with self._writing:
            if self._closed:
                raise OutageError("the storage is closed", cause="storage")
            self._writers += 1
        try:
            with storage_outages(what, reading=False):
                yield
        finally:
            with self._writing:
                self._writers -= 1
                self._writing.notify_all()


def _read_whole(address: str) -> bytes:
    with io.FileIO(address) as file:
        return file.readall()


def _write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    from ...archive import replacing  # it loads numpy, which commands that only read SQL spare

    with replacing(path) as file:
        write(file)


def sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is synced. Windows has no such call."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def storage_outages(what: str, *, reading: bool) -> Iterator[None]:
    try:
        yield
    except (SparsightError, MemoryError):
        raise
    except Exception as error:  # each fsspec back end raises its own family
        if reading and isinstance(error, FileNotFoundError):
            raise NotFoundError(
                f"the storage has no file {what}; all hosts need the same SPARSIGHT_STORAGE_URL"
            ) from error
        raise OutageError(f"the storage is unavailable: {error}", cause="storage") from error
