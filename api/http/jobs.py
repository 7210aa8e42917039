"""Follow, cancel and retry jobs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import Connection

from ...models.errors import UsageError
from ...models.store.jobs.records import OPEN, Job, State, get_job, get_status, list_jobs
from ...workers.jobs import KINDS
from ...workers.queue.control import cancel_job, retry_job
from . import answers
from .access import ADMIN, OPERATOR
from .answers import Json
from .context import Context, Here
from .queries import Id, Parameters, RecordId, Waiting
from .waiting import outcome

router = APIRouter(prefix="/jobs", tags=["Jobs"])

STARTS_A_JOB: dict[str, Any] = {
    "response_model": answers.Job,
    "response_description": "The job ended within `wait`: see its `state`.",
    "responses": {202: {"model": answers.Started, "description": "Accepted: follow it by `id`."}},
}


class JobQuery(Parameters):
    kind: str | None = Field(None, description="By default, all but `inspect`.")
    state: State | None = None
    before: Id | None = Field(None, description="Only ids below this.")
    limit: int = Field(50, ge=1, le=200)


async def job_answer(here: Context, job_id: int, wait_s: float) -> Json:
    headers = {"Location": f"/api/v1/jobs/{job_id}"}
    if wait_s and (ended := await _ended(here, job_id, wait_s)):
        return Json(ended, 200, headers)
    return Json({"id": job_id}, 202, headers)


def progress_of(connection: Connection, job: Job) -> float:
    """With that of its children."""
    return get_status(connection, job.id).progress if job.state is State.WAITING else job.progress


@router.get("", dependencies=[OPERATOR], response_model=answers.JobPage)
def list_recent_jobs(here: Here, query: Annotated[JobQuery, Query()]) -> Json:
    """Role `operator`. Newest first, and without their results."""
    if query.kind is not None and query.kind not in KINDS:
        raise UsageError(f"kind must be one of {', '.join(KINDS)}")
    with here.service.database.read() as connection:
        jobs = list_jobs(
            connection,
            kinds=[query.kind] if query.kind else set(KINDS) - {"inspect"},
            states=[query.state] if query.state else None,
            before_id=query.before,
            limit=query.limit + 1,
        )
        page = [_shown(connection, job) | {"result": None} for job in jobs[: query.limit]]
    return Json({"jobs": page, "next_before": page[-1]["id"] if jobs[query.limit :] else None})


@router.get("/{id}", dependencies=[OPERATOR], response_model=answers.Job)
async def follow_job(here: Here, id: RecordId, query: Annotated[Waiting, Query()]) -> Json:
    """Role `operator`. Its progress and, once it is done, its result."""
    ended = await _ended(here, id, query.wait) if query.wait else None
    return Json(ended or await here.read(_described, id))


@router.post("/{id}/cancel", dependencies=[ADMIN], response_model=answers.Job)
def cancel(here: Here, id: RecordId) -> Json:
    """Role `admin`. What it has finished is kept for a retry."""
    return Json(cancel_job(here.service, id).to_json())


@router.post("/{id}/retry", dependencies=[ADMIN], **STARTS_A_JOB)
async def retry(here: Here, id: RecordId, query: Annotated[Waiting, Query()]) -> Json:
    """Role `admin`. Run a failed or cancelled job again. An inspection's id is its job's."""
    await run_in_threadpool(retry_job, here.service, id)
    return await job_answer(here, id, query.wait)


def _shown(connection: Connection, job: Job) -> dict[str, Any]:
    return job.to_json() | {"progress": progress_of(connection, job)}


def _described(connection: Connection, job_id: int) -> dict[str, Any]:
    return _shown(connection, get_job(connection, job_id))


async def _ended(here: Context, job_id: int, wait_s: float) -> dict[str, Any] | None:
    def look(connection: Connection) -> dict[str, Any] | None:
        still_open = get_status(connection, job_id).state in OPEN
        return None if still_open else _described(connection, job_id)

    return await outcome(here, [job_id], look, wait_s)
