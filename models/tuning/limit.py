"""The verdict's limit from labelled scores. This module imports no numerical library."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from .options import TuningOptions

LOWEST_SCALE, HIGHEST_SCALE = 0.01, 100.0
_MARGIN = 1.1
_STEP, _STEPS, _HALVINGS = 1.5, 12, 5


@dataclass(frozen=True)
class Verdicts:
    """The wrong verdicts among some defective and some good parts."""

    escapes: int
    defective: int
    false_rejects: int
    good: int

    @property
    def escape_rate(self) -> float:
        return self.escapes / max(self.defective, 1)

    @property
    def false_reject_rate(self) -> float:
        return self.false_rejects / max(self.good, 1)

    def cost(self, cost_ratio: float, defect_rate: float | None) -> float:
        """The cost per part, in false rejects, on a line with this share of defective parts."""
        if defect_rate is None:
            return (cost_ratio * self.escapes + self.false_rejects) / (self.defective + self.good)
        escaping = cost_ratio * defect_rate * self.escape_rate
        return escaping + (1 - defect_rate) * self.false_reject_rate


@dataclass(frozen=True)
class Point:
    """What one limit, as a multiple of the calibrated one, does to the labelled images."""

    limit_scale: float
    verdicts: Verdicts

    def to_json(self) -> dict[str, Any]:
        return {"limit_scale": self.limit_scale, **asdict(self.verdicts)}


def trade_off(good: Sequence[float], defective: Sequence[float]) -> list[Point]:
    """Each distinct outcome, by rising limit. An infinite score rejects at every limit.

    Between two neighbouring scores the labels say nothing, so the limit stands as near to the
    calibrated one as it can. Midway across a wide gap, it would pass every fainter defect.
    """
    good, defective = sorted(good), sorted(defective)
    finite = filter(math.isfinite, (*good, *defective))
    scores = sorted({min(max(score, LOWEST_SCALE), HIGHEST_SCALE) for score in finite})
    limits = [_limit_between(*gap) for gap in pairwise([LOWEST_SCALE / 2, *scores, math.inf])]
    return [
        Point(
            limit,
            Verdicts(
                escapes=bisect_left(defective, limit),
                defective=len(defective),
                false_rejects=len(good) - bisect_left(good, limit),
                good=len(good),
            ),
        )
        for limit in limits
    ]


def turning_point(rejects: Callable[[float], bool], is_rejected: bool, guess: float) -> float:
    """The factor on a limit, nearest to 1, at which a verdict turns; found to about 1%.

    Args:
        rejects: the verdict at a factor. `is_rejected` is the one at 1.
        guess: where it is likely to turn, which takes only two trials to confirm.
    """
    plausible = guess > 0 and (guess >= 1) == is_rejected
    if plausible and rejects(guess * 0.995) and not rejects(guess * 1.005):
        return guess
    near, step = 1.0, _STEP if is_rejected else 1 / _STEP
    for _ in range(_STEPS if is_rejected else _STEPS // 2):
        if rejects(far := near * step) != is_rejected:
            break
        near = far
    else:
        return math.inf if is_rejected else 0.0
    for _ in range(_HALVINGS):
        middle = math.sqrt(near * far)
        near, far = (middle, far) if rejects(middle) == is_rejected else (near, middle)
    return math.sqrt(near * far)


def _limit_between(low: float, high: float) -> float:
    if low < 1 < high:
        return 1.0
    margin = min(_MARGIN, math.sqrt(high / low))  # so that no limit sits on an image
    return min(max(low * margin if low >= 1 else high / margin, LOWEST_SCALE), HIGHEST_SCALE)


def allowed_escapes(escape_rate: float, defective: int) -> int:
    """How many of these may escape; -1 if even none cannot vouch for so low a rate.

    A limit that lets k of n images through lets up to (k + 1)/(n + 1) of new parts through.
    """
    return math.floor(escape_rate * (defective + 1) + 1e-9) - 1


def choose_limit(curve: Sequence[Point], options: TuningOptions) -> Point:
    """The least cost, or the fewest false rejects within the escape rate; then fewest escapes."""

    def badness(point: Point) -> tuple[float, ...]:
        verdicts = point.verdicts
        if options.cost_ratio is not None:
            return verdicts.cost(options.cost_ratio, options.defect_rate), verdicts.escapes
        allowed = max(allowed_escapes(options.escape_rate or 0.0, verdicts.defective), 0)
        return max(verdicts.escapes - allowed, 0), verdicts.false_rejects, verdicts.escapes

    return min(curve, key=badness)
