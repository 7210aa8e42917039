"""Whether there are enough images to trust a tuned version on the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..evaluation.measures import Rate, rate_of
from .limit import allowed_escapes
from .options import TuningOptions

MOST_FALSE_REJECTS = 0.1
"""A version that may reject more of the good parts than this is for a person to activate."""
ENOUGH_GOOD_IMAGES = 36
"""With none of so many rejected, the 95% interval ends below `MOST_FALSE_REJECTS`."""
_USUAL_ESCAPE_RATE = 0.1


@dataclass(frozen=True)
class GoodParts:
    """One version's false rejects, on good images that it was not fitted to."""

    labelled: Rate
    """Of the labelled images that the recipe was not trained on."""
    every: Rate
    """Of those, and of the training images, each scored with itself left out."""

    @classmethod
    def of(cls, rejected: Sequence[bool], training: Sequence[float], scale: float) -> "GoodParts":
        every = [*rejected, *(score >= scale for score in training)]
        return cls(rate_of(sum(rejected), len(rejected)), rate_of(sum(every), len(every)))


def training_scores(report: dict[str, Any] | None) -> list[float]:
    """A held-out score for each distinct training photo, where the calibrated limit is 1.

    A strip has a score for each tile, and a golden sample one for each variant made of it. These
    are no further parts, so only the highest of each photo's share counts.
    """
    if not report or not report["scores"]:
        return []
    photos = min(report["distinct_images"], len(report["scores"]))
    return [float(each.max()) for each in np.array_split(report["scores"], photos)]


def false_reject_doubts(before: GoodParts, after: GoodParts, options: TuningOptions) -> list[str]:
    """Why a version with a new λ or a stricter limit may reject too many good parts.

    The labelled images are also judged alone: many training images, which the limit was
    calibrated on, would hide that it fails on photos of another day.
    """
    old, new = before.labelled, after.labelled
    if new.count > old.count and (not options.sets_limit or (new.rate or 0) > MOST_FALSE_REJECTS):
        return [
            f"false rejects rose from {old.count} to {new.count} of the {new.total} good images "
            "that it was not trained on"
        ]
    every = after.every
    # One that is no worse than a recipe known to reject many may still take its place.
    no_worse = every.count <= before.every.count and every.total >= ENOUGH_GOOD_IMAGES
    if no_worse or (every.high or 1.0) <= MOST_FALSE_REJECTS:
        return []
    found = (
        f"it rejects {every.count} of {every.total} good images, so up to {every.high or 1:.0%} "
        f"of good parts, and tuning activates nothing that may reject over {MOST_FALSE_REJECTS:.0%}"
    )
    if (every.rate or 0) < MOST_FALSE_REJECTS:
        found += ": add good images to the labelled set, and tune again"
    return [found]


def escape_doubts(defective: int, options: TuningOptions) -> list[str]:
    """Why a looser limit, set on so many defective images, may pass too many defects."""
    rate = _USUAL_ESCAPE_RATE if options.escape_rate is None else options.escape_rate
    if allowed_escapes(rate, defective) >= 0:
        return []
    return [
        f"its limit is looser, and {defective} defective images are too few to promise at most "
        f"{100 * rate:g}% escapes: add defective images to the labelled set, and tune again"
    ]
