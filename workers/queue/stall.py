"""Tell whether an embedded worker's inspections are getting anywhere."""

import threading
import time
from collections.abc import Callable


class StallClock:
    """Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._stalled_s = 0.0
        self._counted_s = time.monotonic()

    def stalled_s(self) -> float:
        """How long inspections have run since one last ended soundly; 0 while none runs."""
        with self._lock:
            self._count(0)
            return self._stalled_s if self._running else 0.0

    def timing(self, inspect: Callable[[], bool]) -> None:
        """Call `inspect`, which tells whether it ended soundly."""
        with self._lock:
            self._count(1)
        sound = False
        try:
            sound = inspect()
        finally:
            with self._lock:
                self._count(-1)
                if sound:
                    self._stalled_s = 0.0

    def _count(self, change: int) -> None:
        now_s = time.monotonic()
        if self._running:
            self._stalled_s += now_s - self._counted_s
        self._running, self._counted_s = self._running + change, now_s
