"""Learn and name defect types, and synthesise samples on the boundaries between them."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from ...models.defects.options import MAX_COUNT, SynthesisOptions
from ...models.errors import UsageError
from ...models.store.access.tokens import Token
from ...models.store.jobs.records import get_job
from ...models.store.learning import samples
from ...models.store.learning.defect_types import describe_types, get_type_set
from ...models.store.learning.type_names import list_type_names
from ...models.store.names import MAX_NAME_LENGTH, checked_name
from ...models.store.recipes import get_recipe, get_version
from ...workers.jobs.types.learning import (
    MAX_CLASSIFIED,
    submit_classification,
    submit_type_learning,
)
from ...workers.jobs.types.renaming import rename_type
from ...workers.jobs.types.sources import TypeSource, store_type_source
from ...workers.jobs.types.synthesis import submit_synthesis
from ...workers.pictures.inspections import Picture
from .access import ADMIN, OPERATOR
from .answers import Json, binary
from .context import Here
from .folders import FOLDER, store_one, unpacked, without_folder
from .jobs import STARTS_A_JOB
from .pictures import picture_response
from .queries import (
    Id,
    Name,
    Number,
    OnVersion,
    Parameters,
    RecipeName,
    RecordId,
    Waiting,
    parameters_of,
)
from .starting import Start, Submit
from .uploads import UploadedFile, upload_body

router = APIRouter(tags=["Defect types"])


class TypeLearning(Waiting):
    add: bool = Field(False, description="Join what the types were last learned from.")
    pass_false_alarms: bool | None = Field(
        None, description="Pass a part whose regions are all false alarms."
    )
    activate: bool = True


class Synthesis(parameters_of(SynthesisOptions, Parameters)):
    """The options of `sparsight synthesize`."""

    pair: tuple[Name, Name] | None = Field(None, description="By default, every pair of types.")
    count: int = Field(8, ge=1, le=MAX_COUNT, description="Samples of each pair.")
    evaluate: bool = False


class TypesQuery(Parameters):
    version: Number | None = None


class SampleQuery(Parameters):
    before: Id | None = Field(None, description="Only ids below this.")
    limit: int = Field(100, ge=1, le=1000)


class Label(Parameters):
    label: Name | None = Field(description="A type or `false alarm`; null takes the label back.")
    replaces: str | None = Field(
        None,
        max_length=MAX_NAME_LENGTH,
        description="The label that you saw; empty for none. Needed to change another's.",
    )


class Renaming(Parameters):
    name: Name
    new_name: Name
    merge: bool = Field(False, description="`new_name` is a type already, and takes this one in.")


@router.get("/recipes/{recipe}/types", dependencies=[OPERATOR])
def get_types(here: Here, recipe: RecipeName, query: Annotated[TypesQuery, Query()]) -> Json:
    """Role `operator`. A version's types, how well they were learned, and their pairs."""
    with here.service.database.read() as connection:
        version = get_version(connection, recipe, query.version)
        type_set = get_type_set(connection, version)
        pairs = [pair.to_json() for pair in samples.list_pairs(connection, type_set)]
    return Json(describe_types(version, type_set.report) | {"pairs": pairs})


@router.get("/recipes/{recipe}/type-names", dependencies=[OPERATOR])
def get_type_names(here: Here, recipe: RecipeName) -> Json:
    """Role `operator`. The types that were learned or named in reviews, with their digit keys."""
    with here.service.database.read() as connection:
        named = list_type_names(connection, get_recipe(connection, recipe).id)
    return Json({"types": [vars(each) for each in named]})


@router.post("/recipes/{recipe}/type-names", dependencies=[ADMIN])
def rename_or_merge_type(here: Here, recipe: RecipeName, body: Renaming) -> Json:
    """Role `admin`. `job` learns the active version's types again; null if none of them changed."""
    return Json({"job": rename_type(here.service, recipe, **body.model_dump())})


