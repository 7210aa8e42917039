"""Pictures of a version: its self-test, and the part in its usual pose."""

from ...models.store.errors import NotFoundError
from ...models.store.recipes import Version
from ..service import Service
from .inspections import Picture


def self_test_picture(service: Service, version: Version) -> Picture:
    """A JPEG of what is inspected, and of the simulated defects that were found and missed."""
    if (data := service.loader.detector(version).picture) is None:
        raise NotFoundError(f"version {version.number} has had no self-test: train it again")
    return Picture(data)


def usual_picture(service: Service, version: Version) -> Picture:
    """An 8-bit PNG of the frame's size, to draw a region of interest on."""
    from ...models.imaging.decoding import encode_image
    from ...models.imaging.overlay import draw_heat

    return Picture(encode_image(draw_heat(service.loader.detector(version).usual_image(), None)))
