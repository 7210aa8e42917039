"""Training: good images in, a new version of the recipe out."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ...models.detection.methods import METHODS
from ...models.detection.options import Options
from ...models.errors import UsageError
from ...models.imaging.datasets.folders import require_only_good
from ...models.store.files.storage import StoredFile
from ...models.store.jobs.records import NewJob
from ...models.store.names import checked_name
from ...models.store.recipes import (
    Contents,
    Version,
    active_version,
    add_version,
    list_versions,
    training_images,
)
from ..activation import objection
from ..examination import load_image
from ..ingest.files import images_under, store_files
from ..queue.attempt import Attempt
from ..queue.kinds import Done, Kind, Queue
from ..service import Service
from .read_ahead import reading_ahead
from .training_memory import room_to_train
from .types.refit import keep_types

if TYPE_CHECKING:
    from ...models.detection.detector import Detector
    from ...models.detection.network import Network

_AHEAD = 2
"""Decoding a PNG takes up to twice as long as the first look at it."""


def prepare_training(
    service: Service,
    recipe: str,
    paths: Sequence[Path],
    options: Options,
    *,
    roi: StoredFile | None = None,
    weights: str | None = None,
    download: bool = True,
    activate: bool = True,
    note: str | None = None,
    progress: Callable[[float], object] | None = None,
    shown: Callable[[str], str] = str,
) -> Callable[[], int]:
    """Check and store all that a training needs, and return the quick call that queues it.

    Args:
        paths: folders or files of good parts.
        weights: as for `Network.fetch`; by default the recipe's own.
        download: fetch the default weights on this host if the method cannot do without them,
            since workers may be offline. Otherwise that is left to the worker.
        shown: rewrites names, as to leave out the folder of an unpacked upload.
    """
    checked_name(recipe, "the recipe's name")
    found = images_under(paths)
    require_only_good(*paths)
    network_key = _store_network(service, recipe, options.method, weights, download)
    stored = store_files(service, found, progress)
    # A mask that is kept beside the images is not one of them.
    images = [StoredFile(shown(f.name), f.key) for f in stored if roi is None or f.key != roi.key]
    how = {"roi": roi, "network_key": network_key, "activate": activate, "note": note}
    return partial(submit_training, service, recipe, images, options, **how)


def prepare_retraining(
    service: Service, version: Version, *, roi: StoredFile, activate: bool = True, note: str
) -> Callable[[], int]:
    """`prepare_training` with a version's own images, options and weights."""
    images = service.database.query(training_images, version.id)
    network = service.loader.detector(version).network
    network_key = network and service.storage.put_saved(network.save)
    options = Options.of(**version.contents.options or {})
    how = {"roi": roi, "network_key": network_key, "activate": activate, "note": note}
    return partial(submit_training, service, version.recipe, images, options, **how)


def submit_training(
    service: Service,
    recipe: str,
    images: Sequence[StoredFile],
    options: Options,
    *,
    roi: StoredFile | None = None,
    network_key: str | None = None,
    activate: bool = True,
    note: str | None = None,
) -> int:
    """Queue a training. Its result is the new version's `to_json()`, with a `types_note`,
    and with the `objection` if one kept it from being activated."""
    payload = {
        "images": [image.to_json() for image in images],
        "roi": roi and roi.to_json(),
        "network_key": network_key,
        "options": asdict(options),
        "activate": activate,
        "note": note or f"trained on {len(images)} images",
    }
    files = [file.key for file in (*images, roi) if file is not None]
    files += [network_key] if network_key else []
    name = checked_name(recipe, "the recipe's name")
    return service.submit(NewJob("train", payload, recipe=name, files=files))


