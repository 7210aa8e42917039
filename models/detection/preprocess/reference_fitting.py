"""Learning from a sample of good images whether they show a part, a whole frame or a strip."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from ...errors import ImageError
from ...imaging.decoding import LazyImages
from ..grids import (
    inverse,
    pyramid,
    resample,
    to_grey,
)
from ..heuristics import is_on
from .alignment import Aligner, Fix
from .canvas import Canvas
from .image_format import ImageFormat, is_same_length
from .part_fitting import fit_part
from .reference import MATCH_SLACK, Reference, mean_image, median_fix, most_typical, small_image

_LEAST_MATCH = 0.6
"""Images that match their reference less than this show a texture, which has no pose."""
_LEAST_STEP = 0.02
"""Of white. An image with no greater step shows only the light."""
_STRIP_WIDTHS = 2


def fit_reference(
    sample: Sequence[np.ndarray], roi: np.ndarray | None, usual_pose: np.ndarray | None
) -> tuple[ImageFormat, Canvas, Reference]:
    """`sample` is read several times. An image that is unlike most in its format is skipped."""
    form = ImageFormat.of(sample)
    shapes = [image.shape[:2] for image in sample]
    if (axis := _varying_axis(shapes)) is not None:
        return _fit_strip(sample, form.for_strips(axis, min(s[axis] for s in shapes)), roi)
    images, roi = _conforming(sample, form), roi if roi is None else form.checked_roi(roi)
    if usual_pose is not None:
        try:
            usual_pose = form.conform(usual_pose)
        except ImageError as error:
            raise ImageError(f"the photo of the usual pose: {error}") from error
    axis = int(np.argmax(form.shape))
    is_long = roi is None and form.shape[axis] >= _STRIP_WIDTHS * form.shape[1 - axis]
    if not (is_long and _is_extruded(images, form, axis)):
        found = is_on("part-finder") and fit_part(images, form, roi, usual_pose)
        canvas, reference = found or _fit_frame(images, form, roi, usual_pose)
        if reference.aligner or not is_long:
            return form, canvas, reference
    return _fit_strip(sample, form.for_strips(axis, form.shape[axis]), None)


def _is_extruded(images: Sequence[np.ndarray], form: ImageFormat, axis: int) -> bool:
    """Whether the mean image barely changes along `axis`."""
    grey = cv2.GaussianBlur(to_grey(_unaligned(images, form).image), (0, 0), 2)
    return bool(grey.std(axis=axis).mean() < 0.1 * grey.std())


def _unaligned(images: Sequence[np.ndarray], form: ImageFormat) -> Reference:
    matrices = [Fix().matrix(form.shape, image.shape) for image in images]
    return Reference(small_image(mean_image(images, matrices, form.shape), form))


def _conforming(sample: Sequence[np.ndarray], form: ImageFormat) -> Sequence[np.ndarray]:
    """Training names the others, when it comes to them."""
    taken = [index for index, image in enumerate(sample) if form.takes(image)]
    return LazyImages(lambda n: form.tiles(form.conform(sample[taken[n]]))[0][1], len(taken))


def _varying_axis(shapes: list[tuple[int, ...]]) -> int | None:
    """The axis of a line-scan camera: many images differ in length, and none in width."""
    usual = Counter(shapes).most_common(1)[0][0]
    odd = [np.mean([not is_same_length(s[axis], usual[axis]) for s in shapes]) for axis in (0, 1)]
    return int(np.argmax(odd)) if max(odd) > 0.25 and min(odd) == 0 else None


def _fit_strip(
    sample: Sequence[np.ndarray], form: ImageFormat, roi: np.ndarray | None
) -> tuple[ImageFormat, Canvas, Reference]:
    images = _conforming(sample, form)
    if roi is not None:  # a strip has no fixed start, so only the lanes that it marks can count
        lanes = roi.any(axis=form.strip_axis, keepdims=True)
        roi = form.checked_roi(lanes.repeat(form.shape[form.strip_axis or 0], form.strip_axis))
    return form, Canvas.of(form.shape, roi), _unaligned(images, form)


def _fit_frame(
    images: Sequence[np.ndarray],
    form: ImageFormat,
    roi: np.ndarray | None,
    usual_pose: np.ndarray | None,
) -> tuple[Canvas, Reference]:
    canvas, shape = Canvas.of(form.shape, roi), form.shape
    first = images[most_typical(map(to_grey, images))]
    aligner = Aligner.fit(resample(first, Fix().matrix(shape, first.shape), shape), roi)
    fixes = [aligner.locate(pyramid(image), good_match=0.8) for image in images]
    match = float(np.median([fix.match for fix in fixes]))
    small = cv2.GaussianBlur(small_image(to_grey(first), form), (0, 0), 1)
    step = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max()
    if match < _LEAST_MATCH or step < _LEAST_STEP:
        return canvas, _unaligned(images, form)
    usual = median_fix(fixes) if usual_pose is None else aligner.locate(pyramid(usual_pose), 0.8)
    recentre = inverse(usual.matrix(shape, shape))
    matrices = [
        fix.matrix(shape, image.shape) @ recentre if fix.match > match - 0.3 else None
        for fix, image in zip(fixes, images, strict=True)
    ]
    mean, good_match = mean_image(images, matrices, shape), match - MATCH_SLACK
    return canvas, Reference(
        small_image(mean, form), Aligner.fit(mean, roi), good_match, good_match
    )
