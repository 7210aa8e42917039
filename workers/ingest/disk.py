"""How full this host's disks are, and how soon they will be at the recent pace."""

import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...models.settings import Settings
from ...models.store.errors import OutageError

_MB = 10**6
_WARN_AHEAD_H = 72
# A pace is taken over at least ten minutes, so that one training is not mistaken for a trend.
_SHORTEST_TREND_S = 600
_SAMPLE_EVERY_S = 60
_SAMPLES = 60


@dataclass(frozen=True)
class DiskState:
    free_bytes: int
    total_bytes: int
    full: bool
    """Whether new images are refused."""
    warning: str | None


class Gauge:
    """One disk's recent free space."""

    def __init__(self, settings: Settings) -> None:
        self._reserve_bytes = settings.min_free_mb * _MB
        self._warning_percent = settings.disk_warning_percent
        self._samples: deque[tuple[float, int]] = deque(maxlen=_SAMPLES)

    def judge(self, *, free_bytes: int, used_bytes: int, now_s: float) -> DiskState:
        if not self._samples or now_s - self._samples[-1][0] >= _SAMPLE_EVERY_S:
            self._samples.append((now_s, free_bytes))
        then_s, free_then = self._samples[0]
        # As `df` counts: blocks that are set aside for root are no room.
        total_bytes, room = used_bytes + free_bytes, free_bytes - self._reserve_bytes
        percent, hours = 100 * used_bytes / max(total_bytes, 1), float("inf")
        if now_s - then_s >= _SHORTEST_TREND_S and free_then > free_bytes:
            hours = room / (free_then - free_bytes) * (now_s - then_s) / 3600
        left = f"{percent:.0f}% used, {free_bytes / 1e9:.1f} GB free"
        warning = None
        if room < 0:
            warning = f"the disk is full ({left}), so new images are refused"
        elif hours < _WARN_AHEAD_H:
            warning = f"at this pace the disk is full in {hours:.1f} hours ({left})"
        elif percent >= self._warning_percent:
            warning = f"the disk is filling up ({left})"
        advice = ": add room, or set rules with `sparsight retention`"
        return DiskState(free_bytes, total_bytes, room < 0, warning and warning + advice)


class _Disks:
    def __init__(self, settings: Settings) -> None:
        self._gauges = {folder: Gauge(settings) for folder in _local_folders(settings)}
        self._lock = threading.Lock()
        self._latest: tuple[float, DiskState] | None = None

    def worst(self) -> DiskState:
        with self._lock:
            now_s = time.monotonic()
            if self._latest is None or now_s - self._latest[0] >= 1:
                states = [_measure(*each, now_s) for each in self._gauges.items()]
                self._latest = now_s, min(states, key=lambda s: (not s.warning, s.free_bytes))
            return self._latest[1]


_disks: Callable[[Settings], _Disks] = lru_cache(maxsize=8)(_Disks)  # pyright: ignore[reportAssignmentType]


def disk_state(settings: Settings) -> DiskState:
    """The worst of the disks that hold the home folder, local storage and a SQLite file."""
    return _disks(settings).worst()


def require_room(settings: Settings, incoming_bytes: int = 0) -> None:
    """Refuse while the database still has room to record the images already accepted."""
    state = disk_state(settings)
    if state.free_bytes - incoming_bytes < settings.min_free_mb * _MB:
        raise OutageError(
            f"the disk is full: {settings.min_free_mb} MB must stay free (SPARSIGHT_MIN_FREE_MB)",
            cause="disk",
        )


def _local_folders(settings: Settings) -> list[Path]:
    scheme, _, database = (settings.database_url or "").partition(":///")
    places = [settings.home]
    if settings.storage_folder is not None:
        places.append(settings.storage_folder)
    if scheme.startswith("sqlite"):
        places.append(Path(database).parent)
    return [place.absolute() for place in places]


def _measure(folder: Path, gauge: Gauge, now_s: float) -> DiskState:
    try:
        usage = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists()))
    except (OSError, StopIteration):
        return DiskState(0, 0, True, "a disk cannot be reached, so new images are refused")
    return gauge.judge(free_bytes=usage.free, used_bytes=usage.used, now_s=now_s)
