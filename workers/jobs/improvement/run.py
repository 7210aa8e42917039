"""Improve from reviews: build a candidate, replay stored images through it, and keep or refuse it.

A refused candidate never becomes a version.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection

from ....models.detection.records import Region, Verdict
from ....models.errors import ImageError, UsageError
from ....models.store.files.storage import StoredFile
from ....models.store.jobs.records import NewJob
from ....models.store.recipes import Contents, Version, add_version
from ...activation import listed
from ...loading import detector_key
from ...queue.attempt import Attempt
from ...queue.kinds import Done, FanOut, Kind, Queue
from ...service import Service
from ..region_of_interest import region_of
from ..training import store_detector, train_detector
from ..types.fitting import LearnedTypes, TypeSources, fit_types
from ..types.refit import keep_types
from ..types.sources import LabelledCrop, TypeSource, store_region_crop
from .replay import DEFAULT_LATEST, Replayed, choose_parts, replay_jobs, replayed, summarise_replay
from .review_examples import FAR_OVER, LONE, as_training_image, find_examples, uncorroborated

_TRAINED, _BUILT, _REPLAYED = 0.45, 0.55, 0.9
"""The job's progress after each of these stages."""
_MARGIN = 1.03
"""A tightened limit keeps this factor away from the scores on both of its sides."""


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
        allow_escapes: the confirmed defects that the candidate may pass.
        latest: how many recent parts to replay beside the reviewed ones.

    The job's result is `summarise_replay`'s, with `version` (null if refused), `refusal`,
    `learned`, `left_out`, `retracted`, `limit_scale` and `notes`.
    """
    detector_key(version)
    with service.database.read() as connection:
        examples = find_examples(service, connection, version)
        parts = choose_parts(service, connection, version, examples.reviewed, latest)
    picked, boxes = examples.picked(learn), examples.typed_boxes()
    missed = any(each.result.verdict is Verdict.PASS for each in examples.defects)
    if not (picked or boxes or missed or examples.retracted or examples.reviewed_crops):
        raise UsageError(
            "the reviews hold nothing to learn yet: mark a false alarm, set a type or box a "
            "missed defect"
        )
    if picked and not examples.trained_on:
        raise UsageError(f"version {version.number} came without its training images: train it")
    # Naming a faint one is a second look at it. A plain one needs `keep` besides.
    lone = [] if keep else uncorroborated(picked, 0.0 if learn is None else FAR_OVER)
    picked = [result for result in picked if result.id not in lone]
    images = [file for file in examples.trained_on if file not in examples.retracted]
    payload = {
        "images": [file.to_json() for file in (*images, *map(as_training_image, picked))],
        "learn": [result.id for result in picked],
        "lone": lone,
        "retracted": [file.name for file in examples.retracted],
        "boxes": boxes,
        "reviewed_crops": examples.reviewed_crops,
        "parts": parts,
        "keep": keep,
        "allow_escapes": sorted(allow_escapes),
        "latest": latest,
    }
    keys = {each["key"] for each in (*payload["images"], *parts)}
    return service.submit(NewJob("improve", payload, version.recipe, version.id, keys))


def _improve(attempt: Attempt[Service]) -> Done | FanOut:
    job = attempt.job
    parent = attempt.service.loader.version(job.version_id)
    if job.round == 0:
        memo = _build(attempt, parent)
        children = replay_jobs(job.payload["parts"], Contents(**memo["contents"]))
        return FanOut(children, memo, "replaying stored images", (_BUILT, _REPLAYED))
    candidate, children = Contents(**job.memo["contents"]), attempt.children()
    if job.round == 1 and (factor := tighter_limit(replayed(children), candidate)):
        candidate = replace(candidate, limit_scale=candidate.limit_scale * factor)
        note = f"The limit was lowered by {1 - factor:.0%}, to catch defects that were missed."
        memo = job.memo | {"contents": asdict(candidate), "notes": [*job.memo["notes"], note]}
        children = replay_jobs(job.payload["parts"], candidate)
        return FanOut(children, memo, "replaying at a lower limit", (_REPLAYED, 1.0))
    return _conclude(attempt, parent, candidate, summarise_replay(children))


def tighter_limit(parts: Sequence[Replayed], candidate: Contents) -> float | None:
    """The factor on the limit that catches the most missed defects and spares the good parts.

    A defect that the candidate has *newly* come to pass is no reason: that calls for a refusal.
    """
    report, options = candidate.report or {}, candidate.options or {}
    passing = [part for part in parts if part.after == Verdict.PASS and part.score_after < 1]
    presumed = [score / candidate.limit_scale for score in report["scores"]]
    presumed += [part.score_after for part in passing if part.defective is None]
    presumed.sort(reverse=True)
    spared = [presumed[math.floor(options["false_reject_rate"] * len(presumed))]]
    spared += [part.score_after for part in passing if part.defective is False]
    missed = [
        part.score_after / _MARGIN for part in passing if part.defective and part.before == "pass"
    ]
    return min((factor for factor in missed if factor > _MARGIN * max(spared)), default=None)


def _build(attempt: Attempt[Service], parent: Version) -> dict[str, Any]:
    payload = attempt.job.payload
    contents, images, left_out = parent.contents, None, {}
    if payload["learn"] or payload["retracted"]:
        trained, kept, left_out = _train(attempt, parent)
        if payload["retracted"] or len(left_out) < len(payload["learn"]):
            contents, images = trained, kept
    attempt.progress(_TRAINED, "learning the types")
    types, note = _learn_types(attempt, parent, contents)
    left_out |= dict.fromkeys(payload["lone"], LONE)
    return {
        "contents": asdict(replace(contents, types_key=types.key) if types else contents),
        "images": images,
        "types": types and {"report": types.report, "sources": types.sources.to_json()},
        "left_out": [{"id": id, "reason": reason} for id, reason in left_out.items()],
        "notes": [note] if note else [],
    }


def _train(
    attempt: Attempt[Service], parent: Version
) -> tuple[Contents, list[Any], dict[int, str]]:
    """The new contents and their images, and why each of the other picked parts was left out."""
    service, payload, contents = attempt.service, attempt.job.payload, parent.contents
    detector = train_detector(
        service,
        [StoredFile.from_json(image) for image in payload["images"]],
        (contents.options or {}) | {"keep": payload["keep"]},
        roi=region_of(contents),
        progress=lambda share, stage: attempt.progress(_TRAINED * share, stage),
        network=service.loader.detector(parent).network,
        parent=parent,
    )
    first, outliers = len(payload["images"]) - len(payload["learn"]), detector.report.outliers
    gone = {o.index: o.reason for o in outliers if o.index >= first and not payload["keep"]}
    # What was left out is no training image, or a later training might take it in unseen.
    images = [image for index, image in enumerate(payload["images"]) if index not in gone]
    others = tuple(each for each in outliers if each.index not in gone)
    learned = store_detector(service, detector, parent)
    learned["report"] |= {"images": len(images), "outliers": [asdict(each) for each in others]}
    trained = replace(contents, **learned)
    return trained, images, {payload["learn"][index - first]: why for index, why in gone.items()}


def _learn_types(
    attempt: Attempt[Service], parent: Version, contents: Contents
) -> tuple[LearnedTypes | None, str | None]:
    service = attempt.service

    def progress(share: float, stage: str) -> None:
        attempt.progress(_TRAINED + share * (_BUILT - _TRAINED), stage)

    crops = [_crop(service, box) for box in attempt.job.payload["boxes"]]
    if parent.contents.types_key is not None:
        detector = service.loader.detector(replace(parent, contents=contents))
        old = attempt.job.payload.get("reviewed_crops", ())
        kept = keep_types(service, parent, detector, extra=crops, without=old, progress=progress)
        return kept.refitted, kept.note
    if not crops:
        return None, None
    try:
        types = fit_types(
            service, parent.recipe, TypeSources(TypeSource(tuple(crops))), [], progress
        )
    except (ImageError, UsageError) as error:
        return None, f"No types were learned yet: {error}"
    return types, f"Types were learned from {len(crops)} reviewed regions."


def _crop(service: Service, box: dict[str, Any]) -> LabelledCrop:
    x, y, width, height = (box[name] for name in ("x", "y", "width", "height"))
    region = Region(x, y, width, height, width * height, 1.0)
    return store_region_crop(service, StoredFile.from_json(box), region, box["type"])


def _conclude(
    attempt: Attempt[Service], parent: Version, candidate: Contents, summary: dict[str, Any]
) -> Done:
    payload, memo = attempt.job.payload, attempt.job.memo
    left_out = {each["id"] for each in memo["left_out"]}
    result = summary | {
        "recipe": parent.recipe,
        "parent": parent.number,
        "version": None,
        "refusal": _refusal(summary, payload["allow_escapes"]),
        "learned": [id for id in payload["learn"] if id not in left_out],
        "left_out": memo["left_out"],
        "retracted": payload["retracted"],
        "limit_scale": candidate.limit_scale,
        "notes": memo["notes"],
    }
    if result["refusal"]:
        return Done(result)
    if asdict(candidate) == asdict(parent.contents):
        return Done(result | {"refusal": f"it learned nothing that version {parent.number} lacks"})

    def write(connection: Connection) -> dict[str, Any]:
        note = f"improved from reviews (good images added: {len(result['learned'])})"
        if summary["escapes"]:
            note += f"; confirmed defects that it passes: {len(summary['escapes'])}"
        images = memo["images"] and [StoredFile.from_json(image) for image in memo["images"]]
        version = add_version(
            connection, parent.recipe, candidate, note=note, images=images, parent=parent
        )
        if types := memo["types"]:
            sources = TypeSources.from_json(types["sources"])
            LearnedTypes(str(candidate.types_key), types["report"], sources).record(
                connection, version
            )
        return result | {"version": version.number}

    return Done(write=write)


def _refusal(summary: dict[str, Any], allowed: Collection[int]) -> str | None:
    if escapes := [part["id"] for part in summary["escapes"] if part["id"] not in allowed]:
        return f"it would pass confirmed defects: inspection {listed(escapes)}"
    if unchecked := [id for id in summary["unchecked"] if id not in allowed]:
        return f"confirmed defects could not be replayed: inspection {listed(unchecked)}"
    return None


IMPROVE = Kind(run=_improve, queue=Queue.LEAD, tolerates_failures=True)
