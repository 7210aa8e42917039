"""What is found in one frame, or in one tile of a strip, before any rule allows it."""

import math
from functools import cached_property, partial

import cv2
import numpy as np

from ..errors import ImageError
from ..specification.records import Specification
from .grids import inverse, resample
from .model import ImageMaps, Model
from .preprocess.frame_checks import UNLIKE, FrameFigures
from .records import Inspection, Region, Verdict
from .regions.measuring import Residual, around, has_more, measured, painted, retraced, smoothed
from .regions.merging import distinct, outermost
from .regions.outlining import MAX_MEASURED, MAX_REGIONS, Found, find_regions, residual_in_image
from .scorers.protocol import NO_IMAGE
from .zoning import Zoning

_UNLIKE_SHARE = 0.35
_FRINGE = 0.25
"""Of a map's peak. What is lower may be the blur around one strong defect."""
_PAINTED_FRINGE_PX = 2
_LOOKED_BEYOND_PX = 4
_HALOS = 1.5
_IGNORED_SCORE = 0.99
"""For a defect that reaches the limit at the rim of an ignored zone, and lies wholly inside."""


class Judgement:
    """
    Args:
        pixels: an image that conforms to the model's format.
        without: a training image to leave out of the model.
        last: nothing will be sought behind its regions, so none is made smaller than it was found.
        painted_over: its ignored zones show a good part already.
    """

    def __init__(
        self,
        model: Model,
        pixels: np.ndarray,
        specification: Specification,
        without: int = NO_IMAGE,
        *,
        last: bool = False,
        painted_over: bool = False,
    ) -> None:
        self._model, self._pixels, self._specification = model, pixels, specification
        self._last, self._painted_over = last, painted_over
        self.measures = bool(
            specification.pixel_size_mm or specification.zone or specification.allow
        )
        self.image = model.preprocessor.prepare(pixels)
        self.evidence = ImageMaps(model, self.image, without)
        self.code = self.evidence.code(model.options.sparsity)
        self.maps = self.evidence.maps(self.code, model.limit_scale)
        self._zoning = Zoning(specification.zone, self.image) if specification.zone else None
        self._spills = False
        if self._zoning is not None:
            self._spills = not painted_over and any(map(self._zoning.hides, self.maps))
            self.maps = self._zoning.weighed(self.maps)
        self._residual_in = partial(model.core.dictionary.residual_in, self.image, self.code)
        self._found = Found([], True, [], [], 0.0)
        self._instead: Judgement | None = None
        self.inspection = self._judge()

    @property
    def is_complete(self) -> bool:
        """Whether its regions are all that there are."""
        return (self._instead or self)._found.is_complete

    def behind(self, *, last: bool) -> "Judgement | None":
        """Another look, with the regions painted out. None if they account for all that is seen."""
        if self._instead is not None:
            return self._instead.behind(last=last)
        if not self.inspection.regions or self._is_accounted_for():
            return None
        height, width = self.image.image_shape
        covered = painted(self.inspection.regions, (0, 0, width, height))
        square = np.ones((2 * _PAINTED_FRINGE_PX + 1,) * 2, np.uint8)
        return self._with_good(cv2.dilate(covered, square), last, self._painted_over)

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
            if self._spills and (zoning := self._zoning):
                # What stands out in an ignored zone spills into the cells around it.
                self._instead = self._with_good(zoning.ignored().view(np.uint8), self._last, True)
                return self._instead.inspection
            regions = self._regions()
            score = regions[0].score if regions else _IGNORED_SCORE
        verdict = Verdict.REJECT if regions else Verdict.PASS
        return Inspection(verdict, score, tuple(regions), reason, image.pose, brightness)

    @cached_property
    def _residual(self) -> Residual:
        return smoothed(residual_in_image(self.image, self._residual_in))

    def _regions(self) -> list[Region]:
        image, specification = self.image, self._specification
        most = MAX_MEASURED if specification.allow else MAX_REGIONS
        self._found = find_regions(image, self.maps, self._model.options, self._residual_in, most)
        regions = self._found.regions
        if not self.measures:
            return regions
        residual, halo_px = self._residual, self._found.halo_px
        traced = [retraced(each, residual, image.image_shape, halo_px) for each in regions]
        if not (specification.zone or specification.allow):
            return list(map(measured, traced))
        if self._last:
            traced = [
                max(pair, key=lambda r: r.area_px) for pair in zip(traced, regions, strict=True)
            ]
        regions = list(map(measured, distinct(traced)))
        if self._zoning is None:
            return regions
        return [each for each in map(self._zoning.placed, regions) if each.zones]

    def _is_accounted_for(self) -> bool:
        """Whether the maps reach the limit only because of the regions, as they are outlined."""
        found, regions, shape = self._found, self.inspection.regions, self.image.image_shape
        for cells in found.cells:
            window = around(cells.box, 0, shape)
            distances = cv2.distanceTransform(1 - painted(regions, window), cv2.DIST_L2, 3)
            if distances[np.asarray(cells.outline)].max() > _HALOS * found.halo_px:
                return False
        windows = [around(each, _LOOKED_BEYOND_PX, shape) for each in found.extents]
        return not any(has_more(window, regions, self._residual) for window in outermost(windows))

    def _with_good(self, covered: np.ndarray, last: bool, painted_over: bool) -> "Judgement":
        """The judgement of this image, with a good part's pixels wherever it is `covered`."""
        pixels, without = self._pixels.copy(), self.evidence.without
        cv2.copyTo(np.rint(self.reconstruction()).astype(pixels.dtype), covered, pixels)
        return Judgement(
            self._model, pixels, self._specification, without, last=last, painted_over=painted_over
        )

    def _is_unlike(self) -> bool:
        if self.image.recognised is not None:
            return not self.image.recognised
        return any(
            np.mean(each.values >= each.bar * max(_FRINGE * each.peak, 1)) > _UNLIKE_SHARE
            for each in self.maps
            if each.peak >= 1
        )
