"""Learning what the part is, where the good images show one on a backdrop."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..grids import (
    covered_spans,
    inverse,
    pyramid,
    resample,
    shrink,
    span_mask,
    to_grey,
    translation,
)
from ..records import Pose
from .alignment import MAX_TURN_DEG, Aligner, Fix
from .canvas import SMALL_SIDE_PX, Canvas, reduced_shape
from .image_format import MIN_SIDE_PX, ImageFormat
from .part_finder import PartFinder
from .reference import MATCH_SLACK, Reference, mean_image, median_fix, most_typical, small_image
from .silhouettes import Silhouettes, barrier_distance

_FILLS_FRAME = 0.5
_MARK = 0.1
"""Of the frame. Anything smaller that never moves may be a hole or a print on a larger part."""
_AROUND_PART = 0.06
"""Of the part's length: how far beyond it burrs and bent pins are looked for."""
_SHARP = 0.17
_GAP_PX = 8


def fit_part(
    images: Sequence[np.ndarray],
    form: ImageFormat,
    roi: np.ndarray | None,
    usual_pose: np.ndarray | None,
) -> tuple[Canvas, Reference] | None:
    """None unless the frames show one part on a backdrop, and following it gains something."""
    seen, in_tray = _lone_objects(images, in_tray=False), False
    if not seen:
        return None
    inner = _lone_objects(images, in_tray=True)
    both = sorted(seen.keys() & inner.keys())
    if both and _wander([inner[n].centres[0] - seen[n].centres[0] for n in both], form, 0.03, True):
        seen, in_tray = inner, True
    area = float(np.median([each.areas[0] for each in seen.values()]))
    if area < _MARK and not _wander([each.centres[0] for each in seen.values()], form, 0.003):
        return None

    # First from one image on a roomy canvas, then from the mean of all.
    anchor = list(seen)[most_typical(to_grey(images[n]) for n in seen)]
    outline = resample(seen[anchor].mask.view(np.uint8), inverse(seen[anchor].to_frame), form.shape)
    home, shape = _box_around(outline, 4 * _AROUND_PART)
    mean, part = resample(images[anchor], home, shape), resample(outline, home, shape, 0) > 0
    usual, turns_freely = Fix.of(home, shape, form.shape), False
    for round_number in range(3):
        aligner = Aligner.fit(mean, _widened(part, 0.02), loose=True)
        finder = replace(PartFinder.fit(mean, part, area, in_tray), turns_freely=turns_freely)
        found = [finder.locate(pyramid(image), aligner, 0.9, usual.turn) for image in images]
        fixes = [fix for fix, _ in found]
        # A part that turns is sought again, with no liking for its usual angle.
        if round_number == 0 and (turns_freely := _turn(fixes, usual)):
            continue
        if area > _FILLS_FRAME and not turns_freely:
            return None
        match = float(np.median([fix.match for fix in fixes]))
        size = float(np.median([fix.scale for fix in fixes]))
        matrices = [
            replace(fix, scale=fix.scale / size).matrix(shape, image.shape)
            if n in seen and fix.match >= match - 0.3
            else None
            for n, (fix, image) in enumerate(zip(fixes, images, strict=True))
        ]
        mean = mean_image(images, matrices, shape)
        masks = [
            resample(seen[n].mask.astype(np.float32), inverse(seen[n].to_frame) @ matrix, shape, 0)
            for n, matrix in enumerate(matrices)
            if matrix is not None
        ]
        votes = sum(masks, np.zeros(shape, np.float32)) / len(masks)
        part = votes >= 0.5 * votes.max()

    part, extent = _outlines(mean, part)
    if np.mean([_is_cut_off(part, each, form) for each in matrices if each is not None]) > 0.25:
        return None
    if usual_pose is not None:
        usual = replace(finder, turns_freely=True).locate(
            pyramid(usual_pose), aligner, 0.9, usual.turn
        )[0]
    elif not turns_freely:
        usual = median_fix(fixes)
    home = replace(usual, scale=1).matrix(shape, form.shape)
    inspected = _widened(extent, _AROUND_PART)
    on_frame = resample(inspected.view(np.uint8), inverse(home), form.shape, 0) > 0
    if roi is None:
        box, tight = _box_around(inspected.view(np.uint8), 0)
        roi_on_canvas = resample(inspected.view(np.uint8), box, tight, 0) > 0
    else:
        wanted = (on_frame | roi).view(np.uint8)
        around, tight = _box_around(wanted, 0)
        box = inverse(home) @ around
        roi_on_canvas = resample(roi.view(np.uint8), around, tight, 0) > 0
    mean = mean_image(images, [each if each is None else each @ box for each in matrices], tight)
    part, canvas = resample(part.view(np.uint8), box, tight, 0) > 0, Canvas.of(tight, roi_on_canvas)
    usual = Fix.of(home @ box, tight, form.shape)
    finder = replace(
        PartFinder.fit(mean, part, area, in_tray),
        turns_freely=turns_freely,
        most_objects=float(np.quantile([objects for _, objects in found], 0.8)) + 0.5,
    )
    return canvas, Reference(
        small_image(mean, form),
        Aligner.fit(mean, _widened(part, 0.02), loose=True),
        match - MATCH_SLACK,
        finder=finder,
        usual=Pose(usual.x, usual.y, math.degrees(usual.turn)),
        silhouette=shrink(part.astype(np.float32), canvas.small_shape) > 0.5,
        inspects_part=roi is None,
    )


