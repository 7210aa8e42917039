"""A specification's zones, laid over a part where it lies in one image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from ..specification.records import Zone
from ..specification.zones import ZoneMap, zone_map
from .grids import inverse, translation
from .preprocess.prepared import Prepared
from .records import Region
from .scorers.protocol import Grid, ScoreMap

_NO_SAY = 0.2
_Gains = tuple[tuple[slice, slice], np.ndarray]
"""The box of a map outside which nothing changes, and the factors within it."""


def usual_to_image(image: Prepared) -> np.ndarray:
    """The matrix from a frame with the part in its usual pose to this image."""
    return image.to_image @ image.matrix @ inverse(image.preprocessor.usual_matrix())


class Zoning:
    def __init__(self, zones: tuple[Zone, ...], image: Prepared) -> None:
        form = image.preprocessor.format
        self._map, self._image = zone_map(zones, form.shape, form.strip_axis), image
        self._to_usual = inverse(usual_to_image(image))

    def weighed(self, maps: Sequence[ScoreMap]) -> list[ScoreMap]:
        """The maps with every zone's own limit at 1.0, and nothing in the ignored ones.

        Overwrites those of the residual.
        """
        if (self._map.limits == 1).all():
            return list(maps)
        weighed = [each if each.grid is Grid.FRAME else self._weighed(each) for each in maps]
        # A map of the frame is slow to weigh, and seldom high enough to have a say.
        highest = max(each.peak for each in weighed if each.grid is not Grid.FRAME)
        mute = min(highest, _NO_SAY) * min(float(self._map.limits.min()), 1)
        return [
            self._weighed(each) if each.grid is Grid.FRAME and not each.peak < mute else each
            for each in weighed
        ]

    def hides(self, each: ScoreMap) -> bool:
        """Whether the map, before it is weighed, reaches the limit in an ignored zone."""
        if not np.isinf(self._map.limits).any() or each.peak < 1:
            return False
        box, gains = self._gains(each)
        return bool(((gains == 0) & (each.values[box] >= each.bar)).any())

    def ignored(self) -> np.ndarray:
        """Booleans over the image."""
        numbers = self._map.numbers_on(self._to_usual, self._image.image_shape)
        return np.isinf(self._map.limits)[numbers]

    def placed(self, region: Region) -> Region:
        """With the zones that it touches: none, if it lies wholly in ignored ones."""
        matrix = self._to_usual @ translation(region.x, region.y)
        return replace(region, zones=self._map.touched_by(np.asarray(region.outline), matrix))

    def _weighed(self, each: ScoreMap) -> ScoreMap:
        box, gains = self._gains(each)
        values = each.values if each.grid is Grid.RESIDUAL else each.values.copy()
        values[box] *= gains
        return replace(each, values=values)

    def _gains(self, each: ScoreMap) -> _Gains:
        image, shape = self._image, each.values.shape
        bars = (replace(each, scale=each.scale * limit).bar for limit in self._map.limits.tolist())
        gains = tuple(each.bar / bar for bar in bars)
        if each.grid is Grid.FRAME:  # it does not follow the part, so nothing can be kept
            matrix = self._to_usual @ each.to_image(image)
            return np.s_[:, :], np.array(gains, np.float32)[self._map.numbers_on(matrix, shape)]
        matrix = image.preprocessor.usual_matrix() @ image.canvas.from_grid(shape)
        return _strictest(self._map, gains, tuple(matrix.ravel().tolist()), shape)


@lru_cache(maxsize=64)
def _strictest(
    zones: ZoneMap, gains: tuple[float, ...], matrix: tuple[float, ...], shape: tuple[int, int]
) -> _Gains:
    """The highest gain within each cell, so that a zone narrower than a cell keeps its limit."""
    to_frame = np.reshape(matrix, (3, 3))
    split = max(int(np.ceil(np.hypot(*to_frame[:2, 0]) / 2)), 1)
    finer = np.diag([1 / split, 1 / split, 1]) @ translation(*[(1 - split) / 2] * 2)
    numbers = zones.numbers_on(to_frame @ finer, (shape[0] * split, shape[1] * split))
    square = np.ones((split, split), np.uint8)
    highest = cv2.dilate(np.array(gains, np.float32)[numbers], square, anchor=(0, 0))
    cells = highest[::split, ::split]
    x, y, width, height = cv2.boundingRect((cells != 1).view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    return box, cells[box].copy()
