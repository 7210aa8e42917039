"""A command's dealings with the job system: open it, hand in files, and follow a job."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...models.settings import load_settings
from ...models.store.jobs.records import Status
from ...workers.jobs import KINDS
from ...workers.queue.control import cancel_jobs
from ...workers.queue.waiting import obstacle, result_of, wait_for_job
from ...workers.service import Service
from .output import note
from .progress import progress_bar

if TYPE_CHECKING:
    from ...workers.ingest.datasets import StoredDataset

_LOOK_EVERY_S = 2.0


def open_service(*, adopts: bool = False) -> Service:
    """The service that the environment names. Use it in a `with` block."""
    return Service(load_settings(), KINDS, adopts=adopts)


def hand_in_dataset(service: Service, folder: Path) -> "StoredDataset":
    """Store a labelled folder, and list each file that was left out or had to be interpreted."""
    from ...workers.ingest.datasets import store_dataset

    with progress_bar("Reading labelled images") as report:
        dataset = store_dataset(service, folder, progress=report)
    for line in dataset.notes:
        note(f"note: {line}")
    return dataset


def follow(service: Service, job_id: int, title: str, *, cancels: bool = True) -> Any:
    """Show a job's progress and return its result, or raise its failure.

    Ctrl-C cancels the job, unless `cancels` is false. A closed terminal or SIGTERM leaves it to
    the fleet, or to `sparsight jobs resume`.
    """
    explain = obstacle_notice(service)
    try:
        with progress_bar(title) as report:

            def show(status: Status) -> None:
                report(status.progress, status.stage)

            job = wait_for_job(service, job_id, on_status=show, on_idle=explain)
    except KeyboardInterrupt:
        if cancels and cancel_jobs(service, [job_id]):
            note(f"Cancelled job {job_id}. `sparsight jobs retry {job_id}` takes it up again.")
        raise
    return result_of(job)


def save_picture(service: Service, key: str, path: Path) -> None:
    """Copy a picture that a job drew out of storage. It appears whole or not at all."""
    from ...models.archive import replacing

    with replacing(path) as file:
        file.write(service.storage.get(key))


def obstacle_notice(service: Service) -> Callable[[int], None]:
    """Call the result while waiting for a job: it says, once, what keeps the job from moving."""
    due_s, said = time.monotonic() + _LOOK_EVERY_S, None

    def explain(job_id: int) -> None:
        nonlocal due_s, said
        if time.monotonic() >= due_s:
            found = obstacle(service, job_id)
            if found is not None and found != said:
                note(f"waiting: {found}")
            due_s, said = time.monotonic() + _LOOK_EVERY_S, found

    return explain
