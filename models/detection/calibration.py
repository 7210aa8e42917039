"""From good images to a model with limits, leaving out the images that stand out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .limit import Tail, outlier_fence
from .local_calibration import Design, LocalCalibration, calibrate_local
from .model import Layer, Model, Source
from .pixel_calibration import PixelCalibration, calibrate_pixels
from .records import Outlier
from .survey import MIN_IMAGES, Progress, Survey, within

_FENCE_STEPS = {Source.LOCAL: 5.0, Source.PIXELS: 10.0, Source.MARGIN: 10.0}
"""Specks of dust give the pixel layers a long tail even among good parts."""
_VARIANT_ALLOWANCE = 2.0
"""A rare variant has few atoms, so even a good one is reconstructed less well."""
_SMALL_SET = 30
_PAST_THE_OTHERS = 1.5
"""A small set's fence is wide, so there it stops at this multiple of the other images' limit."""
_UNIFORM = 1.5
"""But only if the parts differ by little more than noise. Among a few that vary, the odd one is
usually good, and leaving it out would reject its like."""
_MOST_TRIMMED = 0.15
_ROUNDS = ((0.0, 0.6, 1.0), (0.6, 0.9, 1.5), (0.9, 1.0, np.inf))
"""Each round's share of the progress, and how far past the fence an outlier must then lie."""
_STANDS_OUT = "it differs from the other good images far more than they do from each other"


@dataclass(frozen=True)
class Calibration:
    survey: Survey
    images: list[int]
    pixels: PixelCalibration
    local: LocalCalibration | None
    outliers: tuple[Outlier, ...] = ()
    pixel_caution: float = 1.0
    local_caution: float = 1.0
    """These raise the limits of the pixel layers, and of the local codes."""

    @cached_property
    def sources(self) -> list[Source]:
        return self.pixels.sources + [Source.LOCAL] * (self.local is not None)

    @cached_property
    def peaks(self) -> np.ndarray:
        """(images, layers), leave-one-out."""
        return np.column_stack([self.pixels.peaks, *([self.local.peaks] if self.local else [])])

    @cached_property
    def floors(self) -> np.ndarray:
        return np.append(self.pixels.floors, [self.local.floor] if self.local else [])

    @cached_property
    def limits(self) -> np.ndarray:
        """A limit for each layer, raised together until they reject the rate between them."""
        rate = self.survey.options.false_reject_rate
        limits = np.maximum([Tail.fit(column).limit(rate) for column in self.peaks.T], self.floors)
        limits[: len(self.pixels.sources)] *= self.pixel_caution
        limits[len(self.pixels.sources) :] *= self.local_caution
        return limits * max(Tail.fit((self.peaks / limits).max(axis=1)).limit(rate), 1.0)

    @property
    def model(self) -> Model:
        local = self.local and self.local.stage
        return Model(self.survey.viewer, self.pixels.stage, local, tuple(self.limits.tolist()))

    @property
    def scores(self) -> np.ndarray:
        layers = [
            Layer(source, column, limit, muted=bool(self.local) and source is not Source.LOCAL)
            for source, column, limit in zip(self.sources, self.peaks.T, self.limits, strict=True)
        ]
        return np.max([layer.heat(layer.values) for layer in layers], axis=0)

    @property
    def false_reject_range(self) -> tuple[float, float]:
        return Tail.fit((self.peaks / self.limits).max(axis=1)).rate_range(1.0)

    def standing_out(self) -> list[Outlier]:
        """Worst first. The score is a multiple of the fence, in the layer furthest past it."""
        columns = zip(self.peaks.T, self.sources, strict=True)
        fences = [outlier_fence(column, _FENCE_STEPS[source]) for column, source in columns]
        if len(self.images) < _SMALL_SET:
            others = [Tail.fit(np.sort(column)[:-1]).limit(0.01) for column in self.peaks.T]
            others, bands = np.maximum(others, self.floors), self.sources.count(Source.PIXELS)
            if (others[:bands] <= _UNIFORM * self.floors[:bands]).all():
                fences = np.minimum(fences, _PAST_THE_OTHERS * others)
        scores = (self.peaks / np.maximum(fences, self.floors)).max(axis=1)
        scores[np.isin(self.images, self.pixels.variants)] /= _VARIANT_ALLOWANCE
        found = [
            Outlier(index, self.survey.names[index], float(score), _STANDS_OUT)
            for index, score in zip(self.images, scores, strict=True)
            if score > 1
        ]
        return sorted(found, key=lambda outlier: -outlier.score)


def calibrate(
    survey: Survey,
    images: list[int],
    design: Design,
    progress: Progress,
    pixels: PixelCalibration | None = None,
) -> Calibration:
    """`design` is empty for the paper's methods. `pixels` may already exist for these `images`.

    It runs again without the outliers, which had widened the spreads and could hide each other.
    """
    spare = min(int(_MOST_TRIMMED * len(images)) + 1, len(images) - MIN_IMAGES)
    outliers: list[Outlier] = []
    rounds = iter(_ROUNDS)
    while True:
        start, end, beyond = next(rounds)
        step = within(progress, start, end)
        pixels = pixels or calibrate_pixels(survey, images, within(step, 0, 0.5))
        local = None
        if design:
            local = calibrate_local(survey, images, design, pixels, within(step, 0.5, 1))
        calibration = Calibration(survey, images, pixels, local)
        found = calibration.standing_out()[: spare - len(outliers)]
        if not found or found[0].score <= beyond:
            return replace(calibration, outliers=tuple(outliers))
        outliers += found
        if survey.options.keep:
            return replace(calibration, outliers=tuple(outliers))
        images = sorted(set(images) - {outlier.index for outlier in found})
        # Their atoms would otherwise lie in memory beside the next round's.
        del calibration, local
        pixels = None
