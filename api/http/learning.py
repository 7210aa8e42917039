"""Training, evaluation and tuning, each on an uploaded dataset."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from ...models.detection.options import Options
from ...models.errors import UsageError
from ...models.imaging.files import find_images
from ...models.store.errors import NotFoundError
from ...models.store.jobs.records import State, get_job
from ...models.store.learning.tuning import list_rounds
from ...models.store.names import checked_name
from ...models.tuning.options import HELP, TuningOptions
from ...workers.examination import inspecting_version
from ...workers.ingest.datasets import StoredDataset, store_dataset, store_defects
from ...workers.jobs.evaluation import submit_evaluation
from ...workers.jobs.training import prepare_training, require_free_name
from ...workers.jobs.tuning.run import submit_tuning
from ...workers.pictures.inspections import Picture
from .access import ADMIN, OPERATOR
from .answers import Json, binary
from .context import Context, Here
from .folders import FOLDER, store_one, unpacked, without_folder
from .jobs import STARTS_A_JOB
from .pictures import picture_response
from .queries import NewVersion, Number, OnVersion, RecipeName, RecordId, parameters_of
from .starting import Start, Submit
from .uploads import UploadedFile, upload_body

router = APIRouter(tags=["Learning"])

DATASET = upload_body(
    "Labelled images: the MVTec layout, a folder per type, or LabelMe, COCO or VOC files.",
    raw="application/zip",
    files=FOLDER,
)


class Training(parameters_of(Options, NewVersion)):
    """The options of `sparsight train`. Those left out are inherited."""

    version: Number | None = Field(None, description="Inherit from this, not the active one.")
    fresh: bool = Field(
        False, description="Inherit no option, region, specification, limit or teaching."
    )
    whole_frame: bool = Field(False, description="Drop the region of interest.")
    stored_images: bool = Field(False, description="Train on the recipe's own images: send none.")
    create: bool = Field(False, description="Refuse if the name is taken, or is being trained.")


class Tuning(parameters_of(TuningOptions, OnVersion, HELP)):
    """The options of `sparsight tune`."""


class Evaluation(OnVersion):
    beta: float = Field(0.5, ge=0, le=1, description="The weight of defect pixels in accuracy.")


@router.post(
    "/recipes/{recipe}/trainings",
    dependencies=[ADMIN],
    openapi_extra=upload_body(
        "Images of good parts only, unless `stored_images` is given.",
        raw="application/zip",
        required=False,
        files="Images, or zip files of them.",
        defects="Optional: defective images to teach, with their labels, as for an evaluation.",
        roi="Optional: one image that is bright where defects count.",
        usual_pose="Optional: the photo that `roi` was drawn on.",
        weights="Optional: an `.onnx` file or a timm `.safetensors` file, for `deep` and `auto`.",
    ),
    **STARTS_A_JOB,
)
async def train(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[Training, Query()]
) -> Json:
    """Role `admin`. Learn a part as a new version, creating the recipe if need be."""
    checked_name(recipe, "the recipe's name")

    def store(files: Sequence[UploadedFile]) -> Submit:
        if query.create:
            here.service.database.query(require_free_name, recipe)
        roi, pose, weights = (_only(files, field) for field in ("roi", "usual_pose", "weights"))
        defects = [file for file in files if file.field == "defects"]
        images = [file for file in files if file not in (roi, pose, weights, *defects)]
        if query.stored_images and any(file.name or file.size for file in images):
            raise UsageError("send images or give stored_images=true, not both")
        with (
            nullcontext() if query.stored_images else unpacked(here, images) as folder,
            unpacked(here, [weights]) if weights else nullcontext() as beside,
        ):
            if folder and not find_images([folder]):
                raise UsageError("the upload holds no file with an image's name, such as part.png")
            return prepare_training(
                here.service,
                recipe,
                [folder] if folder else [],
                query.given(Options),
                defects=store_upload(here, defects, store_defects) if defects else None,
                roi=roi and store_one(here, roi),
                usual_pose=pose and store_one(here, pose),
                weights=beside and str(_weights_in(beside)),
                download=False,  # no request makes the server call an address
                expected=query.expected_version,
                shown=partial(without_folder, folder) if folder else str,
                **query.model_dump(include={"version", "fresh", "whole_frame", "activate", "note"}),
            )

    return await start.on_upload(query, store)


@router.post(
    "/recipes/{recipe}/evaluations", dependencies=[ADMIN], openapi_extra=DATASET, **STARTS_A_JOB
)
async def evaluate(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[Evaluation, Query()]
) -> Json:
    """Role `admin`. Measure a version on labelled images. It stores no inspections."""
    version = await here.run(inspecting_version, here.service, recipe, query.version)

    def store(files: Sequence[UploadedFile]) -> Submit:
        dataset = store_upload(here, files)
        return partial(submit_evaluation, here.service, version, dataset, beta=query.beta)

    return await start.on_upload(query, store)


@router.post(
    "/recipes/{recipe}/tunings", dependencies=[ADMIN], openapi_extra=DATASET, **STARTS_A_JOB
)
async def tune(
    here: Here, start: Start, recipe: RecipeName, query: Annotated[Tuning, Query()]
) -> Json:
    """Role `admin`. Learn a version's parameters and limit from labelled images."""
    options = TuningOptions.of(**query.given(TuningOptions))
    version = await here.run(inspecting_version, here.service, recipe, query.version)

    def store(files: Sequence[UploadedFile]) -> Submit:
        dataset = store_upload(here, files)
        return partial(
            submit_tuning, here.service, recipe, dataset, options, version=version.number
        )

    return await start.on_upload(query, store)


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
    job = here.service.database.query(get_job, id)
    if job.kind != "evaluate" or job.state is not State.DONE:
        raise NotFoundError(f"job {id} is not a finished evaluation")
    if (key := job.result["sheet_key"]) is None:
        raise NotFoundError(f"evaluation {id} drew no sheet")
    return picture_response(Picture(here.service.storage.get(key)))


def _weights_in(folder: Path) -> Path:
    files = (each for each in folder.iterdir() if each.suffix.lower() in (".safetensors", ".onnx"))
    return next(files, folder)


def _only(files: Sequence[UploadedFile], field: str) -> UploadedFile | None:
    found = [file for file in files if file.field == field]
    if len(found) > 1:
        raise UsageError(f"{field} is one file")
    return found[0] if found else None


def store_upload(
    here: Context,
    files: Sequence[UploadedFile],
    store: Callable[..., StoredDataset] = store_dataset,
) -> StoredDataset:
    with unpacked(here, files) as folder:
        return store(here.service, folder, shown=partial(without_folder, folder))
