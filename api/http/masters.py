"""Master samples and their checks."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.masters import checks, samples
from ...models.store.masters.overview import get_overview
from ...models.store.recipes import get_recipe
from ...workers.masters import add_masters
from .access import ADMIN, ANYONE, OPERATOR
from .answers import Json
from .context import Here
from .folders import store_one
from .queries import Name, Parameters, RecipeName, RecordId
from .uploads import receive_dataset, upload_body

router = APIRouter(tags=["Masters"])
_MASTERS = "/recipes/{recipe}/masters"


class NewMasters(Parameters):
    expected: Literal["pass", "reject"] = Field(description="`pass` for good masters.")


class OneMaster(Parameters):
    name: Name


class Interval(Parameters):
    every_hours: float | None = Field(None, description="Leave it out to require no check.")


class NewCheck(Parameters):
    line: Name | None = Field(None, description="Leave it out if the images name no line.")


@router.get(_MASTERS, dependencies=[ANYONE])
def list_masters(here: Here, recipe: RecipeName) -> Json:
    """Any role. The masters, the latest checks, and each line's state: `ok`, `due` or `failed`."""
    return Json(here.service.database.query(get_overview, recipe).to_json())


@router.post(
    _MASTERS,
    dependencies=[ADMIN],
    status_code=201,
    openapi_extra=upload_body("The masters.", files="An image for each, named as it is marked."),
)
async def upload_masters(
    request: Request, here: Here, recipe: RecipeName, query: Annotated[NewMasters, Query()]
) -> Json:
    """Role `admin`. `warnings` says which of them the current version misjudges."""
    await here.read(get_recipe, recipe)
    async with receive_dataset(request) as upload:
        if not upload.files or upload.fields:
            raise UsageError("send the images as a form's files, and options in the query string")
        samples.require_few(len(upload.files))
        files = [await here.store(store_one, here, file) for file in upload.files]
    expected = Verdict(query.expected)
    faults = await run_in_threadpool(add_masters, here.service, recipe, files, expected=expected)
    return Json((await here.read(get_overview, recipe)).to_json() | {"warnings": faults}, 201)


@router.delete(_MASTERS, dependencies=[ADMIN])
def remove_master(here: Here, recipe: RecipeName, query: Annotated[OneMaster, Query()]) -> Json:
    """Role `admin`."""
    with here.service.database.write() as connection:
        samples.remove_master(connection, get_recipe(connection, recipe).id, query.name)
    return list_masters(here, recipe)


@router.put(f"{_MASTERS}/interval", dependencies=[ADMIN])
def require_check(here: Here, recipe: RecipeName, body: Interval) -> Json:
    """Role `admin`. Without a passed check in the last hours, a line's images end as errors."""
    with here.service.database.write() as connection:
        samples.set_interval(connection, get_recipe(connection, recipe).id, body.every_hours)
    return list_masters(here, recipe)


@router.post("/recipes/{recipe}/master-checks", dependencies=[OPERATOR], status_code=201)
def start_master_check(here: Here, recipe: RecipeName, query: Annotated[NewCheck, Query()]) -> Json:
    """Role `operator`. The line's next images for this recipe are taken as the masters."""
    with here.service.database.write() as connection:
        check = checks.start_check(connection, get_recipe(connection, recipe).id, query.line)
    return Json(check.to_json(), 201)


@router.get("/master-checks/{id}", dependencies=[ANYONE])
def get_master_check(here: Here, id: RecordId) -> Json:
    """Any role. `state` is `running`, `passed`, `failed` or `abandoned`."""
    return Json(here.service.database.query(checks.get_check, id).to_json())


@router.post("/master-checks/{id}/cancel", dependencies=[OPERATOR])
def cancel_master_check(here: Here, id: RecordId) -> Json:
    """Role `operator`. A wrong verdict that it has seen still stands."""
    return Json(here.service.database.commit(checks.cancel_check, id).to_json())
