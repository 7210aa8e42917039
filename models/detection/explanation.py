"""One image's verdict, and the maps behind it. A long strip is judged tile by tile."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from ..specification.records import Zone
from ..specification.zones import outlines_of
from .decision import Criteria, Decision
from .model import Model
from .regions.heat_map import heat_map, quantise
from .regions.threshold import adaptive_threshold, classify, count_regions, open_and_close
from .zoning import usual_to_image


class Explanation:
    """`inspection` is ready at once. The maps, of the image's size, are made when first read."""

    def __init__(self, model: Model, image: np.ndarray, criteria: Criteria) -> None:
        self._model, self._format = model, model.preprocessor.format
        decision = Decision(model, self._format.tiles(self._format.conform(image)), criteria)
        self._starts, self._tiles, self._shape = decision.starts, decision.tiles, image.shape[:2]
        self.inspection = decision.inspection

    def outlines(self, zone: Zone) -> list[np.ndarray]:
        """Closed lines of (x, y) around a zone, where the part lies in this image."""
        lines, axis = outlines_of(zone), self._format.strip_axis
        if axis is None:
            matrix = usual_to_image(self._tiles[0].image)
            return [line @ matrix[:2, :2].T + matrix[:2, 2] for line in lines]
        lanes = [(line[:, axis].min(), line[:, axis].max()) for line in lines]
        end = self._shape[axis] - 1
        boxes = [np.array([(a, 0), (b, 0), (b, end), (a, end)]) for a, b in lanes]
        return [box[:, ::-1] if axis else box for box in boxes]

    @cached_property
    def heat(self) -> np.ndarray:
        """float32, with the limit at 1.0."""
        return self._stitched([heat_map(tile.image, tile.maps) for tile in self._tiles])

    @cached_property
    def inspected(self) -> np.ndarray:
        """Booleans: the pixels that are judged, which are the region of interest or the part."""
        roi = self._model.preprocessor.canvas.roi
        if roi is None:
            return np.ones(self._shape, bool)
        pieces = [tile.in_image(roi.view(np.uint8), beyond=0) for tile in self._tiles]
        return self._stitched(pieces) > 0

    @cached_property
    def mask(self) -> np.ndarray:
        """The paper's raw mask, equations (3) and (4), which marks something on good parts too."""
        options = self._model.options
        if options.steps.as_printed or self._model.limit_scale != 1:
            levels = self._stitched([tile.evidence.levels(tile.code) for tile in self._tiles])
        else:
            levels = quantise(self.heat)
        levels = open_and_close(levels, options.kernel_size_px)
        sizes = {"min_size_px": options.min_size_px, "max_size_px": options.max_size_px}
        threshold = options.threshold
        if not options.steps.one_step:
            enough, side = options.min_regions, options.threshold_side
            counts = count_regions(levels, **sizes, side=side, enough_regions=enough)
            threshold = adaptive_threshold(counts, enough, side)
        mask = classify(levels, threshold, **sizes)
        if not options.steps.as_printed:
            return mask
        if options.resolution is not None:
            size = self._shape[::-1]
            return cv2.resize(mask.view(np.uint8), size, None, 0, 0, cv2.INTER_NEAREST_EXACT) > 0
        return self._tiles[0].in_image(mask.astype(np.float32)) >= 0.5

    @cached_property
    def reconstruction(self) -> np.ndarray:
        """D′α where the image has the part: what a good part would have looked like."""
        picture = self._stitched([tile.reconstruction() for tile in self._tiles])
        return self._format.in_camera_values(picture)

    def _stitched(self, pieces: Sequence[np.ndarray]) -> np.ndarray:
        return self._format.stitched(self._starts, pieces)
