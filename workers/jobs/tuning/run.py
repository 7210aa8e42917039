"""Tuning: search across the workers, recalibrate, set the limit, and judge the new version.

Each step reads the job's memo and the stored tables, and does as much as it can without a worker,
so a run resumes from SQL alone.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean
from typing import Any

from ....models.detection.options import Options
from ....models.errors import UsageError
from ....models.store import recipes
from ....models.store.examples import seen_in_training
from ....models.store.jobs import presence
from ....models.store.jobs.records import NewJob, get_job
from ....models.store.learning.tuning import add_rounds, add_run, latest_run
from ....models.store.learning.tuning_tables import copy_tables, read_tables
from ....models.tuning.evidence import training_scores
from ....models.tuning.learning import answers, faster_rival, run_ahead, worth_keeping
from ....models.tuning.limit import HIGHEST_SCALE, LOWEST_SCALE, choose_limit, trade_off
from ....models.tuning.options import TuningOptions
from ....models.tuning.search import Search, start_searches
from ....models.tuning.shares import share_out
from ... import activation
from ...ingest.datasets import StoredDataset
from ...loading import detector_key
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service
from ..region_of_interest import region_of
from ..training import store_detector, train_detector
from .outcome import conclude
from .plan import Plan, make_plan, recipe_options
from .tasks import judge_jobs, score_job

_SEARCHED, _RECALIBRATED, _LIMITED = 0.8, 0.9, 0.96
"""The job's progress after each of these stages."""


def submit_tuning(
    service: Service,
    recipe: str,
    dataset: StoredDataset,
    options: TuningOptions | None = None,
    *,
    version: int | None = None,
) -> int:
    """Queue a run on one version, by default the active one, and return its job's id.

    Asking again for a run that this broker is still working on returns that run. One that follows
    an interrupted or ended run on the same version and images starts with its evaluations.
    """
    with service.database.read() as connection:
        tuned = recipes.get_version(connection, recipe, version)
        trained_on = seen_in_training(connection, tuned.id)
    plan = make_plan(tuned, dataset, options or TuningOptions(), trained_on)
    if not trained_on and (plan.options.search or _reshapes(tuned, plan.options)):
        raise UsageError(
            f"version {tuned.number} of {recipe!r} came without its training images, which "
            "recalibrating needs: train it here first, or set the limit only"
        )
    fingerprint = plan.fingerprint(tuned)
    with service.submitting() as transaction:
        connection = transaction.connection
        earlier_id = latest_run(connection, fingerprint)
        if earlier_id is not None:
            earlier = get_job(connection, earlier_id)
            same = earlier.version_id == tuned.id and Plan.from_json(earlier.payload) == plan
            if same and not earlier.finished and earlier.owner == service.owner:
                return earlier_id
        job = NewJob("tune", plan.to_json(), tuned.recipe, tuned.id, dataset.keys)
        [job_id] = transaction.add([job])
        names = [sample.file.name for sample in plan.samples]
        add_run(connection, job_id, fingerprint, names, set(plan.held_back))
        if earlier_id is not None:
            copy_tables(connection, source_id=earlier_id, target_id=job_id)
    return job_id


def move_limit(
    service: Service,
    recipe: str,
    scale: float,
    *,
    version: int | None = None,
    activate: bool = True,
    allow_escapes: bool = False,
    expected: int | None = None,
) -> recipes.Version:
    """A new version whose limit is `scale` times the calibrated one. Nothing is trained.

    If the limit is there already, that version serves. An unfit one is not activated.
    """
    if not LOWEST_SCALE <= scale <= HIGHEST_SCALE:
        raise UsageError(
            f"the limit's scale must be from {LOWEST_SCALE:g} to {HIGHEST_SCALE:g}, not {scale!r}"
        )
    parent = service.database.query(recipes.get_version, recipe, version)
    detector_key(parent)  # refuses a recipe that has no limit to move
    contents = replace(parent.contents, limit_scale=float(scale))
    return activation.add_changed(
        service,
        parent,
        contents,
        subject="this limit",
        note=f"limit moved to {scale:.4g} times the calibrated one",
        use=activate,
        allow_escapes=allow_escapes,
        expected=expected,
    )


def _reshapes(version: recipes.Version, options: TuningOptions) -> bool:
    recipe = recipe_options(version)
    return options.applied(recipe) != recipe


