"""From the maps of a rejected image to the defects that it reports, in its own pixels."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..grids import inverse, resample
from ..options import Options
from ..preprocess.prepared import Prepared
from ..records import Region
from ..scorers.pixel.bands import magnitude
from ..scorers.pixel.dictionary import Window
from ..scorers.protocol import Grid, ScoreMap
from .blobs import Blob, find_blobs
from .merging import length, reconcile

MAX_REGIONS = 256


class _Placement:
    """One grid's place on another of `shape`. In plain floats, as a frame can hold many specks."""

    def __init__(self, matrix: np.ndarray, shape: tuple[int, int]) -> None:
        self._there, self._back = matrix[:2].tolist(), inverse(matrix)[:2].tolist()
        self._shape = shape

    def carry(self, values: np.ndarray, left: int, top: int) -> tuple[np.ndarray, Window]:
        """A box of the first grid as it lies on the second, and its window there."""
        xs, ys = (left, left + values.shape[1] - 1), (top, top + values.shape[0] - 1)
        spans = []
        for (a, b, c), size in zip(self._there, self._shape[::-1], strict=True):
            corners = [a * x + b * y + c for x in xs for y in ys]
            first = min(max(math.floor(min(corners)), 0), size - 1)
            last = min(max(math.ceil(max(corners)), first), size - 1)
            spans.append((first, last - first + 1))
        (x, width), (y, height) = spans
        (a, b, c), (d, e, f) = self._back
        back = np.array([[a, b, a * x + b * y + c - left], [d, e, d * x + e * y + f - top]])
        return resample(values, back, (height, width)), (x, y, width, height)


def find_regions(
    image: Prepared,
    maps: Sequence[ScoreMap],
    options: Options,
    residual_in: Callable[[Window], np.ndarray],
) -> tuple[list[Region], list[Region]]:
    """The regions, worst first, and the specks: those too small to count."""
    sharp: list[Region] = []
    broad: list[Region] = []
    halo_px = 0.0
    least_px = options.smallest_defect_px
    on_canvas = _Placement(image.canvas.from_fine, image.canvas.shape)
    for grid in Grid:
        alike = sorted((m for m in maps if m.grid is grid), key=lambda m: -m.values.size)
        if not any(each.peak >= 1 for each in alike):
            continue
        finest, sharpen = alike[0], grid is Grid.RESIDUAL
        matrix = image.to_image @ image.matrix if sharpen else finest.to_image(image)
        in_image = _Placement(matrix, image.image_shape)
        counted = 0
        for blob in find_blobs(alike, options):
            strength, window = blob.heat, (blob.left, blob.top)
            if sharpen:
                strength, window = _sharpened(blob, on_canvas, residual_in)
            score = max(float(finest.heat(np.array(blob.peak * finest.bar))), 1.0)
            region = _outline(*in_image.carry(strength, window[0], window[1]), score)
            (broad if grid is Grid.CELLS else sharp).append(region)
            counted += length(region) >= least_px
            if counted == MAX_REGIONS:
                break
        if grid is Grid.CELLS:
            halo_px = finest.blur_cells * math.hypot(matrix[0, 0], matrix[1, 0])
    regions = sorted(reconcile(sharp, broad, halo_px), key=lambda region: -region.score)
    specks = [r for r in regions if length(r) < least_px]
    return [r for r in regions if length(r) >= least_px][:MAX_REGIONS], specks


def _sharpened(
    blob: Blob, on_canvas: _Placement, residual_in: Callable[[Window], np.ndarray]
) -> tuple[np.ndarray, Window]:
    """|e′| at full resolution within the blob, capped at its level where the blob is hottest."""
    heat, window = on_canvas.carry(blob.heat, blob.left, blob.top)
    side = 2 * (max(window[2:]) // 60) + 3
    strength = magnitude(cv2.GaussianBlur(residual_in(window), (side, side), 0))
    strength[heat == 0] = 0
    top = strength[heat >= 0.7 * heat.max()].max()
    return (np.minimum(strength, top) if top > 0 else heat), window


def _outline(strength: np.ndarray, window: Window, score: float) -> Region:
    """The pixels of a window of the image at which `strength` is half its peak or more."""
    outline = strength >= 0.5 * strength.max()
    x, y, width, height = cv2.boundingRect(outline.view(np.uint8))
    outline = outline[y : y + height, x : x + width]
    area_px = int(np.count_nonzero(outline))
    return Region(window[0] + x, window[1] + y, width, height, area_px, score, outline=outline)
