"""A control chart of yield: Laney's p′ chart, corrected for small counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

RUN_LENGTH = 8
_SIGMAS = 3
_LEAST_PARTS = 100
_LEAST_PERIODS = 3
_POOL_PARTS = 200
"""Periods are pooled up to this many parts. One that holds more can tell by itself."""
_POOL_CHANCE = 1e-4
"""Small, since a chart has hundreds of overlapping pools."""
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
    doubt: str | None = None
    """Why the lack of a signal does not mean that all is well."""


def control_chart(periods: Sequence[tuple[int, int]]) -> ControlChart:
    """From the parts that passed, and all parts, in each period.

    A plain p chart flags almost every period of a fast line, whose limits shrink below the
    ordinary change from hour to hour, and every single reject of a slow one. So the limits are
    widened by the change between neighbouring periods, and shifted by the binomial's skew.
    A slow line's periods are also pooled with their neighbours, until they can tell.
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
    for at, signal in _pooled_falls(periods, spread).items():
        if (point := points[at]) and not point.signal:
            points[at] = replace(point, signal=signal)
    return ControlChart(centre, tuple(points), _doubt(filled))


def _doubt(filled: Sequence[tuple[int, int]]) -> str | None:
    if not any(passed for passed, _ in filled):
        return "no part passed"
    if sum(total for _, total in filled) < _LEAST_PARTS:
        return f"too few parts to tell whether it is in control: that takes {_LEAST_PARTS}"
    if len(filled) < _LEAST_PERIODS:
        return f"too few periods to tell whether it is in control: that takes {_LEAST_PERIODS}"
    return None


def _pooled_falls(periods: Sequence[tuple[int, int]], spread: float) -> dict[int, str]:
    """The periods of the stretch whose yield lies most plainly below that of all the others."""
    all_passed, all_parts = map(sum, zip(*periods, strict=True))
    least, found = _POOL_CHANCE, {}
    for start in (at for at, (_, total) in enumerate(periods) if total):
        passed = parts = 0
        for end in range(start, len(periods)):
            passed, parts = passed + periods[end][0], parts + periods[end][1]
            if parts > _POOL_PARTS or parts == all_parts:
                break
            own, others = passed / parts, (all_passed - passed) / (all_parts - parts)
            if others - own <= _SIGMAS * spread * math.sqrt(1 / parts + 1 / (all_parts - parts)):
                continue
            if (chance := _chance(passed, parts, all_passed, all_parts)) < least:
                signal = (
                    f"in a stretch where {passed} of {parts} parts passed ({own:.0%}), "
                    f"against {others:.0%} at other times"
                )
                least, found = chance, dict.fromkeys(range(start, end + 1), signal)
    return found


def _chance(passed: int, parts: int, all_passed: int, all_parts: int) -> float:
    """That `parts` drawn at random from all hold at most `passed` passes: Fisher's exact test."""
    failed = all_parts - all_passed
    ways = sum(math.comb(all_passed, n) * math.comb(failed, parts - n) for n in range(passed + 1))
    return ways / math.comb(all_parts, parts)


def _signal(value: float, lower: float, upper: float, below: int) -> str | None:
    if value < lower:
        return "below the lower limit"
    if value > upper:
        return "above the upper limit"
    return f"{below} periods in a row below the mean" if below >= RUN_LENGTH else None
