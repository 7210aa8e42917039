"""Inspect any number of local files, in order, with only a few accepted ahead of their results."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from ...models.errors import ImageError
from ...models.store.errors import OutageError
from ...models.store.inspections.recording import NewInspection, Origin
from ...models.store.inspections.results import Result
from ...models.store.jobs import presence
from ...models.store.recipes import Version
from ..queue.control import cancel_jobs
from ..service import Service
from .accepting import submit_inspections, wait_for_results
from .files import COPY_THREADS, store_file

_BATCH = 32
_AHEAD_PER_SLOT = 16
"""Two bundles of small images."""


def _stored(service: Service, path: Path, origin: Origin) -> NewInspection:
    """A file that cannot be read is handed in too, so that it ends as an `error` result."""
    try:
        return NewInspection(name=str(path), key=store_file(service, path).key, origin=origin)
    except ImageError as error:
        return NewInspection(name=str(path), error=str(error), origin=origin)


def inspect_files(
    service: Service,
    version: Version,
    paths: Sequence[Path],
    *,
    origin: Origin | None = None,
    overlays: bool = False,
    on_idle: Callable[[int], object] | None = None,
) -> Generator[Result]:
    """Yield one result per path, in order. Closing it early cancels those not yet inspected.

    `on_idle` is called, with the job that is waited for, while no result arrives.
    """
    feeder = _Feeder(service, version, origin or Origin(), overlays)
    # On a thread of its own, copying overlaps inspecting, and Ctrl-C cannot land between a
    # commit and the note of what was committed.
    thread = threading.Thread(target=feeder.feed, args=(paths,), name="feeder", daemon=True)
    thread.start()
    try:
        while ids := feeder.oldest():
            results: list[Result] = []
            with suppress(OutageError):
                results = wait_for_results(service, ids, timeout_s=0.2)
            ready = list(takewhile(lambda result: result.verdict is not None, results))
            feeder.forget(len(ready))
            yield from ready
            if not ready and on_idle is not None:
                on_idle(ids[0])
        if feeder.failure is not None:
            raise feeder.failure
    finally:
        feeder.stop()
        thread.join(timeout=5)
        if feeder.pending:
            cancel_jobs(service, list(feeder.pending))


class _Feeder:
    def __init__(self, service: Service, version: Version, origin: Origin, overlays: bool) -> None:
        self.pending: deque[int] = deque()
        self.failure: Exception | None = None
        self._service = service
        self._store = partial(_stored, service, origin=origin)
        self._submit = partial(submit_inspections, service, version, overlays=overlays)
        self._changed = threading.Condition()
        self._stopped = False

    def feed(self, paths: Sequence[Path]) -> None:
        try:
            with ThreadPoolExecutor(COPY_THREADS) as pool:
                for start in range(0, len(paths), _BATCH):
                    images = list(pool.map(self._store, paths[start : start + _BATCH]))
                    if not self._wait_for_room():
                        return
                    ids = self._submit(images)
                    with self._changed:
                        self.pending += ids
                        self._changed.notify_all()
        except Exception as error:
            self.failure = error
        finally:
            self.stop()

    def oldest(self) -> list[int]:
        """The next few accepted ids; none once everything has been handed over."""
        with self._changed:
            self._changed.wait_for(lambda: self.pending or self._stopped)
            return list(self.pending)[:_BATCH]

    def forget(self, count: int) -> None:
        with self._changed:
            for _ in range(count):
                self.pending.popleft()
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _wait_for_room(self) -> bool:
        workers = self._service.database.query(presence.live_workers)
        slots = sum(worker.slots for worker in workers if worker.owner == self._service.owner)
        window = min(_BATCH + _AHEAD_PER_SLOT * slots, 4096)
        with self._changed:
            self._changed.wait_for(lambda: len(self.pending) <= window or self._stopped)
            return not self._stopped
