"""Evaluation: a child job measures each labelled image, and the parent sums them up."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from ...models.errors import ImageError, UsageError
from ...models.evaluation.advice import advise
from ...models.evaluation.measures import Measurement, measure, summarise
from ...models.store.examples import seen_in_training
from ...models.store.jobs.records import Job, NewJob, State
from ...models.store.recipes import Version, mark_evaluated
from ..examination import examine, turning_score
from ..ingest.datasets import LabelledImage, StoredDataset, load_truth
from ..loading import detector_key
from ..queue.attempt import Attempt
from ..queue.fan_in import describe_error
from ..queue.kinds import Done, FanOut, Kind, Queue
from ..service import Service

if TYPE_CHECKING:
    from ...models.evaluation.sheet import SheetEntry


def submit_evaluation(
    service: Service,
    version: Version,
    dataset: StoredDataset,
    *,
    beta: float = 0.5,
    sheet: bool = True,
) -> int:
    """Queue an evaluation. It stores no inspections.

    The job's result holds the fields of `Summary` and `Advice`, then `recipe`, `version`, `notes`,
    `results` (one per image), `errors` (images that count in no figure) and `sheet_key`.
    """
    if not 0 <= beta <= 1:
        raise UsageError(f"beta must be from 0 to 1, not {beta}")
    detector_key(version)
    payload = {"dataset": dataset.to_json(), "beta": beta, "sheet": sheet}
    return service.submit(NewJob("evaluate", payload, version.recipe, version.id, dataset.keys))


def _evaluate(attempt: Attempt[Service]) -> Done | FanOut:
    service, job = attempt.service, attempt.job
    dataset = StoredDataset.from_json(job.payload["dataset"])
    if job.round == 0:
        return measure_all(dataset)
    done, measurements, errors = measured(attempt)
    version = service.loader.version(job.version_id)
    sheet_key = _store_sheet(attempt, version, done, measurements) if job.payload["sheet"] else None
    summary = summarise(measurements, beta=job.payload["beta"])
    return Done(
        {
            "recipe": version.recipe,
            "version": version.number,
            **asdict(summary),
            **asdict(advise(measurements, summary, version.contents.limit_scale)),
            "notes": [*dataset.notes, *_seen_in_training(service, version, dataset)],
            "errors": errors,
            "results": list(map(_result, done, measurements)),
            "sheet_key": sheet_key,
        },
        write=partial(mark_evaluated, version=version) if summary.defective_images else None,
    )


def measure_all(dataset: StoredDataset) -> FanOut:
    children = [NewJob("measure", sample.to_json()) for sample in dataset.samples]
    return FanOut(children, stage="inspecting", progress=(0.0, 0.95))


def measured(attempt: Attempt[Service]) -> tuple[list[Job], list[Measurement], list[str]]:
    """After `measure_all`: the children that succeeded, their results, and the others' errors."""
    children = attempt.children()
    errors = [describe_error(child) for child in children if child.state is not State.DONE]
    done = [child for child in children if child.state is State.DONE]
    if not done:
        raise ImageError(f"no image could be inspected: {errors[0]}")
    return done, [Measurement.from_json(child.result) for child in done], errors


def _measure(attempt: Attempt[Service]) -> Done:
    service, sample = attempt.service, LabelledImage.from_json(attempt.job.payload)
    version = service.loader.version(attempt.job.version_id)
    examined = examine(service, version, sample.file)
    truth = load_truth(service, sample, examined.image.shape) if sample.label else None
    turning = turning_score(service, version, sample.file, examined)
    return Done(measure(examined, sample.defect_type, truth).to_json() | {"turning_score": turning})


def _result(child: Job, measurement: Measurement) -> dict[str, Any]:
    location = measurement.location
    return {
        "image": child.payload["name"],
        "defect_type": measurement.defect_type,
        "score": measurement.score,
        "verdict": "reject" if measurement.rejected else "pass",
        "found_at_label": location.found if location and measurement.defect_type else None,
        "stray_regions": location and location.stray_regions,
    }


def _seen_in_training(service: Service, version: Version, dataset: StoredDataset) -> Iterator[str]:
    trained_on = service.database.query(seen_in_training, version.id)
    if seen := [sample.file.name for sample in dataset.samples if sample.file.key in trained_on]:
        yield (
            f"the recipe was trained on {len(seen)} of these images, such as {seen[0]}: "
            "the figures flatter it"
        )


def _store_sheet(
    attempt: Attempt[Service],
    version: Version,
    done: Sequence[Job],
    measurements: Sequence[Measurement],
) -> str:
    from ...models.evaluation.sheet import SheetEntry, draw_sheet, worst_misses
    from ...models.imaging.decoding import encode_image

    service = attempt.service

    def entry(index: int) -> "SheetEntry":
        attempt.progress(0.95, "drawing the worst misses")
        sample = LabelledImage.from_json(done[index].payload)
        examined = examine(service, version, sample.file)
        truth = load_truth(service, sample, examined.image.shape)
        return SheetEntry(sample.file.name, examined.image, examined, sample.defect_type, truth)

    picture = draw_sheet(map(entry, worst_misses(measurements)))
    return service.storage.put(encode_image(picture), "pictures")


EVALUATE = Kind(run=_evaluate, queue=Queue.LEAD, tolerates_failures=True)
MEASURE = Kind(run=_measure, queue=Queue.BATCH, time_limit_s=600)
