"""Learning the recipe's canvas from a sample of good images: their mean pose and light."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..errors import UsageError
from .alignment import Aligner
from .grids import covered_spans, inverse, placement, pyramid, resample, shrink, span_mask, to_grey
from .intake import Format
from .options import Options
from .records import Pose
from .view import Viewer, small_shape

_SMALL_SIDE_PX = 256
_HALVED_ABOVE_PX = 200_000
_LEAST_MATCH = 0.6
"""Images that match their reference less than this show a texture, which has no pose."""
_THUMBNAIL = (32, 32)


def fit_viewer(
    sample: Sequence[np.ndarray], options: Options, roi: np.ndarray | None, zoom: float
) -> Viewer:
    """`sample` holds valid images, and is read several times. `zoom` enlarges the small image."""
    as_printed = options.method.as_printed
    form = Format.of(sample, ignores_colour=as_printed)
    canvas = form.shape if options.resolution is None else (options.resolution, options.resolution)
    halved = canvas[0] * canvas[1] > _HALVED_ABOVE_PX and min(canvas) >= 64 and not as_printed
    return Viewer(
        form,
        canvas,
        fine_level=int(halved),
        small_shape=small_shape(canvas, _SMALL_SIDE_PX, zoom),
        roi=None if roi is None else _canvas_roi(roi, form.shape, canvas),
    )


def fit_reference(viewer: Viewer, sample: Sequence[np.ndarray]) -> Viewer:
    """Add alignment and light to `viewer`. `sample` is conformed to its format."""
    first = sample[_most_typical(sample)]
    first = resample(first, placement(Pose(), viewer.canvas, first.shape), viewer.canvas)
    aligner = Aligner.fit(first, viewer.roi)
    found = [aligner.locate(pyramid(image), good_match=0.8) for image in sample]
    match = float(np.median([match for _, match in found]))
    aligned = match >= _LEAST_MATCH
    poses = [pose if aligned else Pose() for pose, _ in found]
    middle = Pose(*np.median([(p.shift_x_px, p.shift_y_px, p.turn_deg) for p in poses], axis=0))
    recentre = inverse(placement(middle, viewer.canvas, viewer.canvas))

    total, weight = np.zeros(first.shape, np.float32), np.zeros(viewer.canvas, np.float32)
    levels = [max(float(np.mean(image[::8, ::8])), 1.0) for image in sample]
    for image, pose, level, (_, fit) in zip(sample, poses, levels, found, strict=True):
        if aligned and fit < match - 0.3:
            continue
        matrix = placement(pose, viewer.canvas, image.shape) @ recentre
        covered = span_mask(covered_spans(matrix, viewer.canvas, image.shape), viewer.canvas[1])
        # Where no image reaches, their stretched edges are the best guess.
        share = np.where(covered, np.float32(1), np.float32(1e-4))
        seen = resample(image, matrix, viewer.canvas) * np.float32(np.median(levels) / level)
        total += seen * (share if seen.ndim == 2 else share[..., None])
        weight += share
    total /= weight if total.ndim == 2 else weight[..., None]
    return replace(
        viewer,
        reference=(shrink(total, viewer.small_shape) / viewer.format.white).clip(0, 1),
        aligner=Aligner.fit(total, viewer.roi) if aligned else None,
        good_match=match - 0.15,
    )


def _most_typical(sample: Sequence[np.ndarray]) -> int:
    rows = np.array([shrink(to_grey(image), _THUMBNAIL).ravel() for image in sample])
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return int(np.argmax(np.median(rows @ rows.T, axis=1)))


def _canvas_roi(roi: np.ndarray, shape: tuple[int, int], canvas: tuple[int, int]) -> np.ndarray:
    mask = np.asarray(roi)
    if mask.shape != shape:
        size = "×".join(map(str, mask.shape[::-1]))
        raise UsageError(
            f"the region of interest is {size} pixels, but the images are {shape[1]}×{shape[0]}"
        )
    mask = cv2.resize((mask != 0).view(np.uint8), canvas[::-1], None, 0, 0, cv2.INTER_NEAREST)
    if np.count_nonzero(mask) < 64:
        raise UsageError("the region of interest is empty, or smaller than 64 pixels")
    return mask.view(np.bool_)
