"""Pictures of stored results, drawn when someone first looks and then cached."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

from ...models.detection.records import Inspection
from ...models.store.errors import ConflictError, NotFoundError
from ...models.store.files.storage import StoredFile
from ...models.store.inspections.results import Result
from ..examination import Examined, examine, load_image
from ..jobs.specification import drawing_of, in_force
from ..service import Service
from .cache import PictureCache

if TYPE_CHECKING:
    import numpy as np

THUMBNAIL_PX = 320
PREVIEW_PX = 1280
_CACHE_BYTES = 10**9
_CROPS_AT_ONCE = 24


class PictureKind(StrEnum):
    THUMBNAIL = "thumbnail"
    PREVIEW = "preview"
    IMAGE = "image"
    OVERLAY = "overlay"
    HEAT = "heat"
    RECONSTRUCTION = "reconstruction"


@dataclass(frozen=True)
class Picture:
    data: bytes

    @property
    def media_type(self) -> str:
        return "image/png" if self.data.startswith(b"\x89PNG") else "image/jpeg"


class Pictures:
    """Thread-safe. It draws one picture at a time, so viewers take at most one of the cores."""

    def __init__(self, service: Service) -> None:
        self._service = service
        folder = service.settings.folder("cache") / "pictures"
        self._cache = PictureCache(folder, max_bytes=_CACHE_BYTES)
        self._drawing = threading.Lock()
        # A viewer asks for the heat, the overlay and the reconstruction one after the other.
        self._examined = lru_cache(maxsize=1)(self._examine)

    def of(self, result: Result, kind: PictureKind) -> Picture:
        """The thumbnail and preview are JPEGs with boxes; the rest are full-size PNGs."""
        if kind is PictureKind.OVERLAY and result.overlay_key is not None:
            return Picture(self._service.storage.get(result.overlay_key))
        if kind is PictureKind.PREVIEW:  # alone, since a wall screen asks for nothing else all day
            return self._cached(_subject(result), kind, lambda: {kind: self._preview(result)})
        if kind is PictureKind.THUMBNAIL:
            return self._cached(_subject(result), kind, lambda: self._small(result))
        return self._cached(_subject(result), kind, lambda: {kind: self._full(result, kind)})

    def crop(self, result: Result, position: int) -> Picture:
        """A region as the classifier sees it. Positions count from 0, worst first."""
        if not 0 <= position < len(result.regions):
            raise NotFoundError(f"inspection {result.id} has no region {position}")
        first = position - position % _CROPS_AT_ONCE
        return self._cached(_subject(result), str(position), lambda: self._small(result, first))

    def zones(self, result: Result) -> Picture:
        """As JSON: each zone's name, whether it is ignored, and its lines in the image's pixels."""

        def trace() -> dict[str, bytes]:
            version = self._service.loader.version(result.version_id)
            explanation = self._examined(result.version_id, _file(result)).explanation
            drawn = in_force(self._service, version).drawn_zones
            zones = [drawing_of(zone, explanation.outlines(zone)) for zone in drawn]
            return {"zones": json.dumps({"zones": zones}).encode()}

        return self._cached(_subject(result), "zones", trace)

    def thumbnail(self, file: StoredFile) -> Picture:
        """Of any stored image, such as one that a version was trained on."""

        def draw() -> dict[str, bytes]:
            return {
                PictureKind.THUMBNAIL: _jpeg(load_image(self._service, file), None, THUMBNAIL_PX)
            }

        return self._cached(file.key, PictureKind.THUMBNAIL, draw)

    def _cached(self, subject: str, name: str, draw: Callable[[], dict[str, bytes]]) -> Picture:
        if (data := self._cache.get(f"{subject} {name}")) is None:
            with self._drawing:
                if (data := self._cache.get(f"{subject} {name}")) is None:
                    drawn = draw()
                    for each, picture in drawn.items():
                        self._cache.put(f"{subject} {each}", picture)
                    data = drawn[name]
        return Picture(data)

    def _small(self, result: Result, first_crop: int = 0) -> dict[str, bytes]:
        """All that a gallery shows of a result, from one decoding and no inspection."""
        from ...models.defects.crops import cut_crop
        from ...models.imaging.overlay import to_display

        image, inspection = load_image(self._service, _file(result)), _inspection(result)
        if image.dtype != "uint8":  # so that a dark crop is not scaled apart from its image
            image = to_display(image)
        drawn: dict[str, bytes] = {PictureKind.THUMBNAIL: _jpeg(image, inspection, THUMBNAIL_PX)}
        for position, region in list(enumerate(result.regions))[first_crop:][:_CROPS_AT_ONCE]:
            drawn[str(position)] = _png(cut_crop(image, region))
        return drawn

    def _preview(self, result: Result) -> bytes:
        image = load_image(self._service, _file(result))
        # Halving takes a third of the time of any other scale.
        half_px = max(image.shape[:2]) // 2
        side_px = half_px if 0.85 * PREVIEW_PX <= half_px < PREVIEW_PX else PREVIEW_PX
        return _jpeg(image, _inspection(result), side_px)

    def _full(self, result: Result, kind: PictureKind) -> bytes:
        from ...models.imaging.overlay import draw_heat, draw_overlay

        if kind is PictureKind.IMAGE:
            return _png(load_image(self._service, _file(result)))
        if (inspection := _inspection(result)) is None:
            state = "is not done yet" if result.verdict is None else "ended in an error"
            raise ConflictError(f"inspection {result.id} {state}, so it has no {kind}")
        version = self._service.loader.version(result.version_id)
        if kind is PictureKind.OVERLAY and version.removed_at is not None:
            return _png(draw_overlay(load_image(self._service, _file(result)), None, inspection))
        examined = self._examined(result.version_id, _file(result))
        if kind is PictureKind.RECONSTRUCTION:
            return _png(examined.explanation.reconstruction)
        if kind is PictureKind.HEAT:
            return _png(draw_heat(examined.image, examined.explanation.heat))
        return _png(draw_overlay(examined.image, examined.explanation.heat, inspection))

    def _examine(self, version_id: int, file: StoredFile) -> Examined:
        return examine(self._service, self._service.loader.version(version_id), file)


def _file(result: Result) -> StoredFile:
    if result.image_key is None:
        raise NotFoundError(f"the image of inspection {result.id} is not kept")
    return StoredFile(result.image, result.image_key)


def _subject(result: Result) -> str:
    """With the time, since a retry or a restored backup can give an id another result."""
    return f"{_file(result).key} {result.id} {result.finished_at}"


def _inspection(result: Result) -> Inspection | None:
    if result.verdict is None or result.score is None:
        return None
    ruled = Inspection(result.verdict, result.score, result.regions, result.reason)
    return replace(ruled, allowed=result.allowed, grade=result.grade)


def _jpeg(image: "np.ndarray", inspection: Inspection | None, side_px: int) -> bytes:
    from ...models.imaging.decoding import encode_image
    from ...models.imaging.overlay import draw_heat, draw_overlay

    if inspection is None:
        picture = draw_heat(image, None, scale=min(1.0, side_px / max(image.shape[:2])))
    else:
        picture = draw_overlay(image, None, inspection, max_side_px=side_px)
    return encode_image(picture, ".jpg")


def _png(image: "np.ndarray") -> bytes:
    from ...models.imaging.decoding import encode_image
    from ...models.imaging.overlay import to_display

    return encode_image(image if image.dtype == "uint8" else to_display(image))
