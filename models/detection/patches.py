"""The connected parts of a rejected image's maps that reach the limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from .heat import LEVELS_PER_LIMIT, quantise
from .model import Layer
from .options import Options
from .threshold import adaptive_threshold, count_regions

_LOWEST_OUTLINE = 0.6
"""Of the limit. Below it lies the noise of good parts, whatever equation (4) says."""
_LOWEST_LEVEL = round(_LOWEST_OUTLINE * LEVELS_PER_LIMIT)
_HOT = np.float32(1 - 1e-6)
"""Rounding to float32 must not lose the peak that rejected the image."""


@dataclass(frozen=True)
class Patch:
    peak: float
    left: int
    top: int
    heat: np.ndarray
    """The map within the patch's box and one cell around it; zero outside the patch."""


def find_patches(layers: Sequence[Layer], options: Options) -> Iterator[Patch]:
    """Highest first, on the first layer's grid. Equation (4) chooses the level that joins cells.

    Args:
        layers: of one source, finest first. At least one of them rejects.
    """
    heat = _merged(layers)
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
    seeds = np.flatnonzero(heat >= _HOT)
    # Quantising overflows on a heat of many millions.
    levels.ravel()[seeds] = LEVELS_PER_LIMIT
    cells, ends = _flood(levels, seeds, min(max(threshold, _LOWEST_LEVEL), LEVELS_PER_LIMIT))
    peaks = np.maximum.reduceat(heat.ravel()[cells], ends[:-1])
    for index in np.argsort(-peaks, kind="stable"):
        yield Patch(float(peaks[index]), *_cut_out(heat, cells[ends[index] : ends[index + 1]]))


def _merged(layers: Sequence[Layer]) -> np.ndarray:
    """The highest of the layers' values over their bars, wherever an outline could reach."""
    shares = layers[0].values / np.float32(layers[0].bar)
    for layer in layers[1:]:
        coarse = layer.values / np.float32(layer.bar)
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


@njit(nogil=True, cache=True)
def _flood(levels: np.ndarray, seeds: np.ndarray, threshold: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells at or above `threshold` that are joined to a seed, patch after patch.

    Patch n is `cells[ends[n] : ends[n + 1]]`. Cells are flat indices. Overwrites `levels`.
    """
    height, width = levels.shape
    cells, ends = np.empty(levels.size, np.int32), np.zeros(len(seeds) + 1, np.int64)
    found = done = patches = 0
    for seed in seeds:
        if levels[seed // width, seed % width] < threshold:
            continue
        levels[seed // width, seed % width], cells[found] = 0, seed
        found += 1
        while done < found:
            row, column = cells[done] // width, cells[done] % width
            done += 1
            for y in range(max(row - 1, 0), min(row + 2, height)):
                for x in range(max(column - 1, 0), min(column + 2, width)):
                    if levels[y, x] >= threshold:
                        levels[y, x], cells[found] = 0, y * width + x
                        found += 1
        patches += 1
        ends[patches] = found
    return cells[:found], ends[: patches + 1]


@njit(nogil=True, cache=True)
def _cut_out(heat: np.ndarray, cells: np.ndarray) -> tuple[int, int, np.ndarray]:
    """The last three fields of a `Patch`."""
    top, left = heat.shape
    width, right, bottom = left, 0, 0
    for cell in cells:
        y, x = cell // width, cell % width
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    own = np.zeros((bottom - top + 3, right - left + 3), np.float32)
    for cell in cells:
        y, x = cell // width, cell % width
        own[y - top + 1, x - left + 1] = heat[y, x]
    return left - 1, top - 1, own
