"""Ask for a training, and train a detector on stored images for any job that needs one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ...models.detection.methods import METHODS
from ...models.detection.options import Options
from ...models.errors import UsageError
from ...models.imaging.datasets.folders import require_only_good
from ...models.store.errors import ConflictError
from ...models.store.examples import Example, Role, examples_of
from ...models.store.files.storage import StoredFile
from ...models.store.jobs.records import OPEN, NewJob, list_jobs
from ...models.store.names import canonical, checked_name
from ...models.store.recipes import (
    Contents,
    Version,
    active_number,
    find_recipe,
    require_active,
    training_images,
)
from ..examination import load_image
from ..ingest.datasets import StoredDataset
from ..ingest.files import images_under, store_files
from ..service import Service
from .inheritance import (
    inherited_limit,
    inherited_network,
    inherited_options,
    source_version,
)
from .read_ahead import reading_ahead
from .region_of_interest import (
    inherited_pose,
    region_mask,
    region_of,
    require_room_for_zones,
)
from .teaching import examples_to_teach, teaching_arguments
from .training_memory import room_to_train

if TYPE_CHECKING:
    from ...models.detection.detector import Detector
    from ...models.detection.network import Network

_AHEAD = 2
"""Decoding a PNG takes up to twice as long as the first look at it."""


def prepare_training(
    service: Service,
    recipe: str,
    paths: Sequence[Path],
    given: Mapping[str, Any],
    *,
    version: int | None = None,
    fresh: bool = False,
    defects: StoredDataset | None = None,
    roi: StoredFile | None = None,
    whole_frame: bool = False,
    usual_pose: StoredFile | None = None,
    weights: str | None = None,
    download: bool = True,
    activate: bool = True,
    expected: int | None = None,
    note: str | None = None,
    progress: Callable[[float], object] | None = None,
    shown: Callable[[str], str] = str,
) -> Callable[[], int]:
    """Check and store all that a training needs, and return the quick call that queues it.

    Args:
        paths: folders or files of good parts. With none, the stored images are used again.
        given: fields of `Options`. Like all else that is not given, the others are inherited.
        version: the one to inherit from, as for `source_version`.
        fresh: inherit no option, region of interest, moved limit, specification or taught example.
        defects: labelled defects to teach, beside those that were taught before.
        whole_frame: inherit no region of interest.
        usual_pose: the photo that `roi` was drawn on.
        weights: as for `Network.fetch`; by default the recipe's own.
        download: fetch the default weights on this host if the method cannot do without them,
            since workers may be offline. Otherwise that is left to the worker.
        expected: the version that it is meant to replace, as for `require_active`.
        shown: rewrites names, as to leave out the folder of an unpacked upload.
    """
    checked_name(recipe, "the recipe's name")
    if roi and whole_frame:
        raise UsageError("give a region of interest or ask for the whole frame, not both")
    if usual_pose and not roi:
        raise UsageError("the usual pose is the photo that a mask was drawn on: give the mask too")
    with service.database.read() as connection:
        replaces = active_number(connection, recipe) if expected is None else expected
        require_active(connection, recipe, expected if activate else None)
        source = source_version(connection, recipe, version)
        images = [] if paths else _stored_images(connection, recipe, source)
    before = source.contents if source and not fresh else Contents()
    options = inherited_options(before, given)
    found = images_under(paths) if paths else []
    require_only_good(*paths)
    network_key = _store_network(service, source, options.method, weights, download)
    if paths:
        # A mask that is kept beside the images is not one of them.
        stored = (f for f in store_files(service, found, progress) if not roi or f.key != roi.key)
        images = [StoredFile(shown(file.name), file.key) for file in stored]
    elif source and not note:
        note = f"trained again on the {len(images)} images of version {source.number}"
    examples, notes = examples_to_teach(service, None if fresh else source, images, defects)
    return partial(
        submit_training,
        service,
        recipe,
        images,
        options,
        source=source,
        examples=examples,
        notes=notes,
        roi=roi or (None if whole_frame else region_of(before)),
        usual_pose=usual_pose,
        limit_scale=inherited_limit(before, options),
        fresh=fresh,
        network_key=network_key,
        activate=activate,
        replaces=replaces,
        note=note,
    )


def submit_training(
    service: Service,
    recipe: str,
    images: Sequence[StoredFile],
    options: Options,
    *,
    source: Version | None = None,
    examples: Sequence[Example] = (),
    notes: Sequence[str] = (),
    roi: StoredFile | None = None,
    usual_pose: StoredFile | None = None,
    limit_scale: float = 1.0,
    fresh: bool = False,
    network_key: str | None = None,
    activate: bool = True,
    replaces: int | None = None,
    note: str | None = None,
) -> int:
    """Queue a training. It may replace only the version `replaces`: by default today's active one.

    Its result is the new version's `to_json()`, with its `changes`, `notes` and a `types_note`,
    and with the `objection` if one kept it from being activated.
    """
    name = checked_name(recipe, "the recipe's name")
    source = source or service.database.query(source_version, name)
    payload = {
        "images": [image.to_json() for image in images],
        "examples": [example.to_json() for example in examples],
        "notes": list(notes),
        "source": source and source.number,
        "roi": roi and roi.to_json(),
        "usual_pose": usual_pose and usual_pose.to_json(),
        "limit_scale": limit_scale,
        "fresh": fresh,
        "network_key": network_key,
        "options": asdict(options),
        "activate": activate,
        "replaces": service.database.query(active_number, name) if replaces is None else replaces,
        "note": note or f"trained on {len(images)} image{'s' * (len(images) != 1)}",
    }
    files = [file.key for file in (*images, roi, usual_pose) if file is not None]
    files += [key for example in examples for key in example.keys]
    files += [network_key] if network_key else []
    return service.submit(NewJob("train", payload, recipe=name, files=files))


def require_free_name(connection: Connection, recipe: str) -> None:
    """Refuse to create a recipe that exists, or whose first training is under way."""
    training = {
        job.recipe for job in list_jobs(connection, kinds=["train"], states=OPEN, limit=None)
    }
    if find_recipe(connection, recipe) or canonical(recipe) in training:
        raise ConflictError(
            f"a recipe called {recipe!r} exists or is in training: choose another name"
        )


def train_detector(
    service: Service,
    images: Sequence[StoredFile],
    options: dict[str, Any],
    *,
    roi: StoredFile | None,
    progress: Callable[[float, str], None],
    network: "Network | None" = None,
    parent: Version | None = None,
    usual_pose: StoredFile | None = None,
    examples: Sequence[Example] | None = None,
) -> "Detector":
    """Train on stored images, decoding each only when it is needed.

    What was drawn on the part stays in its place: the usual pose is that of the photo
    `usual_pose`, or else that of `parent`, the version that is trained again. It is taught the
    `examples`, by default those of `parent`.
    """
    from ...models.detection.detector import Detector
    from ...models.imaging.decoding import LazyImages

    if parent is not None:
        require_room_for_zones(service, parent, images[0])
    mask = roi and region_mask(service, roi, parent, images[0])
    pose = load_image(service, usual_pose) if usual_pose else None
    if pose is None and parent is not None:
        pose = inherited_pose(service, parent, roi, images)
    if examples is None:
        examples = service.database.query(examples_of, parent.id) if parent else []
    good = [*images, *(each.file for each in examples if each.role is Role.FALSE_ALARM)]
    with (
        room_to_train(service, good, Options.of(**options), progress),
        reading_ahead(
            lambda index: load_image(service, images[index]),
            len(images),
            ahead=_AHEAD if service.settings.concurrency > 1 else 0,
        ) as read,
    ):
        return Detector.train(
            LazyImages(read, len(images)),
            roi=mask,
            usual_pose=pose,
            names=[image.name for image in images],
            progress=progress,
            **teaching_arguments(service, examples),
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


def _stored_images(connection: Connection, recipe: str, source: Version | None) -> list[StoredFile]:
    if source is None:
        raise UsageError(f"there is no recipe {recipe!r} to train again: give it good images")
    if not (images := training_images(connection, source.id)):
        raise UsageError(
            f"version {source.number} of {recipe!r} holds no training images: give it good images"
        )
    return images


def _store_network(
    service: Service, source: Version | None, method: str, weights: str | None, download: bool
) -> str | None:
    if weights is None:
        if not download or not METHODS[method].needs_network or inherited_network(service, source):
            return None
    elif not METHODS[method].takes_network:
        raise UsageError(f"weights are for the methods deep and auto, not {method}")
    from ...models.detection.network import DEFAULT_WEIGHTS, Network

    return service.storage.put_saved(Network.fetch(weights or DEFAULT_WEIGHTS).save)
