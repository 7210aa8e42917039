"""The limit at which a candidate agrees best with the reviews."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ....models.detection.records import Verdict
from ....models.store.recipes import Contents
from ....models.tuning.limit import LOWEST_SCALE
from .replay import Replayed
from .review_examples import FAR_OVER

MOST_REJECTED = 0.1
"""The share of the good training images that lowering the limit may reject, at most."""
_MARGIN = 1.03
"""A moved limit keeps this factor away from the score that it was moved for, if there is room."""


@dataclass(frozen=True)
class Demands:
    """The scores of the parts that have a say in the limit, which lies at 1. Each list is sorted.

    A part without a review has none: it may be good or bad.
    """

    caught: list[float]
    """Defects that the live version rejects. None of them may come to pass."""
    missed: list[float]
    good: list[float]

    @classmethod
    def of(
        cls, parts: Sequence[Replayed], *, picked: Collection[int], allowed: Collection[int]
    ) -> "Demands":
        """A false alarm counts only if it was `picked`, or one wrong key could raise the limit."""
        caught, missed, good = [], [], []
        for part in parts:
            passed = part.before == Verdict.PASS
            if part.defective and part.id not in allowed:
                if not passed:
                    caught.append(part.highest_limit)
                elif part.id is not None:
                    missed.append(part.highest_limit)
            elif part.defective is False and (passed or part.id in picked):
                good.append(part.highest_limit)
        return cls(sorted(caught), sorted(missed), sorted(good))

    def errors(self, limit: float) -> int:
        escapes = bisect_left(self.caught, limit) + bisect_left(self.missed, limit)
        return escapes + len(self.good) - bisect_left(self.good, limit)


def best_factor(demands: Demands, floor: float) -> float:
    """The factor on the limit with the fewest wrong verdicts, and of those the nearest to 1.

    It lies above `floor` and keeps every caught defect that does, and it is at most `FAR_OVER`.
    """
    ceiling = min([FAR_OVER, *demands.caught[bisect_right(demands.caught, floor) :]])
    inner = (score for score in (*demands.missed, *demands.good) if floor < score < ceiling)
    factors = [_nearest_to_one(*gap) for gap in pairwise(sorted({floor, *inner, ceiling}))]
    return min(factors, key=lambda factor: (demands.errors(factor), abs(math.log(factor))))


def lowest_factor(contents: Contents) -> float:
    """At this factor and below, the limit rejects too many of the good training images."""
    scores = _training_scores(contents)
    share = max(MOST_REJECTED, (contents.options or {})["false_reject_rate"])
    passing = [score for score in scores if score < 1]
    floor = passing[-1 - math.floor(share * len(passing))] if passing else 0.0
    return min(max(floor, LOWEST_SCALE / contents.limit_scale), math.nextafter(1, 0))


def moved_note(moved: Contents, factor: float) -> str:
    if factor > 1:
        return (
            f"The limit was raised by {factor - 1:.0%}, to pass parts that were reviewed as good. "
            "Faint defects pass more easily now."
        )
    scores = _training_scores(moved)
    return (
        f"The limit was lowered by {1 - factor:.0%}, to reject known defects. It rejects "
        f"{sum(score >= 1 for score in scores)} of the {len(scores)} good training images, each "
        "judged as if it had not been learned."
    )


def _training_scores(contents: Contents) -> list[float]:
    return sorted(score / contents.limit_scale for score in (contents.report or {})["scores"])


def _nearest_to_one(low: float, high: float) -> float:
    """A limit that passes the score `low` and rejects `high`."""
    middle = math.sqrt(low * high)
    if high < 1:
        return max(high / _MARGIN, middle)
    return min(low * _MARGIN, middle) if low >= 1 else 1.0
