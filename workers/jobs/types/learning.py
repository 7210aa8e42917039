"""Learning a recipe's defect types, and typing crops with them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection

from ....models.defects.records import FALSE_ALARM
from ....models.errors import ImageError, UsageError
from ....models.store.files.storage import StoredFile
from ....models.store.jobs.records import NewJob
from ....models.store.learning.defect_types import describe_types, get_type_set
from ....models.store.names import checked_name
from ....models.store.recipes import Contents, Version, active_version, add_version, get_version
from ...activation import activate, objection
from ...examination import load_classifier, load_image
from ...ingest.datasets import LabelledImage
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service
from .fitting import TypeSources, fit_types, stored_sources
from .sources import TypeSource, cut_frame

MAX_CLASSIFIED = 500
"""Crops in one job."""


def submit_type_learning(
    service: Service,
    recipe: str,
    source: TypeSource | None = None,
    *,
    test: TypeSource | None = None,
    add: bool = False,
    pass_false_alarms: bool | None = None,
    activate: bool = True,
) -> int:
    """Queue the learning of a new version, which keeps the active one's detector.

    `source` replaces what the types were last learned from and tested on; with `add` it joins
    that, and without a source that is used again. Labelled samples always join. The job's result
    is `describe_types`.
    """
    name = checked_name(recipe, "the recipe's name")
    with service.database.read() as connection:
        parent = active_version(connection, name)
        if source is None:
            get_type_set(connection, get_version(connection, name))
    earlier = stored_sources(service, parent) if add or source is None else None
    sources = TypeSources(source or TypeSource(), test)
    if earlier is not None:
        sources = TypeSources(earlier.train.joined(sources.train), test or earlier.test)
    payload = {
        "sources": sources.to_json(),
        "pass_false_alarms": pass_false_alarms,
        "activate": activate,
    }
    return service.submit(NewJob("learn-types", payload, name, parent and parent.id, sources.keys))


def set_pass_false_alarms(service: Service, recipe: str, wanted: bool) -> Version:
    """Activate a version in which a part whose regions are all false alarms passes, or does not."""
    with service.database.write() as connection:
        version = get_version(connection, recipe)
        types = get_type_set(connection, version).types
        if version.contents.pass_false_alarms == wanted:
            return version
        if wanted:
            _require_false_alarms(types)
        contents = replace(version.contents, pass_false_alarms=wanted)
        note = f"false alarms {'pass' if wanted else 'reject'}"
        added = add_version(connection, recipe, contents, note=note, parent=version)
    return activate(service, recipe, added.number, note=note)


def submit_classification(service: Service, version: Version, files: Sequence[StoredFile]) -> int:
    """Queue the typing of crops. The job's result is a `crop_record` for each, in order."""
    if len(files) > MAX_CLASSIFIED:
        raise UsageError(f"one job types at most {MAX_CLASSIFIED} crops, not {len(files)}")
    key = service.database.query(get_type_set, version).key
    payload = {"types_key": key, "crops": [file.to_json() for file in files]}
    keys = [file.key for file in files]
    return service.submit(NewJob("classify", payload, version.recipe, version.id, keys))


def crop_record(image: str, **known: Any) -> dict[str, Any]:
    """The one public form of a typed crop. One that cannot be read has only its `error`."""
    return {
        "image": image,
        **dict.fromkeys(("type", "confidence", "probabilities", "error")),
    } | known


def _learn_types(attempt: Attempt[Service]) -> Done | FanOut:
    service, job = attempt.service, attempt.job
    sources, recipe = TypeSources.from_json(job.payload["sources"]), str(job.recipe)
    start = 0.7 if sources.frames else 0.0
    if sources.frames and job.round == 0:
        children = [NewJob("cut-crops", frame.to_json()) for frame in sources.frames]
        return FanOut(children, stage="cutting crops", progress=(0.0, start))
    cuts = [
        replace(TypeSource.from_json(child.result), notes=tuple(child.result["notes"]))
        for child in attempt.children()
    ]
    learned = fit_types(
        service,
        recipe,
        sources,
        cuts,
        lambda share, stage: attempt.progress(start + (1 - start) * share, stage),
    )
    types, asked = learned.report["types"], job.payload["pass_false_alarms"]
    if asked:
        _require_false_alarms(types)

    def typed(parent: Version | None) -> Contents:
        before = parent.contents if parent else Contents()
        passes = before.pass_false_alarms if asked is None else asked
        return replace(before, types_key=learned.key, pass_false_alarms=passes)

    contents = typed(service.database.query(active_version, recipe))
    against = objection(service, recipe, contents) if job.payload["activate"] else None

    def write(connection: Connection) -> dict[str, Any]:
        # The active version of this moment, so that a detector trained meanwhile is not undone.
        parent = active_version(connection, recipe)
        version = add_version(
            connection,
            recipe,
            typed(parent),
            note=f"learned {len(types)} types",
            parent=parent,
            activate=job.payload["activate"] and not against,
        )
        learned.record(connection, version)
        refused = [f"the version was not activated, since {against}"] if against else []
        report = learned.report | {"warnings": [*refused, *learned.report["warnings"]]}
        return describe_types(version, report)

    return Done(write=write)


def _cut_crops(attempt: Attempt[Service]) -> Done:
    service, job = attempt.service, attempt.job
    version = service.loader.version(job.version_id) if job.version_id else None
    detects = version is not None and version.contents.detector_key is not None
    detector = service.loader.detector(version) if version and detects else None
    cut = cut_frame(service, detector, LabelledImage.from_json(job.payload))
    return Done(cut.to_json() | {"notes": cut.notes})


def _classify(attempt: Attempt[Service]) -> Done:
    service, payload = attempt.service, attempt.job.payload
    classifier = load_classifier(service, payload["types_key"])
    records = []
    for file in (StoredFile.from_json(crop) for crop in payload["crops"]):
        attempt.progress(len(records) / len(payload["crops"]))
        try:
            typing = asdict(classifier.classify(load_image(service, file)))
        except ImageError as error:
            records.append(crop_record(file.name, error=str(error)))
        else:
            del typing["features"]
            records.append(crop_record(file.name, **typing))
    return Done(records)


def _require_false_alarms(types: Sequence[str]) -> None:
    if FALSE_ALARM not in types:
        raise UsageError(
            f"no false alarm could pass, since {FALSE_ALARM!r} is not among the types: add "
            "rejected good parts to the dataset, or a folder of crops by that name"
        )


LEARN_TYPES = Kind(run=_learn_types, queue=Queue.LEAD)
CUT_CROPS = Kind(run=_cut_crops, queue=Queue.BATCH, time_limit_s=600)
CLASSIFY = Kind(run=_classify, queue=Queue.LEAD, time_limit_s=600)
