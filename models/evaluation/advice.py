"""What to do next, given an evaluation's figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .limits import MIN_GOOD_IMAGES, LimitOutcome, compare_limits
from .measures import Measurement, Summary

_MAX_MISPLACED_SHARE = 0.2
_MAX_FALSE_REJECT_SHARE = 0.05


@dataclass(frozen=True)
class Advice:
    limits: tuple[LimitOutcome, ...]
    next_steps: tuple[str, ...]
    """Whole sentences, the most pressing first."""


def advise(
    measurements: Sequence[Measurement], summary: Summary, limit_scale: float = 1.0
) -> Advice:
    """`limit_scale` is the limit that the images were judged by."""
    limits = compare_limits(measurements, limit_scale)
    rejected = summary.found_at_label.count + summary.rejected_elsewhere
    if summary.rejected_elsewhere > _MAX_MISPLACED_SHARE * rejected:
        # Scores that come from the tray say nothing about a limit for the defects.
        limits = [replace(each, suggested=False) for each in limits]
        steps = [
            f"Do not trust the count of escapes: {summary.rejected_elsewhere} of the {rejected} "
            "rejects of outlined defects were for something else in the picture, or for the frame "
            "as a whole. See on the sheet of worst misses what the recipe reacts to. If it is the "
            "tray or the background, train again with a region of interest. If it is the light or "
            "the part's position, train with good photos from the same conditions. If it is the "
            "defect itself, correct the labels."
        ]
    else:
        steps = _about_errors(summary, next((each for each in limits if each.suggested), None))
    return Advice(tuple(limits), (*steps, *_about_the_set(summary)))


def _about_errors(summary: Summary, suggested: LimitOutcome | None) -> list[str]:
    escapes, false_rejects = summary.escapes.count, summary.false_rejects.count
    steps = []
    if suggested is not None:
        steps.append(
            f"Move the limit to {suggested.limit_scale:g}. On these images, escapes would go from "
            f"{escapes} to {suggested.escapes}, and false rejects from {false_rejects} to "
            f"{suggested.false_rejects}. Then evaluate on other images, as it was chosen on these."
        )
        escapes, false_rejects = suggested.escapes, suggested.false_rejects
    if escapes and summary.good_images >= MIN_GOOD_IMAGES:
        steps.append(
            "Some defects score no higher than good parts, so a limit that catches them rejects "
            "more good parts. Look at them on the sheet of worst misses. If you can hardly see "
            "them, improve the light or move the camera closer. Otherwise train with more good "
            "photos, or with a region of interest around where they occur."
        )
    elif escapes:
        steps.append(
            "Some defects pass; the sheet of worst misses shows them. A lower limit catches more."
        )
    if false_rejects > _MAX_FALSE_REJECT_SHARE * summary.good_images:
        steps.append(
            "Check the false rejects on the sheet of worst misses. If those parts are really good, "
            "add photos of parts like them and train again."
        )
    if steps or not (summary.good_images and summary.defective_images):
        return steps
    return [
        "Keep the limit: no defect passed. With this many images, up to "
        f"{summary.escapes.high:.0%} of defects could still escape; more images narrow that."
    ]


def _about_the_set(summary: Summary) -> list[str]:
    steps = []
    if summary.good_images < MIN_GOOD_IMAGES:
        steps.append(
            f"Add good parts to the set. It has {summary.good_images}, and at least "
            f"{MIN_GOOD_IMAGES} are needed to suggest a limit."
        )
    if not summary.defective_images:
        steps.append("Add defective parts to the set. Without them, it says nothing about escapes.")
    elif not summary.masked_images:
        steps.append(
            "Outline the defects with masks or boxes. Without them, a part that is rejected for "
            "the wrong reason counts as caught."
        )
    return steps
