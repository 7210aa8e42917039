"""The old and the new version side by side, from their verdicts on the labelled images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....models.detection.records import Fitness
from ....models.store.recipes import Contents
from ....models.tuning import evidence
from ....models.tuning.evidence import GoodParts, training_scores
from ....models.tuning.holdout import Standing, objections
from .plan import Plan
from .tasks import standing

Judged = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Side:
    contents: Contents
    held_back: Standing
    good: GoodParts

    @classmethod
    def of(cls, plan: Plan, contents: Contents, judged: Judged) -> "Side":
        """`judged` holds the held-back images, and the other good ones that set the limit."""
        # Copies of one file are one part.
        good = {plan.samples[e["image"]].file.key: e["rejected"] for e in judged if e["good"]}
        scores = training_scores(contents.report)
        return cls(
            contents,
            standing([each for each in judged if each["image"] in plan.held_back]),
            GoodParts.of(list(good.values()), scores, contents.limit_scale),
        )


def reasons_against(plan: Plan, before: Side, after: Side) -> list[str]:
    """Why the new version is not to become active by itself; none if it may."""
    found = []
    if worse := objections(before.held_back, after.held_back, plan.options):
        found.append(f"on the held-back images {' and '.join(worse)}")
    old, new = before.contents, after.contents
    retrained = new.detector_key != old.detector_key
    # A limit that only moves towards the calibrated one rests on the training's own evidence.
    if retrained or new.limit_scale < min(old.limit_scale, 1):
        found += evidence.false_reject_doubts(before.good, after.good, plan.options)
    if new.limit_scale > max(old.limit_scale, 1):
        found += evidence.escape_doubts(plan.limiting_defects, plan.options)
    if retrained and plan.outside and not after.held_back.verdicts.defective:
        found.append("no held-back defect lies in the inspected area, so escapes were not checked")
    if retrained and (new.report or {}).get("fitness") == Fitness.UNFIT:
        found.append("its self-test found it unfit for use")
    return found


def corrected_report(side: Side) -> dict[str, Any] | None:
    """Its training report, with the labelled images' false-reject rate if they disprove its own."""
    report, seen = side.contents.report, side.good.labelled
    if not report or side.contents.limit_scale != 1:
        return report
    if (seen.low or 0) <= report["false_reject_range"][1]:
        return report
    warning = (
        f"it rejects {seen.count} of {seen.total} labelled good images, more than its training "
        "images let one expect; the false-reject rate is that of the labelled images"
    )
    warnings = [*report["warnings"], warning]
    return report | {"false_reject_range": [seen.low, seen.high], "warnings": warnings}
