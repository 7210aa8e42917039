"""Store one part for each trigger: at once, and again with the verdict that the PLC saw."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

from ...models.detection.records import Verdict
from ...models.store.errors import OutageError
from ...models.store.inspections.recording import NewInspection, record_result
from ...models.store.inspections.results import Result
from ...models.store.jobs import transitions
from ...models.store.jobs.records import State
from ...models.store.parts import cells
from ...models.store.parts.records import get_part
from ...models.store.parts.verdicts import lock_parts, settle, view_changed, worst
from ...models.store.recipes import Version
from ...models.store.tables.base import utc_now
from ...workers.examination import Examined
from ...workers.ingest.accepting import queue_inspections
from ...workers.queue.fan_in import stop_jobs
from ...workers.queue.job_queue import JobTransaction
from ...workers.service import Service
from .faults import CellError, Fault
from .handshake import Outcome, Ticket

_RETRY_S = 0.25
_log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class View:
    """What one camera has made of a part so far."""

    version: Version
    image: NewInspection
    result: Result | None = None
    failure: CellError | None = None


class Recorder:
    """It writes in order, and waits out an outage. Meanwhile `outage` holds the cell."""

    def __init__(self, service: Service, cell: str) -> None:
        self._service = service
        self._cell = cell
        self._outages: dict[str, CellError] = {}
        self._stopping = threading.Event()
        self._opening = ThreadPoolExecutor(1, "opening parts")
        self._closing = ThreadPoolExecutor(1, "closing parts")

    @property
    def outage(self) -> CellError | None:
        return next(iter(self._outages.copy().values()), None)

    def recover(self) -> int:
        """Decide the parts that the last run left open, and return its last trigger."""
        database = self._service.database
        for id, due_at in database.query(cells.open_parts, self._cell):
            part = database.query(get_part, id)
            views = list(part.views.values())
            outcome = Outcome.of(CellError(Fault.RESTART, "the cell stopped before the verdict"))
            # The PLC may have seen this one, since the views are stored before it is shown.
            in_time = all(view.finished_at and view.finished_at < due_at for view in views)
            if views and in_time and not part.missing:
                outcome = outcome_of(views)
            with self._service.submitting() as transaction:
                _close(self._service, transaction, id, outcome, {}, None)
        return database.query(cells.last_trigger, self._cell)

    def open(self, ticket: Ticket, views: Sequence[str]) -> Future[int]:
        now = utc_now()
        row = cells.NewPart(
            line=self._cell,
            part_id=ticket.part_id or None,
            expected=list(views),
            created_at=now,
            due_at=now + timedelta(seconds=ticket.due_s - ticket.triggered_s),
            trigger_number=ticket.number,
            product=ticket.product,
        )
        database = self._service.database
        return self._opening.submit(self._insist, lambda: database.commit(cells.open_part, row))

    def close(
        self,
        part: Future[int],
        ticket: Ticket,
        outcome: Outcome,
        views: Callable[[], Mapping[str, View]],
    ) -> None:
        """`views` may wait, for a frame that is still on its way into storage."""
        cycle_ms = 1000 * (ticket.decided_s - ticket.triggered_s)

        def write() -> None:
            id, seen = part.result(), views()
            with self._service.submitting() as transaction:
                _close(self._service, transaction, id, outcome, seen, cycle_ms)

        self._closing.submit(self._insist, write)

    def stop(self) -> None:
        self._stopping.set()
        self._opening.shutdown()
        self._closing.shutdown()

    def _insist(self, write: Callable[[], T]) -> T:
        thread = threading.current_thread().name
        try:
            while not self._stopping.is_set():
                try:
                    return write()
                except OutageError as error:
                    self._outages[thread] = CellError(Fault.STORAGE, error)
                    self._stopping.wait(_RETRY_S)
            return write()
        except Exception as error:
            _log.error("a part was not stored: %s", error, exc_info=not self._stopping.is_set())
            raise
        finally:
            self._outages.pop(thread, None)


def outcome_of(results: Sequence[Result]) -> Outcome:
    """Of a part whose views all have their stored result."""
    verdict = worst(result.verdict or Verdict.ERROR for result in results)
    if verdict is Verdict.ERROR:
        error = next((result.error for result in results if result.error), None)
        return Outcome(verdict, None, Fault.INSPECTION, error)
    return Outcome(verdict, max(result.score or 0.0 for result in results))


def rehearse(service: Service, version: Version, examined: Examined) -> None:
    """Run a part's statements in a transaction that is rolled back."""
    now = utc_now()
    row = cells.NewPart("rehearsal", None, [version.recipe], now, now, 0, 0)
    with suppress(_Rehearsed), service.submitting() as transaction:
        connection = transaction.connection
        part = cells.open_part(connection, row)
        [id] = queue_inspections(transaction, version, [NewInspection(name="", part=part)])
        holder = {"owner": service.owner, "worker": service.name}
        if job := transitions.claim(connection, id, losses=0, lease_s=1, **holder):
            transitions.succeed(connection, job, None)
        record_result(connection, id, examined.inspection, shape=examined.image.shape)
        view_changed(connection, id)
        _close(service, transaction, part, Outcome(Verdict.ERROR), {}, 0.0)
        raise _Rehearsed


class _Rehearsed(Exception):
    pass


def _close(
    service: Service,
    transaction: JobTransaction,
    id: int,
    outcome: Outcome,
    views: Mapping[str, View],
    cycle_ms: float | None,
) -> None:
    """A view without a result becomes an error, so that no late verdict is stored for it."""
    connection = transaction.connection
    part = get_part(connection, id)
    if part.verdict is not None:
        return
    unjudged = {each.id: outcome.error for each in part.views.values() if each.verdict is None}
    for name, view in views.items():
        if name not in part.views:
            error = str(view.failure or outcome.error)
            # With an image and no error of its own, it can be inspected later by a retry.
            image = replace(view.image, part=id, error=None if view.image.key else error)
            unjudged[queue_inspections(transaction, view.version, [image])[0]] = error
    for job_id, error in unjudged.items():
        stop_jobs(
            service, connection, [job_id], state=State.FAILED, error=error, error_type="input"
        )
    transaction.messages.clear()
    lock_parts(connection, [part.part_id])
    settle(connection, id, vars(outcome) | {"fault": int(outcome.fault), "cycle_ms": cycle_ms})
