"""The system's notices of changed files. They only save time: shares send none, so we also scan."""

import logging
import threading
from pathlib import Path

import watchfiles

_log = logging.getLogger(__name__)
_RETRY_S = 10.0


class Events:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: set[str] = set()
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="folder events", daemon=True)

    def start(self) -> None:
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(timeout=1.0)

    def wait(self, timeout_s: float) -> set[str]:
        """The paths that have changed since the last call, waiting a while for one."""
        with self._changed:
            self._changed.wait_for(lambda: self._paths, timeout_s)
            paths, self._paths = self._paths, set()
        return paths

    def _listen(self) -> None:
        while not self._stopped.is_set():
            try:
                for changes in watchfiles.watch(
                    self._folder,
                    watch_filter=None,
                    debounce=50,
                    step=10,
                    stop_event=self._stopped,
                    ignore_permission_denied=True,
                ):
                    with self._changed:
                        self._paths.update(path for _, path in changes)
                        self._changed.notify()
            except (OSError, RuntimeError, ValueError) as error:
                _log.debug("no events from %s: %s", self._folder, error)
                self._stopped.wait(_RETRY_S)
