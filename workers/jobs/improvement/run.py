"""Improve from reviews: build a candidate, find its limit on stored images, and keep or refuse it.

If the taught candidate disagrees with a review, the parent with another limit is tried as well.
A refused candidate never becomes a version.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection

from ....models.detection.records import Verdict
from ....models.errors import UsageError
from ....models.store.examples import labelled_defects
from ....models.store.jobs.records import Job, NewJob
from ....models.store.recipes import Version, active_version
from ...activation import CHECKED_DEFECTS
from ...loading import detector_key
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service
from .candidate import CandidateVersion, build
from .findings import findings
from .limit_search import Demands, best_factor, lowest_factor, moved_note
from .replay import DEFAULT_LATEST, choose_parts, labelled_part, replay_jobs, replayed
from .review_examples import FAR_OVER, LONE, as_training_image, find_examples, uncorroborated

_BUILT = 0.6
"""The job's progress once the first candidate stands."""


def submit_improvement(
    service: Service,
    version: Version,
    *,
    learn: Collection[int] | None = None,
    keep: bool = False,
    allow_escapes: Collection[int] = (),
    latest: int = DEFAULT_LATEST,
) -> int:
    """Queue the building of a candidate from `version`. It is never activated by itself.

    Args:
        learn: inspections, reviewed as good, to train on; by default the false alarms that
            another one bears out.
        keep: learn even those that stand out from all the others, as a defect would.
        allow_escapes: the confirmed defects that the candidate may come to pass.
        latest: how many recent parts to replay beside the reviewed ones.

    The job's result is that of `findings`, with `version` (null if refused), `parent`, `live`,
    `learned`, `left_out`, `retracted`, `limit_scale`, `teaching` and `notes`.
    """
    detector_key(version)
    with service.database.read() as connection:
        examples, live = find_examples(service, connection, version), _live(connection, version)
        parts = choose_parts(service, connection, live, examples.reviewed, latest)
        labelled = labelled_defects(connection, version.recipe_id, limit=CHECKED_DEFECTS)
    picked, boxes = examples.picked(learn), examples.typed_boxes()
    if not (picked or examples.defects or examples.retracted or examples.reviewed_crops):
        raise UsageError(
            "the reviews hold nothing to learn yet: confirm a defect, mark a false alarm or box a "
            "missed defect"
        )
    if picked and not examples.trained_on:
        raise UsageError(f"version {version.number} came without its training images: train it")
    # Naming a faint one is a second look at it. A plain one needs `keep` besides.
    lone = [] if keep else uncorroborated(picked, 0.0 if learn is None else FAR_OVER)
    picked = [result for result in picked if result.id not in lone]
    # A pass is an ordinary good image, and is left out like any other if it stands out.
    passes = [result for result in picked if result.verdict is Verdict.PASS and not keep]
    images = [file for file in examples.trained_on if file not in examples.retracted]
    taught = examples.to_teach([result for result in picked if result not in passes])
    payload = {
        "images": [file.to_json() for file in (*images, *map(as_training_image, passes))],
        "examples": [each.to_json() for each in taught],
        "train": bool(images and (passes or examples.retracted or taught != examples.taught)),
        "learn": [result.id for result in picked],
        "passes": [result.id for result in passes],
        "lone": lone,
        "retracted": [file.name for file in examples.retracted],
        "boxes": boxes,
        "reviewed_crops": examples.reviewed_crops,
        "live_id": live.id,
        "parts": [*parts, *map(labelled_part, labelled)],
        "keep": keep,
        "allow_escapes": sorted(allow_escapes),
        "latest": latest,
    }
    keys = {each["key"] for each in (*payload["images"], *payload["parts"])}
    keys.update(key for each in taught for key in each.keys)
    return service.submit(NewJob("improve", payload, version.recipe, version.id, keys))


def _live(connection: Connection, parent: Version) -> Version:
    """The version to beat: the active one, if it inspects the same images."""
    active = active_version(connection, parent.recipe)
    if active is None or active.contents.detector_key is None:
        return parent
    sizes = {(each.contents.width, each.contents.height) for each in (active, parent)}
    return active if len(sizes) == 1 else parent


