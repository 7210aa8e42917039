"""A smart camera that is triggered by a wire, and saves a file for each part."""

import time
from pathlib import Path

import watchfiles

from ....models.errors import UsageError
from ....models.imaging.files import is_image_name
from ....models.settings import Settings
from ...hot_folder.settling import Arrival, Timing, look_at, stamp_of
from ..cell_file import CameraTable
from .camera import Frame, Triggering

# A part waits for it, so a file is taken as soon as it is whole.
_TIMING = Timing(ended_s=0, whole_s=0, blank_s=0.05, patience_s=5)
_REMEMBERED = 64


class WatchedCamera:
    """Files that were there before it connected are left alone, and none is deleted."""

    triggering = Triggering.EXTERNAL

    def __init__(self, table: CameraTable, settings: Settings) -> None:
        self._folder, self._settings = table.source.path, settings
        self._identity = self._identify()
        self._arrivals: dict[str, Arrival] = {}
        self._taken: dict[str, tuple[int, ...]] = {}
        self._changes = watchfiles.watch(
            self._folder,
            watch_filter=None,
            debounce=2,
            step=2,
            rust_timeout=2,
            yield_on_timeout=True,
            poll_delay_ms=20,
        )
        next(self._changes)  # it starts to watch only now

    def trigger(self) -> None:
        pass

    def receive(self, timeout_s: float) -> Frame | None:
        until_s = time.monotonic() + timeout_s
        while True:
            if self._identify() != self._identity:
                raise UsageError(f"the folder {self._folder} was replaced")
            for _, path in next(self._changes):
                if is_image_name(Path(path).name) and (stamp := stamp_of(path)):
                    now_s = time.monotonic()
                    self._arrivals.setdefault(path, Arrival(stamp, now_s, now_s))
            if (frame := self._whole_file()) or time.monotonic() >= until_s:
                return frame

    def close(self) -> None:
        self._changes.close()

    def _whole_file(self) -> Frame | None:
        for path, arrival in list(self._arrivals.items()):
            stamp, now_s = stamp_of(path), time.monotonic()
            if stamp is None or self._taken.get(path) == stamp[:2]:
                del self._arrivals[path]
                continue
            if stamp != arrival.stamp:
                arrival.stamp, arrival.steady_since_s, arrival.due_s = stamp, now_s, 0.0
            if now_s >= arrival.due_s and (
                file := look_at(path, arrival, _TIMING, self._settings, now_s)
            ):
                del self._arrivals[path]
                self._taken = dict([*self._taken.items(), (path, stamp[:2])][-_REMEMBERED:])
                return Frame(
                    file.data or b"", name=path, flaw=file.error, arrived_s=arrival.noticed_s
                )
        return None

    def _identify(self) -> int:
        if not self._folder.is_dir():
            raise UsageError(f"there is no folder {self._folder}")
        return self._folder.stat().st_ino