def train_detector(
    service: Service,
    images: Sequence[StoredFile],
    options: dict[str, Any],
    *,
    roi: StoredFile | None,
    progress: Callable[[float, str], None],
    network: "Network | None" = None,
) -> "Detector":
    """Train on stored images, decoding each only when it is needed."""
    from ...models.detection.detector import Detector
    from ...models.imaging.datasets.labels import decode_mask
    from ...models.imaging.decoding import LazyImages

    with (
        room_to_train(service, images, Options.of(**options), progress),
        reading_ahead(
            lambda index: load_image(service, images[index]),
            len(images),
            ahead=_AHEAD if service.settings.concurrency > 1 else 0,
        ) as read,
    ):
        return Detector.train(
            LazyImages(read, len(images)),
            roi=roi and decode_mask(service.storage.get(roi.key), name=roi.name),
            names=[image.name for image in images],
            progress=progress,
            **{"network": network, **options},
        )


def store_detector(
    service: Service, detector: "Detector", parent: Version | None = None
) -> dict[str, Any]:
    """Save the detector's file, and return the fields of `Contents` that describe it.

    `parent` is the version whose method it was trained with, and so whose reason holds.
    """
    choice = {"choice": (parent.contents.report or {}).get("choice")} if parent else {}
    return {
        "detector_key": service.storage.put_saved(detector.save),
        "height": int(detector.shape[0]),
        "width": int(detector.shape[1]),
        "options": asdict(detector.options),
        "report": asdict(detector.report) | choice,
    }


def _store_network(
    service: Service, recipe: str, method: str, weights: str | None, download: bool
) -> str | None:
    if weights is None:
        if not download or not METHODS[method].needs_network or _deep_version(service, recipe):
            return None
    elif not METHODS[method].takes_network:
        raise UsageError(f"weights are for the methods deep and auto, not {method}")
    from ...models.detection.network import DEFAULT_WEIGHTS, Network

    return service.storage.put_saved(Network.fetch(weights or DEFAULT_WEIGHTS).save)


def _deep_version(service: Service, recipe: str) -> Version | None:
    """The active version if it holds weights, else the latest that does."""
    with service.database.read() as connection:
        active = active_version(connection, recipe)
        versions = [active, *reversed(list_versions(connection, recipe))] if active else []
    return next((each for each in versions if _holds_network(each)), None)


def _holds_network(version: Version) -> bool:
    options = version.contents.options
    return options is not None and METHODS[options["method"]].needs_network


def _network(service: Service, recipe: str, key: str | None) -> "Network | None":
    from ...models.detection.network import Network

    if key is not None:
        return service.loader.model(key, Network.load)
    version = _deep_version(service, recipe)
    return version and service.loader.detector(version).network


def _train(attempt: Attempt[Service]) -> Done:
    service, payload, recipe = attempt.service, attempt.job.payload, str(attempt.job.recipe)
    images = [StoredFile.from_json(image) for image in payload["images"]]
    roi = StoredFile.from_json(payload["roi"]) if payload["roi"] else None
    attempt.progress(0.0, "starting")
    needed = METHODS[payload["options"]["method"]].takes_network
    network = _network(service, recipe, payload["network_key"]) if needed else None
    detector = train_detector(
        service, images, payload["options"], roi=roi, progress=attempt.progress, network=network
    )
    attempt.progress(1.0, "saving")
    learned = store_detector(service, detector)
    before = service.database.query(active_version, recipe)
    kept = keep_types(
        service, before, detector, progress=lambda _, stage: attempt.progress(1.0, stage)
    )
    trained = Contents(**kept.fields, **learned)
    against = objection(service, recipe, trained) if payload["activate"] else None

    def write(connection: Connection) -> dict[str, Any]:
        parent = active_version(connection, recipe)
        types = kept.unless_replaced(parent)
        contents = Contents(roi_key=roi and roi.key, **types.fields, **learned)
        version = add_version(
            connection,
            recipe,
            contents,
            note=payload["note"],
            images=images,
            parent=parent,
            activate=payload["activate"] and not against,
        )
        types.record(connection, version)
        return version.to_json() | {"types_note": types.note, "objection": against}

    return Done(write=write)


TRAIN = Kind(run=_train, queue=Queue.LEAD)
