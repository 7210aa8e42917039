"""What the API lacks and the pages need: training images, real crops, and a drawn region."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.concurrency import run_in_threadpool

from ...models.errors import UsageError
from ...models.store.errors import NotFoundError
from ...models.store.files.storage import StoredFile
from ...models.store.inspections.results import get_results
from ...models.store.learning.samples import get_sample
from ...models.store.recipes import Version, get_version, training_images
from ...workers.examination import load_image
from ...workers.jobs.region_of_interest import covers_the_frame
from ...workers.jobs.training import prepare_training
from ...workers.pictures.inspections import Picture
from ..http.access import ADMIN, OPERATOR
from ..http.answers import Json
from ..http.context import Context, Here
from ..http.folders import store_one
from ..http.pictures import picture_response
from ..http.queries import NewVersion, RecipeName, RecordId, VersionNumber
from ..http.starting import Start, Submit
from ..http.uploads import UploadedFile

router = APIRouter()

_VERSION = "/recipes/{recipe}/versions/{version}"
_STILL_PX = 1600
Position = Annotated[int, Path(ge=0)]


@router.get(f"{_VERSION}/images/{{position}}", dependencies=[OPERATOR])
async def training_thumbnail(
    here: Here, recipe: RecipeName, version: VersionNumber, position: Position
) -> Response:
    _, images = await run_in_threadpool(_trained, here, recipe, version)
    if position >= len(images):
        raise NotFoundError(f"version {version} has no training image {position}")
    return picture_response(await here.draw(here.pictures.thumbnail, images[position]))


@router.get(f"{_VERSION}/still", dependencies=[OPERATOR])
def good_part(here: Here, recipe: RecipeName, version: VersionNumber) -> Response:
    """A training image that did not stand out, to draw on and to map defects onto."""
    from ...models.imaging.decoding import encode_image
    from ...models.imaging.overlay import draw_heat

    chosen, images = _trained(here, recipe, version)
    odd = {each["index"] for each in (chosen.contents.report or {}).get("outliers", ())}
    usual = [file for index, file in enumerate(images) if index not in odd]
    if not usual:
        raise NotFoundError(f"version {version} came without its training images")
    image = load_image(here.service, usual[0])
    picture = draw_heat(image, None, scale=min(1.0, _STILL_PX / max(image.shape[:2])))
    return picture_response(Picture(encode_image(picture, ".jpg")))


@router.get("/inspections/{id}/zones", dependencies=[OPERATOR])
async def zones_of_inspection(here: Here, id: RecordId) -> Response:
    [result] = await run_in_threadpool(lambda: here.service.database.query(get_results, [id]))
    return Response(
        (await here.draw(here.pictures.zones, result)).data, media_type="application/json"
    )


@router.get(f"{_VERSION}/region", dependencies=[OPERATOR])
def region_mask(here: Here, recipe: RecipeName, version: VersionNumber) -> Response:
    """White where defects count, whichever way the mask's own file says so."""
    from ...models.imaging.datasets.labels import decode_mask
    from ...models.imaging.decoding import encode_image

    if (key := _trained(here, recipe, version)[0].contents.roi_key) is None:
        raise NotFoundError(f"version {version} inspects the whole frame")
    mask = decode_mask(here.service.storage.get(key), name="the region of interest")
    return picture_response(Picture(encode_image(mask)))


@router.post(f"{_VERSION}/region", dependencies=[ADMIN])
async def train_in_region(
    here: Here,
    start: Start,
    recipe: RecipeName,
    version: VersionNumber,
    query: Annotated[NewVersion, Query()],
) -> Json:
    """Train again on a version's own images, options and weights, within the uploaded mask."""

    def store(files: Sequence[UploadedFile]) -> Submit:
        if len(files) != 1:
            raise UsageError("send the mask of the region, as one file")
        roi = store_one(here, files[0])
        where = "on the whole frame" if covers_the_frame(here.service, roi) else "in a drawn region"
        return prepare_training(
            here.service,
            recipe,
            [],
            {},
            version=version,
            roi=roi,
            download=False,
            activate=query.activate,
            expected=query.expected_version,
            note=f"version {version} trained again, {where}",
        )

    return await start.on_upload(query, store)


@router.get("/samples/{id}/nearest/{position}", dependencies=[OPERATOR])
def nearest_crop(here: Here, id: RecordId, position: Position) -> Response:
    from ...models.imaging.decoding import encode_image
    from ...workers.pictures.samples import nearest_real

    sample = here.service.database.query(get_sample, id)
    found = nearest_real(here.service, sample)
    if position >= len(found):
        raise NotFoundError(f"sample {id} has no neighbour {position}")
    return picture_response(Picture(encode_image(found[position].image)))


def _trained(here: Context, recipe: str, number: int) -> tuple[Version, list[StoredFile]]:
    with here.service.database.read() as connection:
        version = get_version(connection, recipe, number)
        return version, training_images(connection, version.id)
