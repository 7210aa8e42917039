"""The children of a tuning run: score an image at some values of λ, or judge it by a detector."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from ....models.detection.detector import Detector
from ....models.detection.records import Verdict
from ....models.evaluation.measures import weighted_accuracy
from ....models.store.jobs import transitions
from ....models.store.jobs.records import NewJob
from ....models.store.learning.tuning_tables import add_tables, read_tables
from ....models.tuning.holdout import Standing
from ....models.tuning.learning import answers
from ....models.tuning.limit import Verdicts
from ....models.tuning.options import TuningOptions
from ....models.tuning.scoring import Table, score_image
from ...examination import examine, load_image, turning_score
from ...ingest.datasets import LabelledImage, load_truth
from ...loading import detector_key
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service
from .plan import Plan, has_pixel_truth

_LOOK_EVERY_S = 0.05
_LEAST_INSPECTED = 0.1
"""Of a label. Less than this is the slack of its outline, reaching into the inspected area."""


def score_job(plan: Plan, image: int, sparsities: Sequence[float], reach: int) -> NewJob:
    wanted = {"image": image, "sparsities": list(sparsities), "reach": reach}
    wanted["options"] = asdict(plan.options)
    return NewJob("score", plan.samples[image].to_json() | wanted)


def judge_jobs(plan: Plan, images: Sequence[int], key: str, limit_scale: float) -> list[NewJob]:
    """Each result holds a verdict, and an accuracy too for a held-back image with pixel truth."""
    measured = {image for image in plan.held_back if has_pixel_truth(plan.samples[image])}

    def job(image: int) -> NewJob:
        beta = plan.options.beta if image in measured else None
        wanted = {"image": image, "detector": key, "limit_scale": limit_scale, "beta": beta}
        return NewJob("judge", plan.samples[image].to_json() | wanted, files=[key])

    return list(map(job, images))


def standing(judged: Sequence[Mapping[str, Any]]) -> Standing:
    """Sum up the results of `judge_jobs`."""
    good = [each for each in judged if each["good"]]
    defective = [each for each in judged if not each["good"]]
    verdicts = Verdicts(
        escapes=sum(not each["rejected"] for each in defective),
        defective=len(defective),
        false_rejects=sum(each["rejected"] for each in good),
        good=len(good),
    )
    atoms = fmean([each["atoms"] for each in judged] or [0])
    # Good images alone would score an empty mask as perfect.
    if not any("accuracy" in each for each in defective):
        return Standing(None, verdicts, atoms)
    measured = [each for each in judged if "accuracy" in each]
    empty = fmean(each["empty_mask_accuracy"] for each in measured)
    return Standing(fmean(each["accuracy"] for each in measured), verdicts, atoms, empty)


def _score(attempt: Attempt[Service]) -> Done | FanOut:
    service, job = attempt.service, attempt.job
    run_id, number = int(job.parent_id or 0), job.payload["image"]
    wanted, reach = job.payload["sparsities"], job.payload["reach"]
    stored = service.database.query(read_tables, run_id, number)
    left = [sparsity for sparsity in wanted if not answers(stored, sparsity, number, reach)]
    sample = LabelledImage.from_json(job.payload)
    image = load_image(service, sample.file)
    scored = score_image(
        service.loader.model(detector_key(service.loader.version(job.version_id)), Detector.load),
        image,
        load_truth(service, sample, image.shape),
        left,
        TuningOptions(**job.payload["options"]),
        reach=reach,
        known=[tables[number] for tables in stored.values()],
    )
    found: dict[float, Table] = {}
    write = partial(add_tables, job_id=run_id, image=number, tables=found)
    look_s = time.monotonic() + _LOOK_EVERY_S
    for sparsity, table in scored:
        found[sparsity] = table
        attempt.progress(job.progress)
        if len(found) < len(left) and time.monotonic() >= look_s:
            if _inspection_waits(service):
                # Store what is done and queue up again, behind the inspection.
                return FanOut([], write=write)
            look_s = time.monotonic() + _LOOK_EVERY_S
    return Done(write=write)


def _inspection_waits(service: Service) -> bool:
    with service.database.read() as connection:
        queued = transitions.overdue(
            connection, service.owner, Queue.INSPECT, published_before_s=math.inf, limit=1
        )
    return bool(queued)


def _judge(attempt: Attempt[Service]) -> Done:
    service, payload = attempt.service, attempt.job.payload
    sample = LabelledImage.from_json(payload)
    version = service.loader.version(attempt.job.version_id)
    changed = {"detector_key": payload["detector"], "limit_scale": payload["limit_scale"]}
    version = replace(version, contents=replace(version.contents, **changed))
    detector, examined = service.loader.detector(version), examine(service, version, sample.file)
    image, inspection = examined.image, examined.inspection
    score = turning_score(service, version, sample.file, examined)
    code = detector.code(detector.view(image), detector.options.sparsity)
    result = {
        "image": payload["image"],
        "good": sample.defect_type is None,
        "rejected": inspection.verdict is not Verdict.PASS,
        # A frame that is rejected as a whole is rejected at any limit.
        "score": None if inspection.reason else float(score),
        "atoms": int(np.count_nonzero(code)),
    }
    truth = load_truth(service, sample, image.shape)
    # Of a frame that is rejected whole, it is not known where the part lies.
    if truth.any() and not inspection.reason:
        result["outside"] = bool(examined.explanation.inspected[truth].mean() < _LEAST_INSPECTED)
    if (beta := payload["beta"]) is not None:
        result["accuracy"] = weighted_accuracy(examined.mask, truth, beta=beta)
        result["empty_mask_accuracy"] = weighted_accuracy(np.zeros_like(truth), truth, beta=beta)
    return Done(result)


SCORE = Kind(run=_score, queue=Queue.BATCH)
JUDGE = Kind(run=_judge, queue=Queue.BATCH)
