"""Drift: parts that move away from the training images, best before any is rejected for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any, Protocol

from ..detection.records import Pose

WINDOW = 50
"""The latest parts whose median is compared."""
MIN_PARTS = 20
JUMP_PARTS = 5
"""So many in a row that are all far off need no median: a lamp can fail at once."""

_STANDARD_ERRORS = 4.5
_POSE_ADVICE = "Check the fixture and the camera's mount."


class Measured(Protocol):
    @property
    def passed(self) -> bool: ...
    @property
    def score(self) -> float: ...
    @property
    def brightness(self) -> float: ...
    @property
    def pose(self) -> Pose: ...


@dataclass(frozen=True, kw_only=True)
class Trend:
    """One measure of the parts, beside that of the training images."""

    name: str
    unit: str
    advice: str
    baseline: float
    tolerance: float
    """How far the median may move from `baseline`."""
    jump: float
    """How far off a single part is plainly no longer like the training images."""
    rising_only: bool
    values: tuple[float, ...]
    """Oldest first."""

    @property
    def now(self) -> float | None:
        """None while there are too few parts to tell."""
        return self._level(len(self.values))

    @property
    def drifting(self) -> bool:
        if (now := self.now) is None:
            return False
        return self._moved(now) > self.tolerance

    def medians(self) -> list[float | None]:
        """`now`, as it stood after each part."""
        return [self._level(end) for end in range(1, len(self.values) + 1)]

    def _level(self, end: int) -> float | None:
        last = self.values[max(0, end - JUMP_PARTS) : end]
        if len(last) == JUMP_PARTS and all(self._moved(value) > self.jump for value in last):
            return median(last)
        return median(self.values[max(0, end - WINDOW) : end]) if end >= MIN_PARTS else None

    def _moved(self, value: float) -> float:
        return value - self.baseline if self.rising_only else abs(value - self.baseline)


def find_drift(
    report: Mapping[str, Any], parts: Sequence[Measured], *, limit_scale: float, side_px: int
) -> list[Trend]:
    """Score, brightness and pose against a version's `TrainingReport`, given as its fields.

    A move counts when chance cannot explain it and it is large enough to matter: for the score,
    a tenth of the way to the limit. Half of the way always counts.

    A defect raises a part's score and may mislead its pose, so those count only for passed parts.
    Brightness counts for all, since a lamp that fails gets every part rejected.
    """
    passed = [part for part in parts if part.passed]

    def trend(
        name: str, unit: str, advice: str, before: list[float], after: list[float], least: float
    ) -> Trend:
        count = min(max(len(after), MIN_PARTS), WINDOW)
        chance = _STANDARD_ERRORS * stdev(before) * math.sqrt(1 / len(before) + 1 / count)
        baseline, tolerance = fmean((median(before), fmean(before))), max(least, chance)
        room = 1 - baseline
        if name == "Score" and room > 0:
            tolerance = min(max(tolerance, room / 10), max(least, room / 2))
        return Trend(
            name=name,
            unit=unit,
            advice=advice,
            baseline=baseline,
            tolerance=tolerance,
            jump=tolerance + _STANDARD_ERRORS * stdev(before),
            rising_only=name == "Score",
            values=tuple(after),
        )

    def pose(name: str, unit: str, field: str, least: float) -> Trend:
        before = [each[field] for each in report["poses"]]
        after = [getattr(part.pose, field) for part in passed]
        return trend(name, unit, _POSE_ADVICE, before, after, least)

    least_shift_px = max(1.0, 0.005 * side_px)
    return [
        trend(
            "Score",
            "",
            "Good parts are nearing the limit. Check the lens, the light and the material, or "
            "improve the recipe from reviews.",
            [score / limit_scale for score in report["scores"]],
            [part.score for part in passed],
            0.02,
        ),
        trend(
            "Brightness",
            "%",
            "Check the lamp, the exposure and stray light.",
            [100 * value for value in report["brightness"]],
            [100 * part.brightness for part in parts],
            4.0,
        ),
        pose("Shift across", "px", "shift_x_px", least_shift_px),
        pose("Shift down", "px", "shift_y_px", least_shift_px),
        pose("Turn", "°", "turn_deg", 0.5),
    ]
