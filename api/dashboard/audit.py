"""The audit trail, a recipe's masters with their check, and its acceptance reports."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...models.monitoring.alarms import Alarm, duration
from ...models.store.audit.second_admin import get_rule
from ...models.store.audit.trail import Action
from ...models.store.errors import NotFoundError
from ...models.store.files.storage import StoredFile, content_hash
from ...models.store.jobs.records import State, list_jobs
from ...models.store.masters.overview import get_overview, overviews
from ...models.store.masters.samples import list_masters
from ...models.store.recipes import Version, get_recipe
from ...models.store.tables.base import utc_now
from ...workers.service import Service
from ..http.access import OPERATOR
from ..http.audit import AuditQuery, audit_page
from ..http.context import Here
from ..http.pictures import picture_response
from ..http.queries import Name, Parameters
from .formats import sentence
from .pages import page_router, recipe_names, render

router = page_router(OPERATOR)

_WARN_AHEAD = timedelta(minutes=30)


class MasterImage(Parameters):
    recipe: Name
    sha256: Name


@router.get("/audit")
def trail_page(request: Request, here: Here, query: Annotated[AuditQuery, Query()]) -> Response:
    with here.service.database.read() as connection:
        entries, before = audit_page(connection, query)
        recipes = recipe_names(connection, deleted=True)
    actions = {action.value: action.replace("-", " ").capitalize() for action in Action}
    values = {"entries": entries, "before": before, "recipes": recipes, "actions": actions}
    return render(request, "audit.html", query=query, **values)


@router.get("/masters/thumbnail")
async def master_thumbnail(here: Here, query: Annotated[MasterImage, Query()]) -> Response:
    recipe = await here.read(get_recipe, query.recipe)
    for master in await here.read(list_masters, recipe.id):
        if content_hash(master.key) == query.sha256:
            file = StoredFile(master.name, master.key)
            return picture_response(await here.draw(here.pictures.thumbnail, file))
    raise NotFoundError("no master has this image")


def masters_tab(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    return {"overview": get_overview(connection, version.recipe)}


def acceptance_tab(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    jobs = list_jobs(connection, kinds=["accept"], states=[State.DONE], limit=200)
    return {
        "reports": [job for job in jobs if job.recipe == version.recipe],
        "rule": get_rule(connection, version.recipe_id),
    }


def master_alarms(connection: Connection, recipe: str | None, line: str | None) -> list[Alarm]:
    """A failure shows until a check passes. A due check shows only for a line that is in use."""
    found, now = [], utc_now()
    for overview in overviews(connection):
        if recipe not in (None, overview.recipe):
            continue
        advice = f"Run the master check: Recipes, {overview.recipe}, Masters."
        for standing in overview.standings:
            in_use, until = standing.line in overview.lines_in_use, standing.valid_until
            if line not in (None, standing.line) or not (in_use or standing.failed):
                continue
            if problem := standing.problem(overview.recipe):
                title = "The master check failed" if standing.failed else "A master check is due"
                found.append(Alarm(title, f"{sentence(problem)} {advice}"))
            elif until is not None and until < now + _WARN_AHEAD:
                title = f"A master check is due in {duration((until - now).total_seconds())}"
                found.append(Alarm(title, advice, stops=False))
    return found