def _improve(attempt: Attempt[Service]) -> Done | FanOut:
    job, payload = attempt.job, attempt.job.payload
    parent = attempt.service.loader.version(job.version_id)
    if job.round == 0:
        return _try(attempt, parent, [])
    candidate, children = CandidateVersion.from_json(job.memo["candidate"]), attempt.children()
    tried, picked = job.memo["tried"], payload["learn"]
    demands = Demands.of(replayed(children), picked=picked, allowed=payload["allow_escapes"])
    factor = 1.0 if job.memo["moved"] else best_factor(demands, lowest_factor(candidate.contents))
    if factor != 1:
        moved = candidate.with_limit(factor)
        moved = replace(moved, notes=[*moved.notes, moved_note(moved.contents, factor)])
        return _replay(attempt, moved, tried, moved=True)
    found = findings(children, payload, attempt.service.loader.version(payload["live_id"]).number)
    tried = [*tried, {"candidate": asdict(candidate), "found": found, "errors": demands.errors(1)}]
    # The parent's detector is no way out if it holds what a review has taken back.
    if candidate.trained and (found["refusal"] or demands.errors(1)) and not payload["retracted"]:
        return _try(attempt, parent, tried)
    return _conclude(attempt, parent, tried)


def _try(attempt: Attempt[Service], parent: Version, tried: list[dict[str, Any]]) -> FanOut:
    payload, start = attempt.job.payload, attempt.job.progress if tried else 0.0

    def progress(share: float, stage: str) -> None:
        attempt.progress(max(start, _BUILT * share), stage)

    train = payload["train"] and not tried
    return _replay(attempt, build(attempt.service, parent, payload, progress, train=train), tried)


def _replay(
    attempt: Attempt[Service],
    candidate: CandidateVersion,
    tried: list[dict[str, Any]],
    *,
    moved: bool = False,
) -> FanOut:
    job = attempt.job
    parts = _with_verdicts(attempt.children()) if job.round else job.payload["parts"]
    return FanOut(
        replay_jobs(parts, candidate.contents, job.payload["live_id"]),
        {"candidate": asdict(candidate), "tried": tried, "moved": moved},
        "replaying at another limit" if moved else "replaying stored images",
        (1 - (1 - _BUILT) / 2**job.round, 1 - (1 - _BUILT) / 2 ** (job.round + 1)),
    )


def _with_verdicts(children: Sequence[Job]) -> list[dict[str, Any]]:
    """The parts of the last round, so that the live version need not judge them again."""
    return [
        job.payload | {"before": job.result and [job.result["before"], job.result["score_before"]]}
        for job in children
    ]


def _conclude(attempt: Attempt[Service], parent: Version, tried: list[dict[str, Any]]) -> Done:
    payload, own = attempt.job.payload, asdict(parent.contents)
    usable = [e for e in tried if not e["found"]["refusal"] and e["candidate"]["contents"] != own]
    best = min(usable, key=lambda each: each["errors"], default=tried[0])
    candidate, found = CandidateVersion.from_json(best["candidate"]), best["found"]
    left_out = [*candidate.left_out, *({"id": id, "reason": LONE} for id in payload["lone"])]
    learned = sorted(set(payload["learn"]) - {each["id"] for each in left_out})
    notes = [*candidate.notes, *found["notes"]]
    if best is not tried[0]:
        why = tried[0]["found"]["refusal"] or "it disagreed with more reviews"
        notes.insert(0, f"The candidate that was trained on the reviews is left out, since {why}.")
    result = found | {
        "recipe": parent.recipe,
        "parent": parent.number,
        "version": None,
        "learned": learned if candidate.trained else [],
        "left_out": left_out,
        "retracted": payload["retracted"],
        "limit_scale": candidate.contents.limit_scale,
        "teaching": (candidate.contents.report or {}).get("teaching"),
        "notes": notes,
    }
    if not usable:
        nothing = f"it learned nothing that version {parent.number} lacks"
        return Done(result | {"refusal": found["refusal"] or nothing})

    def write(connection: Connection) -> dict[str, Any]:
        note = f"improved from reviews (good images added: {len(result['learned'])})"
        if found["escapes"]:
            note += f"; confirmed defects that it passes: {len(found['escapes'])}"
        version = candidate.add(connection, parent, payload, note)
        return result | {"version": version.number, **version.fitness_json()}

    return Done(write=write)


IMPROVE = Kind(run=_improve, queue=Queue.LEAD, tolerates_failures=True)
