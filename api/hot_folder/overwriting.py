"""Notice a frame that the next one replaces before it has settled, and record it as an `error`."""

import hashlib
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...models.errors import ImageError
from ...models.settings import Settings
from ...models.store.errors import ConflictError
from ...models.store.inspections.recording import NewInspection
from ...models.store.watched import Stamp
from ...workers.examination import inspecting_version
from ...workers.ingest.files import read_image_file
from ...workers.ingest.gate import Gate
from ...workers.service import Service
from .settling import Settled
from .taking import WatchedFolder

_HELD_FILES, _HELD_BYTES = 128, 128 * 10**6
"""For new names. Names that were used before, the likelier case, get as much again."""
_PATCHED_BYTES = 64
"""A writer may go back to fill in sizes and offsets. Noise changes far more between two frames."""


@dataclass(frozen=True)
class _Glimpse:
    stamp: Stamp
    data: bytes
    beneath: bytes | None
    """The lost frame that it was written over, if there was one."""


class Glimpses:
    """The content of files that have not settled, to tell a new frame from more of the same."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: dict[str, _Glimpse] = {}
        self.lost: deque[Settled] = deque()
        """Overwritten frames that have no result yet."""

    def look(
        self, path: str, stamp: Stamp, *, reused: bool, last_taken: Callable[[], bytes]
    ) -> None:
        """Call it whenever a file has a new stamp.

        Args:
            reused: whether the name is known to have held something else.
            last_taken: gives the content that was last taken under this name.
        """
        before = self._held.get(path)
        if before is None and self._is_full(shares=1 + reused):
            return
        try:
            data = read_image_file(self._settings, Path(path))
        except ImageError:
            return
        beneath = before and before.beneath
        if before is not None and not data.startswith(before.data):
            if not _replaces(data, before.data, last_taken() if beneath is None else beneath):
                if len(data) < len(before.data):
                    return  # cut short for the next frame, of which too little is there yet
            else:
                beneath = before.data
                error = (
                    f"{path}: the next frame overwrote this one before it could be taken. "
                    "Let the camera give each file a name of its own"
                )
                self.lost.append(Settled(path, before.stamp, error=error))
        self._held[path] = _Glimpse(stamp, data, beneath)

    def _is_full(self, *, shares: int) -> bool:
        if len(self._held) >= shares * _HELD_FILES:
            return True
        return sum(len(each.data) for each in self._held.values()) > shares * _HELD_BYTES

    def drop(self, path: str) -> None:
        self._held.pop(path, None)

    def keep_only(self, wanted: Callable[[str], bool]) -> None:
        self._held = {path: each for path, each in self._held.items() if wanted(path)}


def record_lost(service: Service, gate: Gate, source: WatchedFolder, frame: Settled) -> list[int]:
    """Accept an overwritten frame as an `error`: once, however many watchers saw it."""
    seen = hashlib.sha256(os.fsencode(f"{frame.path}{frame.stamp}")).hexdigest()
    image = NewInspection(name=frame.path, error=frame.error, origin=source.origin_of(frame))
    with suppress(ConflictError):  # a watcher with other labels has recorded it
        version = inspecting_version(service, source.recipe)
        return gate.accept(version, [image], f"overwritten-{seen}")
    return []


def _replaces(now: bytes, before: bytes, beneath: bytes) -> bool:
    """Whether bytes that had already been written have changed.

    Where a writer has not been yet, a file holds zeros, or the frame `beneath` it.
    """
    import numpy as np

    length = min(len(now), len(before))
    new, old, under = (
        np.frombuffer(each.ljust(length, b"\0"), np.uint8, length)
        for each in (now, before, beneath)
    )
    return int(np.count_nonzero((new != old) & (old != 0) & (old != under))) > _PATCHED_BYTES
