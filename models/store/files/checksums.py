"""Whether a local file still holds the bytes that it is named after."""

import hashlib
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

# A file's times advance in ticks, so one that is this fresh can change again without showing it.
_TICK_S = 0.02


@dataclass(frozen=True)
class CheckedFile:
    """A file as it was when it was checked. Two are equal only if it has not changed between."""

    path: Path
    state: tuple[int, ...]
    sound: bool


class _Memory:
    """A lock per file, so that threads share one reading and other files do not wait for it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.latest: CheckedFile | None = None


def is_sound(path: Path) -> bool:
    """Read it all, and compare its SHA-256 with its name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == path.name


def check_once(path: Path) -> CheckedFile:
    """`is_sound`, which this process works out again only after the file has changed."""
    memory = _memory_of(path)
    with memory.lock:
        status = path.stat()
        state = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if memory.latest is None or memory.latest.state != state:
            if abs(time.time() - status.st_mtime) < _TICK_S:
                time.sleep(_TICK_S)
            memory.latest = CheckedFile(path, state, is_sound(path))
        return memory.latest


@lru_cache(maxsize=4096)
def _memory_of(_: Path) -> _Memory:
    return _Memory()
