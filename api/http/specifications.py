"""A version's specification: set one, and preview what a change would do."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from ...models.specification.records import Specification
from ...models.store.recipes import Contents, Version
from ...models.tuning.limit import HIGHEST_SCALE, LOWEST_SCALE
from ...workers.examination import inspecting_version
from ...workers.jobs.improvement.replay import DEFAULT_LATEST, submit_comparison
from ...workers.jobs.specification import set_specification, specified
from . import answers
from .access import ADMIN
from .answers import Json
from .context import Here
from .jobs import STARTS_A_JOB
from .queries import Parameters, RecipeName, VersionNumber, Waiting
from .recipes import Consenting
from .reviews import Latest
from .starting import Start

router = APIRouter(prefix="/recipes/{recipe}/versions/{version}", tags=["Recipes"])

_FIELDS = "With the keys of the TOML file: `pixel_size_mm`, and the lists `zone` and `allow`."


class NewSpecification(Parameters):
    specification: dict[str, Any] = Field(description=_FIELDS)
    activate: bool = True


class Draft(Parameters):
    specification: dict[str, Any] | None = Field(None, description=_FIELDS)
    limit_scale: float | None = Field(None, ge=LOWEST_SCALE, le=HIGHEST_SCALE)
    latest: Latest = DEFAULT_LATEST


@router.post(
    "/specification", dependencies=[ADMIN], response_model=answers.Version, status_code=201
)
def change_specification(
    here: Here,
    recipe: RecipeName,
    version: VersionNumber,
    body: NewSpecification,
    query: Consenting,
) -> Json:
    """Role `admin`. A new version that differs from this one in its specification alone.

    If it has that specification already, no version is made, and the answer is 200.
    """
    parent = inspecting_version(here.service, recipe, version)
    wanted = Specification.of(body.specification)
    changed = set_specification(here.service, parent, wanted, activate=body.activate, **query.terms)
    return Json(changed.to_json(), 200 if changed.number == version else 201)


@router.post("/preview", dependencies=[ADMIN], **STARTS_A_JOB)
async def preview(
    here: Here,
    start: Start,
    recipe: RecipeName,
    version: VersionNumber,
    query: Annotated[Waiting, Query()],
    body: Draft,
) -> Json:
    """Role `admin`. Which stored images another specification or limit would judge differently."""

    def drafted(version: Version) -> Contents:
        contents = version.contents
        if body.specification is not None:
            contents = specified(here.service, version, Specification.of(body.specification))
        return replace(contents, limit_scale=body.limit_scale or contents.limit_scale)

    chosen = await here.run(inspecting_version, here.service, recipe, version)
    how = {"latest": body.latest, "draft": await here.run(drafted, chosen)}
    return await start.job(
        query, body, partial(submit_comparison, here.service, chosen, chosen, **how)
    )
