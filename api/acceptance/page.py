"""Draw a finished acceptance job as one page that needs no other file."""

import base64
import importlib.metadata
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...models.store.errors import NotFoundError
from ...models.store.jobs.records import State, get_job
from ...models.store.recipes import version_by_id
from ...workers.service import Service
from ..words import counted

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
"""The page runs no script and loads nothing, wherever it is opened."""


def report_page(service: Service, job_id: int) -> str:
    job = service.database.query(get_job, job_id)
    if job.kind != "accept" or job.state is not State.DONE or job.version_id is None:
        raise NotFoundError(f"job {job_id} is not a finished acceptance report")

    def inline(key: str) -> str:
        return f"data:image/jpeg;base64,{base64.b64encode(service.storage.get(key)).decode()}"

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {"inline": inline, "counted": counted, "share": _share}
    environment.filters |= filters
    return environment.get_template("report.html").render(
        job=job,
        result=job.result,
        version=service.database.query(version_by_id, job.version_id),
        release=importlib.metadata.version("sparsight"),
        policy=POLICY,
    )


def _share(value: float) -> str:
    """With the places that it takes to tell it from 0% and from 100%."""
    places = next((n for n in range(1, 6) if 0 < round(100 * value, n) < 100), 0)
    return f"{value:.{places}%}"
