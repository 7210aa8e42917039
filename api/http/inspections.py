"""Submit images, and wait or poll for their verdicts."""

from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from ...models.errors import UsageError
from ...models.store.access.tokens import Role
from ...models.store.inspections.recording import (
    MAX_VIEWS_WITHIN_S,
    VIEWS_WITHIN_S,
    NewInspection,
    Origin,
    checked_views,
)
from ...models.store.inspections.results import Result, get_results
from ...models.store.recipes import Version
from ...workers.examination import inspecting_version
from . import answers
from .access import ANYONE, LINE
from .answers import Json
from .context import Context, Here
from .errors import first_fault
from .queries import (
    IdempotencyKey,
    Name,
    Number,
    OnVersion,
    Parameters,
    RecipeName,
    RecordId,
    Waiting,
    ZonedTime,
)
from .uploads import Upload, UploadedFile, receive, upload_body
from .waiting import outcome

router = APIRouter(tags=["Inspections"])


class Labels(Parameters):
    """What may be said of an image, in the query or in the form."""

    name: str | None = Field(None, max_length=1024, description="By default its file's name.")
    part_id: Name | None = None
    lot: Name | None = None
    line: Name | None = None
    camera: Name | None = None
    captured_at: ZonedTime | None = None
    views: str | None = Field(
        None, max_length=2000, description="All the cameras that must see this part: `top,side`."
    )
    views_within_s: float | None = Field(
        None,
        gt=0,
        le=MAX_VIEWS_WITHIN_S,
        description=f"How long a part's views may take to come. By default {VIEWS_WITHIN_S:g}.",
    )
    pixel_format: Name | None = Field(None, description="For a raw frame: `Mono8`, say.")
    width: Number | None = Field(None, description="Of a raw frame, in pixels.")
    height: Number | None = Field(None, description="Of a raw frame, in pixels.")


class ImageQuery(Labels, OnVersion):
    """The query of a request that submits images."""


