"""Drawn pictures on this host's disk. The least recently used make way for new ones."""

import hashlib
import os
import threading
import uuid
from contextlib import suppress
from pathlib import Path


class PictureCache:
    """Any failure only means that a picture is drawn again. Processes may share the folder."""

    def __init__(self, folder: Path, *, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        # So that the first write also clears what earlier processes left.
        self._written_bytes = max_bytes

    def get(self, name: str) -> bytes | None:
        path = self._path(name)
        try:
            os.utime(path)
            return path.read_bytes() or None
        except OSError:
            return None

    def put(self, name: str, data: bytes) -> None:
        aside = self._folder / f"{uuid.uuid4().hex}.part"
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            aside.write_bytes(data)
            aside.replace(self._path(name))
        with self._lock, suppress(OSError):
            self._written_bytes += len(data)
            if self._written_bytes > self._max_bytes // 10:
                self._written_bytes = 0
                self._prune()

    def _path(self, name: str) -> Path:
        return self._folder / hashlib.sha256(name.encode()).hexdigest()

    def _prune(self) -> None:
        with os.scandir(self._folder) as entries:
            files = sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns)
        room = self._max_bytes * 9 // 10
        for entry in files:
            room -= entry.stat().st_size
            if room < 0:
                Path(entry).unlink(missing_ok=True)
