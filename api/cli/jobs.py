"""`sparsight jobs`."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from ...models.errors import SparsightError, UsageError
from ...models.store.inspections.results import get_results
from ...models.store.jobs import presence
from ...models.store.jobs.records import (
    Job,
    State,
    Status,
    count_children,
    count_open,
    get_job,
    get_status,
    list_jobs,
)
from ...workers.jobs import KINDS
from ...workers.queue.control import cancel_job, resume_jobs, retry_job
from ...workers.queue.fan_in import describe_error
from ...workers.queue.waiting import obstacle, wait_for_job
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, stands_alone
from .inspect import result_line
from .output import Exit, answer, note, print_json, print_table, say
from .progress import progress_bar
from .session import follow, obstacle_notice, open_service

app = typer.Typer()
_JobId = Annotated[int, typer.Argument(metavar="JOB", help="A job's id, or an inspection's.")]


@app.callback(invoke_without_command=True)
def _jobs(context: typer.Context, as_json: AsJson = False) -> None:
    """List jobs, or follow, cancel, retry and resume them."""
    if stands_alone(context, as_json):
        list_recent(as_json=as_json)


@app.command("list")
def list_recent(
    kind: Annotated[str | None, typer.Option(help="Such as train, tune or inspect.")] = None,
    state: Annotated[State | None, typer.Option()] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000)] = 20,
    as_json: AsJson = False,
) -> None:
    """Recent jobs, the backlog and the workers. Inspections show only with --kind or --state."""
    if kind is not None and kind not in KINDS:
        raise UsageError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}")
    kinds = [kind] if kind else None if state else set(KINDS) - {"inspect"}
    with open_service() as service, service.database.read() as connection:
        jobs = list_jobs(connection, kinds=kinds, states=[state] if state else None, limit=limit)
        progress = [get_status(connection, job.id).progress for job in jobs]
        backlog, workers = count_open(connection), presence.live_workers(connection)
    if as_json:
        shown = [job.to_json() | {"progress": p} for job, p in zip(jobs, progress, strict=True)]
        live = [{"name": w.name, "slots": w.slots, "queues": w.queues} for w in workers]
        print_json({"jobs": shown, "unfinished": backlog, "workers": live})
        return
    if jobs:
        headings = ["Job", "Kind", "Recipe", "State", "Done", "Created", ""]
        print_table(headings, map(_row, jobs, progress))
    slots = sum(worker.slots for worker in workers)
    say(
        f"{counted(backlog, 'unfinished job')}; {counted(len(workers), 'live worker')} with "
        f"{counted(slots, 'slot')}."
    )


@app.command()
def show(
    job_id: _JobId,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it until it ends.")] = False,
    as_json: AsJson = False,
) -> None:
    """A job's state. With --json, its result too."""
    with open_service() as service:
        if wait:
            _see_out(service, job_id, cancels=False)
        job = _print_job(service, job_id, as_json)
    raise typer.Exit(Exit.FAILED if wait and job.state is not State.DONE else Exit.OK)


@app.command()
def cancel(job_id: _JobId, as_json: AsJson = False) -> None:
    """Stop a job. What it has finished is kept for a retry."""
    with open_service() as service:
        cancel_job(service, job_id)
        _print_job(service, job_id, as_json)


@app.command()
def retry(job_id: _JobId, as_json: AsJson = False) -> None:
    """Run a failed or cancelled job again, from its last finished step, and follow it."""
    with open_service() as service:
        retry_job(service, job_id)
        _see_out(service, job_id, cancels=True)
        job = _print_job(service, job_id, as_json)
    raise typer.Exit(Exit.OK if job.state is State.DONE else Exit.FAILED)


@app.command()
def resume(as_json: AsJson = False) -> None:
    """Finish the jobs of a command or server that was killed."""
    with open_service() as service:
        with progress_bar("Looking for abandoned jobs"):
            ids = resume_jobs(service)
        jobs: list[Job] = []
        explain = obstacle_notice(service)
        with progress_bar(f"Resuming {counted(len(ids), 'job')}") as report:

            def tell(status: Status) -> None:
                report((len(jobs) + status.progress) / len(ids), status.stage)

            for job_id in ids:
                jobs.append(wait_for_job(service, job_id, on_status=tell, on_idle=explain))
    failed = [job for job in jobs if job.state is not State.DONE]
    for job in failed:
        note(f"error: job {job.id}: {describe_error(job)}")
    answer(
        as_json,
        {"jobs": [job.to_json() for job in jobs]},
        f"Resumed {counted(len(jobs), 'job')}; {len(failed)} failed.",
    )
    raise typer.Exit(Exit.FAILED if failed else Exit.OK)


def _see_out(service: Service, job_id: int, *, cancels: bool) -> None:
    with suppress(SparsightError):  # the job, printed next, tells of its failure
        follow(service, job_id, f"Job {job_id}", cancels=cancels)


def _print_job(service: Service, job_id: int, as_json: bool) -> Job:
    with service.database.read() as connection:
        job = get_job(connection, job_id)
        shown: dict[str, Any] = job.to_json() | {
            "progress": get_status(connection, job_id).progress,
            "children": count_children(connection, job_id, job.round),
        }
        inspection = get_results(connection, [job_id])[0] if job.kind == "inspect" else None
    if as_json:
        print_json(shown | {"result": inspection.to_json() if inspection else job.result})
        return job
    say(f"Job {job.id} ({job.kind}, {job.recipe}): {job.state}, {shown['progress']:.0%} done")
    facts = {
        "stage": job.stage,
        "waiting": obstacle(service, job_id),
        "part of job": job.parent_id,
        f"round {job.round}": ", ".join(f"{n} {state}" for state, n in shown["children"].items()),
        "worker": job.worker,
        "workers lost": job.losses,
        "error": job.state is State.FAILED and job.error,
        "result": inspection and not job.error and result_line(inspection),
    }
    for name, value in facts.items():
        if value:
            say(f"  {name}: {value}")
    return job


def _row(job: Job, progress: float) -> list[object]:
    remark = describe_error(job) if job.state is State.FAILED else job.stage or ""
    return [job.id, job.kind, job.recipe, job.state, f"{progress:.0%}", job.created_at, remark]
