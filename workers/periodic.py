"""A background step that outlives outages and faults."""

import logging
import threading
from collections.abc import Callable

from ..models.store.errors import OutageError

_log = logging.getLogger(__name__)


class Periodic:
    """Calls `step` every `interval_s` on a thread of its own, from `start` until `stop`."""

    def __init__(self, name: str, step: Callable[[], object], interval_s: float) -> None:
        self._step = step
        self._interval_s = interval_s
        self._stopped = threading.Event()
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._loop, name=name, daemon=True)

    def start(self) -> None:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(timeout=0.5)

    def _loop(self) -> None:
        failing = False
        while not self._stopped.wait(self._interval_s):
            try:
                self._step()
            except OutageError as error:
                if not failing:
                    _log.warning("%s: %s", self._thread.name, error)
                failing = True
            except Exception:
                if not failing:
                    _log.exception("the %s failed", self._thread.name)
                failing = True
            else:
                if failing:
                    _log.info("the %s works again", self._thread.name)
                failing = False
