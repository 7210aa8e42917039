"""Images and model files, named by their content, in a folder or behind any fsspec URL."""

import errno
import hashlib
import io
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, BinaryIO, Literal, TypeVar

from ...errors import SparsightError, UsageError
from ...settings import Settings
from ..errors import DamagedFileError, DiskFullError, NotFoundError, OutageError
from .checksums import CheckedFile, check_once, is_sound
from .remote import Breaker, lacks_bucket, open_remote, upload_limit_s

Category = Literal["images", "models", "pictures"]
"""What users gave, what was learned, and what was drawn."""

_KEY = re.compile(r"[a-z]+/[0-9a-f]{2}/[0-9a-f]{64}")
_LAST_WRITE_S = 5.0
_BLOCK_BYTES = 1 << 23
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAKE_ROOM = "Add room, or set rules with `sparsight retention`"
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
    """A file is whole and durable by the time its key is returned. Thread-safe.

    What is read is checked against its key, and storing a file again repairs a damaged copy.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._writing = threading.Condition()
        self._writers = 0
        self._closed = False
        self.remote: Any = None
        """The fsspec file system, or None when `root` is a local folder."""
        self._breaker = Breaker()
        self._damaged_uploads: dict[str, str] = {}
        if settings.storage_url is None:
            self.root = str(settings.folder("files"))
        elif settings.storage_folder is not None:
            self.root = str(settings.storage_folder)
        else:
            self.remote, self.root = open_remote(settings.storage_url)

    def put(self, data: bytes, category: Category = "images", *, digest: str | None = None) -> str:
        """`digest` is the SHA-256 of `data`, for a caller that has it already."""
        key = key_of(category, digest or hashlib.sha256(data).hexdigest())
        with self._write(key):
            if self.remote is None:
                self._keep(key, lambda file: file.write(data))
            else:
                self._upload(
                    key, len(data), lambda to, **how: self.remote.pipe_file(to, data, **how)
                )
        return key

    def put_saved(self, save: Callable[[Path], object], category: Category = "models") -> str:
        """Store the file that `save(path)` writes, without holding it in memory."""
        scratch = self._settings.folder("cache") / f".{uuid.uuid4().hex}.part"
        with self._write(category):
            try:
                save(scratch)
                with scratch.open("rb") as source:
                    key = key_of(category, hashlib.file_digest(source, "sha256").hexdigest())
                    if self.remote is None:
                        self._keep(key, partial(self._copy_saved, scratch))
                    else:
                        send = partial(self.remote.put_file, str(scratch))
                        self._upload(key, source.tell(), send)
            finally:
                scratch.unlink(missing_ok=True)
        return key

    def get(self, key: str) -> bytes:
        data = self.read(key, _read_whole if self.remote is None else self.remote.cat_file)
        if hashlib.sha256(data).hexdigest() != content_hash(key):
            raise _damaged(key)
        return data

    def copy_to(self, key: str, file: IO[bytes]) -> None:
        """`get`, a block at a time. After an error, what `file` has received is of no use."""
        digest = hashlib.sha256()
        with self.read(key, io.FileIO if self.remote is None else self.remote.open) as source:
            while True:
                with storage_outages(key, reading=False):
                    block = source.read(_BLOCK_BYTES)
                if not block:
                    break
                digest.update(block)
                file.write(block)
        if digest.hexdigest() != content_hash(key):
            raise _damaged(key)

    def read(self, key: str, use: Callable[[str], T]) -> T:
        """`use(address)` of wherever the file is, even while it moves to the trash or back.

        Nothing checks what `use` reads.
        """
        calling = nullcontext() if self.remote is None else self._breaker.calling()
        with storage_outages(key, reading=True), calling:
            for address in (self.address(key), self.trash_address(key)):
                with suppress(FileNotFoundError):
                    return use(address)
            self._require_present(key)
            return use(self.address(key))

    def local_path(self, key: str) -> Path:
        """A path to memory-map. A remote file is fetched once per host, into `home/cache`."""
        return self.local_file(key).path

    def local_file(self, key: str) -> CheckedFile:
        """`local_path`, and the file's state. It is read once per process, and after a change."""
        if self.remote is None:
            found = self.read(key, lambda address: check_once(Path(address)))
        else:
            found = self._fetched(key)
        if not found.sound:
            raise _damaged(key)
        return found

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

    def _require_present(self, key: str) -> None:
        """Images then wait for the share or the bucket, rather than all ending as errors."""
        if self.remote is not None:
            if lacks_bucket(self.remote, self.address(key)):
                raise OSError("its bucket does not exist; check SPARSIGHT_STORAGE_URL")
        elif self._settings.storage_url is not None and not any(Path(self.root).glob("*")):
            raise OSError("its folder is missing or empty, so it may not be mounted")

    def _keep(self, key: str, write: Callable[[BinaryIO], object]) -> None:
        path = Path(self.address(key))
        new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
        try:
            # A fresh time tells a clean-up that a row is about to refer to this file again.
            os.utime(path)
            sound = is_sound(path)
        except OSError:
            sound = False
        if not sound:
            _write_whole(path, write)
        for entry in (path, *new_folders):
            sync_folder(entry.parent)

    def _copy_saved(self, scratch: Path, file: BinaryIO) -> None:
        """A model may not take the room below which the line's images are refused."""
        status, reserve_mb = scratch.stat(), self._settings.min_free_mb
        free_bytes = shutil.disk_usage(self.root).free
        if status.st_dev == Path(self.root).stat().st_dev:
            free_bytes += status.st_size
        if free_bytes - status.st_size < reserve_mb * 1e6:
            raise DiskFullError(
                f"the disk is too full to save a model of {status.st_size / 1e6:,.1f} MB: "
                f"{free_bytes / 1e6:,.0f} MB are free, and {reserve_mb} MB must stay free "
                f"(SPARSIGHT_MIN_FREE_MB). {_MAKE_ROOM}",
                cause="disk",
            )
        with scratch.open("rb") as source:
            shutil.copyfileobj(source, file)

    def _upload(self, key: str, size_bytes: int, send: Callable[..., object]) -> None:
        target = self.address(key)
        with self._breaker.calling():
            if self.remote.async_impl:  # an object store, which shows an object whole or not at all
                send(target, timeout=upload_limit_s(size_bytes))
                return
            aside = f"{target}.{uuid.uuid4().hex}.part"
            self.remote.makedirs(target.rpartition("/")[0], exist_ok=True)
            send(aside)
            self.remote.mv(aside, target)

    def _fetched(self, key: str) -> CheckedFile:
        path = self._settings.home / "cache" / content_hash(key)
        with suppress(OSError):
            if (found := check_once(path)).sound:
                return found
        # Or each image would fetch a damaged model again.
        upload = self.read(key, self.remote.ukey)
        if self._damaged_uploads.get(key) == upload:
            raise _damaged(key)
        self._settings.folder("cache")
        with self._write(key):
            try:
                _write_whole(path, partial(self.copy_to, key))
            except DamagedFileError:
                self._damaged_uploads[key] = upload
                raise
            return check_once(path)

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


def _damaged(key: str) -> DamagedFileError:
    repair = "send the same image again"
    if key.startswith("models/"):
        repair = "import the recipe's exported file, or train the recipe again"
    return DamagedFileError(
        f"the stored file {key} is damaged: it does not match its checksum. Check the storage's "
        f"disk, and then {repair}"
    )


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
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            text = f"the disk is too full to store the file ({error.strerror}). {_MAKE_ROOM}"
            raise DiskFullError(text, cause="disk") from error
        cause = str(error) or "it did not answer in time"
        raise OutageError(f"the storage is unavailable: {cause}", cause="storage") from error
