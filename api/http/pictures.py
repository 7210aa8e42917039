"""An inspection's image, and the pictures drawn from it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Response
from fastapi.concurrency import run_in_threadpool

from ...models.store.errors import NotFoundError
from ...models.store.inspections.results import Result, get_results
from ...models.store.names import file_name
from ...workers.pictures.inspections import Picture, PictureKind
from .access import ANYONE, OPERATOR
from .answers import binary
from .context import Context, Here
from .queries import RecordId

router = APIRouter(prefix="/inspections/{id}", tags=["Pictures"], default_response_class=Response)

_KINDS = {
    PictureKind.THUMBNAIL: (
        ANYONE,
        "image/jpeg",
        "Any role. 320 pixels, with boxes and the verdict.",
    ),
    PictureKind.PREVIEW: (
        ANYONE,
        "image/jpeg",
        "Any role. Up to 1280 px, with boxes and the verdict.",
    ),
    PictureKind.OVERLAY: (
        ANYONE,
        "image/png",
        "Any role. Full size, with heat, boxes and the verdict.",
    ),
    PictureKind.IMAGE: (OPERATOR, "image/png", "Role `operator`. Upright, at 8 bits."),
    PictureKind.HEAT: (OPERATOR, "image/png", "Role `operator`. The image under its heat map."),
    PictureKind.RECONSTRUCTION: (
        OPERATOR,
        "image/png",
        "Role `operator`. The part as it should be.",
    ),
}


def picture_response(picture: Picture) -> Response:
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(picture.data, media_type=picture.media_type, headers=headers)


async def _result(here: Context, id: int) -> Result:
    return (await here.read(get_results, [id]))[0]


def _showing(kind: PictureKind) -> Callable[..., Awaitable[Response]]:
    async def show(here: Here, id: RecordId) -> Response:
        result = await _result(here, id)
        response = picture_response(await here.draw(here.pictures.of, result, kind))
        if result.score is None:  # its picture changes once it has a verdict
            del response.headers["Cache-Control"]
        return response

    return show


for _kind, (_role, _media_type, _text) in _KINDS.items():
    router.add_api_route(
        f"/{_kind}",
        _showing(_kind),
        name=f"get_{_kind}",
        description=_text,
        dependencies=[_role],
        responses=binary(_media_type),
    )


@router.get("/regions/{position}/crop", dependencies=[ANYONE], responses=binary("image/png"))
async def get_crop(here: Here, id: RecordId, position: Annotated[int, Path(ge=0)]) -> Response:
    """Any role. A region with a rim around it; `position` is its index in `regions`."""
    return picture_response(await here.draw(here.pictures.crop, await _result(here, id), position))


@router.get("/original", dependencies=[OPERATOR], responses=binary("application/octet-stream"))
async def get_original(here: Here, id: RecordId) -> Response:
    """Role `operator`. The very bytes that were submitted."""
    result = await _result(here, id)
    if (key := result.image_key) is None:
        raise NotFoundError(f"the image of inspection {id} is not kept")
    data = await run_in_threadpool(here.service.storage.get, key)
    name = quote(await run_in_threadpool(_saved_name, result, data), safe="")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(data, media_type="application/octet-stream", headers=headers)


def _saved_name(result: Result, data: bytes) -> str:
    """Its own name. The ending is an image's, whatever the sender called it."""
    from ...models.imaging.files import is_image_name
    from ...models.imaging.headers import read_header

    name = file_name(result.image) or f"inspection-{result.id}"
    if is_image_name(name):
        return name
    with suppress(ValueError):
        if header := read_header(data):
            return f"{name}.{header.format}"
    return f"{name}.bin"