def _lone_objects(images: Sequence[np.ndarray], *, in_tray: bool) -> dict[int, Silhouettes]:
    """By image, where most show one clear object of about one size. Else nothing."""
    seen = {n: Silhouettes.of(each, each.shape, in_tray=in_tray) for n, each in enumerate(images)}
    seen = {n: each for n, each in seen.items() if each.is_lone_part}
    area = np.median([each.areas[0] for each in seen.values()] or 0)
    seen = {n: each for n, each in seen.items() if abs(math.log(each.areas[0] / area)) < 0.4}
    return seen if len(seen) >= 0.7 * len(images) else {}


def _wander(
    centres: list[np.ndarray], form: ImageFormat, share: float, radially: bool = False
) -> bool:
    """Whether points differ by more than a `share` of the frame: in place, or in their length."""
    points = np.linalg.norm(centres, axis=1, keepdims=True) if radially else np.array(centres)
    apart = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return bool(np.quantile(apart, 0.75) > share * max(form.shape))


def _is_cut_off(part: np.ndarray, matrix: np.ndarray, form: ImageFormat) -> bool:
    covered = span_mask(covered_spans(matrix, part.shape, form.shape, -1), part.shape[1])
    return bool(covered[part].mean() < 0.98)


def _turn(fixes: list[Fix], usual: Fix) -> bool:
    """Whether the part comes at any angle."""
    turns = [abs(math.remainder(fix.turn - usual.turn, 2 * math.pi)) for fix in fixes]
    return bool(np.mean(np.degrees(turns) > MAX_TURN_DEG) > 0.25)


def _outlines(mean: np.ndarray, part: np.ndarray) -> list[np.ndarray]:
    """What the part's sharp edges enclose, and all between them that is not backdrop.

    Faint pieces show once the backdrop is averaged, and a shadow has no sharp edge.
    """
    from scipy.ndimage import binary_fill_holes
    from skimage.morphology import convex_hull_image, isotropic_closing

    shape = reduced_shape(part.shape, SMALL_SIDE_PX)
    picture, core = shrink(mean, shape), shrink(part.astype(np.float32), shape) > 0.5
    barrier = barrier_distance(picture, np.ones(shape, np.bool_))
    level = max(0.15 * np.median(barrier[core]), 3 * np.median(barrier[~core]))
    labels = cv2.connectedComponents(((barrier > level) | core).view(np.uint8))[1]
    joined = np.isin(labels, labels[core])
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    steps = steps.reshape(*shape, -1).max(axis=2)
    sharp = joined & (steps >= _SHARP * np.quantile(steps[joined], 0.98))
    enclosed = binary_fill_holes(isotropic_closing(np.pad(sharp, _GAP_PX), _GAP_PX))
    masks = enclosed[_GAP_PX:-_GAP_PX, _GAP_PX:-_GAP_PX], joined & convex_hull_image(sharp)
    return [cv2.resize(mask.view(np.uint8), part.shape[::-1]) > 0 for mask in masks]


def _widened(mask: np.ndarray, share: float) -> np.ndarray:
    """By a `share` of its length."""
    away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return away <= share * max(cv2.boundingRect(mask.view(np.uint8))[2:])


def _box_around(mask: np.ndarray, room: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix from a box around `mask`, and its shape. `room` is a share of its length."""
    points = cv2.findNonZero(mask)
    left, top, width, height = cv2.boundingRect(points)
    (x, y), slanted, turn_deg = cv2.minAreaRect(points)
    if math.prod(slanted) > 0.85 * width * height:
        x, y, slanted, turn_deg = left + (width - 1) / 2, top + (height - 1) / 2, (width, height), 0
    width, height = (max(round(side + 2 * room * max(slanted)), MIN_SIDE_PX) for side in slanted)
    around_origin = Fix(turn=math.radians(turn_deg)).matrix((height, width), (1, 1))
    return translation(x, y) @ around_origin, (height, width)
