"""The region of interest in a training, and how it keeps its place on the part.

It is in the pixels of a frame with the part in its usual pose, so that pose is inherited with it.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ...models.errors import UsageError
from ...models.specification.records import Specification
from ...models.store.errors import DamagedFileError, NotFoundError
from ...models.store.files.storage import StoredFile
from ...models.store.recipes import Contents, Version, training_images
from ..examination import load_image, takes_size
from ..service import Service

if TYPE_CHECKING:
    import numpy as np


def region_of(contents: Contents) -> StoredFile | None:
    return StoredFile("the region of interest", contents.roi_key) if contents.roi_key else None


def has_zones(contents: Contents) -> bool:
    return bool(Specification.from_json(contents.specification).drawn_zones)


def require_room_for_zones(service: Service, parent: Version, image: StoredFile) -> None:
    """On frames of another size, the parent's zones would lie elsewhere on the part."""
    if has_zones(parent.contents) and not takes_image(service, parent, image):
        raise UsageError(
            f"the zones of version {parent.number} were drawn on images of another size than "
            f"{image.name}. Train with --fresh, and set the specification again"
        )


def read_mask(service: Service, roi: StoredFile) -> "np.ndarray":
    from ...models.imaging.datasets.labels import decode_mask

    return decode_mask(service.storage.get(roi.key), name=roi.name)


def covers_the_frame(service: Service, roi: StoredFile) -> bool:
    """Such a mask is no region of interest."""
    return bool(read_mask(service, roi).all())


def region_mask(
    service: Service, roi: StoredFile, parent: Version | None, image: StoredFile
) -> "np.ndarray | None":
    """The mask to train with, on images like `image`."""
    mask = read_mask(service, roi)
    if parent and roi.key == parent.contents.roi_key and not takes_image(service, parent, image):
        raise UsageError(
            f"the region of interest of version {parent.number} was drawn on images of another "
            f"size than {image.name}. Give a new one, or ask for the whole frame (--whole-frame)"
        )
    return None if mask.all() else mask


def inherited_pose(
    service: Service, parent: Version, roi: StoredFile | None, images: Sequence[StoredFile]
) -> "np.ndarray | None":
    """The parent's usual image, if anything that the new version holds was drawn on it."""
    if parent.contents.detector_key is None or not _is_drawn_on(service, parent, roi, images):
        return None
    try:
        usual = service.loader.detector(parent).usual_image()
    except (DamagedFileError, NotFoundError):
        return None
    image = load_image(service, images[0])
    # The camera may have been set to another size, depth or colour mode since.
    if (
        usual.dtype != image.dtype
        or usual.ndim > image.ndim
        or not takes_image(service, parent, images[0])
    ):
        return None
    return usual if usual.ndim == image.ndim else usual[..., None].repeat(3, axis=2)


def doubt_about_region(
    service: Service, parent: Version, trained: Contents, images: Sequence[StoredFile]
) -> str | None:
    """Why an inherited region may no longer lie where it was drawn."""
    roi = region_of(trained)
    is_inherited = roi is not None and roi.key == parent.contents.roi_key
    if not is_inherited or inherited_pose(service, parent, roi, images) is not None:
        return None
    return (
        f"the usual pose of version {parent.number} could not be carried over, so its region of "
        "interest may lie elsewhere on the part: look at the picture first"
    )


def _is_drawn_on(
    service: Service, parent: Version, roi: StoredFile | None, images: Sequence[StoredFile]
) -> bool:
    if has_zones(parent.contents):
        return True
    if roi is None:
        return False
    # A new mask that comes with new photos was drawn on those, if they have a pose in common.
    tolerance = (parent.contents.report or {}).get("tolerance")
    return (
        roi.key == parent.contents.roi_key
        or bool(tolerance and tolerance["turn_deg"] is None)
        or list(images) == service.database.query(training_images, parent.id)
    )


def takes_image(service: Service, version: Version, image: StoredFile) -> bool:
    height, width = load_image(service, image).shape[:2]
    with suppress(DamagedFileError, NotFoundError):
        return takes_size(service, version, height, width)
    return True
