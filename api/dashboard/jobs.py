"""Jobs: all of them, and one with its progress and then its outcome."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from ...models.store.inspections.results import Filter
from ...models.store.jobs import presence
from ...models.store.jobs.records import Job, State, get_job, list_jobs
from ...models.store.learning.tuning import list_rounds
from ...models.store.recipes import active_version, get_version
from ...models.store.statistics import quality
from ...workers.jobs.improvement.findings import doubts_since
from ...workers.queue.waiting import obstacle
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.jobs import progress_of
from ..http.queries import Id, Parameters, RecordId
from . import charts
from .pages import page_router, render

router = page_router(OPERATOR)

TITLES = {
    "train": "Train",
    "evaluate": "Evaluate",
    "accept": "Acceptance report",
    "tune": "Tune",
    "learn-types": "Learn types",
    "classify": "Classify crops",
    "synthesize": "Synthesise",
    "improve": "Improve from reviews",
    "compare": "Compare versions",
}
_PAGE_SIZE = 25
# A job that waits for its children is running, as far as anyone at the page can tell.
_SHOWN_AS = {State.RUNNING: [State.RUNNING, State.WAITING]}


class JobsQuery(Parameters):
    state: State | None = None
    before: Id | None = None


@router.get("/jobs")
def jobs_page(request: Request, here: Here, query: Annotated[JobsQuery, Query()]) -> Response:
    with here.service.database.read() as connection:
        jobs = list_jobs(
            connection,
            kinds=TITLES,
            states=_SHOWN_AS.get(query.state, [query.state]) if query.state else None,
            before_id=query.before,
            limit=_PAGE_SIZE + 1,
        )
        return render(
            request,
            "jobs.html",
            query=query,
            titles=TITLES,
            states=[state for state in State if state is not State.WAITING],
            jobs=[(job, progress_of(connection, job)) for job in jobs[:_PAGE_SIZE]],
            more=len(jobs) > _PAGE_SIZE,
            workers=presence.live_workers(connection),
            errors=quality.totals(connection, Filter()).errors,
        )


@router.get("/jobs/{id}")
def job_page(request: Request, here: Here, id: RecordId) -> Response:
    with here.service.database.read() as connection:
        job = get_job(connection, id)
        if job.kind == "inspect":
            return RedirectResponse(f"/inspections/{id}")
        if job.parent_id is not None:
            return RedirectResponse(f"/jobs/{job.parent_id}")
        values = {"progress": progress_of(connection, job), **_outcome(connection, job)}
    held_up = None if job.finished else obstacle(here.service, id)
    title = TITLES.get(job.kind, job.kind)
    return render(request, "job.html", job=job, title=title, obstacle=held_up, **values)


def _outcome(connection: Connection, job: Job) -> dict[str, Any]:
    values: dict[str, Any] = {"version": None, "active": None, "figures": [], "doubts": []}
    if job.kind == "tune":
        values["figures"] = charts.tuning_charts(list_rounds(connection, job.id))
    if job.state is not State.DONE or job.kind == "classify" or job.recipe is None:
        return values
    values["active"] = active_version(connection, job.recipe)
    if number := job.result.get("version"):
        values["version"] = version = get_version(connection, job.recipe, number)
        if job.kind == "improve":
            values["doubts"] = doubts_since(connection, version, job.result)
    if job.kind == "tune":
        chosen = job.result["parameters"]["limit_scale"]
        values["figures"].append(charts.trade_off_chart(job.result["trade_off"], chosen))
    return values
