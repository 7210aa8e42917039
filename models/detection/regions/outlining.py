"""From the maps of a rejected image to the defects that it reports, in its own pixels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..grids import inverse, resample, translation
from ..options import Options
from ..preprocess.prepared import Prepared
from ..records import Region
from ..scorers.pixel.bands import magnitude
from ..scorers.pixel.dictionary import Window
from ..scorers.protocol import Grid, ScoreMap
from .blobs import Blob, find_blobs
from .merging import reconcile

MAX_REGIONS = 256
MAX_MEASURED = 1024
"""Where rules may allow regions, this many are outlined. A frame with more is rejected."""


@dataclass(frozen=True)
class Found:
    regions: list[Region]
    """Worst first."""
    is_complete: bool
    """Whether nothing was left out to keep the list short."""
    extents: list[Window]
    """Each blob's box in the image, which holds whatever its outline may have left out."""
    cells: list[Region]
    """Where the coarse maps reach the limit."""
    halo_px: float
    """How far those smear a small defect; zero if they saw none."""


class _Placement:
    """One grid's place on another of `shape`. In plain floats, as a frame can hold many specks."""

    def __init__(self, matrix: np.ndarray, shape: tuple[int, int]) -> None:
        self._there, self._back = matrix[:2].tolist(), inverse(matrix)[:2].tolist()
        self._shape = shape

    def window_of(self, box: Window) -> Window:
        """Where a box of the first grid lies on the second."""
        xs, ys = (box[0], box[0] + box[2] - 1), (box[1], box[1] + box[3] - 1)
        spans = []
        for (a, b, c), size in zip(self._there, self._shape[::-1], strict=True):
            corners = [a * x + b * y + c for x in xs for y in ys]
            first = min(max(math.floor(min(corners)), 0), size - 1)
            last = min(max(math.ceil(max(corners)), first), size - 1)
            spans.append((first, last - first + 1))
        (x, width), (y, height) = spans
        return x, y, width, height

    def carry(self, values: np.ndarray, left: int, top: int) -> tuple[np.ndarray, Window]:
        """A box of the first grid as it lies on the second, and its window there."""
        x, y, width, height = self.window_of((left, top, values.shape[1], values.shape[0]))
        (a, b, c), (d, e, f) = self._back
        back = np.array([[a, b, a * x + b * y + c - left], [d, e, d * x + e * y + f - top]])
        return resample(values, back, (height, width)), (x, y, width, height)


def find_regions(
    image: Prepared,
    maps: Sequence[ScoreMap],
    options: Options,
    residual_in: Callable[[Window], np.ndarray],
    most: int = MAX_REGIONS,
) -> Found:
    sharp: list[Region] = []
    broad: list[Region] = []
    extents: list[Window] = []
    cells: list[Region] = []
    halo_px, is_complete = 0.0, True
    on_canvas = _Placement(image.canvas.from_fine, image.canvas.shape)
    for grid in Grid:
        alike = sorted((m for m in maps if m.grid is grid), key=lambda m: -m.values.size)
        if not any(each.peak >= 1 for each in alike):
            continue
        finest, sharpen = alike[0], grid is Grid.RESIDUAL
        matrix = image.to_image @ image.matrix if sharpen else finest.to_image(image)
        in_image = _Placement(matrix, image.image_shape)
        for counted, blob in enumerate(find_blobs(alike, options), 1):
            strength, window = blob.heat, (blob.left, blob.top)
            if sharpen:
                strength, window = _sharpened(blob, on_canvas, residual_in)
            score = max(float(finest.heat(np.array(blob.peak * finest.bar))), 1.0)
            strength, extent = in_image.carry(strength, window[0], window[1])
            region = _outline(strength, extent, score)
            extents.append(extent)
            if grid is Grid.CELLS:
                cells.append(_outline(np.minimum(strength, 2), extent, score))
            (broad if grid is Grid.CELLS else sharp).append(region)
            if counted == most:
                is_complete = False
                break
        if grid is Grid.CELLS:
            halo_px = finest.blur_cells * math.hypot(matrix[0, 0], matrix[1, 0])
    regions = sorted(reconcile(sharp, broad, halo_px), key=lambda region: -region.score)
    return Found(regions[:most], is_complete and len(regions) < most, extents, cells, halo_px)


def residual_in_image(
    image: Prepared, residual_in: Callable[[Window], np.ndarray]
) -> Callable[[Window], np.ndarray]:
    """From e′ in windows of the canvas to e′ in windows of the image."""
    back = inverse(image.to_image @ image.matrix)
    on_canvas = _Placement(back, image.canvas.shape)

    def residual(window: Window) -> np.ndarray:
        source = on_canvas.window_of(window)
        matrix = translation(-source[0], -source[1]) @ back @ translation(*window[:2])
        return resample(residual_in(source), matrix, (window[3], window[2]), beyond=0)

    return residual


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
