"""From the layers of a rejected image to the defects that it reports, in its own pixels."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .bands import magnitude
from .grids import resample, translation
from .heat import LEVELS_PER_LIMIT, quantise, to_image
from .merging import length, reconcile
from .model import Layer, Source
from .options import Options
from .records import Region
from .residual import Window
from .threshold import adaptive_threshold, count_regions
from .view import View, Viewer

MAX_REGIONS = 256
_LOWEST_OUTLINE = 0.6
"""Of the limit. Below it lies the noise of good parts, whatever equation (4) says."""
_HALO_CELLS = 3
"""How far the local codes smear a small defect."""


@dataclass(frozen=True)
class _Patch:
    """A connected part of a map that reaches the limit."""

    peak: float
    left: int
    top: int
    heat: np.ndarray
    """The map within the patch's box and one cell around it; zero outside the patch."""


def find_regions(
    viewer: Viewer,
    view: View,
    layers: Sequence[Layer],
    options: Options,
    residual_in: Callable[[Window], np.ndarray],
) -> tuple[list[Region], list[Region]]:
    """The regions, worst first, and the specks: those too small to count."""
    sharp: list[Region] = []
    broad: list[Region] = []
    halo_px = 0.0
    least_px = options.smallest_defect_px
    for layer, shares in _merged(layers):
        matrix = to_image(viewer, view, layer)
        cell_px = math.hypot(matrix[0, 0], matrix[1, 0])
        counted = 0
        for patch in _patches(shares, options):
            strength = patch.heat
            placed = matrix @ translation(patch.left, patch.top)
            if layer.source is Source.PIXELS:
                strength, window = _sharpened(viewer, patch, residual_in)
                placed = view.to_image @ view.matrix @ translation(*window[:2])
            score = max(float(layer.heat(np.array(patch.peak * layer.bar))), 1.0)
            region = _outline(strength, placed, view.image_shape, score)
            (broad if layer.source is Source.LOCAL else sharp).append(region)
            counted += length(region) >= least_px
            if counted == MAX_REGIONS:
                break
        if layer.source is Source.LOCAL:
            halo_px = _HALO_CELLS * cell_px
    regions = sorted(reconcile(sharp, broad, halo_px), key=lambda region: -region.score)
    specks = [r for r in regions if length(r) < least_px]
    return [r for r in regions if length(r) >= least_px][:MAX_REGIONS], specks


def _merged(layers: Sequence[Layer]) -> Iterator[tuple[Layer, np.ndarray]]:
    """For each source that rejects: its finest layer, and all its values over their bars."""
    for source in Source:
        alike = [layer for layer in layers if layer.source is source]
        if any(layer.peak >= 1 for layer in alike):
            shares = alike[0].values / np.float32(alike[0].bar)
            for layer in alike[1:]:
                # Interpolation could lower a peak below the bar.
                coarse = layer.values / np.float32(layer.bar)
                if coarse.max() >= _LOWEST_OUTLINE:
                    coarse = cv2.resize(coarse, shares.shape[::-1], None, 0, 0, cv2.INTER_NEAREST)
                    cv2.max(shares, coarse, dst=shares)
            yield alike[0], shares


def _patches(heat: np.ndarray, options: Options) -> Iterator[_Patch]:
    """Highest first. Equation (4) chooses the level that joins cells into patches."""
    levels, lowest = quantise(heat), round(_LOWEST_OUTLINE * LEVELS_PER_LIMIT)
    left, top, width, height = cv2.boundingRect((levels >= lowest).view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    levels, heat = levels[box], heat[box]
    counts = count_regions(levels, min_size_px=0, max_size_px=levels.size, lowest=lowest)
    threshold = adaptive_threshold(counts, options.min_regions, options.threshold_side)
    inside = levels >= min(max(threshold, lowest), LEVELS_PER_LIMIT)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    # Rounding to float32 must not lose the peak that rejected the image.
    hot = heat >= 1 - 1e-6
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[hot].astype(np.intp), heat[hot])
    for label in np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]:
        x, y, width, height = stats[label, :4].tolist()
        box = np.s_[y : y + height, x : x + width]
        own = cv2.copyMakeBorder(
            heat[box] * (labels[box] == label), 1, 1, 1, 1, cv2.BORDER_CONSTANT
        )
        yield _Patch(float(peaks[label]), left + x - 1, top + y - 1, own)


def _sharpened(
    viewer: Viewer, patch: _Patch, residual_in: Callable[[Window], np.ndarray]
) -> tuple[np.ndarray, Window]:
    """|e′| at full resolution within the patch, capped at its level where the patch is hottest."""
    to_canvas = viewer.from_fine @ translation(patch.left, patch.top)
    window = _bounds(to_canvas, patch.heat.shape, viewer.canvas)
    heat = resample(patch.heat, np.linalg.inv(to_canvas) @ translation(*window[:2]), window[:1:-1])
    side = 2 * (max(window[2:]) // 60) + 3
    strength = magnitude(cv2.GaussianBlur(residual_in(window), (side, side), 0))
    strength[heat == 0] = 0
    top = strength[heat >= 0.7 * heat.max()].max()
    return (np.minimum(strength, top) if top > 0 else heat), window


def _outline(
    strength: np.ndarray, matrix: np.ndarray, shape: tuple[int, int], score: float
) -> Region:
    """The pixels of the image at which `strength`, placed by `matrix`, is half its peak or more."""
    left, top, width, height = _bounds(matrix, strength.shape, shape)
    seen = resample(strength, np.linalg.inv(matrix) @ translation(left, top), (height, width))
    outline = seen >= 0.5 * seen.max()
    x, y, width, height = cv2.boundingRect(outline.view(np.uint8))
    outline = outline[y : y + height, x : x + width]
    area_px = int(np.count_nonzero(outline))
    return Region(left + x, top + y, width, height, area_px, score, outline=outline)


def _bounds(matrix: np.ndarray, shape: tuple[int, ...], within: tuple[int, int]) -> Window:
    """The box around a grid of `shape` placed by `matrix`: at least one pixel, inside `within`."""
    (a, b, c), (d, e, f) = matrix[:2].tolist()
    corners = list(itertools.product((0, shape[1] - 1), (0, shape[0] - 1)))
    xs, ys = [a * x + b * y + c for x, y in corners], [d * x + e * y + f for x, y in corners]
    left = min(max(math.floor(min(xs)), 0), within[1] - 1)
    top = min(max(math.floor(min(ys)), 0), within[0] - 1)
    right = min(max(math.ceil(max(xs)), left), within[1] - 1)
    bottom = min(max(math.ceil(max(ys)), top), within[0] - 1)
    return left, top, right - left + 1, bottom - top + 1
