"""Keep the recipes of the product that the PLC asks for loaded and warm."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...models.errors import ImageError, SparsightError
from ...models.store.errors import OutageError
from ...models.store.files.storage import StoredFile
from ...models.store.recipes import Version, training_images
from ...workers.examination import examine, inspecting_version
from ...workers.service import Service
from .cell_file import CellFile
from .faults import CellError, Fault
from .holds import standing_hold
from .recorder import rehearse

_LOOK_EVERY_S = 0.5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Product:
    number: int
    versions: Mapping[str, Version]
    """By camera. Empty if they could not be loaded."""
    hold: CellError | None = None


class Products:
    """A newly activated version is warmed up beside the old one, which runs until then."""

    def __init__(self, service: Service, file: CellFile, on_change: Callable[[], object]) -> None:
        self.loaded = Product(0, {})
        self._service, self._cell = service, file.name
        self._recipes = {product.number: product.recipes for product in file.product}
        self._on_change = on_change
        self._wanted = 0
        self._stopped = False
        self._stirred = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="products", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self._stirred.set()
        self._thread.join(timeout=5)

    def want(self, number: int) -> None:
        if number != self._wanted:
            self._wanted = number
            self._stirred.set()

    def current(self, number: int) -> Product:
        """The product, with whatever keeps it from running."""
        if number not in self._recipes:
            text = f"product {number} is not in the cell's file"
            text = text if number else "the PLC has not written a product number"
            return Product(number, {}, CellError(Fault.UNKNOWN_PRODUCT, text))
        if (loaded := self.loaded).number != number:
            return Product(number, {}, CellError(Fault.LOADING, f"product {number} is loading"))
        return loaded

    def _follow(self) -> None:
        while not self._stopped:
            self._stirred.clear()
            self.loaded = self._load(self._wanted)
            self._on_change()
            self._stirred.wait(_LOOK_EVERY_S)

    def _load(self, number: int) -> Product:
        if number not in self._recipes:
            return Product(0, {})
        service, known = self._service, self.loaded
        kept = known if known.number == number else Product(number, {})
        try:
            versions = {c: inspecting_version(service, r) for c, r in self._recipes[number].items()}
            new = {each.id: each for each in versions.values()}
            for id in new.keys() - {each.id for each in kept.versions.values()}:
                _warm_up(service, new[id])
            return Product(number, versions, standing_hold(service, self._cell, versions))
        except OutageError as error:
            return replace(kept, hold=CellError(Fault.STORAGE, error))
        except Exception as error:
            if not isinstance(error, SparsightError) and not known.hold:
                _log.exception("product %d cannot be loaded", number)
            return Product(number, {}, CellError(Fault.RECIPE, f"product {number}: {error}"))


def _warm_up(service: Service, version: Version) -> None:
    """Take an image the whole way, so that the first part finds every kernel and query compiled."""
    images = service.database.query(training_images, version.id)
    service.loader.detector(version)
    # A recipe that was imported without its images gets noise, which may not fit its format.
    with suppress(ImageError):
        if images:
            examined = examine(service, version, images[0])
        else:
            shape = (version.contents.height or 1, version.contents.width or 1)
            noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
            examined = examine(service, version, StoredFile("noise", ""), image=noise)
        rehearse(service, version, examined)
