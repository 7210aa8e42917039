"""The life of one attempt: claim the row, run the kind, commit the outcome, tell who waits."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock
from sqlalchemy import Connection

from ..models.errors import SparsightError, UsageError
from ..models.store import transitions
from ..models.store.errors import OutageError
from ..models.store.jobs import FLEET, Job, Message
from .attempt import Attempt, Superseded
from .kinds import Done, FanOut, get_kind, queues_of
from .rounds import advance, run_ended_hook

if TYPE_CHECKING:
    from .service import Service

_log = logging.getLogger(__name__)
_PATIENCE_S = 60
T = TypeVar("T")


def run_job(service: "Service", job_id: int, queue: str, losses: int) -> None:
    """Handle one message. Whatever is left undone here, the sweeper picks up."""
    with ExitStack() as turn:
        turn.enter_context(service.quarantine.turn(queue, losses))
        if losses and service.owner == FLEET:
            # The processes of one container also die together when it runs out of memory.
            turn.enter_context(FileLock(service.settings.folder("locks") / queue))
        try:
            _attempt(service, job_id, losses)
        except OutageError as error:
            if not service.closing.is_set():
                _log.warning("job %d is left to the sweeper: %s", job_id, error)


def _attempt(service: "Service", job_id: int, losses: int) -> None:
    def claim(connection: Connection) -> Job | None:
        if service.closing.is_set():
            return None
        return transitions.claim(
            connection,
            job_id,
            losses=losses,
            owner=service.owner,
            worker=service.name,
            lease_s=service.settings.lease_s,
        )

    job = _commit(service, claim)
    if job is None:
        return
    attempt = Attempt(service, job)
    with service.heartbeat.holding(attempt):
        try:
            outcome = get_kind(job.kind).run(attempt)
            messages = _commit(service, lambda connection: _store(connection, job, outcome))
        except Superseded:
            return
        except OutageError as error:
            why = str(error)
            _commit(service, lambda connection: transitions.release(connection, job, why))
            return
        except Exception as error:
            _fail(service, job, error)
        else:
            if isinstance(outcome, FanOut):
                service.broker.publish(messages)
                if not outcome.children:
                    advance(service, job.id)
                return
    service.finished(job)


def _store(connection: Connection, job: Job, outcome: Done | FanOut) -> list[Message]:
    if isinstance(outcome, Done):
        if transitions.succeed(connection, job, outcome.result) and outcome.write:
            result = outcome.write(connection)
            if result is not None:
                transitions.set_result(connection, job, result)
        return []
    if not transitions.begin_round(
        connection, job, memo=outcome.memo, stage=outcome.stage, progress=outcome.progress
    ):
        return []
    if outcome.write:
        outcome.write(connection)
    queues = queues_of(outcome.children)
    return transitions.add_jobs(
        connection, outcome.children, queues=queues, owner=job.owner, parent=job
    )


def _fail(service: "Service", job: Job, error: Exception) -> None:
    if isinstance(error, SparsightError):
        text, error_type = str(error), "usage" if isinstance(error, UsageError) else "input"
    elif isinstance(error, MemoryError):
        text, error_type = "the worker ran out of memory", "crash"
    else:
        _log.error("job %d (%s) failed", job.id, job.kind, exc_info=error)
        cause = str(error).strip().partition("\n")[0]
        text, error_type = f"internal error ({type(error).__name__}: {cause})", "internal"

    def record(connection: Connection) -> None:
        if transitions.fail(connection, job, text, error_type):
            run_ended_hook(connection, job, text)

    _commit(service, record)


def _commit(service: "Service", write: Callable[[Connection], T]) -> T:
    """Sit out a database outage, rather than throw away finished work or drain the queue."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(OutageError), service.database.write() as connection:
            return write(connection)
        if service.closing.wait(0.25):
            break
    with service.database.write() as connection:
        return write(connection)
