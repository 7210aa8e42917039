"""Escapes against false rejects at other limits, estimated from the images' scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from .measures import Measurement

_HUNDREDTHS = range(10, 1001)
_ROWS = 7
_STEPS = (0.5, 0.75, 1.5, 2.0)
_MARGIN = 1.1
_TOLERATED_FALSE_REJECTS = 0.02
MIN_GOOD_IMAGES = 20
"""A limit just above the scores of n good parts rejects about 1 in n + 1 of the next ones."""


@dataclass(frozen=True)
class LimitOutcome:
    limit_scale: float
    """A multiple of the calibrated limit."""
    escapes: int
    false_rejects: int
    current: bool = False
    suggested: bool = False


def compare_limits(measurements: Sequence[Measurement], current: float = 1.0) -> list[LimitOutcome]:
    """The `current` limit, at which the images were scored, and a few others, rising.

    They are limits that no other beats on both counts and, if those are few, plain steps from the
    current one, which show how much room it has. At most one is suggested.
    """
    good = np.sort([_score(each) for each in measurements if each.defect_type is None])
    defective = np.sort([_score(each) for each in measurements if each.defect_type is not None])

    def errors(limit: float) -> tuple[int, int]:
        passed = (int(np.searchsorted(scores, limit / current)) for scores in (defective, good))
        return next(passed), len(good) - next(passed)

    now = LimitOutcome(current, *errors(current), current=True)
    runs = {counts: list(run) for counts, run in groupby((n / 100 for n in _HUNDREDTHS), errors)}
    others = [
        LimitOutcome(_within(run, current), *counts)
        for counts, run in runs.items()
        if len(good)
        and len(defective)
        and counts != (now.escapes, now.false_rejects)
        and not any(a <= counts[0] and b <= counts[1] and (a, b) != counts for a, b in runs)
    ]
    best = _suggestion(now, others, len(good))
    spread = np.linspace(0, len(others) - 1, min(len(others), _ROWS - 2)).round().astype(int)
    rows = [now, *(others[at] for at in spread if others[at] != best)]
    rows += [replace(best, suggested=True)] if best else []
    if len(rows) + len(_STEPS) <= _ROWS:
        nearby = {round(step * current, 2) for step in _STEPS} - {row.limit_scale for row in rows}
        rows += [LimitOutcome(limit, *errors(limit)) for limit in nearby if limit]
    return sorted(rows, key=lambda row: row.limit_scale)


def _score(measurement: Measurement) -> float:
    """A verdict that was not decided by the score stays the same at every limit."""
    if measurement.whole_frame:
        return math.inf
    score = measurement.score if measurement.turning_score is None else measurement.turning_score
    if measurement.rejected:
        return max(score, 1.0)
    return score if score < 1 else 0.0


def _within(run: list[float], current: float) -> float:
    """Of limits with one outcome, one that is near the current limit and sits on no score."""
    middle = math.sqrt(run[0] * run[-1])
    wanted = min(run[0] * _MARGIN, middle) if run[0] > current else max(run[-1] / _MARGIN, middle)
    return min(run, key=lambda limit: abs(limit - wanted))


def _suggestion(now: LimitOutcome, others: list[LimitOutcome], good: int) -> LimitOutcome | None:
    """The fewest escapes for no more false rejects than now, or than 2% of the good parts."""
    allowed = max(now.false_rejects, _TOLERATED_FALSE_REJECTS * good)
    better = (
        each
        for each in others
        if each.false_rejects <= allowed
        and (each.escapes, each.false_rejects) < (now.escapes, now.false_rejects)
    )
    best = min(better, key=lambda each: each.escapes, default=None)
    return best if good >= MIN_GOOD_IMAGES else None