@router.post(
    "/recipes/{recipe}/types",
    dependencies=[ADMIN],
    openapi_extra=upload_body(
        "A folder of crops for each type, or labelled images.",
        required=False,
        raw="application/zip",
        files=FOLDER,
        test="Optional: the same, to measure the accuracy on.",
    ),
    **STARTS_A_JOB,
)
async def learn_types(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[TypeLearning, Query()]
) -> Json:
    """Role `admin`. With no files, learn again from the last ones and the labelled samples."""
    checked_name(recipe, "the recipe's name")

    def source(files: Sequence[UploadedFile]) -> TypeSource | None:
        if not files:
            return None
        with unpacked(here, files) as folder:
            shown = partial(without_folder, folder)
            return store_type_source(here.service, recipe, folder, shown=shown)

    def store(files: Sequence[UploadedFile]) -> Submit:
        return partial(
            submit_type_learning,
            here.service,
            recipe,
            source([file for file in files if file.field != "test"]),
            test=source([file for file in files if file.field == "test"]),
            **query.model_dump(exclude={"wait"}),
        )

    return await start.on_upload(query, store)


@router.post(
    "/recipes/{recipe}/classifications",
    dependencies=[ADMIN],
    openapi_extra=upload_body(
        "Crops of defects.", raw="application/octet-stream", files="A file for each crop."
    ),
    **STARTS_A_JOB,
)
async def classify(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[OnVersion, Query()]
) -> Json:
    """Role `admin`. Name the defect in each crop."""
    version = await here.read(get_version, recipe, query.version)
    await here.read(get_type_set, version)

    def store(files: Sequence[UploadedFile]) -> Submit:
        if not 1 <= len(files) <= MAX_CLASSIFIED:
            raise UsageError(f"send from 1 to {MAX_CLASSIFIED} crops, not {len(files)}")
        stored = [store_one(here, file) for file in files]
        return partial(submit_classification, here.service, version, stored)

    return await start.on_upload(query, store)


@router.post("/recipes/{recipe}/syntheses", dependencies=[ADMIN], **STARTS_A_JOB)
async def synthesize(
    here: Here,
    start: Start,
    recipe: RecipeName,
    query: Annotated[OnVersion, Query()],
    body: Synthesis | None = None,
) -> Json:
    """Role `admin`. Draw defects on the boundary between two types."""
    asked = body or Synthesis()
    options = SynthesisOptions(**asked.given(SynthesisOptions))
    version = await here.read(get_version, recipe, query.version)
    how = {"count": asked.count, "options": options, "evaluate": asked.evaluate}
    submit = partial(submit_synthesis, here.service, version, asked.pair, **how)
    return await start.job(query, asked, submit)


@router.get("/jobs/{id}/samples", dependencies=[OPERATOR])
def list_samples(here: Here, id: RecordId, query: Annotated[SampleQuery, Query()]) -> Json:
    """Role `operator`. What a synthesis has drawn, newest first."""
    with here.service.database.read() as connection:
        get_job(connection, id)
        found = samples.list_samples(
            connection, job_id=id, before_id=query.before, limit=query.limit + 1
        )
    page = found[: query.limit]
    before = page[-1].id if found[query.limit :] else None
    return Json({"samples": [sample.to_json() for sample in page], "next_before": before})


@router.get(
    "/samples/{id}/image",
    dependencies=[OPERATOR],
    response_class=Response,
    responses=binary("image/png"),
)
def get_sample_image(here: Here, id: RecordId) -> Response:
    """Role `operator`. A synthetic crop."""
    key = here.service.database.query(samples.get_sample, id).key
    return picture_response(Picture(here.service.storage.get(key)))


@router.put("/samples/{id}/label")
def label_sample(here: Here, id: RecordId, body: Label, token: Annotated[Token, OPERATOR]) -> Json:
    """Role `operator`. Say which type a sample shows. The next learning uses it."""
    sample = here.service.database.commit(
        samples.label_sample,
        id,
        body.label,
        by=token.name,
        replaces=body.replaces,
        is_admin=token.acts_as(),
    )
    return Json(sample.to_json())
