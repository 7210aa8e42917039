"""A second Celery worker for all jobs but inspections, so that these keep a pool of their own."""

import logging
import multiprocessing
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess

from ...models.store.errors import OutageError
from ..periodic import Periodic
from ..queue.broker import Broker
from ..queue.child_process import end_with_parent
from ..queue.kinds import Queue

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 0.25
_LAST_WAIT_S = 5.0
"""Its jobs are handed back after two seconds. One that takes no notice by now is not waited for."""


class Companion(Periodic):
    """Starts `work` in a process once a job waits in one of `queues`, and again if it dies.

    A worker that only ever inspects thus pays no memory for it.
    """

    def __init__(self, broker: Broker, queues: Sequence[Queue], work: Callable[[], object]) -> None:
        super().__init__("companion", self._look, _LOOK_EVERY_S)
        self._broker, self._queues, self._work = broker, queues, work
        self._lock = threading.RLock()
        self._process: BaseProcess | None = None
        self._dismissed = False

    def dismiss(self) -> None:
        """Ask it to stop, as a signal would."""
        with self._lock:
            if self._process is not None and not self._dismissed:
                self._process.terminate()
            self._dismissed = True

    def stop(self) -> None:
        """End it, once it has had time to finish or hand back its jobs."""
        self.dismiss()
        super().stop()
        if self._process is not None:
            self._process.join(_LAST_WAIT_S)
            self._process.kill()  # Celery's pool processes die with their parent
            self._process.join()

    def _look(self) -> None:
        if self._process is not None and self._process.is_alive():
            return
        with suppress(OutageError):  # the worker says so itself
            if any(self._broker.head_published_s(queue) is not None for queue in self._queues):
                self._launch()

    def _launch(self) -> None:
        with self._lock:
            if self._dismissed:
                return
            if self._process is not None:
                _log.warning("the pool for other jobs ended (code %s)", self._process.exitcode)
            process = multiprocessing.get_context("spawn").Process(target=_run, args=(self._work,))
            process.start()
            self._process = process


def _run(work: Callable[[], object]) -> None:
    end_with_parent()
    work()
