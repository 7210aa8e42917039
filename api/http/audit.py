"""The audit trail, the second admin, and acceptance reports."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field
from sqlalchemy import Connection

from ...models.store.audit import second_admin
from ...models.store.audit.trail import Action, Entry, find_entries
from ...models.store.recipes import get_recipe, lock_recipe
from ...workers.examination import inspecting_version
from ...workers.jobs.acceptance import SHOT_MARK, submit_acceptance
from .access import ADMIN, OPERATOR
from .answers import Json
from .context import Here
from .jobs import STARTS_A_JOB
from .learning import DATASET, store_upload
from .queries import Id, Name, OnVersion, Parameters, RecipeName, RecordId, ZonedTime
from .starting import Start, Submit
from .uploads import UploadedFile

router = APIRouter(tags=["Audit"])


class AuditQuery(Parameters):
    recipe: Name | None = Field(None, description="Under its earlier names too.")
    who: Name | None = None
    action: Action | None = None
    since: ZonedTime | None = None
    until: ZonedTime | None = None
    before: Id | None = Field(None, description="For the next page: the last `next_before`.")
    limit: int = Field(50, ge=1, le=1000)


class SecondAdmin(Parameters):
    required: bool


class Acceptance(OnVersion):
    shot_mark: Name = Field(SHOT_MARK, description="Stands before a shot's number: p17@2.png.")


def audit_page(connection: Connection, query: AuditQuery) -> tuple[list[Entry], int | None]:
    """The entries, and the `before` of the next page if there is one."""
    recipe_id = None if query.recipe is None else get_recipe(connection, query.recipe).id
    terms = query.model_dump(include={"who", "action", "since", "until", "before"})
    found = find_entries(connection, recipe_id=recipe_id, limit=query.limit + 1, **terms)
    return found[: query.limit], found[query.limit - 1].id if found[query.limit :] else None


@router.get("/audit", dependencies=[OPERATOR])
def list_audit_entries(here: Here, query: Annotated[AuditQuery, Query()]) -> Json:
    """Role `operator`. Newest first. A change's header `Sparsight-Why` gives its `why`."""
    entries, before = here.service.database.query(audit_page, query)
    return Json({"entries": [entry.to_json() for entry in entries], "next_before": before})


@router.get("/recipes/{recipe}/second-admin", dependencies=[OPERATOR])
def get_second_admin(here: Here, recipe: RecipeName) -> Json:
    """Role `operator`. Whether an activation needs two admins, and what waits for the second."""
    with here.service.database.read() as connection:
        return Json(vars(second_admin.get_rule(connection, get_recipe(connection, recipe).id)))


@router.put("/recipes/{recipe}/second-admin", dependencies=[ADMIN])
def set_second_admin(here: Here, recipe: RecipeName, body: SecondAdmin) -> Json:
    """Role `admin`. It stays on until two admins have each turned it off."""
    with here.service.database.write() as connection:
        lock_recipe(connection, recipe_id := get_recipe(connection, recipe).id)
        return Json(vars(second_admin.set_required(connection, recipe_id, body.required)))


@router.post(
    "/recipes/{recipe}/reports", dependencies=[ADMIN], openapi_extra=DATASET, **STARTS_A_JOB
)
async def make_report(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[Acceptance, Query()]
) -> Json:
    """Role `admin`. Test a version on labelled images, for an acceptance report."""
    version = await here.run(inspecting_version, here.service, recipe, query.version)

    def store(files: Sequence[UploadedFile]) -> Submit:
        dataset = store_upload(here, files)
        return partial(submit_acceptance, here.service, version, dataset, shot_mark=query.shot_mark)

    return await start.on_upload(query, store)


@router.get("/jobs/{id}/report", dependencies=[OPERATOR], response_class=HTMLResponse)
def acceptance_report(here: Here, id: RecordId) -> Response:
    """Role `operator`. One page that holds its own pictures, to keep or to print."""
    from ..acceptance.page import POLICY, report_page

    page = report_page(here.service, id).encode(errors="backslashreplace")
    return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})
