"""Load each version's files once per process. Their arrays are mapped, so processes share them."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..models.errors import UsageError
from ..models.store.database import Database
from ..models.store.files.checksums import CheckedFile
from ..models.store.files.storage import Storage
from ..models.store.recipes import Version, version_by_id

if TYPE_CHECKING:
    from ..models.detection.detector import Detector

_KEPT_FILES = 8
# More stay while in use: cameras that take turns would otherwise each evict the next one's recipe.
_MOST_FILES = 128
_IN_USE_S = 120
T = TypeVar("T")


class _Entry:
    """A lock per file, so that fetching one model does not stall the users of another."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.model: Any = None
        self.file: CheckedFile | None = None
        self.used_s = 0.0


class Loader:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage
        self._lock = threading.Lock()
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self.cached_version = lru_cache(maxsize=64)(self.version)
        """`version` for inspecting: its recipe's name and its `active` may be out of date."""

    def version(self, version_id: int | None) -> Version:
        if version_id is None:
            raise ValueError("this job has no version")
        return self._database.query(version_by_id, version_id)

    def model(self, key: str, load: Callable[[Path], T]) -> T:
        """`load(path)` of a stored file, kept while it is in use or among the last few used.

        The mapped arrays would follow a change of the file, so each use looks whether it changed.
        """
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
            entry.used_s = time.monotonic()
            while len(self._entries) > _KEPT_FILES:
                idle_s = entry.used_s - next(iter(self._entries.values())).used_s
                if idle_s < _IN_USE_S and len(self._entries) <= _MOST_FILES:
                    break
                self._entries.popitem(last=False)
        with entry.lock:
            if (file := self._storage.local_file(key)) != entry.file:
                entry.model, entry.file = load(file.path), file
            return entry.model

    def detector(self, version: Version) -> "Detector":
        """The version's detector, at the version's limit."""
        from ..models.detection.detector import Detector

        detector = self.model(detector_key(version), Detector.load)
        scale = version.contents.limit_scale
        return detector if scale == 1.0 else detector.with_limit(scale)


def detector_key(version: Version) -> str:
    version.require_model()
    if version.contents.detector_key is None:
        raise UsageError(
            f"recipe {version.recipe!r} holds defect types only: give it good images with "
            "`sparsight train`"
        )
    return version.contents.detector_key
