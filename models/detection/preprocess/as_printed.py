"""The paper's preprocessing: grey, at one resolution, and otherwise as the image comes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..grids import covered_spans, enlargement, placement, resample, shrink
from ..options import Options
from ..records import Pose
from ..stored import stored
from .canvas import Canvas
from .image_format import ImageFormat
from .lighting import UNIT_GAIN
from .prepared import Prepared


@stored("as printed", "format canvas")
@dataclass(frozen=True)
class AsPrinted:
    format: ImageFormat
    canvas: Canvas

    @classmethod
    def fit(
        cls,
        sample: Sequence[np.ndarray],
        options: Options,
        roi: np.ndarray | None,
        usual_pose: np.ndarray | None,
    ) -> "AsPrinted":
        form = ImageFormat.of(sample, ignores_colour=True)
        shape = (
            form.shape if options.resolution is None else (options.resolution, options.resolution)
        )
        if roi is not None:
            mask = form.checked_roi(roi).view(np.uint8)
            roi = cv2.resize(mask, shape[::-1], None, 0, 0, cv2.INTER_NEAREST) > 0
        return cls(form, Canvas.of(shape, roi, may_halve=False))

    def prepare(self, image: np.ndarray) -> Prepared:
        given, shape, to_image = image, self.canvas.shape, np.eye(3)
        if shape != self.format.shape:
            image = cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)
            to_image = enlargement(given.shape[1] / shape[1], given.shape[0] / shape[0])
        matrix = placement(Pose(), shape, image.shape)
        fine = image if image.shape == shape else resample(image, matrix, shape)
        small = shrink(fine, self.canvas.small_shape) / np.float32(self.format.white)
        return Prepared(
            preprocessor=self,
            fine=fine,
            spans=covered_spans(matrix, shape, image.shape),
            gain=UNIT_GAIN,
            small=small,
            raw=small,
            matrix=matrix,
            to_image=to_image,
            image_shape=(given.shape[0], given.shape[1]),
            levels=(image,),
            unscaled=given,
        )

    def reduced(self, image: Prepared, shape: tuple[int, int]) -> np.ndarray:
        return shrink(image.small, shape)

    def usual_matrix(self) -> np.ndarray:
        (height, width), shape = self.format.shape, self.canvas.shape
        return enlargement(width / shape[1], height / shape[0])

    def weights(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.canvas.inspected_on(shape)

    def atom(self, image: Prepared, *, whole: bool) -> np.ndarray:
        return image.fine

    def is_plain(self, where: np.ndarray | tuple[slice, slice]) -> bool:
        return False