@router.post(
    "/recipes/{recipe}/inspections",
    dependencies=[LINE],
    response_model=answers.Inspection,
    response_description="Done within `wait`.",
    responses={202: {"model": answers.Accepted, "description": "Accepted: it will get a verdict."}},
    openapi_extra=upload_body(
        "An image file, or a raw frame.", raw="application/octet-stream", image="One image."
    ),
)
async def submit_image(
    request: Request,
    here: Here,
    recipe: RecipeName,
    query: Annotated[ImageQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Json:
    """Role `line`. A file that turns out not to fit the recipe gets the verdict `error`."""
    ids = await _accept(request, here, recipe, query, idempotency_key, batch=False)
    headers = {"Location": f"/api/v1/inspections/{ids[0]}"}
    if query.wait and (results := await _verdicts(here, ids, query.wait)):
        return Json(results[0].to_json(), 200, headers)
    return Json({"id": ids[0], "verdict": None}, 202, headers)


@router.post(
    "/recipes/{recipe}/inspections/batch",
    dependencies=[LINE],
    response_model=answers.Batch,
    response_description="All done within `wait`.",
    responses={202: {"model": answers.Batch, "description": "All accepted."}},
    openapi_extra=upload_body("The images.", images="A file for each image."),
)
async def submit_batch(
    request: Request,
    here: Here,
    recipe: RecipeName,
    query: Annotated[ImageQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Json:
    """Role `line`. All images are accepted, or none.

    A form field such as `part_id` is given once for all images, or once for each in their order.
    """
    ids = await _accept(request, here, recipe, query, idempotency_key, batch=True)
    if query.wait and (results := await _verdicts(here, ids, query.wait)):
        return Json({"ids": ids, "inspections": [result.to_json() for result in results]})
    return Json({"ids": ids, "inspections": None}, 202)


@router.get("/inspections/{id}", dependencies=[ANYONE], response_model=answers.Inspection)
async def get_inspection(here: Here, id: RecordId, query: Annotated[Waiting, Query()]) -> Json:
    """Any role. `verdict` is null until it is done."""
    results = await _verdicts(here, [id], query.wait) if query.wait else None
    return Json((results or await here.read(get_results, [id]))[0].to_json())


async def _accept(
    request: Request, here: Context, recipe: str, query: ImageQuery, key: str | None, *, batch: bool
) -> list[int]:
    def prepare() -> Version:
        version = inspecting_version(here.service, recipe, query.version)
        barred = request.state.role is Role.LINE and query.version and not version.active
        # A resend still gets its answer after the version that it named has been replaced.
        if barred and not (key and here.gate.has_accepted(version, key)):
            raise HTTPException(
                403,
                f"version {version.number} of {recipe!r} is not the active one, and the role line "
                "may use no other: leave `version` out",
            )
        if key is None:  # a resend needs no room
            here.gate.check()
        return version

    version, limits = await here.run(prepare), here.limits
    limit_mb = limits.max_upload_mb
    async with receive(request, limit_mb=limit_mb, max_files=limits.max_batch) as upload:
        if not upload.files:
            raise UsageError("the request holds no image: send it as the body or as a form's file")
        if len(upload.files) > 1 and not batch:
            raise UsageError("the request holds several files: send them to …/inspections/batch")
        for file in upload.files:
            file.require_at_most(here.service.settings.max_image_mb)
        images = _images(upload, query, here.service.settings.max_pixels)
        request.state.ids = await here.store(here.gate.accept, version, images, key)
    return request.state.ids


def _images(upload: Upload, query: ImageQuery, max_pixels: int) -> list[NewInspection]:
    shared = query.model_dump(include=set(Labels.model_fields), exclude_none=True)
    for name, values in upload.fields.items():
        if name in shared:
            raise UsageError(f"{name} is given both in the query and in the form")
        if name not in Labels.model_fields:
            raise UsageError(
                f"{name}: a form takes only files and {', '.join(Labels.model_fields)}"
            )
        if len(values) not in (1, len(upload.files)):
            raise UsageError(f"{name} is given {len(values)} times for {len(upload.files)} images")
    images = []
    for position, file in enumerate(upload.files):
        own = {name: values[position % len(values)] for name, values in upload.fields.items()}
        try:
            labels = Labels.model_validate(shared | own)
        except ValidationError as error:
            raise UsageError(first_fault(error.errors())) from None
        name, origin = labels.name or file.name or "upload", Origin(**labels.given(Origin))
        views = checked_views(labels.views, camera=origin.camera, has_part_id=bool(origin.part_id))
        images.append(
            NewInspection(
                name=name,
                read=_reader(file, labels, max_pixels),
                origin=origin,
                views=views,
                views_within_s=labels.views_within_s or VIEWS_WITHIN_S,
            )
        )
    return images


def _reader(file: UploadedFile, labels: Labels, max_pixels: int) -> Callable[[], bytes]:
    """What is stored: the file itself, or a raw frame as an image file."""
    pixel_format, width, height = labels.pixel_format, labels.width, labels.height
    if not (pixel_format or width or height):
        return file.content
    if not (pixel_format and width and height):
        raise UsageError("a raw frame needs all of pixel_format, width and height")
    if width * height > max_pixels:
        raise UsageError(f"{width}×{height} is past the limit of {max_pixels / 1e6:g} megapixels")
    from ...models.imaging.raw_frames import RawFormat, frame_file

    raw = RawFormat(pixel_format, width, height)
    raw.require_size(file.size)
    return lambda: frame_file(raw.decode(file.content()))


async def _verdicts(here: Context, ids: Sequence[int], wait_s: float) -> list[Result] | None:
    done: list[Result] = []

    def look(connection: Connection) -> list[Result] | None:
        for id in ids[len(done) :]:
            (result,) = get_results(connection, [id])
            if result.verdict is None:
                return None
            done.append(result)
        return done

    return await outcome(here, ids, look, wait_s)
