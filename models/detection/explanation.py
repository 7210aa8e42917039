"""One image's verdict, and the maps behind it. A long strip is judged tile by tile."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from .judgement import Judgement
from .model import Model
from .records import Inspection, Region, Verdict
from .regions.heat_map import heat_map, quantise
from .regions.merging import gathered
from .regions.outlining import MAX_REGIONS
from .regions.threshold import adaptive_threshold, classify, count_regions, open_and_close


class Explanation:
    """`inspection` is ready at once. The maps, of the image's size, are made when first read."""

    def __init__(self, model: Model, image: np.ndarray) -> None:
        self._model, self._format = model, model.preprocessor.format
        tiles = self._format.tiles(self._format.conform(image))
        self._starts, self._shape = [start for start, _ in tiles], image.shape[:2]
        self._tiles = [Judgement(model, pixels) for _, pixels in tiles]
        self.inspection = self._tiles[0].inspection if len(tiles) == 1 else self._joined()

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

    def _joined(self) -> Inspection:
        inspections = [tile.inspection for tile in self._tiles]
        worst = max(inspections, key=lambda each: (each.reason is not None, each.score))
        regions = [
            replace(region, x=region.x + start)
            if self._format.strip_axis
            else replace(region, y=region.y + start)
            for start, inspection in zip(self._starts, inspections, strict=True)
            for region in inspection.regions
        ]
        if worst.reason is not None:
            (height, width), score = self._shape, max(each.score for each in inspections)
            regions = [Region(0, 0, width, height, width * height, score)]
        regions = sorted(regions, key=lambda region: -region.score)[:MAX_REGIONS]
        regions = sorted(gathered(regions), key=lambda region: -region.score)
        return replace(
            worst,
            verdict=Verdict.REJECT if regions else Verdict.PASS,
            score=regions[0].score if regions else worst.score,
            regions=tuple(regions),
            brightness=float(np.mean([each.brightness for each in inspections])),
        )
