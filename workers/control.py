"""Cancel, retry and resume jobs."""

import time
from collections.abc import Sequence

from ..models.store import presence, transitions
from ..models.store.errors import ConflictError
from ..models.store.jobs import FLEET, UNSUCCESSFUL, Job, get_job, open_job_ids
from .kinds import get_kind
from .liveness import bury_dead_workers
from .rounds import stop_jobs
from .service import Service


def cancel_jobs(service: Service, job_ids: Sequence[int]) -> list[Job]:
    """Cancel those that are still open, with their children, and return all that were.

    Nothing that a cancelled job computes is stored. Its finished children are kept for a retry.
    """
    with service.database.write() as connection:
        stopped = stop_jobs(connection, job_ids)
    service.heartbeat.supersede({job.id for job in stopped})
    for job in stopped:
        if job.parent_id is None:
            service.finished(job)
    return stopped


def cancel_job(service: Service, job_id: int) -> Job:
    with service.database.read() as connection:
        _require_whole(get_job(connection, job_id), "cancel")
    stopped = cancel_jobs(service, [job_id])
    if not stopped:
        raise ConflictError(f"job {job_id} has already ended")
    return stopped[0]


def retry_job(service: Service, job_id: int) -> None:
    """Run a failed or cancelled job again from its last finished step, on the same version."""
    with service.submitting() as submission:
        job = get_job(submission.connection, job_id)
        _require_whole(job, "retry")
        if job.state not in UNSUCCESSFUL:
            raise ConflictError(f"job {job_id} is {job.state}, not failed or cancelled")
        submission.messages += transitions.reopen(
            submission.connection, job_id, owner=service.owner
        )
        if reopened := get_kind(job.kind).reopened:
            reopened(submission.connection, job)


def resume_jobs(service: Service) -> list[int]:
    """Take over the jobs of embedded workers that have died; return the ids now to wait for.

    A process that was just killed on another host still looks alive, so this waits, at most a
    lease, until each one with open jobs has either renewed its row or let it expire.
    """
    bury_dead_workers(service)
    first_seen: dict[str, float] = {}
    while True:
        with service.database.read() as connection:
            silent = [
                worker
                for worker in presence.live_workers(connection)
                if worker.owner not in (FLEET, service.owner)
                and first_seen.setdefault(worker.name, worker.alive_until_s) == worker.alive_until_s
                and open_job_ids(connection, worker.owner)
            ]
        if not silent:
            break
        time.sleep(0.1)
    service.start()
    service.sweeper.adopt()
    with service.database.read() as connection:
        return open_job_ids(connection, service.owner)


def _require_whole(job: Job, verb: str) -> None:
    if job.parent_id is not None:
        raise ConflictError(f"job {job.id} is part of job {job.parent_id}: {verb} that one")
