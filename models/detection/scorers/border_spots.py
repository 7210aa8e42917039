"""Spots in the strip of an image that the recipe never saw, because the part has moved.

Nothing can be reconstructed there. But a spot that is brighter or darker than a whole ring around
it stands out with no reference, while edges and lines, which cross the ring, do not.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from ..grids import covered_spans, inverse, to_grey
from ..preprocess.prepared import Prepared
from ..stored import stored
from .protocol import NO_IMAGE, Fit, GoodImages, Grid, Progress, ScoreMap

_LEAST_CONTRAST = 10.0
"""Grey levels out of 255. The limit is never lower."""
_UNUSUAL = 2.5
_RADII = (4, 11)
_MOST_CUT = 0.02
_BORDER_SHARE = 0.05
_ZONES = 8


@stored("border scorer", "contrasts limits")
@dataclass(frozen=True)
class BorderScorer:
    contrasts: np.ndarray
    """For each zone of the frame, the contrast that is not usual there."""
    limits: tuple[float, ...] = ()

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> Fit | None:
        first = good.prepared(good.numbers[0])
        if first.recognised is None or first.canvas.roi is not None:
            return None
        for done, number in enumerate(good.numbers):
            progress(done / len(good.numbers), "measuring the frame's border")
            if (cls, number) not in good.memo:
                good.memo[cls, number] = _border_contrasts(good.with_photo(number))
        seen = np.array([good.memo[cls, number] for number in good.numbers])
        # Where a border has spots, so may what lies beyond it.
        usual = np.quantile(seen, 0.9, axis=0).astype(np.float32)
        nearby = cv2.dilate(usual, np.ones((3, 3), np.uint8))
        contrasts = np.maximum(_UNUSUAL * nearby, _LEAST_CONTRAST)
        peaks = np.maximum((seen / contrasts).max(axis=(1, 2)), 1 / _UNUSUAL)
        return Fit(cls(contrasts), peaks[:, None], floor=1.0, supporting=True)

    def maps(self, image: Prepared, without: int = NO_IMAGE) -> list[ScoreMap]:
        frame, (spots, contrasts) = image.levels[-1], _spots_beyond_canvas(image)
        if not len(contrasts):
            return []
        shares = np.zeros(frame.shape[:2], np.float32)
        shares[spots] = contrasts / self.contrasts[_zones(spots, frame.shape)]
        return [ScoreMap(Grid.FRAME, shares, self.limits[0], muted=True)]


def _spots_beyond_canvas(image: Prepared) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    frame, canvas = image.levels[-1], image.canvas
    to_canvas = inverse(image.matrix @ canvas.from_fine) @ canvas.from_fine
    known = covered_spans(to_canvas, frame.shape, canvas.fine_shape, inset_px=1)
    return _spots(frame, image.white, known)


def _border_contrasts(image: Prepared) -> np.ndarray:
    """The strongest spot in each zone of a good image's border, and of what lies beyond it."""
    height, width = image.canvas.fine_shape
    rim = max(round(_BORDER_SHARE * min(height, width)), 2)
    known = np.zeros((height, 2), np.int64)
    known[rim:-rim] = (rim, width - rim)
    spots, contrasts = _spots(image.fine, image.white, known)
    strongest = np.zeros((_ZONES, _ZONES), np.float32)
    np.maximum.at(strongest, _zones(spots, image.fine.shape), contrasts)
    spots, contrasts = _spots_beyond_canvas(image)
    np.maximum.at(strongest, _zones(spots, image.levels[-1].shape), contrasts)
    return strongest


def _zones(spots: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    return spots[0] * _ZONES // shape[0], spots[1] * _ZONES // shape[1]


def _spots(
    image: np.ndarray, white: int, known: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The rows and columns of the spots outside the `known` spans, and their contrasts."""
    levels = white / 255
    grey = np.require(to_grey(image), requirements=("C", "W"))
    found, contrasts = _ring_contrast(grey, known, 0.6 * _LEAST_CONTRAST * levels)
    return np.unravel_index(found, grey.shape), contrasts / levels


@njit(nogil=True, cache=True)
def _ring_contrast(
    grey: np.ndarray, known: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    height, width = grey.shape
    found, contrasts = [np.int64(0) for _ in range(0)], [np.float32(0) for _ in range(0)]
    # A ring that the frame cuts may hold the tip of something beyond it, unless it is small.
    longest_cut = max(_RADII[0], _MOST_CUT * max(height, width))
    for y in range(height):
        for start, stop in ((0, known[y, 0]), (known[y, 1], np.int64(width))):
            for x in range(start, min(stop, width)):
                centre, strongest = float(grey[y, x]), 0.0
                for radius in _RADII:
                    above = below = 1e9
                    for k in range(8 * radius):
                        # Sides alternate, so that plain ground is dismissed in a few steps.
                        side, along = k & 3, (k >> 2) - radius
                        dx, dy = (along, -radius) if side & 1 else (radius, along)
                        i, j = (y - dy, x - dx) if side & 2 else (y + dy, x + dx)
                        if 0 <= i < height and 0 <= j < width:
                            step = centre - float(grey[i, j])
                            above, below = min(above, step), min(below, -step)
                            if max(above, below) < least:
                                break
                        elif radius > longest_cut:
                            above = below = 0.0
                            break
                    strongest = max(strongest, above, below)
                if strongest >= least:
                    contrasts.append(np.float32(strongest))
                    found.append(y * width + x)
    return np.array(found), np.array(contrasts)
