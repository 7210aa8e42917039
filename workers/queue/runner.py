"""The life of one attempt: claim the row, run the kind, commit the outcome, tell who waits."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

from filelock import FileLock
from sqlalchemy import Connection

from ...models.errors import ImageError, SparsightError, UsageError
from ...models.store.audit.actors import acting_as
from ...models.store.errors import DiskFullError, OutageError
from ...models.store.jobs import transitions
from ...models.store.jobs.records import Job, Message
from .attempt import Attempt, Superseded
from .fan_in import advance, finished, run_ended_hook
from .kinds import Done, FanOut, Queue
from .node import Node
from .time_limit import HungError, exiting_after, run_within

_ERROR_TYPES = ((UsageError, "usage"), (ImageError, "image"))
_log = logging.getLogger(__name__)
_PATIENCE_S = 60
_EXIT_AFTER_LIMITS = 1.25
_EXIT_GRACE_S = 2.0
T = TypeVar("T")


def run_jobs(node: Node, job_ids: Sequence[int], queue: str, losses: int) -> bool:
    """Handle one message. Whatever is left undone here, the sweeper picks up.

    False means that a job hung. Its thread may hold any lock, so run no more jobs in this process.
    """
    hung: list[int] = []
    with ExitStack() as locks:
        locks.enter_context(node.quarantine.admitted(queue, losses))
        if losses and node.replaceable:
            # The processes of one container also die together when it runs out of memory.
            locks.enter_context(FileLock(node.settings.folder("locks") / queue))
        try:
            _attempt(node, job_ids, losses, hung)
        except OutageError as error:
            if not node.closing.is_set():
                _log.warning("job %d is left to the sweeper: %s", job_ids[0], error)
    if queue == Queue.LEAD and node.replaceable:
        gc.collect()  # a model that is caught in a cycle must not wait for the next collection
    return not hung


def _attempt(node: Node, job_ids: Sequence[int], losses: int, hung: list[int]) -> None:
    claim = partial(
        transitions.claim,
        losses=losses,
        owner=node.owner,
        worker=node.name,
        lease_s=node.settings.lease_s,
    )

    def claim_all(connection: Connection) -> list[Job]:
        if node.closing.is_set():
            return []
        return [job for job_id in job_ids if (job := claim(connection, job_id))]

    # A claim that a power cut undoes leaves the job queued, as the end of its lease would.
    attempts = [Attempt(node, node.database, job) for job in _commit(node, claim_all, synced=False)]
    with node.heartbeat.holding(attempts):
        outcomes: list[tuple[Attempt[Node], Done | FanOut]] = []
        for attempt in attempts:
            with _ending_on_error(node, attempt):
                if hung:
                    _commit(node, partial(transitions.release, job=attempt.job, why=None))
                elif not attempt.superseded:
                    outcomes.append((attempt, _run(node, attempt, hung)))
        if len(outcomes) > 1:
            with suppress(Exception):  # one by one, the fault falls on the job that has it
                return _finish(node, [(each.job, outcome) for each, outcome in outcomes])
        for attempt, outcome in outcomes:
            with _ending_on_error(node, attempt):
                _finish(node, [(attempt.job, outcome)])


def _run(node: Node, attempt: Attempt[Node], hung: list[int]) -> Done | FanOut:
    kind = node.kinds.get(attempt.job.kind)
    inspects = kind.queue is Queue.INSPECT
    limit_s = node.settings.inspection_limit_s if inspects else kind.time_limit_s
    if limit_s is None:
        return kind.run(attempt)
    exit_s = _EXIT_AFTER_LIMITS * limit_s + _EXIT_GRACE_S
    try:
        with exiting_after(exit_s) if node.replaceable else nullcontext():
            return run_within(limit_s, partial(kind.run, attempt))
    except HungError as error:
        hung.append(attempt.job.id)
        setting = " (SPARSIGHT_INSPECTION_LIMIT_S)" if inspects else ""
        raise HungError(f"{error}{setting}. The log shows where it hung") from None


@contextmanager
def _ending_on_error(node: Node, attempt: Attempt[Node]) -> Iterator[None]:
    job = attempt.job
    try:
        yield
    except Superseded:
        pass
    except Exception as error:
        if _waits_out(job, error):
            _commit(node, partial(transitions.release, job=job, why=str(error)))
        # One that was cancelled may stumble over the end of its process, which is no fault.
        elif not attempt.superseded:
            _fail(node, job, error)
            finished(node, job)


def _waits_out(job: Job, error: Exception) -> bool:
    """An image waits for room. A long job would do all its work again and again, so it fails."""
    if isinstance(error, DiskFullError):
        return job.queue == Queue.INSPECT
    return isinstance(error, OutageError)


def _finish(node: Node, outcomes: Sequence[tuple[Job, Done | FanOut]]) -> None:
    def store(connection: Connection, job: Job, outcome: Done | FanOut) -> list[Message]:
        with acting_as(job.actor):
            return _store(node, connection, job, outcome)

    messages = _commit(node, lambda each: [store(each, *pair) for pair in outcomes])
    for (job, outcome), children in zip(outcomes, messages, strict=True):
        if isinstance(outcome, Done):
            finished(node, job)
        elif outcome.children:
            node.broker.publish(children)
        else:
            advance(node, job.id)


def _store(node: Node, connection: Connection, job: Job, outcome: Done | FanOut) -> list[Message]:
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
    queues = node.kinds.queues_of(outcome.children)
    return transitions.add_jobs(
        connection, outcome.children, queues=queues, owner=job.owner, parent=job
    )


def _fail(node: Node, job: Job, error: Exception) -> None:
    if isinstance(error, SparsightError):
        text = str(error)
        error_type = next((n for kind, n in _ERROR_TYPES if isinstance(error, kind)), "input")
    elif isinstance(error, MemoryError):
        text, error_type = "the worker ran out of memory", "crash"
    else:
        _log.error("job %d (%s) failed", job.id, job.kind, exc_info=error)
        cause = str(error).strip().partition("\n")[0]
        text, error_type = f"internal error ({type(error).__name__}: {cause})", "internal"

    def record(connection: Connection) -> None:
        if transitions.fail(connection, job, text, error_type):
            run_ended_hook(node, connection, job, text)

    _commit(node, record)


def _commit(node: Node, write: Callable[[Connection], T], *, synced: bool = True) -> T:
    """Sit out a database outage, rather than throw away finished work or drain the queue."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(OutageError), node.database.write(synced=synced) as connection:
            return write(connection)
        if node.closing.wait(0.25):
            break
    with node.database.write(synced=synced) as connection:
        return write(connection)
