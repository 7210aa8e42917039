"""Recipes and their versions: list, rename, delete, activate, move the limit, export, import."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Annotated, Any, BinaryIO, cast
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from ...models.errors import UsageError
from ...models.store import recipe_removal, recipes
from ...models.store.access.tokens import Token
from ...workers import activation
from ...workers.ingest.disk import require_room
from ...workers.jobs.tuning.run import move_limit
from ...workers.maintenance.recipes import delete_recipe
from ...workers.maintenance.transfer import SUFFIX, export_recipe, import_recipe
from ...workers.pictures.inspections import Picture
from ...workers.pictures.versions import self_test_picture, usual_picture
from . import answers
from .access import ADMIN, OPERATOR
from .answers import Json, binary
from .context import Here
from .queries import Name, Parameters, RecipeName, Replacing, VersionNumber
from .uploads import receive_dataset, upload_body

router = APIRouter(prefix="/recipes", tags=["Recipes"])

Admin = Annotated[Token, ADMIN]
_VERSION = "/{recipe}/versions/{version}"
_BLOCK_BYTES = 1 << 20


class Limit(Parameters):
    limit_scale: float = Field(gt=0, description="A multiple of the calibrated limit.")
    activate: bool = True


class NewName(Parameters):
    name: Name


class Consent(Replacing):
    allow_escapes: bool = Field(
        False, description="Even if it passes confirmed defects that the active version does not."
    )

    @property
    def terms(self) -> dict[str, Any]:
        return {"allow_escapes": self.allow_escapes, "expected": self.expected_version}


Consenting = Annotated[Consent, Query()]


class Export(Parameters):
    images: bool = Field(True, description="Without them it inspects alike, but cannot be tuned.")


class Import(Parameters):
    activate: bool = Field(
        False, description="A recipe with no active version takes it, unless unfit."
    )


@router.get("", dependencies=[OPERATOR], response_model=answers.Recipes)
def list_recipes(here: Here) -> Json:
    """Role `operator`."""
    return Json({"recipes": list(map(_summary, here.service.database.query(recipes.list_recipes)))})


@router.get("/{recipe}", dependencies=[OPERATOR], response_model=answers.History)
def get_recipe(here: Here, recipe: RecipeName) -> Json:
    """Role `operator`. Its versions, and which was active when."""
    with here.service.database.read() as connection:
        summary = _summary(recipes.get_recipe(connection, recipe))
        versions = [version.to_json() for version in recipes.list_versions(connection, recipe)]
        activations = [
            {"version": each.number, "note": each.note, "created_at": each.created_at.isoformat()}
            for each in recipes.list_activations(connection, recipe)
        ]
    return Json(summary | {"versions": versions, "activations": activations})


@router.patch("/{recipe}", dependencies=[ADMIN], response_model=answers.Recipe)
def rename(here: Here, recipe: RecipeName, body: NewName) -> Json:
    """Role `admin`. Its versions and results follow, and the old name stops working."""
    renamed = here.service.database.commit(recipe_removal.rename_recipe, recipe, body.name)
    return Json(_summary(renamed))


@router.delete("/{recipe}", dependencies=[ADMIN], response_model=answers.Deletion)
def delete(here: Here, recipe: RecipeName) -> Json:
    """Role `admin`. Its models and training images go for good. Its results stay readable."""
    return Json({"recipe": recipe, "results_under": delete_recipe(here.service, recipe).name})


@router.get(_VERSION, dependencies=[OPERATOR], response_model=answers.Version)
def get_version(here: Here, recipe: RecipeName, version: VersionNumber) -> Json:
    """Role `operator`."""
    return Json(here.service.database.query(recipes.get_version, recipe, version).to_json())


@router.get(
    f"{_VERSION}/self-test",
    dependencies=[OPERATOR],
    response_class=Response,
    responses=binary("image/jpeg"),
)
def self_test(here: Here, recipe: RecipeName, version: VersionNumber) -> Response:
    """Role `operator`. What it inspects, and the simulated defects that it found and missed."""
    chosen = here.service.database.query(recipes.get_version, recipe, version)
    return _uncached(self_test_picture(here.service, chosen))


@router.get(
    f"{_VERSION}/usual-image",
    dependencies=[OPERATOR],
    response_class=Response,
    responses=binary("image/png"),
)
def usual_image(here: Here, recipe: RecipeName, version: VersionNumber) -> Response:
    """Role `operator`. A good part in its usual pose, to draw a region of interest on."""
    chosen = here.service.database.query(recipes.get_version, recipe, version)
    return _uncached(usual_picture(here.service, chosen))


@router.post(f"{_VERSION}/activate", response_model=answers.Version)
def activate(
    here: Here, recipe: RecipeName, version: VersionNumber, token: Admin, query: Consenting
) -> Json:
    """Role `admin`. Images accepted from now on are judged by this version."""
    how = {"note": f"activated by {token.name}", **query.terms}
    return Json(activation.activate(here.service, recipe, version, **how).to_json())


@router.post("/{recipe}/rollback", response_model=answers.Version)
def roll_back(here: Here, recipe: RecipeName, token: Admin, query: Consenting) -> Json:
    """Role `admin`. Undo the latest activation."""
    how = {"note": f"rolled back by {token.name}", **query.terms}
    return Json(activation.roll_back(here.service, recipe, **how).to_json())


@router.post(
    f"{_VERSION}/limit", dependencies=[ADMIN], response_model=answers.Version, status_code=201
)
def change_limit(
    here: Here, recipe: RecipeName, version: VersionNumber, body: Limit, query: Consenting
) -> Json:
    """Role `admin`. A new version that differs from this one in its limit alone.

    If the limit is there already, no version is made, and the answer is 200.
    """
    moved = move_limit(
        here.service,
        recipe,
        body.limit_scale,
        version=version,
        activate=body.activate,
        **query.terms,
    )
    return Json(moved.to_json(), 200 if moved.number == version else 201)


@router.get(
    f"{_VERSION}/export",
    dependencies=[ADMIN],
    response_class=StreamingResponse,
    responses=binary("application/zip"),
)
def export_version(
    here: Here, recipe: RecipeName, version: VersionNumber, query: Annotated[Export, Query()]
) -> StreamingResponse:
    """Role `admin`. One file, which another installation can import."""
    service = here.service
    chosen = service.database.query(recipes.get_version, recipe, version)

    def blocks() -> Iterator[bytes]:
        require_room(service.settings)
        with TemporaryFile(dir=service.settings.folder("cache")) as file:
            export_recipe(service, chosen, file, images=query.images)
            file.seek(0)
            yield b""
            while block := file.read(_BLOCK_BYTES):
                yield block

    stream = blocks()
    next(stream)  # so that a failure is a refusal, and not half a file
    name = quote(f"{chosen.recipe}-v{chosen.number}{SUFFIX}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return StreamingResponse(stream, media_type="application/zip", headers=headers)


@router.post(
    "/{recipe}/import",
    dependencies=[ADMIN],
    response_model=answers.Version,
    status_code=201,
    openapi_extra=upload_body("An exported recipe.", raw="application/zip", file="One file."),
)
async def import_version(
    request: Request, here: Here, recipe: RecipeName, query: Annotated[Import, Query()]
) -> Json:
    """Role `admin`. Add an exported file as the recipe's next version."""
    async with receive_dataset(request) as upload:
        if len(upload.files) != 1 or upload.fields:
            raise UsageError("send one exported file, and options in the query string")
        upload.files[0].require_few_members(here.limits.max_dataset_files)
        version = await run_in_threadpool(
            import_recipe,
            here.service,
            cast(BinaryIO, upload.files[0]),
            name=recipe,
            activate=query.activate,
        )
    return Json(version.to_json(), 201)


def _uncached(picture: Picture) -> Response:
    """A recipe's name may pass to another recipe, whose versions have the same numbers."""
    return Response(picture.data, media_type=picture.media_type)


def _summary(recipe: recipes.Recipe) -> dict[str, Any]:
    return {
        "name": recipe.name,
        "active_version": recipe.active_number,
        "latest_version": recipe.latest_number,
        "created_at": recipe.created_at.isoformat(),
    }
