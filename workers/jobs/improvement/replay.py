"""Replay stored images through two versions, to see which verdicts would change."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from sqlalchemy import Connection

from ....models.detection.records import Verdict
from ....models.errors import UsageError
from ....models.store.files.storage import StoredFile
from ....models.store.inspections.results import MAX_PAGE, Filter, Result, find_results
from ....models.store.inspections.reviews import Reviewed, recipe_reviews
from ....models.store.jobs.records import Job, NewJob, State, list_jobs
from ....models.store.recipes import Contents, Version
from ...examination import examine, fits, turning_score
from ...loading import detector_key
from ...queue.attempt import Attempt
from ...queue.fan_in import describe_error
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service

DEFAULT_LATEST = 200
MAX_LATEST = MAX_PAGE
_JUDGING = ("detector_key", "types_key", "limit_scale", "pass_false_alarms", "specification")


@dataclass(frozen=True, kw_only=True)
class Replayed:
    """One stored image under the version in use and under the other."""

    id: int | None
    """Its inspection; None for an image of a labelled set."""
    name: str
    defective: bool | None
    """What its review says; None without one."""
    before: Verdict
    score_before: float
    after: Verdict
    score_after: float
    whole_frame: bool = False
    """The other version rejects it for its light, its pose or the like, whatever the limit."""

    @property
    def highest_limit(self) -> float:
        """Up to this multiple of its limit, the other version rejects the part."""
        if self.whole_frame:
            return math.inf
        is_excused = self.after == Verdict.PASS and self.score_after >= 1
        return 0.0 if is_excused else self.score_after


def choose_parts(
    service: Service,
    connection: Connection,
    version: Version,
    reviewed: Sequence[Reviewed],
    latest: int,
) -> list[dict[str, Any]]:
    """Every reviewed part, and up to `latest` recent ones, half of them rejects; each image once.

    An image that any review calls defective counts as such.
    """
    if not 0 <= latest <= MAX_LATEST:
        raise UsageError(f"from 0 to {MAX_LATEST} recent parts can be replayed, not {latest}")
    judged = [each for each in reviewed if each.review.defective is not None]
    judged.sort(key=lambda each: not each.review.defective)
    found: list[tuple[Result, bool | None]] = [(e.result, e.review.defective) for e in judged]
    for verdict, count in ((Verdict.REJECT, latest // 2), (Verdict.PASS, latest - latest // 2)):
        if count:
            wanted = Filter(recipe=version.recipe, verdict=verdict)
            found += [(r, None) for r in find_results(connection, wanted, limit=count).results]
    parts: dict[str | None, dict[str, Any]] = {}
    for result, defective in found:
        if fits(service, result, version):
            stored = [result.verdict, result.score] if result.version_id == version.id else None
            part = {"id": result.id, "name": result.image, "key": result.image_key}
            parts.setdefault(result.image_key, part | {"defective": defective, "before": stored})
    return list(parts.values())


def labelled_part(defect: StoredFile) -> dict[str, Any]:
    """As those of `choose_parts`."""
    return defect.to_json() | {"id": None, "defective": True, "before": None}


def replay_jobs(
    parts: Iterable[dict[str, Any]], other: Contents, version_id: int | None = None
) -> list[NewJob]:
    """Children that compare `other` with a version, by default their parent job's."""
    judging = {name: getattr(other, name) for name in _JUDGING}
    return [NewJob("replay", part | {"other": judging}, None, version_id) for part in parts]


def replayed(children: Sequence[Job]) -> list[Replayed]:
    return [
        Replayed(**{name: job.payload[name] for name in ("id", "name", "defective")}, **job.result)
        for job in children
        if job.state is State.DONE
    ]


