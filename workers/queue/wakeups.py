"""Tell the threads that wait for a job that it has ended. A hint only: SQL has the truth."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager


class Wakeups:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: dict[int, list[Callable[[], object]]] = {}

    @contextmanager
    def watching(self, job_ids: Collection[int], callback: Callable[[], object]) -> Iterator[None]:
        """`callback` runs on another thread and must not block. Poll as well: calls get lost."""
        with self._lock:
            for job_id in job_ids:
                self._callbacks.setdefault(job_id, []).append(callback)
        try:
            yield
        finally:
            with self._lock:
                for job_id in job_ids:
                    self._callbacks[job_id].remove(callback)
                    if not self._callbacks[job_id]:
                        del self._callbacks[job_id]

    def wake(self, job_id: int) -> None:
        with self._lock:
            for callback in self._callbacks.get(job_id, ()):
                callback()
