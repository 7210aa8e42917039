"""Acceptance: measure a version on labelled parts, and keep all that its report shows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...models.errors import UsageError
from ...models.evaluation.agreement import ShotPart, error_rate, study_agreement
from ...models.evaluation.measures import Measurement
from ...models.specification.records import Specification
from ...models.specification.sentences import sentences
from ...models.specification.toml_file import to_toml
from ...models.store.audit.actors import current_actor
from ...models.store.examples import seen_in_training
from ...models.store.files.storage import content_hash
from ...models.store.jobs.records import NewJob
from ...models.store.masters.samples import list_masters
from ...models.store.names import file_name
from ...models.store.recipes import Version
from ..examination import examine
from ..ingest.datasets import LabelledImage, StoredDataset, load_truth
from ..loading import detector_key
from ..masters import master_faults
from ..queue.attempt import Attempt
from ..queue.kinds import Done, FanOut, Kind, Queue
from ..service import Service
from .evaluation import measure_all, measured
from .specification import in_force

SHOT_MARK = "@"
MAX_PICTURES = 200
"""About 40 printed pages. Further misses are listed by name."""


@dataclass(frozen=True)
class _Shot:
    sample: LabelledImage
    measurement: Measurement


def submit_acceptance(
    service: Service, version: Version, dataset: StoredDataset, *, shot_mark: str = SHOT_MARK
) -> int:
    """Queue the work for an acceptance report. It stores no inspections.

    Files of one folder whose names agree up to their last `shot_mark` are shots of one part.
    """
    if not shot_mark:
        raise UsageError("the shot mark is empty: give the text before a shot's number, such as @")
    detector_key(version)
    payload = {"dataset": dataset.to_json(), "shot_mark": shot_mark}
    return service.submit(NewJob("accept", payload, version.recipe, version.id, dataset.keys))


def _accept(attempt: Attempt[Service]) -> Done | FanOut:
    service, job = attempt.service, attempt.job
    dataset = StoredDataset.from_json(job.payload["dataset"])
    if job.round == 0:
        return measure_all(dataset)
    done, measurements, errors = measured(attempt)
    version = service.loader.version(job.version_id)
    samples = (LabelledImage.from_json(child.payload) for child in done)
    shots = list(map(_Shot, samples, measurements))
    by_part = _by_part(shots, job.payload["shot_mark"])
    parts = [_part(each) for each in by_part]
    types = sorted({str(shot.sample.defect_type) for shot in shots if shot.sample.defect_type})
    agreement = study_agreement(parts)
    masters = service.database.query(list_masters, version.recipe_id)
    misses = [shot for shot in shots if shot.measurement.wrong]
    misses.sort(key=lambda shot: shot.measurement.rejected)  # escapes first
    return Done(
        {
            "recipe": version.recipe,
            "version": version.number,
            "checksum": version.checksum,
            "specification": sentences(in_force(service, version)),
            "specification_file": _specification_file(version),
            "made_by": (job.actor or current_actor()).name,
            "images": len(dataset.samples),
            "parts": len(parts),
            "false_rejects": asdict(error_rate(parts, defective=False)),
            "escapes": asdict(error_rate(parts, defective=True)),
            "types": {name: _escapes_of(name, by_part) for name in types},
            "agreement": agreement and asdict(agreement),
            "masters": [master.to_json() for master in masters],
            "master_faults": master_faults(service, version.recipe, version.contents),
            "misses": [_miss(attempt, version, *each) for each in enumerate(misses)],
            "notes": [*dataset.notes, *_doubts(service, version, shots)],
            "errors": errors,
        }
    )


def _specification_file(version: Version) -> str:
    """With each zone's corners. A zone's mask would fill pages, and the checksum covers it."""
    written = to_toml(Specification.from_json(version.contents.specification))
    return re.sub(r'(?m)^mask = ".*"$', 'mask = "(an image)"', written).strip()


def _by_part(shots: Sequence[_Shot], mark: str) -> list[list[_Shot]]:
    parts: dict[object, list[_Shot]] = defaultdict(list)
    for shot in shots:
        path = shot.sample.file.name
        folder = path.removesuffix(file_name(path))
        part = file_name(path).rpartition(".")[0].rpartition(mark)[0]
        parts[(folder, part, shot.sample.defect_type) if part else path].append(shot)
    return list(parts.values())


def _part(shots: Sequence[_Shot]) -> ShotPart:
    defective = shots[0].sample.defect_type is not None
    return ShotPart(defective, tuple(shot.measurement.rejected for shot in shots))


def _escapes_of(name: str, parts: Sequence[Sequence[_Shot]]) -> dict[str, Any]:
    chosen = [_part(shots) for shots in parts if shots[0].sample.defect_type == name]
    return asdict(error_rate(chosen, defective=True))


def _doubts(service: Service, version: Version, shots: Sequence[_Shot]) -> Iterator[str]:
    """Why the figures may be better than the line will be."""
    files = [shot.sample.file for shot in shots]
    trained_on = service.database.query(seen_in_training, version.id)
    if seen := sum(file.key in trained_on for file in files):
        yield f"the recipe was trained on {seen} of these images, so the figures flatter it"
    if copies := len(files) - len({file.key for file in files}):
        yield f"{copies} of the images are exact copies of others, and so prove nothing more"
    if lucky := sum(shot.measurement.rejected_elsewhere for shot in shots):
        yield (
            f"{lucky} of the defective images count as caught, although they were rejected for "
            "something other than their labelled defect"
        )


def _miss(attempt: Attempt[Service], version: Version, place: int, shot: _Shot) -> dict[str, Any]:
    from ...models.evaluation.sheet import SheetEntry, draw_panels
    from ...models.imaging.decoding import encode_image

    service, sample, key = attempt.service, shot.sample, None
    if place < MAX_PICTURES:
        attempt.progress(0.95, "drawing the misses")
        examined = examine(service, version, sample.file)
        truth = load_truth(service, sample, examined.image.shape)
        entry = SheetEntry(sample.file.name, examined.image, examined, sample.defect_type, truth)
        key = service.storage.put(encode_image(draw_panels(entry), ".jpg"), "pictures")
    return {
        "image": sample.file.name,
        "sha256": content_hash(sample.file.key),
        "defect_type": sample.defect_type,
        "score": shot.measurement.score,
        "picture_key": key,
    }


ACCEPT = Kind(run=_accept, queue=Queue.LEAD, tolerates_failures=True)
