"""Learning what the part is, where the good images show one on a backdrop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
_AT_OUTLINE = 0.02
_STILL, _LOOSE_IN_TRAY = 0.003, 0.03
_SHARP = 0.17
_GAP_PX = 8


@dataclass(frozen=True)
class _Draft:
    """The part on a roomy canvas, and where that canvas lies in each image."""

    mean: np.ndarray
    part: np.ndarray
    finder: PartFinder
    usual: Fix
    fixes: Sequence[Fix] = ()
    matrices: Sequence[np.ndarray | None] = ()
    """None for an image that does not show the part as the others do."""
    objects: Sequence[float] = ()

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner.fit(self.mean, _widened(self.part, _AT_OUTLINE), loose=True)

    def locate(self, image: np.ndarray) -> tuple[Fix, float]:
        return self.finder.locate(pyramid(image), self.aligner, 0.9, self.usual.turn)

    def turning(self) -> "_Draft":
        return replace(self, finder=replace(self.finder, turns_freely=True))

    def averaged(self, images: Sequence[np.ndarray], seen: dict[int, Silhouettes]) -> "_Draft":
        """A better draft, from the mean of the images as this one locates them."""
        (fixes, objects), shape = zip(*map(self.locate, images), strict=True), self.part.shape
        match, size = np.median([(fix.match, fix.scale) for fix in fixes], axis=0).tolist()
        matrices = [
            replace(fix, scale=fix.scale / size).matrix(shape, image.shape)
            if n in seen and fix.match >= match - 0.3
            else None
            for n, (fix, image) in enumerate(zip(fixes, images, strict=True))
        ]
        mean, votes = mean_image(images, matrices, (shape[0], shape[1])), np.zeros(shape)
        for n, matrix in enumerate(matrices):
            if matrix is not None:
                to_mask = inverse(seen[n].to_frame) @ matrix
                votes += resample(seen[n].mask.astype(np.float32), to_mask, shape, 0)
        part = votes >= 0.5 * votes.max()
        return _Draft(
            mean, part, self.finder.refitted(mean, part), self.usual, fixes, matrices, objects
        )


def fit_part(
    images: Sequence[np.ndarray],
    form: ImageFormat,
    roi: np.ndarray | None,
    usual_pose: np.ndarray | None,
) -> tuple[Canvas, Reference] | None:
    """None unless the frames show one part on a backdrop, and following it gains something."""
    if (draft := _drafted(images, form)) is None:
        return None
    part, extent = _outlines(draft.mean, draft.part)
    if np.mean([_is_cut_off(part, m, form) for m in draft.matrices if m is not None]) > 0.25:
        return None
    usual = draft.usual if draft.finder.turns_freely else median_fix(draft.fixes)
    if usual_pose is not None:
        usual = draft.turning().locate(usual_pose)[0]
    home = replace(usual, scale=1).matrix(part.shape, form.shape)
    inspected = _widened(extent, _AROUND_PART).view(np.uint8)
    if roi is None:
        box, shape = _box_around(inspected, 0)
        canvas = Canvas.of(shape, resample(inspected, box, shape, 0) > 0)
    else:
        on_frame = resample(inspected, inverse(home), form.shape, 0)
        around, shape = _box_around(on_frame | roi.view(np.uint8), 0)
        box = inverse(home) @ around
        canvas = Canvas.of(shape, resample(roi.view(np.uint8), around, shape, 0) > 0)
    mean = mean_image(images, [m if m is None else m @ box for m in draft.matrices], shape)
    part = resample(part.view(np.uint8), box, shape, 0) > 0
    usual, most_objects = Fix.of(home @ box, shape, form.shape), np.quantile(draft.objects, 0.8)
    return canvas, Reference(
        small_image(mean, form),
        Aligner.fit(mean, _widened(part, _AT_OUTLINE), loose=True),
        float(np.median([fix.match for fix in draft.fixes])) - MATCH_SLACK,
        finder=replace(draft.finder.refitted(mean, part), most_objects=float(most_objects) + 0.5),
        usual=Pose(usual.x, usual.y, math.degrees(usual.turn)),
        silhouette=shrink(part.astype(np.float32), canvas.small_shape) > 0.5,
        inspects_part=roi is None,
    )


def _drafted(images: Sequence[np.ndarray], form: ImageFormat) -> _Draft | None:
    """First from the most typical image, and then from the mean of all."""
    seen, in_tray = _lone_objects(images, in_tray=False), False
    if not seen:
        return None
    inner = _lone_objects(images, in_tray=True)
    # A feature of a part keeps its distance from the part's centre, and a part in a tray does not.
    both = sorted(seen.keys() & inner.keys())
    radii = [np.linalg.norm(inner[n].centres[:1] - seen[n].centres[:1], axis=1) for n in both]
    if radii and _wander(radii, form) > _LOOSE_IN_TRAY:
        seen, in_tray = inner, True
    area = float(np.median([each.areas[0] for each in seen.values()]))
    if area < _MARK and _wander([each.centres[0] for each in seen.values()], form) <= _STILL:
        return None

    anchor = list(seen)[most_typical(to_grey(images[n]) for n in seen)]
    outline = resample(seen[anchor].mask.view(np.uint8), inverse(seen[anchor].to_frame), form.shape)
    home, shape = _box_around(outline, 4 * _AROUND_PART)
    mean, part = resample(images[anchor], home, shape), resample(outline, home, shape, 0) > 0
    finder = PartFinder.fit(mean, part, area, in_tray)
    draft = _Draft(mean, part, finder, Fix.of(home, shape, form.shape))
    if _turn([draft.locate(image)[0] for image in images], draft.usual):
        draft = draft.turning()
    elif area > _FILLS_FRAME:
        return None
    return draft.averaged(images, seen).averaged(images, seen)


def _lone_objects(images: Sequence[np.ndarray], *, in_tray: bool) -> dict[int, Silhouettes]:
    """By image, where most show one clear object of about one size. Else nothing."""
    seen = {n: Silhouettes.of(each, each.shape, in_tray=in_tray) for n, each in enumerate(images)}
    seen = {n: each for n, each in seen.items() if each.is_lone_part}
    area = np.median([each.areas[0] for each in seen.values()] or 0)
    seen = {n: each for n, each in seen.items() if abs(math.log(each.areas[0] / area)) < 0.4}
    return seen if len(seen) >= 0.7 * len(images) else {}


def _wander(points: list[np.ndarray], form: ImageFormat) -> float:
    """How far they lie from their median, as a share of the frame."""
    apart = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return float(np.quantile(apart, 0.75)) / max(form.shape)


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
    enclosed = np.asarray(binary_fill_holes(isotropic_closing(np.pad(sharp, _GAP_PX), _GAP_PX)))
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
