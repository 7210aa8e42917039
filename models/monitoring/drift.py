"""Drift: passed parts that move away from the training images, before any is rejected for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any, Protocol

from ..detection.records import Pose

WINDOW = 50
"""The latest passed parts whose median is compared."""
MIN_PARTS = 20

_STANDARD_ERRORS = 4.5
_POSE_ADVICE = "Check the fixture and the camera's mount."


class Passed(Protocol):
    @property
    def score(self) -> float: ...
    @property
    def brightness(self) -> float: ...
    @property
    def pose(self) -> Pose: ...


@dataclass(frozen=True, kw_only=True)
class Trend:
    """One measure of the passed parts, beside that of the training images."""

    name: str
    unit: str
    advice: str
    baseline: float
    tolerance: float
    """How far the median may move from `baseline`."""
    rising_only: bool
    values: tuple[float, ...]
    """Oldest first."""

    @property
    def now(self) -> float | None:
        """None while there are too few parts to tell."""
        return median(self.values[-WINDOW:]) if len(self.values) >= MIN_PARTS else None

    @property
    def drifting(self) -> bool:
        if (now := self.now) is None:
            return False
        moved = now - self.baseline
        return (moved if self.rising_only else abs(moved)) > self.tolerance

    def medians(self) -> list[float | None]:
        """`now`, as it stood after each part."""
        return [
            median(self.values[max(0, end - WINDOW) : end]) if end >= MIN_PARTS else None
            for end in range(1, len(self.values) + 1)
        ]


def find_drift(
    report: Mapping[str, Any], passed: Sequence[Passed], *, limit_scale: float, side_px: int
) -> list[Trend]:
    """Score, brightness and pose against a version's `TrainingReport`, given as its fields.

    A move counts when chance cannot explain it and it is large enough to matter: for the score,
    a tenth of the way to the limit. Half of the way always counts.
    """
    count = min(max(len(passed), MIN_PARTS), WINDOW)

    def trend(
        name: str, unit: str, advice: str, before: list[float], after: list[float], least: float
    ) -> Trend:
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
            [100 * part.brightness for part in passed],
            4.0,
        ),
        pose("Shift across", "px", "shift_x_px", least_shift_px),
        pose("Shift down", "px", "shift_y_px", least_shift_px),
        pose("Turn", "°", "turn_deg", 0.5),
    ]
