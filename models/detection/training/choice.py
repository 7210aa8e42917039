"""Choosing what to inspect a part with: the quickest that does well in the self-test."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ...errors import UsageError
from ..methods import METHODS
from ..model import Model
from ..network import DEFAULT_WEIGHTS, STRONGER_WEIGHTS, Network
from ..preprocess.frame_checks import FrameLimits
from ..scorers.protocol import Progress, within
from .calibration import Calibration, calibrate
from .self_test import TestDefect, found_share, self_test
from .training_set import TrainingSet

_NEARLY_ALL, _WITH_EASE = 0.9, 2.5
"""A slower method is tried unless that share of the test defects score this much. On a real
capsule, sparse just found 93% of them, and passed half of the real defects."""
_CLEAR_LEAD = 0.15
"""Test defects are plainer than real ones, which flatters the quicker method."""
_NEEDS_STRONGER = 0.6
_WORTH_THE_TIME = 0.1


@dataclass(frozen=True)
class Contender:
    """One method, fitted and tested."""

    calibration: Calibration
    model: Model
    defects: list[TestDefect]

    @property
    def found(self) -> float:
        return found_share(self.defects)


def choose(
    good: TrainingSet, frame_limits: FrameLimits, progress: Progress
) -> tuple[Contender, str | None]:
    """The fitted method and, where there was a choice, the reason for it."""
    options, reasons = good.options, []
    names = options.steps.tries or (options.method,)

    def tried(good: TrainingSet, name: str, start: float, end: float) -> Contender:
        calibration = calibrate(good, name, within(progress, start, end))
        model = Model(
            replace(options, method=name), good.preprocessor, calibration.scorers, frame_limits
        )
        progress(end, "testing with simulated defects")
        return Contender(calibration, model, self_test(calibration.good, model))

    best, network = None, good.network
    for at, name in enumerate(names):
        if best and found_share(best.defects, _WITH_EASE) >= _NEARLY_ALL:
            reasons.append(f"The slower {name} is not needed.")
            break
        good.network = None
        if METHODS[name].needs_network:
            try:
                good.network = network or Network.fetch()
            except UsageError as error:
                if best is None:
                    raise
                reasons.append(f"The method {name} may find more, but could not be tried: {error}.")
                continue
        other = tried(
            good.using(good.numbers), name, 0.8 * at / len(names), 0.8 * (at + 1) / len(names)
        )
        if len(names) > 1:
            reasons.append(f"The method {name} found {other.found:.0%} of the test defects.")
        if best is None or best.found < other.found + _CLEAR_LEAD:
            best = other
    assert best is not None

    used = best.calibration.good
    if used.network and used.network.name == DEFAULT_WEIGHTS and best.found < _NEEDS_STRONGER:
        try:
            stronger = None if used.network.stronger else _stronger(used)
        except UsageError as error:
            reasons.append(f"A stronger network may find more, but was not tried: {error}.")
        else:
            if stronger:
                both = Network.joined([used.network, stronger])
                other = tried(
                    used.using(used.numbers, network=both), best.model.options.method, 0.8, 1
                )
                gains = other.found >= best.found + _WORTH_THE_TIME
                reasons.append(
                    f"With the slower network {stronger.name} as well, it found {other.found:.0%}, "
                    + ("so that is used too." if gains else "which is not worth the time.")
                )
                if gains:
                    outliers = best.calibration.outliers + other.calibration.outliers * (
                        not options.keep
                    )
                    best = replace(other, calibration=replace(other.calibration, outliers=outliers))
    return best, " ".join(reasons) or None


def _stronger(good: TrainingSet) -> Network:
    """Raises UsageError if it cannot be had, or is too slow on this machine."""
    if not (budget_ms := good.options.time_budget_ms):
        raise UsageError("the time budget is zero")
    network = Network.fetch(STRONGER_WEIGHTS)
    picture, times = np.zeros(network.input_shape(good.preprocessor.canvas.shape), np.float32), []
    for _ in range(3):
        started = time.perf_counter()
        network.describe(picture)
        times.append(1000 * (time.perf_counter() - started))
    if min(times) > budget_ms:
        raise UsageError(
            f"it takes {min(times):.0f} ms an image here, and --time-budget-ms is {budget_ms:g}"
        )
    return network
