"""From good images to scorers with limits, leaving out the images that stand out."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..heuristics import is_on
from ..methods import METHODS
from ..records import Outlier
from ..scorers.protocol import Fit, Progress, Scorer, within
from .limit import limit_for, outlier_fence, rate_range
from .training_set import TrainingSet

_SUPPORTING_SHARE = 0.1
"""Of the false-reject rate, for each supporting map."""
_MOST_LEFT_OUT = 0.3
_LEAST_IMAGES = 5
_PASSES = (0.0, 0.6, 0.9, 1.0)
"""The progress at which each pass starts."""
_STANDS_OUT = "it differs from the other good images far more than they do from each other"


@dataclass(frozen=True)
class Calibration:
    good: TrainingSet
    fits: list[Fit]
    outliers: tuple[Outlier, ...] = ()

    @cached_property
    def peaks(self) -> np.ndarray:
        """(images, maps), leave-one-out."""
        return np.hstack([fit.peaks for fit in self.fits])

    @cached_property
    def limits(self) -> np.ndarray:
        """A limit for each map. Between them they reject about the rate that was asked for."""
        photos = {self.good.summaries[number].photo for number in self.good.numbers}
        tiles = 1 if self.good.is_golden else len(self.good.numbers) / len(photos)
        rate = self.good.options.false_reject_rate / tiles
        return np.array(
            [
                max(limit_for(peaks, rate * _share(fit), dusty=fit.supporting), fit.floor)
                for fit, peaks in zip(self._by_map, self.peaks[self._unpicked].T, strict=True)
            ]
        )

    @property
    def scorers(self) -> tuple[Scorer, ...]:
        limits = iter(self.limits.tolist())
        return tuple(
            replace(fit.scorer, limits=tuple(next(limits) for _ in fit.peaks.T))  # pyright: ignore
            for fit in self.fits
        )

    @property
    def scores(self) -> np.ndarray:
        shares, muted = self.peaks / self.limits, [fit.supporting for fit in self._by_map]
        return np.where(muted, shares * np.square(np.minimum(shares, 1)), shares).max(axis=1)

    @property
    def false_reject_range(self) -> tuple[float, float]:
        return rate_range((self.peaks[self._unpicked] / self.limits).max(axis=1), 1.0)

    def standing_out(self) -> list[tuple[int, float]]:
        """Images, worst first, each with its multiple of the fence in the map furthest past it."""
        fences = [
            max(outlier_fence(peaks, dusty=fit.supporting), fit.floor)
            for fit, peaks in zip(self._by_map, self.peaks[self._unpicked].T, strict=True)
        ]
        scores = zip(self.good.numbers, (self.peaks / fences).max(axis=1).tolist(), strict=True)
        odd = ((n, score) for n, score in scores if score > 1 and not self.good.is_false_alarm(n))
        return sorted(odd, key=lambda pair: -pair[1])

    @property
    def _unpicked(self) -> np.ndarray:
        """The rows that are a fair sample. False alarms were picked for their high scores."""
        rows = np.array([not self.good.is_false_alarm(number) for number in self.good.numbers])
        return rows if rows.sum() >= 2 else np.ones_like(rows)

    @property
    def _by_map(self) -> list[Fit]:
        return [fit for fit in self.fits for _ in fit.peaks.T]


def calibrate(good: TrainingSet, method: str, progress: Progress) -> Calibration:
    """It runs again without the outliers, which had widened the spreads and could hide others."""
    spare = min(int(_MOST_LEFT_OUT * len(good.numbers)), len(good.numbers) - _LEAST_IMAGES)
    spare *= is_on("outliers") and not good.is_golden
    outliers: list[Outlier] = []
    steps = (within(progress, *stretch) for stretch in itertools.pairwise(_PASSES))
    calibration = Calibration(good, _fit(good, method, next(steps)))
    for step in steps:
        found = dict(calibration.standing_out()[: max(spare - len(outliers), 0)])
        for number, score in found.items():
            photo = good.summaries[number].photo
            outliers.append(Outlier(photo, good.names[photo], score, _STANDS_OUT))
        if not found or good.options.keep:
            break
        good = good.using([number for number in good.numbers if number not in found])
        del calibration  # its atoms would otherwise lie in memory beside the next pass's
        calibration = Calibration(good, _fit(good, method, step))
    return replace(calibration, outliers=tuple(outliers))


def _fit(good: TrainingSet, method: str, progress: Progress) -> list[Fit]:
    """Methods share scorers, so each one's last fit is kept."""
    fits, scorers = [], METHODS[method].classes()[1]
    for at, scorer in enumerate(scorers):
        inputs = (good.numbers, good.network if at == len(scorers) - 1 else None)
        if good.memo.get(scorer, (None,))[0] != inputs:
            good.memo.pop(scorer, None)
            step = within(progress, at / len(scorers), (at + 1) / len(scorers))
            good.memo[scorer] = inputs, scorer.fit(good, step)
        fits.append(good.memo[scorer][1])
    return [fit for fit in fits if fit is not None]


def _share(fit: Fit) -> float:
    return _SUPPORTING_SHARE if fit.supporting and is_on("supporting") else 1.0
