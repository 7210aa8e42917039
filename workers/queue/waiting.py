"""Wait for jobs to end: woken at once where possible, and polling in case the call is lost."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from ...models.errors import SparsightError, UsageError
from ...models.store.errors import OutageError
from ...models.store.jobs import presence
from ...models.store.jobs.records import (
    FLEET,
    OPEN,
    Job,
    State,
    Status,
    get_job,
    get_status,
)
from .job_queue import JobQueue

_POLL_S = 0.2
T = TypeVar("T")


class JobError(SparsightError):
    """A job that failed or was cancelled."""


def wait_for_job(
    node: JobQueue,
    job_id: int,
    *,
    timeout_s: float = math.inf,
    on_status: Callable[[Status], object] | None = None,
    on_idle: Callable[[int], object] | None = None,
) -> Job:
    """The job once it has ended, or as it stands when the time is up.

    `on_idle` is called with its id between looks, while the database is away too.
    """

    def count_open(connection: Connection) -> int:
        status = get_status(connection, job_id)
        if on_status is not None:
            on_status(status)
        return status.state in OPEN

    read = partial(get_job, job_id=job_id)
    return wait_until_ended(node, [job_id], count_open, read, timeout_s, on_idle)


def result_of(job: Job) -> Any:
    """A finished job's result, or its failure as an exception."""
    if job.state is State.DONE:
        return job.result
    if job.state is State.FAILED:
        raise (UsageError if job.error_type == "usage" else JobError)(job.error)
    raise JobError(f"job {job.id} is {job.state}")


def obstacle(node: JobQueue, job_id: int) -> str | None:
    """Why a job cannot move just now, in words for whoever waits; None if nothing is wrong."""
    try:
        with node.database.read() as connection:
            job = get_job(connection, job_id)
            workers = [
                each for each in presence.live_workers(connection) if each.owner == job.owner
            ]
        if job.finished or job.state is State.RUNNING:
            return None
        if job.owner == FLEET and node.owner == FLEET:
            node.broker.check()
    except OutageError as error:
        return str(error)
    if job.owner != FLEET and not workers:
        return "the process that ran this job has stopped: run `sparsight jobs resume`"
    if not workers:
        return "no worker is running: start `sparsight worker` with the same settings"
    if job.state is State.QUEUED:
        if not any(job.queue in worker.queues for worker in workers):
            return f"no worker takes the queue {job.queue}"
        if job.stage and "unavailable" in job.stage:
            return job.stage
    return None


def wait_until_ended(
    node: JobQueue,
    job_ids: Sequence[int],
    count_open: Callable[[Connection], int],
    read: Callable[[Connection], T],
    timeout_s: float,
    on_idle: Callable[[int], object] | None = None,
) -> T:
    deadline_s = time.monotonic() + timeout_s
    endings = threading.Semaphore(0)
    with node.wakeups.watching(job_ids, endings.release):
        while True:
            awaited = 1
            last_look = time.monotonic() >= deadline_s or node.closing.is_set()
            try:
                with node.database.read() as connection:
                    if last_look or not (awaited := count_open(connection)):
                        return read(connection)
            except OutageError:
                if last_look:
                    raise
            if on_idle is not None:
                on_idle(job_ids[0])
            look_at_s = min(time.monotonic() + _POLL_S, deadline_s)
            while awaited and endings.acquire(timeout=max(0, look_at_s - time.monotonic())):
                awaited -= 1
