"""Synthesis: a child for each pair of types fits its model, or reuses it, and draws samples."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ....models.defects.options import SynthesisOptions, check_count
from ....models.defects.records import Sample, TooFewSamplesError
from ....models.errors import UsageError
from ....models.store.jobs.records import NewJob
from ....models.store.learning import samples
from ....models.store.learning.defect_types import get_type_set
from ....models.store.learning.samples import Fit, Pair
from ....models.store.recipes import Version
from ...examination import load_classifier
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service

if TYPE_CHECKING:
    from ....models.defects.classifier import TypeClassifier
    from ....models.defects.pair import PairModel

MAX_SAMPLES = 20_000
"""Of all pairs in one job."""
_STEP_SAMPLES = 10
"""A pair gives up its worker after this many, since an inspection may be waiting for it."""
_REMEMBERED_SAMPLES = 1000


def submit_synthesis(
    service: Service,
    version: Version,
    pair: tuple[str, str] | None = None,
    *,
    count: int = 8,
    options: SynthesisOptions | None = None,
    evaluate: bool = False,
) -> int:
    """Queue `count` new samples for one pair, or for each. `evaluate` adds the paper's test."""
    check_count(count)
    with service.database.read() as connection:
        type_set = get_type_set(connection, version)
        if pair is None:
            pairs = samples.list_pairs(connection, type_set)
        else:
            pairs = [samples.get_pair(connection, type_set, *pair)]
    possible = [each.types for each in pairs if each.refusal is None]
    if not possible:
        raise TooFewSamplesError(pairs[0].refusal)
    if count * len(possible) > MAX_SAMPLES:
        raise UsageError(
            f"{count} samples for each of {len(possible)} pairs is past the limit of "
            f"{MAX_SAMPLES} in one job"
        )
    order = {
        "count": count,
        "options": asdict(options or SynthesisOptions()),
        "evaluate": evaluate,
    }
    payload = {"pairs": [each.types for each in pairs], "possible": possible, "order": order}
    return service.submit(NewJob("synthesize", payload, version.recipe, version.id))


def _synthesize(attempt: Attempt[Service]) -> Done | FanOut:
    service, job = attempt.service, attempt.job
    order = job.payload["order"]
    if job.round == 0:
        children = [
            NewJob("synthesize-pair", {"name": " / ".join(pair), "pair": pair, **order})
            for pair in job.payload["possible"]
        ]
        return FanOut(children, stage="drawing samples")
    version, made = service.loader.version(job.version_id), attempt.children()
    with service.database.read() as connection:
        every = samples.list_pairs(connection, get_type_set(connection, version))
    asked = {tuple(pair) for pair in job.payload["pairs"]}
    result = {
        "recipe": version.recipe,
        "version": version.number,
        "pairs": [pair.to_json() for pair in every if pair.types in asked],
        "requested": order["count"] * len(made),
        "on_boundary": sum(child.result["on_boundary"] for child in made),
        "evaluation": None,
    }
    if order["evaluate"]:
        from ....models.defects.evaluation import PairEvaluation, summarise_pairs

        evaluations = [PairEvaluation(**child.result["evaluation"]) for child in made]
        result["evaluation"] = asdict(summarise_pairs(evaluations))
    return Done(result)


def _synthesize_pair(attempt: Attempt[Service]) -> Done | FanOut:
    """One step: a few samples. The first also makes what the pair lacks."""
    from ....models.defects.pair import PairModel
    from ....models.defects.synthesis import strip_frames, synthesize

    service, job = attempt.service, attempt.job
    with service.database.read() as connection:
        type_set = get_type_set(connection, service.loader.version(job.version_id))
        pair = samples.get_pair(connection, type_set, *job.payload["pair"])
        earlier = samples.list_samples(connection, pair=pair, limit=_REMEMBERED_SAMPLES)
    classifier = load_classifier(service, type_set.key)
    fit = _fit(service, classifier, pair, job.payload["options"])
    # Not through the loader, where many pairs would push out the detectors of a running line.
    model = PairModel.load(service.storage.local_path(fit.model_key))
    if job.payload["evaluate"] and fit.evaluation is None:
        fit = _evaluated(service, classifier, model, fit)
    strip = _stored(attempt, strip_frames(classifier, model)) if pair.id is None else []

    memo = job.memo or {"made": 0, "on_boundary": 0}
    count = min(job.payload["count"] - memo["made"], _STEP_SAMPLES)
    features = [each.features for each in earlier]
    made = _stored(
        attempt, synthesize(classifier, model, count=count, seed=pair.samples, earlier=features)
    )
    memo = {
        "made": memo["made"] + count,
        "on_boundary": memo["on_boundary"] + sum(sample.on_boundary for _, sample in made),
    }

    def write(connection: Connection) -> None:
        pair_id, job_id = (
            samples.record_fit(connection, type_set, pair, fit),
            job.parent_id or job.id,
        )
        samples.add_samples(connection, pair_id, strip, job_id=job_id, strip=True)
        samples.add_samples(connection, pair_id, made, job_id=job_id)

    if (share := memo["made"] / job.payload["count"]) < 1:
        return FanOut([], memo, progress=(share, share), write=write)
    return Done(memo | {"evaluation": fit.evaluation}, write)


def _fit(
    service: Service, classifier: "TypeClassifier", pair: Pair, options: dict[str, Any]
) -> Fit:
    from ....models.defects.pair import PairModel

    if pair.fit is not None and pair.fit.options == options:
        return pair.fit
    model = PairModel.fit(classifier, *pair.types, SynthesisOptions(**options))
    return Fit(options=options, model_key=service.storage.put_saved(model.save), note=model.note)


def _evaluated(service: Service, classifier: "TypeClassifier", model: "PairModel", fit: Fit) -> Fit:
    from ....models.defects.evaluation import evaluate_pair, redraw_held_out
    from ....models.defects.sheets import draw_held_out
    from ....models.imaging.decoding import encode_image

    redrawn = redraw_held_out(model)
    return replace(
        fit,
        evaluation=asdict(evaluate_pair(classifier, model, redrawn)),
        held_out_key=service.storage.put(encode_image(draw_held_out(model, redrawn)), "pictures"),
    )


def _stored(attempt: Attempt[Service], made: Iterable[Sample]) -> list[tuple[str, Sample]]:
    from ....models.defects.marking import encode_synthetic

    stored = []
    for sample in made:
        attempt.progress(attempt.job.progress)
        key = attempt.service.storage.put(encode_synthetic(sample.image), "pictures")
        stored.append((key, sample))
    return stored


SYNTHESIZE = Kind(run=_synthesize, queue=Queue.LEAD)
SYNTHESIZE_PAIR = Kind(run=_synthesize_pair, queue=Queue.BATCH)