def summarise_replay(children: Sequence[Job]) -> dict[str, Any]:
    """`escapes` are the confirmed defects that the other version passes; `unchecked`, any that
    could not be replayed. A `score_ratio` under 1 means that it is less sensitive."""
    parts = replayed(children)
    failed = [job for job in children if job.state is not State.DONE]

    # Parts that were learned score about zero, and say nothing of the limit.
    ratios = [
        p.score_after / p.score_before for p in parts if p.defective is not False and p.score_before
    ]

    def counts(side: str) -> dict[str, int]:
        passes = [part for part in parts if getattr(part, side) == Verdict.PASS]
        rejects = [part for part in parts if getattr(part, side) != Verdict.PASS]
        return {
            "rejected": len(rejects),
            "escapes": sum(part.defective is True for part in passes),
            "false_rejects": sum(part.defective is False for part in rejects),
        }

    return {
        "replayed": len(parts),
        "defective": sum(part.defective is True for part in parts),
        "good": sum(part.defective is False for part in parts),
        "before": counts("before"),
        "after": counts("after"),
        "score_ratio": median(ratios) if ratios else None,
        "changes": [vars(part) for part in parts if part.before != part.after],
        "escapes": [vars(part) for part in parts if part.defective and part.after == Verdict.PASS],
        "unchecked": [job.payload["id"] for job in failed if job.payload["defective"]],
        "errors": [describe_error(job) for job in failed],
    }


def candidate_scores(connection: Connection, versions: Sequence[Version]) -> dict[int, float]:
    """By inspection, the scores that reviewed parts got when one of these versions of a recipe was
    a candidate. They are for the calibrated limit."""
    wanted = {(each.recipe, each.number) for each in versions}
    for job in list_jobs(connection, kinds=["improve"], states=[State.DONE]):
        if (job.recipe, job.result["version"]) in wanted:
            scale = job.result["limit_scale"]
            return {id: score * scale for id, score in job.result.get("scores", ())}
    return {}


def submit_comparison(
    service: Service,
    version: Version,
    other: Version,
    *,
    latest: int = DEFAULT_LATEST,
    draft: Contents | None = None,
) -> int:
    """Queue a replay that stores nothing. Its result is `summarise_replay`'s, with the numbers.

    A `draft` stands in for the other version's contents.
    """
    detector_key(version)
    detector_key(other)
    with service.database.read() as connection:
        reviewed = recipe_reviews(connection, version.recipe_id)
        parts = choose_parts(service, connection, version, reviewed, latest)
    if not parts:
        raise UsageError(f"recipe {version.recipe!r} has no stored images to replay")
    payload, keys = {"parts": parts, "other_id": other.id}, [part["key"] for part in parts]
    if draft is not None:
        payload["draft"] = {name: getattr(draft, name) for name in _JUDGING}
    return service.submit(NewJob("compare", payload, version.recipe, version.id, keys))


def _compare(attempt: Attempt[Service]) -> Done | FanOut:
    job, loader = attempt.job, attempt.service.loader
    other = loader.version(job.payload["other_id"])
    if job.round == 0:
        contents = replace(other.contents, **job.payload.get("draft", {}))
        parts = [part | {"shown": True} for part in job.payload["parts"]]
        return FanOut(replay_jobs(parts, contents), stage="replaying")
    numbers = {"parent": loader.version(job.version_id).number, "version": other.number}
    return Done({"recipe": job.recipe, **numbers, **summarise_replay(attempt.children())})


def _replay(attempt: Attempt[Service]) -> Done:
    service, part = attempt.service, attempt.job.payload
    version = service.loader.version(attempt.job.version_id)

    file = StoredFile.from_json(part)
    if not (before := part["before"]):
        own = examine(service, version, file).inspection
        before = own.verdict, float(own.score)
    judging = replace(version, contents=Contents(**part["other"]))
    other = (examined := examine(service, judging, file)).inspection
    # An improvement chooses its limit by these scores; a comparison only shows them.
    score = other.score if part.get("shown") else turning_score(service, judging, file, examined)
    after = {"after": other.verdict, "score_after": float(score)}
    whole_frame = other.reason is not None
    return Done(
        {"before": before[0], "score_before": before[1], **after, "whole_frame": whole_frame}
    )


COMPARE = Kind(run=_compare, queue=Queue.LEAD, tolerates_failures=True)
REPLAY = Kind(run=_replay, queue=Queue.BATCH, time_limit_s=600)
