"""The life of one attempt: claim the row, run the kind, commit the outcome, tell who waits."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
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


def run_jobs(service: "Service", job_ids: Sequence[int], queue: str, losses: int) -> None:
    """Handle one message. Whatever is left undone here, the sweeper picks up."""
    with ExitStack() as turn:
        turn.enter_context(service.quarantine.turn(queue, losses))
        if losses and service.owner == FLEET:
            # The processes of one container also die together when it runs out of memory.
            turn.enter_context(FileLock(service.settings.folder("locks") / queue))
        try:
            _attempt(service, job_ids, losses)
        except OutageError as error:
            if not service.closing.is_set():
                _log.warning("job %d is left to the sweeper: %s", job_ids[0], error)


def _attempt(service: "Service", job_ids: Sequence[int], losses: int) -> None:
    claim = partial(
        transitions.claim,
        losses=losses,
        owner=service.owner,
        worker=service.name,
        lease_s=service.settings.lease_s,
    )

    def claim_all(connection: Connection) -> list[Job]:
        if service.closing.is_set():
            return []
        return [job for job_id in job_ids if (job := claim(connection, job_id))]

    # A claim that a power cut undoes leaves the job queued, as the end of its lease would.
    attempts = [Attempt(service, job) for job in _commit(service, claim_all, synced=False)]
    with service.heartbeat.holding(attempts):
        outcomes: list[tuple[Job, Done | FanOut]] = []
        for attempt in attempts:
            with _ending_on_error(service, attempt.job):
                if not attempt.superseded:
                    outcomes.append((attempt.job, get_kind(attempt.job.kind).run(attempt)))
        if len(outcomes) > 1:
            with suppress(Exception):  # one by one, the fault falls on the job that has it
                return _finish(service, outcomes)
        for job, outcome in outcomes:
            with _ending_on_error(service, job):
                _finish(service, [(job, outcome)])


@contextmanager
def _ending_on_error(service: "Service", job: Job) -> Iterator[None]:
    try:
        yield
    except Superseded:
        pass
    except OutageError as error:
        _commit(service, partial(transitions.release, job=job, why=str(error)))
    except Exception as error:
        _fail(service, job, error)
        service.finished(job)


def _finish(service: "Service", outcomes: Sequence[tuple[Job, Done | FanOut]]) -> None:
    messages = _commit(service, lambda each: [_store(each, *pair) for pair in outcomes])
    for (job, outcome), children in zip(outcomes, messages, strict=True):
        if isinstance(outcome, Done):
            service.finished(job)
        elif outcome.children:
            service.broker.publish(children)
        else:
            advance(service, job.id)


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


def _commit(service: "Service", write: Callable[[Connection], T], *, synced: bool = True) -> T:
    """Sit out a database outage, rather than throw away finished work or drain the queue."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(OutageError), service.database.write(synced=synced) as connection:
            return write(connection)
        if service.closing.wait(0.25):
            break
    with service.database.write(synced=synced) as connection:
        return write(connection)
