"""Cancel, retry and resume jobs."""

import time
from collections.abc import Sequence

from ...models.store.errors import ConflictError
from ...models.store.jobs import presence, transitions
from ...models.store.jobs.records import FLEET, UNSUCCESSFUL, Job, get_job, open_job_ids
from .fan_in import finished, stop_jobs
from .job_queue import JobQueue
from .liveness import bury_dead_workers


def cancel_jobs(node: JobQueue, job_ids: Sequence[int]) -> list[Job]:
    """Cancel those that are still open, with their children, and return all that were.

    Nothing that a cancelled job computes is stored. Its finished children are kept for a retry.
    """
    with node.database.write() as connection:
        stopped = stop_jobs(node, connection, job_ids)
    node.heartbeat.supersede({job.id for job in stopped})
    for job in stopped:
        if job.parent_id is None:
            finished(node, job)
    return stopped


def cancel_job(node: JobQueue, job_id: int) -> Job:
    _require_whole(node.database.query(get_job, job_id), "cancel")
    stopped = cancel_jobs(node, [job_id])
    if not stopped:
        raise ConflictError(f"job {job_id} has already ended")
    return stopped[0]


def retry_job(node: JobQueue, job_id: int) -> None:
    """Run a failed or cancelled job again from its last finished step, on the same version."""
    with node.submitting() as transaction:
        job = get_job(transaction.connection, job_id)
        _require_whole(job, "retry")
        if job.state not in UNSUCCESSFUL:
            raise ConflictError(f"job {job_id} is {job.state}, not failed or cancelled")
        transaction.messages += transitions.reopen(transaction.connection, job_id, owner=node.owner)
        if reopened := node.kinds.get(job.kind).reopened:
            reopened(transaction.connection, job)


def resume_jobs(node: JobQueue) -> list[int]:
    """Take over the jobs of embedded workers that have died; return the ids now to wait for.

    A process that was just killed on another host still looks alive, so this waits, at most a
    lease, until each one with open jobs has either renewed its row or let it expire.
    """
    bury_dead_workers(node)
    first_seen: dict[str, float] = {}
    while True:
        with node.database.read() as connection:
            silent = [
                worker
                for worker in presence.live_workers(connection)
                if worker.owner not in (FLEET, node.owner)
                and first_seen.setdefault(worker.name, worker.alive_until_s) == worker.alive_until_s
                and open_job_ids(connection, worker.owner)
            ]
        if not silent:
            break
        time.sleep(0.1)
    node.start()
    node.sweeper.adopt()
    return node.database.query(open_job_ids, node.owner)


def _require_whole(job: Job, verb: str) -> None:
    if job.parent_id is not None:
        raise ConflictError(f"job {job.id} is part of job {job.parent_id}: {verb} that one")
