"""The verdict on one frame, or on one tile of a strip."""

import math
from functools import partial

import cv2
import numpy as np

from ..errors import ImageError
from .grids import inverse, resample
from .model import ImageMaps, Model
from .preprocess.frame_checks import UNLIKE, FrameFigures
from .records import Inspection, Region, Verdict
from .regions.merging import length
from .regions.outlining import find_regions
from .scorers.protocol import NO_IMAGE

_UNLIKE_SHARE = 0.35
_FRINGE = 0.25
"""Of a map's peak. What is lower may be the blur around one strong defect."""
_FURTHER_LOOKS = 2
_SPECK_FRINGE_PX = 2


class Judgement:
    """
    Args:
        pixels: an image that conforms to the model's format.
        without: a training image to leave out of the model.
    """

    def __init__(
        self, model: Model, pixels: np.ndarray, without: int = NO_IMAGE, looks: int = _FURTHER_LOOKS
    ) -> None:
        self._model, self._pixels, self._looks = model, pixels, looks
        self.image = model.preprocessor.prepare(pixels)
        self.evidence = ImageMaps(model, self.image, without)
        self.code = self.evidence.code(model.options.sparsity)
        self.maps = self.evidence.maps(self.code, model.limit_scale)
        self.inspection = self._judge()

    def reconstruction(self) -> np.ndarray:
        """D′α as float32 where the image has the part, and elsewhere the image itself."""
        picture = self.in_image(self._model.core.dictionary.reconstruction(self.image, self.code))
        if self.image.canvas.roi is not None:
            outside = self.in_image(self.image.canvas.roi.view(np.uint8), beyond=0) == 0
            picture[outside] = self._pixels[outside]
        return picture.clip(0, self.image.white)

    def in_image(self, canvas: np.ndarray, beyond: float | None = None) -> np.ndarray:
        matrix = inverse(self.image.to_image @ self.image.matrix)
        return resample(canvas, matrix, self.image.image_shape, beyond)

    def _judge(self) -> Inspection:
        model, image = self._model, self.image
        figures = FrameFigures.of(image)
        brightness = figures.mean / model.frame_limits.typical_mean
        peaks = [each.peak for each in self.maps]
        # No comparison with NaN is true, so it would pass.
        if any(map(math.isnan, peaks)):
            raise ImageError("the image could not be scored: the recipe's file may be damaged")
        score, reason = max(peaks), model.frame_limits.fault(figures)
        if reason is None and score >= 1 and self._is_unlike():
            reason = UNLIKE
        if reason is None and model.report and model.report.tolerance:
            reason = model.report.tolerance.exceeded_by(brightness, image.pose, image.scale)
        regions: list[Region] = []
        if reason is not None:
            score, (height, width) = max(score, 1.0), image.image_shape
            regions = [Region(0, 0, width, height, width * height, score)]
        elif score >= 1:
            residual_in = partial(model.core.dictionary.residual_in, image, self.code)
            regions, specks = find_regions(image, self.maps, model.options, residual_in)
            regions = regions or self._regions_behind(specks)
            if regions:
                score = regions[0].score
            else:
                score = max(map(length, specks)) / model.options.smallest_defect_px
        verdict = Verdict.REJECT if regions else Verdict.PASS
        return Inspection(verdict, score, tuple(regions), reason, image.pose, brightness)

    def _regions_behind(self, specks: list[Region]) -> list[Region]:
        """Look again with the specks painted out.

        An outline follows a defect's strongest part, so a deep pit would otherwise shrink the
        long scratch or wide stain that it lies in to a size that passes.
        """
        if not self._looks:
            return []
        covered = np.zeros(self.image.image_shape, np.uint8)
        for speck in specks:
            box = covered[speck.y : speck.y + speck.height, speck.x : speck.x + speck.width]
            box[speck.outline] = 1
        covered = cv2.dilate(covered, np.ones((2 * _SPECK_FRINGE_PX + 1,) * 2, np.uint8))
        pixels = self._pixels.copy()
        cv2.copyTo(np.rint(self.reconstruction()).astype(pixels.dtype), covered, pixels)
        again = Judgement(self._model, pixels, self.evidence.without, self._looks - 1)
        return list(again.inspection.regions)

    def _is_unlike(self) -> bool:
        if self.image.recognised is not None:
            return not self.image.recognised
        return any(
            np.mean(each.values >= each.bar * max(_FRINGE * each.peak, 1)) > _UNLIKE_SHARE
            for each in self.maps
            if each.peak >= 1
        )
