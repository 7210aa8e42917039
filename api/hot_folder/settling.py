"""Tell when a file has been written to its end."""

import hashlib
import heapq
import itertools
import os
import stat
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...models.errors import ImageError
from ...models.settings import Settings
from ...models.store.watched import Stamp
from ...workers.ingest.files import read_image_file

CHANGE_TIME_IS_CREATION = sys.platform == "win32"
"""On Windows, `st_ctime` is when the file was created, and no later write moves it."""
_PNG_END = b"IEND\xaeB`\x82"
_BLANK_BYTES = 512
# FAT and some file servers keep times in steps of two seconds, within which a file can change
# and keep its stamp.
_COARSE_TIME_S = 2.0


@dataclass(frozen=True, kw_only=True)
class Timing:
    """How long a file must have stayed unchanged before it is taken."""

    ended_s: float = 0.1
    """A PNG or a JPEG that has its end marker."""
    whole_s: float = 0.25
    """Any other file that decodes."""
    blank_s: float = 3.0
    """One that decodes but ends in zeros: Windows gives a file its length before its content."""
    patience_s: float = 15.0
    """A file that does not: it is then taken as it is, and ends as an `error`."""


@dataclass
class Arrival:
    """A file that is not yet taken."""

    stamp: Stamp
    noticed_s: float
    steady_since_s: float
    due_s: float = 0.0
    urgent: bool = True
    """False for one that was there at the start, which no camera is about to overwrite."""


class Agenda:
    """Which arrival to look at next. A long backlog costs no more per file than a short one."""

    def __init__(self) -> None:
        self._order = itertools.count()
        self._waiting: list[tuple[float, int, str, Arrival]] = []
        self._due: list[tuple[tuple[bool, int, str], int, str, Arrival]] = []

    def add(self, path: str, arrival: Arrival) -> None:
        heapq.heappush(self._waiting, (arrival.due_s, next(self._order), path, arrival))

    def release(self, now_s: float) -> None:
        while self._waiting and self._waiting[0][0] <= now_s:
            _, order, path, arrival = heapq.heappop(self._waiting)
            rank = (not arrival.urgent, arrival.stamp.modified_ns, path)
            heapq.heappush(self._due, (rank, order, path, arrival))

    def pop(self, *, only_urgent: bool) -> tuple[str, Arrival] | None:
        """Of those released: the urgent first, and the oldest first."""
        if not self._due or (only_urgent and not self._due[0][3].urgent):
            return None
        return heapq.heappop(self._due)[2:]


@dataclass(frozen=True)
class Settled:
    """A file's content, or why it has none."""

    path: str
    stamp: Stamp
    data: bytes | None = None
    error: str | None = None
    whole: bool = True
    """False for one that is taken only because patience ran out. Its writer may yet go on."""
    old: bool = False
    """Whether it was there at the start."""

    @cached_property
    def digest(self) -> str:
        return "" if self.data is None else hashlib.sha256(self.data).hexdigest()


def stamp_of(path: str) -> Stamp | None:
    """None if no file is there. A file that cannot be examined has a stamp of zeros."""
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return Stamp(0, 0, 0) if os.path.islink(path) else None  # noqa: PTH114
    except OSError:
        return Stamp(0, 0, 0)
    return None if stat.S_ISDIR(status.st_mode) else Stamp.of(status)


def look_at(
    path: str, arrival: Arrival, timing: Timing, settings: Settings, now_s: float
) -> Settled | None:
    """The file if it has settled. If not, `arrival.due_s` says when to look again."""
    stamp, steady_s = arrival.stamp, now_s - arrival.steady_since_s
    fine_change = stamp.changed_ns % 10**9 and not CHANGE_TIME_IS_CREATION
    least_s = 0 if stamp.modified_ns % 10**9 or fine_change else _COARSE_TIME_S
    ended_s, whole_s = max(timing.ended_s, least_s), max(timing.whole_s, least_s)
    if steady_s < ended_s:
        arrival.due_s = arrival.steady_since_s + ended_s
        return None
    try:
        data = read_image_file(settings, Path(path))
        settled = Settled(path, stamp, data=data, old=not arrival.urgent)
    except ImageError as error:
        data, settled = b"", Settled(path, stamp, error=str(error), old=not arrival.urgent)
    if stamp_of(path) != stamp:
        return None
    if data.endswith(bytes(_BLANK_BYTES)):
        whole_s = max(timing.blank_s, whole_s)
    if _has_ended(data):
        return settled
    if steady_s < whole_s:
        arrival.due_s = arrival.steady_since_s + whole_s
        return None
    if _decodes(data, settings):
        return settled
    if steady_s >= timing.patience_s:
        return replace(settled, whole=False)
    # Soon again, since a writer that has finished may only now be releasing its lock.
    arrival.due_s = min(now_s + 2.0, arrival.steady_since_s + timing.patience_s)
    return None


def _has_ended(data: bytes) -> bool:
    return data.endswith(_PNG_END) or (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9"))


def _decodes(data: bytes, settings: Settings) -> bool:
    from ...models.imaging.decoding import decode_image

    try:
        decode_image(data, name="", max_pixels=settings.max_pixels)
    except ImageError:
        return False
    return True
