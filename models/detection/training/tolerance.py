"""How much change of light and pose a recipe bears, from good photos shot again in simulation.

They measure the recipe, and never move its limit.
"""

import bisect
import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..decision import Decision
from ..model import Model
from ..preprocess.alignment import MAX_SHIFT, MAX_TURN_DEG
from ..preprocess.normaliser import Normaliser
from ..records import Tolerance, Verdict
from .reshooting import reshot
from .training_set import TrainingSet

_PHOTOS = 3
_BRIGHTER = (1.12, 1.2, 1.35, 1.5)
_DIMMER = (0.88, 0.8, 0.65, 0.5)
_SHIFTS = (0.02, 0.05, 0.1, MAX_SHIFT)
"""Of the longer side."""
_TURNS_DEG = (2, 5, 10, MAX_TURN_DEG)
_FREE_TURNS_DEG = (5, 15, 45, 180)
_GROWTHS = (0.03, 0.06, 0.1)


def measure_tolerance(good: TrainingSet, model: Model, scores: np.ndarray) -> Tolerance | None:
    """What the training photos span, widened by what ordinary ones bear, and by one step at least.

    None for a method that takes an image as it comes: there the score alone decides.
    """
    if not isinstance(model.preprocessor, Normaliser):
        return None
    reference, white = model.preprocessor.reference, model.preprocessor.format.white
    ordinary = np.argsort(scores, kind="stable")[len(scores) // 3 :][:_PHOTOS]
    photos = {good.numbers[at]: good.pixels(good.numbers[at]) for at in ordinary}
    summaries = [good.summaries[number] for number in good.numbers]
    side_px = max(model.preprocessor.canvas.shape)

    def borne(steps: Sequence[float], change: Callable[[float, int], dict]) -> float:
        def fails(step: float) -> bool:
            shots = ((n, reshot(each, white, **change(step, n))) for n, each in photos.items())
            rejects = (
                Decision(model, [(0, shot)], without=n).inspection.verdict is Verdict.REJECT
                for n, shot in shots
            )
            first = next(rejects), next(rejects, False)
            return all(first) or (any(first) and next(rejects, True))

        return steps[max(bisect.bisect_left(steps, True, key=fails) - 1, 0)]

    def moved(number: int, shift_px: float = 0, turn_deg: float = 0, growth: float = 0) -> dict:
        image, sign = good.prepared(number), (-1) ** list(photos).index(number)
        centre = (image.matrix @ (*((np.array(image.canvas.shape[::-1]) - 1) / 2), 1))[:2]
        motion = cv2.getRotationMatrix2D(centre.tolist(), sign * turn_deg, 1 + sign * growth)
        motion[:, 2] += sign * shift_px * np.array([0.8, 0.6])
        return {"motion": motion}

    light = [summary.frame.mean / model.frame_limits.typical_mean for summary in summaries]
    brightness = (
        min(light) * borne(_DIMMER, lambda step, _: {"exposure": step}),
        max(light) * borne(_BRIGHTER, lambda step, _: {"exposure": step}),
    )
    shift_px = turn_deg = scale = None
    if reference.aligner and not reference.finder:
        shift_px = max(math.hypot(s.pose.shift_x_px, s.pose.shift_y_px) for s in summaries)
        shift_px += side_px * borne(_SHIFTS, lambda step, n: moved(n, shift_px=step * side_px))
    if reference.aligner and not (reference.finder and reference.finder.turns_freely):
        steps = _FREE_TURNS_DEG if reference.finder else _TURNS_DEG
        turn_deg = max(abs(summary.pose.turn_deg) for summary in summaries)
        turn_deg += borne(steps, lambda step, n: moved(n, turn_deg=step))
    if reference.finder:
        sizes = [summary.scale for summary in summaries]
        growth = borne(_GROWTHS, lambda step, n: moved(n, growth=step))
        scale = (min(sizes) - growth, max(sizes) + growth)
    return Tolerance(brightness, shift_px, None if (turn_deg or 0) >= 180 else turn_deg, scale)
