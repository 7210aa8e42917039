"""A control chart of yield: Laney's p′ chart, corrected for small counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

RUN_LENGTH = 8
_SIGMAS = 3
_MEDIAN_RANGE = 0.954
"""The median distance between two independent standard normal values."""


@dataclass(frozen=True)
class ControlPoint:
    value: float
    lower: float
    upper: float
    signal: str | None
    """Why this period is out of control."""


@dataclass(frozen=True)
class ControlChart:
    centre: float | None
    points: tuple[ControlPoint | None, ...]
    """None for a period without parts."""


def control_chart(periods: Sequence[tuple[int, int]]) -> ControlChart:
    """From the parts that passed, and all parts, in each period.

    A plain p chart flags almost every period of a fast line, whose limits shrink below the
    ordinary change from hour to hour, and every single reject of a slow one. So the limits are
    widened by the change between neighbouring periods, and shifted by the binomial's skew.
    """
    filled = [(passed, total) for passed, total in periods if total]
    if not filled:
        return ControlChart(None, (None,) * len(periods))
    centre = sum(passed for passed, _ in filled) / sum(total for _, total in filled)
    variance = centre * (1 - centre)
    deviations = [(passed / total - centre) * math.sqrt(total) for passed, total in filled]
    steps = [abs(after - before) for before, after in pairwise(deviations)]
    # Among a few periods, one fault would make up most of the steps and so hide itself.
    usual = median(steps) / _MEDIAN_RANGE if len(steps) >= 5 else 0.0
    spread = max(math.sqrt(variance), usual)
    points: list[ControlPoint | None] = []
    below = 0
    for passed, total in periods:
        if not total:
            points.append(None)
            continue
        value, reach = passed / total, _SIGMAS * spread / math.sqrt(total)
        skew = (_SIGMAS**2 - 1) * (1 - 2 * centre) / (6 * total) if variance else 0.0
        lower = max(0.0, centre - reach + min(skew, 0.0))
        upper = min(1.0, centre + reach + max(skew, 0.0))
        below = below + 1 if value < centre else 0
        points.append(ControlPoint(value, lower, upper, _signal(value, lower, upper, below)))
    return ControlChart(centre, tuple(points))


def _signal(value: float, lower: float, upper: float, below: int) -> str | None:
    if value < lower:
        return "below the lower limit"
    if value > upper:
        return "above the upper limit"
    return f"{below} periods in a row below the mean" if below >= RUN_LENGTH else None
