"""Notes of the images that this host's processes have stored, and not yet accepted.

That no row names a file proves nothing: the storage may have been opened with another database.
So retention removes only a file whose note has outlived the process that stored it.
"""

import hashlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .storage import content_hash, key_of


class Unaccepted:
    """Each process has a folder with an empty file per image, and holds its lock while it lives.

    A note that cannot be written or removed is no reason to refuse an image. Thread-safe.
    """

    def __init__(self, home: Path, *, database: str, storage: str) -> None:
        installation = hashlib.sha256(repr((database, storage)).encode()).hexdigest()[:16]
        self._all = home / "unaccepted" / installation
        self._own = self._all / secrets.token_hex(8)
        self._alive = _lock_of(self._own)
        self._opening = threading.Lock()

    def note(self, key: str) -> None:
        """Call before the image is stored."""
        with suppress(OSError):
            with self._opening:
                if not self._alive.is_locked:
                    self._all.mkdir(parents=True, exist_ok=True)
                    self._alive.acquire()
                    self._own.mkdir(exist_ok=True)
            os.close(os.open(f"{self._own}/{content_hash(key)}", os.O_CREAT, 0o666))

    def strike(self, keys: Iterable[str]) -> None:
        """Call once rows that name them are committed."""
        for key in keys:
            with suppress(OSError):
                os.unlink(f"{self._own}/{content_hash(key)}")  # noqa: PTH108

    def awaited(self) -> set[str]:
        """What a live process may yet accept, however long ago it stored it."""
        return {key for each in self._folders() if _is_alive(each) for key in _keys(each)}

    def abandoned(self, *, for_s: float) -> Iterator[list[str]]:
        """What each ended process left. Its notes go when the next list is asked for."""
        for folder in self._folders():
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime >= for_s and not _is_alive(folder):
                    yield _keys(folder)
                    shutil.rmtree(folder)
                    Path(_lock_of(folder).lock_file).unlink()

    def close(self) -> None:
        with self._opening, suppress(OSError):
            if self._alive.is_locked:
                self._alive.release()
                self._own.rmdir()
                Path(self._alive.lock_file).unlink()

    def _folders(self) -> list[Path]:
        return [each for each in self._all.glob("*") if each.is_dir()]


def _lock_of(folder: Path) -> FileLock:
    return FileLock(f"{folder}.lock", thread_local=False)


def _is_alive(folder: Path) -> bool:
    try:
        with _lock_of(folder).acquire(blocking=False):
            return False
    except (Timeout, PermissionError):
        return True


def _keys(folder: Path) -> list[str]:
    return [key_of("images", note.name) for note in folder.glob("?" * 64)]
