"""One image's verdict, and the maps behind it."""

import math
from dataclasses import replace
from functools import cached_property, partial

import cv2
import numpy as np

from ..errors import ImageError
from .frame import UNLIKE, FrameFigures
from .grids import inverse, resample
from .heat import heat_map, quantise
from .merging import length
from .model import Layer, cells_of
from .options import Method
from .records import Inspection, Region, Verdict
from .regions import find_regions
from .survey import digest
from .threshold import adaptive_threshold, classify, count_regions, open_and_close
from .training import Learned
from .view import View

_UNLIKE_SHARE = 0.35
_FURTHER_LOOKS = 2
_SPECK_FRINGE_PX = 2


class Scene:
    """A viewed image, with the work that does not depend on λ done at most once."""

    def __init__(self, learned: Learned, image: np.ndarray, *, leave_out: bool = False) -> None:
        self._learned, self.image = learned, image
        self._model = learned.model
        self.view: View = self._model.viewer.view(image)
        self._cells = cells_of(self._model.viewer, self.view, learned.options.solved_grid)
        own = digest(self.view) if leave_out else None
        self._without = learned.digests.index(own) if own in learned.digests else -1

    def code(self, sparsity: float) -> np.ndarray:
        return self._model.pixels.dictionary.code(self._cells, sparsity, self._without)

    def layers(self, code: np.ndarray, limit_scale: float) -> list[Layer]:
        layers = self._model.pixel_layers(self.view, code) + self._other_layers
        return [replace(layer, scale=limit_scale) for layer in layers]

    def levels(self, code: np.ndarray) -> np.ndarray:
        """R′, the uint8 image that equation (3) classifies, at the output resolution."""
        viewer = self._model.viewer
        if self._model.local is not None:
            return quantise(heat_map(viewer, self.view, self.layers(code, 1.0)))
        return cv2.convertScaleAbs(self._model.pixels.dictionary.residual(viewer, self.view, code))

    @cached_property
    def _other_layers(self) -> list[Layer]:
        return self._model.other_layers(self.view, self._without)


class Explanation:
    """`inspection` is ready at once. The maps, of the image's size, are made when first read."""

    def __init__(self, learned: Learned, scene: Scene, looks: int = _FURTHER_LOOKS) -> None:
        self._learned, self._scene, self._view = learned, scene, scene.view
        self._looks = looks
        self._viewer = learned.model.viewer
        self._dictionary = learned.model.pixels.dictionary
        self._code = scene.code(learned.options.sparsity)
        self._layers = scene.layers(self._code, learned.limit_scale)
        self.inspection = self._judge()

    @cached_property
    def heat(self) -> np.ndarray:
        """float32, with the limit at 1.0."""
        return heat_map(self._viewer, self._view, self._layers)

    @cached_property
    def mask(self) -> np.ndarray:
        """The paper's raw mask, equations (3) and (4), which marks something on good parts too."""
        options, aligned = self._learned.options, self._learned.model.local is not None
        reusable = aligned and self._learned.limit_scale == 1
        levels = quantise(self.heat) if reusable else self._scene.levels(self._code)
        levels = open_and_close(levels, options.kernel_size_px)
        sizes = {"min_size_px": options.min_size_px, "max_size_px": options.max_size_px}
        threshold = options.threshold
        if options.method is not Method.ORIGINAL:
            enough, side = options.min_regions, options.threshold_side
            counts = count_regions(levels, **sizes, side=side, enough_regions=enough)
            threshold = adaptive_threshold(counts, enough, side)
        mask = classify(levels, threshold, **sizes)
        if aligned:
            return mask
        if options.resolution is not None:
            size = self._view.image_shape[::-1]
            return cv2.resize(mask.view(np.uint8), size, None, 0, 0, cv2.INTER_NEAREST_EXACT) > 0
        return self._in_image(mask.astype(np.float32)) >= 0.5

    @cached_property
    def reconstruction(self) -> np.ndarray:
        """D′α where the image has the part: what a good part would have looked like."""
        canvas = self._dictionary.reconstruction(self._viewer, self._view, self._code)
        picture = self._in_image(canvas).clip(0, self._viewer.format.white)
        return np.rint(picture).astype(self._view.fine.dtype)

    def _in_image(self, canvas: np.ndarray) -> np.ndarray:
        matrix = inverse(self._view.to_image @ self._view.matrix)
        return resample(canvas, matrix, self._view.image_shape)

    def _judge(self) -> Inspection:
        viewer, view, options = self._viewer, self._view, self._learned.options
        figures = FrameFigures.of(viewer, view)
        peaks = [layer.peak for layer in self._layers]
        # No comparison with NaN is true, so it would pass.
        if any(map(math.isnan, peaks)):
            raise ImageError("the image could not be scored: the recipe's file may be damaged")
        score = max(peaks)
        reason = self._learned.frame.fault(figures)
        if reason is None and score >= 1 and self._is_unlike():
            reason = UNLIKE
        regions: list[Region] = []
        if reason is not None:
            score, (height, width) = max(score, 1.0), view.image_shape
            regions = [Region(0, 0, width, height, width * height, score)]
        elif score >= 1:
            residual_in = partial(self._dictionary.residual_in, viewer, view, self._code)
            regions, specks = find_regions(viewer, view, self._layers, options, residual_in)
            regions = regions or self._regions_behind(specks)
            if regions:
                score = regions[0].score
            else:
                score = max(map(length, specks)) / options.smallest_defect_px
        return Inspection(
            Verdict.REJECT if regions else Verdict.PASS,
            score,
            tuple(regions),
            reason,
            view.pose,
            figures.mean / self._learned.frame.typical_mean,
        )

    def _regions_behind(self, specks: list[Region]) -> list[Region]:
        """Look again with the specks painted out.

        An outline follows a defect's strongest part, so a deep pit would otherwise shrink the
        long scratch or wide stain that it lies in to a size that passes.
        """
        if not self._looks:
            return []
        covered = np.zeros(self._view.image_shape, np.uint8)
        for speck in specks:
            box = covered[speck.y : speck.y + speck.height, speck.x : speck.x + speck.width]
            box[speck.outline] = 1
        covered = cv2.dilate(covered, np.ones((2 * _SPECK_FRINGE_PX + 1,) * 2, np.uint8))
        image = self._viewer.format.conform(self._scene.image).copy()
        cv2.copyTo(self.reconstruction, covered, image)
        again = Explanation(self._learned, Scene(self._learned, image), self._looks - 1)
        return list(again.inspection.regions)

    def _is_unlike(self) -> bool:
        if self._viewer.aligner is not None:
            return self._view.match < 0.5 * self._viewer.good_match
        return any(
            np.count_nonzero(layer.values >= layer.bar) > _UNLIKE_SHARE * layer.values.size
            for layer in self._layers
            if layer.peak >= 1
        )
