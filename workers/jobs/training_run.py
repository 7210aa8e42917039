"""The job that trains: a new version, which goes live unless something speaks against it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ...models.detection.methods import METHODS
from ...models.detection.records import Fitness
from ...models.store.examples import Example
from ...models.store.files.storage import StoredFile
from ...models.store.recipes import (
    Contents,
    Version,
    activate_version,
    active_version,
    add_version,
    get_version,
)
from ..activation import UNFIT, objection
from ..queue.attempt import Attempt
from ..queue.kinds import Done, Kind, Queue
from ..service import Service
from .inheritance import (
    changes,
    inherited_network,
    source_version,
)
from .region_of_interest import (
    covers_the_frame,
    doubt_about_region,
)
from .training import store_detector, train_detector
from .types.refit import KeptTypes, keep_types

if TYPE_CHECKING:
    from ...models.detection.network import Network


def _network(service: Service, source: Version | None, key: str | None) -> "Network | None":
    from ...models.detection.network import Network

    return service.loader.model(key, Network.load) if key else inherited_network(service, source)


def _train(attempt: Attempt[Service]) -> Done:
    service, payload, recipe = attempt.service, attempt.job.payload, str(attempt.job.recipe)
    images = [StoredFile.from_json(image) for image in payload["images"]]
    roi, pose = (payload.get(n) and StoredFile.from_json(payload[n]) for n in ("roi", "usual_pose"))
    examples = [Example.from_json(each) for each in payload.get("examples", ())]
    attempt.progress(0.0, "starting")
    source = payload.get("source") and service.database.query(
        get_version, recipe, payload["source"]
    )
    parent = source
    if source and payload.get("fresh"):
        parent = replace(source, contents=replace(source.contents, specification=None))
    needed = METHODS[payload["options"]["method"]].takes_network
    detector = train_detector(
        service,
        images,
        payload["options"],
        roi=roi,
        progress=attempt.progress,
        network=_network(service, source, payload["network_key"]) if needed else None,
        parent=parent,
        usual_pose=pose,
        examples=examples,
    )
    attempt.progress(1.0, "saving")
    scale = payload.get("limit_scale", 1.0)
    kept = keep_types(
        service,
        service.database.query(source_version, recipe),
        detector.with_limit(scale),
        progress=lambda _, stage: attempt.progress(1.0, stage),
    )
    trained = replace(
        parent.contents if parent else Contents(),
        roi_key=roi.key if roi and not covers_the_frame(service, roi) else None,
        limit_scale=scale,
        **kept.fields,
        **store_detector(service, detector),
    )
    against = None
    if payload["activate"]:
        against = UNFIT if trained.fitness == Fitness.UNFIT else objection(service, recipe, trained)
        if source and not pose and not against:
            against = doubt_about_region(service, source, trained, images)

    def write(connection: Connection) -> dict[str, Any]:
        types, note = kept.unless_replaced(source_version(connection, recipe)), payload["note"]
        contents = replace(trained, **types.fields)
        # This locks the recipe, so the active version cannot change before the decision below.
        version = add_version(
            connection, recipe, contents, note=note, images=images, examples=examples, parent=source
        )
        types.record(connection, version)
        refusal = against
        if payload["activate"]:
            refusal = against or _overtaken(connection, recipe, payload.get("replaces", 0))
            if not refusal:
                version = activate_version(connection, recipe, version.number, note=note)
        said = changes(source, contents) if source else []
        words = {"changes": said, "notes": payload.get("notes", []), "types_note": types.note}
        return version.to_json() | words | {"objection": refusal}

    return Done(write=write)


def _overtaken(connection: Connection, recipe: str, replaces: int) -> str | None:
    """Why not to replace the active version. New types are no reason: they are carried over."""
    if (active := active_version(connection, recipe)) is None:
        return None
    then = get_version(connection, recipe, replaces).contents if replaces else Contents()
    if replace(then, **KeptTypes(active.contents).fields) == active.contents:
        return None
    return f"version {active.number} was put to use after this training was asked for"


TRAIN = Kind(run=_train, queue=Queue.LEAD)
