"""The connected parts of a rejected image's maps that reach the limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from ..options import Options
from ..scorers.protocol import ScoreMap
from .heat_map import LEVELS_PER_LIMIT, quantise
from .threshold import adaptive_threshold, count_regions

_LOWEST_OUTLINE = 0.6
"""Of the limit. Below it lies the noise of good parts, whatever equation (4) says."""
_LOWEST_LEVEL = round(_LOWEST_OUTLINE * LEVELS_PER_LIMIT)
_HOT = np.float32(1 - 1e-6)
"""Rounding to float32 must not lose the peak that rejected the image."""


@dataclass(frozen=True)
class Blob:
    peak: float
    left: int
    top: int
    heat: np.ndarray
    """The map within the blob's box and one cell around it; zero outside the blob."""


def find_blobs(maps: Sequence[ScoreMap], options: Options) -> Iterator[Blob]:
    """Highest first, on the first map's grid. Equation (4) chooses the level that joins cells.

    Args:
        maps: of one kind of grid, finest first. At least one of them rejects.
    """
    heat = _merged(maps)
    levels = quantise(heat)
    counts = count_regions(
        levels,
        min_size_px=0,
        max_size_px=levels.size,
        side=options.threshold_side,
        enough_regions=options.min_regions,
        lowest=_LOWEST_LEVEL,
    )
    threshold = adaptive_threshold(counts, options.min_regions, options.threshold_side)
    hot = heat >= _HOT
    joined = (hot | (levels >= min(max(threshold, _LOWEST_LEVEL), LEVELS_PER_LIMIT))).view(np.uint8)
    # Labelling only the box that holds anything is several times quicker for a small defect.
    left, top, width, height = cv2.boundingRect(joined)
    box = np.s_[top : top + height, left : left + width]
    heat, hot = heat[box], hot[box]
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined[box])
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[hot].astype(np.intp), heat[hot])
    for label in np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]:
        x, y, width, height = boxes[label, :4].tolist()
        box = np.s_[y : y + height, x : x + width]
        own = np.zeros((height + 2, width + 2), np.float32)
        np.copyto(own[1:-1, 1:-1], heat[box], where=labels[box] == label)
        yield Blob(float(peaks[label]), left + x - 1, top + y - 1, own)


def _merged(maps: Sequence[ScoreMap]) -> np.ndarray:
    """The highest of the maps' values over their bars, wherever an outline could reach."""
    shares = maps[0].values / np.float32(maps[0].bar)
    for each in maps[1:]:
        coarse = each.values / np.float32(each.bar)
        if coarse.max() >= _LOWEST_OUTLINE:
            # Nearest cells, as interpolation could lower a peak below the bar.
            rows, columns = map(_first_cells, coarse.shape, shares.shape)
            _raise_to(shares, coarse, rows, columns)
    return shares


def _first_cells(coarse: int, fine: int) -> np.ndarray:
    """Along one axis, the fine cell at which each coarse cell starts, and the end of the last."""
    return np.searchsorted(np.arange(fine) * (1 / (fine / coarse)), np.arange(coarse + 1))


@njit(nogil=True, cache=True)
def _raise_to(fine: np.ndarray, coarse: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    for row in range(coarse.shape[0]):
        for column in range(coarse.shape[1]):
            value = coarse[row, column]
            if value * LEVELS_PER_LIMIT > _LOWEST_LEVEL - 1:
                for y in range(rows[row], rows[row + 1]):
                    for x in range(columns[column], columns[column + 1]):
                        fine[y, x] = max(fine[y, x], value)