def _search(attempt: Attempt[Service], plan: Plan, memo: dict[str, Any]) -> FanOut:
    """Fan out the evaluations that the searches lack; once they lack none, recalibrate."""
    service, job, options = attempt.service, attempt.job, plan.options
    version = service.loader.version(job.version_id)
    recipe, judges = recipe_options(version), []
    if job.round == 0:
        # This gives the standing to beat, and a bad file stops the run at its start.
        images = range(len(plan.samples))
        judges = judge_jobs(plan, images, detector_key(version), version.contents.limit_scale)
        searches = start_searches(recipe, options) if options.search else ()
    else:
        searches = [Search.from_json(each) for each in memo["searches"]]
    if job.round == 1:
        judged = {c.result["image"]: c.result for c in attempt.children() if c.kind == "judge"}
        memo["outside"] = [image for image, each in judged.items() if each.get("outside")]
        plan = plan.without(memo["outside"])
        _require_inspected_defects(plan)
        memo["before"] = [judged[image] for image in plan.compared if image in judged]

    with service.database.read() as connection:
        tables = read_tables(connection, job.id)
        workers = [each for each in presence.live_workers(connection) if each.owner == job.owner]
    step = run_ahead(
        searches, plan.searched, tables, beta=options.beta, rounds_done=memo.get("rounds", 0)
    )
    memo["searches"] = [search.to_json() for search in step.searches]
    memo["rounds"] = memo.get("rounds", 0) + len(step.rounds)
    write = partial(
        add_rounds,
        job_id=job.id,
        rounds=step.rounds,
        images=plan.searched,
        accuracies=step.accuracies,
    )
    best, wanted, reach, rival = step.best, step.wanted, step.reach, None
    if best is not None and not wanted and (rival := faster_rival(best, recipe.sparsity, options)):
        reach = rival.cut
        unscored = (i for i in plan.searched if not answers(tables, rival.sparsity, i, reach))
        wanted = {image: [rival.sparsity] for image in unscored}
    if wanted or judges:
        slots = sum(each.slots for each in workers if Queue.BATCH in each.queues)
        scores = [score_job(plan, *task, reach) for task in share_out(wanted, slots or 1)]
        stage = "scoring the images"
        if best is not None:
            stage = f"best so far {best.accuracy:.4f} at {best.candidate}"
        # How many fan-outs a search takes is not known beforehand; three to six are usual.
        begins, ends = (_SEARCHED * (1 - 0.7**done) for done in (job.round, job.round + 1))
        return FanOut([*scores, *judges], memo, stage, (begins, ends), write)

    learned = None
    if best is not None:
        learned = worth_keeping(best, rival, tables, options.beta)
        answer = tables[best.candidate.sparsity].values()
        evaluated = [(image, t.code_digest) for by in tables.values() for image, t in by.items()]
        memo["search"] = {
            "sparsity": best.candidate.sparsity,
            "accuracy": best.accuracy,
            "empty_mask_accuracy": fmean(table.accuracy_at(0, options.beta) for table in answer),
            "rounds": memo["rounds"],
            "evaluations": len(evaluated),
            "tables": len(set(evaluated)),
        }
    tuned = options.applied(recipe, learned)
    memo["learned"] = {} if tuned == recipe else _recalibrate(attempt, version, tuned)
    memo["step"] = "limit"
    key = memo["learned"].get("detector_key") or detector_key(version)
    judges = judge_jobs(plan, plan.limiting, key, 1.0)
    return FanOut(judges, memo, "weighing the limit", (_RECALIBRATED, _LIMITED), write)


def _require_inspected_defects(plan: Plan) -> None:
    if plan.outside and not plan.limiting_defects:
        name = plan.samples[plan.outside[0]].file.name
        raise UsageError(
            f"every defect to tune on lies outside the inspected area, as in {name}: "
            "widen the region of interest, or add images with defects inside it"
        )


def _recalibrate(
    attempt: Attempt[Service], version: recipes.Version, tuned: Options
) -> dict[str, Any]:
    """Train again on the version's own images: a new λ moves the spread and the limit."""
    service, roi = attempt.service, region_of(version.contents)
    images = service.database.query(recipes.training_images, version.id)

    def progress(fraction: float, _: str) -> None:
        attempt.progress(_SEARCHED + fraction * (_RECALIBRATED - _SEARCHED), "recalibrating")

    progress(0.0, "")
    # `deep` keeps the network that its file holds, so that a plant need not be online.
    network = service.loader.detector(version).network
    detector = train_detector(
        service, images, asdict(tuned), roi=roi, network=network, progress=progress, parent=version
    )
    return store_detector(service, detector, version)


def _limit(attempt: Attempt[Service], plan: Plan, memo: dict[str, Any]) -> FanOut:
    """Choose the limit, and only then show the held-back images to the new version."""
    version = attempt.service.loader.version(attempt.job.version_id)
    scores: dict[bool, list[float]] = {True: [], False: []}
    for child in attempt.children():
        score = child.result["score"]
        scores[child.result["good"]].append(math.inf if score is None else score)
    trained = training_scores(memo["learned"].get("report", version.contents.report))
    curve = trade_off(good=[*scores[True], *trained], defective=scores[False])
    scale = version.contents.limit_scale
    if plan.options.sets_limit:
        options = plan.options
        if options.cost_ratio is not None and options.defect_rate is None:
            # The training images say how often good parts fail, not how many parts are good.
            share = len(scores[False]) / len(plan.limiting)
            options = replace(options, defect_rate=min(share, 0.99))
        scale = choose_limit(curve, options).limit_scale
    memo |= {"step": "end", "limit_scale": scale, "trade_off": [each.to_json() for each in curve]}
    key = memo["learned"].get("detector_key") or detector_key(version)
    judges = judge_jobs(plan, plan.compared, key, scale)
    return FanOut(judges, memo, "judging the held-back images", (_LIMITED, 0.99))


_STEPS: dict[str, Callable[[Attempt[Service], Plan, dict[str, Any]], Done | FanOut]] = {
    "search": _search,
    "limit": _limit,
    "end": conclude,
}


def _tune(attempt: Attempt[Service]) -> Done | FanOut:
    memo: dict[str, Any] = dict(attempt.job.memo or {"step": "search"})
    plan = Plan.from_json(attempt.job.payload).without(memo.get("outside", ()))
    return _STEPS[memo["step"]](attempt, plan, memo)


TUNE = Kind(run=_tune, queue=Queue.LEAD)
