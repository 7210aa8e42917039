"""Training, evaluation and tuning, each on an uploaded dataset."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from ...models.detection.options import DEFAULT_METHOD, Options
from ...models.errors import UsageError
from ...models.store.errors import NotFoundError
from ...models.store.jobs import get_job
from ...models.store.names import checked_name
from ...models.store.storage import StoredFile
from ...models.store.tuning import list_rounds
from ...models.tuning.options import HELP, TuningOptions
from ...workers.datasets import StoredDataset, store_dataset
from ...workers.evaluation import submit_evaluation
from ...workers.inspection import inspecting_version
from ...workers.training import submit_training
from ...workers.tuning import submit_tuning
from .access import ADMIN, OPERATOR
from .answers import Json, binary
from .context import Context, Here
from .folders import store_images, unpacked
from .jobs import STARTS_A_JOB, finished_job, job_answer, png_response, start_job
from .queries import IdempotencyKey, Name, Number, RecipeName, RecordId, Waiting, parameters_of
from .uploads import Incoming, receive_dataset, upload_body

router = APIRouter(tags=["Learning"])

FOLDER = "Zip files, or loose files whose names give their folders (`good/1.png`)."
_DATASET = upload_body(
    "Labelled images: the MVTec layout, a folder per type, or LabelMe, COCO or VOC files.",
    raw="application/zip",
    files=FOLDER,
)


class NewVersion(Waiting):
    activate: bool = Field(True, description="Use the new version from then on.")
    note: Name | None = None


class OnVersion(Waiting):
    version: Number | None = Field(None, description="By default the active one.")


class Training(parameters_of(Options, NewVersion)):
    """The options of `sparsight train`."""


class Tuning(parameters_of(TuningOptions, OnVersion, HELP)):
    """The options of `sparsight tune`."""


class Evaluation(OnVersion):
    beta: float = Field(0.5, ge=0, le=1, description="The weight of defect pixels in accuracy.")


async def start_on_upload(
    request: Request,
    key: str | None,
    query: Waiting,
    store: Callable[[Sequence[Incoming]], Callable[[], int]],
) -> Json:
    """`store(files)` puts the upload into storage, and returns the call that submits its job."""
    async with receive_dataset(request) as upload:
        if upload.fields:
            raise UsageError(f"{next(iter(upload.fields))}: give options in the query string")
        submit = await run_in_threadpool(store, upload.files)
        job_id = await start_job(request, key, [query], submit, upload.files)
    return await job_answer(request.app.state.context, job_id, query.wait)


@router.post(
    "/recipes/{recipe}/trainings",
    dependencies=[ADMIN],
    openapi_extra=upload_body(
        "Images of good parts only.",
        raw="application/zip",
        files="Images, or zip files of them.",
        roi="Optional: one image that is bright where defects count.",
    ),
    **STARTS_A_JOB,
)
async def train(
    request: Request,
    here: Here,
    recipe: RecipeName,
    query: Annotated[Training, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Json:
    """Role `admin`. Learn a part as a new version, creating the recipe if need be."""
    checked_name(recipe, "the recipe's name")
    options = Options.of(**{"method": DEFAULT_METHOD} | query.given(Options))

    def store(files: Sequence[Incoming]) -> Callable[[], int]:
        masks = [file for file in files if file.field == "roi"]
        if len(masks) > 1:
            raise UsageError("roi is one image")
        images = store_images(here.service, [f for f in files if f.field != "roi"], here.limits)
        roi = store_one(here, masks[0]) if masks else None
        how = {"roi": roi, "activate": query.activate, "note": query.note}
        return partial(submit_training, here.service, recipe, images, options, **how)

    return await start_on_upload(request, idempotency_key, query, store)


@router.post(
    "/recipes/{recipe}/evaluations", dependencies=[ADMIN], openapi_extra=_DATASET, **STARTS_A_JOB
)
async def evaluate(
    request: Request,
    here: Here,
    recipe: RecipeName,
    query: Annotated[Evaluation, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Json:
    """Role `admin`. Measure a version on labelled images. It stores no inspections."""
    version = await here.run(inspecting_version, here.service, recipe, query.version)

    def store(files: Sequence[Incoming]) -> Callable[[], int]:
        dataset = _store_dataset(here, files)
        return partial(submit_evaluation, here.service, version, dataset, beta=query.beta)

    return await start_on_upload(request, idempotency_key, query, store)


@router.post(
    "/recipes/{recipe}/tunings", dependencies=[ADMIN], openapi_extra=_DATASET, **STARTS_A_JOB
)
async def tune(
    request: Request,
    here: Here,
    recipe: RecipeName,
    query: Annotated[Tuning, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Json:
    """Role `admin`. Learn a version's parameters and limit from labelled images."""
    options = TuningOptions.of(**query.given(TuningOptions))
    version = await here.run(inspecting_version, here.service, recipe, query.version)

    def store(files: Sequence[Incoming]) -> Callable[[], int]:
        dataset = _store_dataset(here, files)
        return partial(
            submit_tuning, here.service, recipe, dataset, options, version=version.number
        )

    return await start_on_upload(request, idempotency_key, query, store)


@router.get("/jobs/{id}/rounds", dependencies=[OPERATOR])
def tuning_rounds(here: Here, id: RecordId) -> Json:
    """Role `operator`. Each candidate that a tuning has tried so far, with its accuracy."""
    with here.service.database.read() as connection:
        if get_job(connection, id).kind != "tune":
            raise NotFoundError(f"job {id} is not a tuning")
        return Json({"rounds": [each.to_json() for each in list_rounds(connection, id)]})


@router.get(
    "/jobs/{id}/sheet",
    dependencies=[OPERATOR],
    response_class=Response,
    responses=binary("image/png"),
)
def evaluation_sheet(here: Here, id: RecordId) -> Response:
    """Role `operator`. The worst misses of an evaluation."""
    with here.service.database.read() as connection:
        key = finished_job(connection, id, "evaluate").result["sheet_key"]
    if key is None:
        raise NotFoundError(f"evaluation {id} drew no sheet")
    return png_response(here.service.storage.get(key))


def store_one(here: Context, file: Incoming) -> StoredFile:
    file.require_at_most(here.service.settings.max_image_mb)
    return StoredFile(file.name or "upload", here.service.storage.put(file.read()))


def _store_dataset(here: Context, files: Sequence[Incoming]) -> StoredDataset:
    with unpacked(here.service, files, here.limits) as folder:
        return store_dataset(here.service, folder, relative=True)
