"""The two steps on an aligned part: the residual by scale, over the spread of good images."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...grids import shrink, to_grey
from ...heuristics import is_on
from ...preprocess.prepared import Prepared
from ...stored import stored
from ..protocol import Fit, GoodImages, Grid, Progress, ScoreMap
from ..spread import Moments, Spread
from .bands import split_bands
from .residual_scorer import ResidualScorer
from .sparse_code import downsample

_KEPT_BYTES = 400_000_000
"""Of residuals, for the second pass over the images."""
_LEAST_DEVIATIONS = 6.0
"""Noise alone reaches five deviations somewhere in a million pixels."""
_LEAST_SPREAD = 0.7
"""In steps of the camera's values."""
_FINEST_STEP = 0.25
"""Grey levels out of 255. Interpolation alone errs by about this much."""
_SLIP = 0.05
"""Of a grid's cell: how far an edge may lie from its place after alignment."""


@stored("band scorer", "dictionary grid sparsity limits spreads")
@dataclass(frozen=True)
class BandScorer(ResidualScorer):
    spreads: tuple[Spread, ...] = ()

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> Fit:
        form, options, count = good.preprocessor.format, good.options, len(good.numbers)
        dictionary = cls._dictionary(good, ceiling=form.white)
        scorer = cls(dictionary, options.solved_grid, options.sparsity, ())
        codes: dict[int, np.ndarray] = {}
        kept: dict[int, list[np.ndarray]] = {}

        def bands_of(number: int) -> list[np.ndarray]:
            image = good.prepared(number)
            if number not in codes:
                codes[number] = scorer.code(image, options.sparsity, number)
            return split_bands(image.canvas, dictionary.residual(image, codes[number]))

        sums: list[Moments] = []
        for done, number in enumerate(good.numbers):
            progress(0.7 * done / count, "measuring the residuals")
            bands = bands_of(number)
            sums = sums or [Moments(band.shape) for band in bands]
            for moments, band in zip(sums, bands, strict=True):
                moments.add(band)
            if done * bands[0].nbytes < _KEPT_BYTES:
                kept[number] = bands

        shapes = [band.shape for band in kept[good.numbers[0]]]
        noise = _LEAST_SPREAD * max(form.count_in_levels, _FINEST_STEP)
        least = [noise**2 + _slip_variance(dictionary.fine, form.white, each) for each in shapes]
        # On a plain backdrop the spread is so small that lint would outscore any defect.
        weights = [np.square(good.preprocessor.weights(shape)) for shape in shapes]

        def spread(band: int, without: np.ndarray | None = None) -> Spread:
            return Spread(sums[band].about_zero(least[band], without).scale * weights[band])

        peaks = []
        for done, number in enumerate(good.numbers):
            progress(0.7 + 0.3 * done / count, "measuring the residuals")
            bands = enumerate(kept.pop(number, None) or bands_of(number))
            peaks.append([spread(band, own).deviations(own).max() for band, own in bands])
        scorer = replace(scorer, spreads=tuple(map(spread, range(len(sums)))))
        return Fit(scorer, np.array(peaks), _LEAST_DEVIATIONS, supporting=True)

    def maps_of(self, image: Prepared, code: np.ndarray) -> list[ScoreMap]:
        bands = split_bands(image.canvas, self.dictionary.residual(image, code))
        return [
            ScoreMap(Grid.RESIDUAL, np.multiply(band, spread.scale, out=band), limit, muted=True)
            for band, spread, limit in zip(bands, self.spreads, self.limits, strict=True)
        ]

    @staticmethod
    def _x(image: Prepared, grid: int) -> np.ndarray:
        return downsample(image.small, grid)


def _slip_variance(atoms: np.ndarray, white: int, shape: tuple[int, ...]) -> np.ndarray:
    """Photos taken in one fixture show no such slip, but the line will."""
    mean = to_grey(shrink(atoms[:8].mean(axis=0, dtype=np.float32), shape)) * (255 / white)
    steps = cv2.morphologyEx(mean, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.square(_SLIP * is_on("edge-slip") * steps)
