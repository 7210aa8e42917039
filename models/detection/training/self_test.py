"""What a recipe can see, from simulated defects on good images that are left out of its atoms."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..grids import inverse
from ..model import ImageMaps, Model
from ..records import SelfTestCount, Sensitivity
from .simulated_defects import TESTING, Painter, paint, spot
from .training_set import TrainingSet

_IMAGES = 18
_SIZES = (0.07, 0.11, 0.16)
"""Of the square root of the part's area. A scratch is twice as long."""
_LEAST_SIZE_PX = 6
_ATTEMPTS = 5
_CONTRASTS = (15, 30, 60)
_SPOT_SIZES_PX = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_SPOT_IMAGES = 3
_SPOTS = 8


@dataclass(frozen=True)
class TestDefect:
    kind: str
    size_px: int
    heat: float
    """It is found at 1 or more."""
    crop: np.ndarray
    """float32 from 0 to 1: the defect and its surroundings."""


def self_test(good: TrainingSet, model: Model) -> list[TestDefect]:
    """Defects of other kinds than those that the recipe was taught with, sized to the part."""
    canvas, defects = good.preprocessor.canvas, []
    share = len(good.places(canvas.small_shape)) / math.prod(canvas.small_shape)
    side_px = min(math.sqrt(share * math.prod(canvas.shape)), 4 * min(canvas.shape))
    least_px = max(_LEAST_SIZE_PX, math.ceil(1.5 * good.options.smallest_defect_px))
    for seed in range(_IMAGES):
        size_px = max(round(side_px * _SIZES[seed % len(_SIZES)]), least_px)
        wanted = [(kind, p, size_px * (1 + (kind == "scratch"))) for kind, p in TESTING.items()]
        defects += _tried(good, model, seed, wanted, however_faint=False)
    return defects


def found_share(defects: Sequence[TestDefect], least_heat: float = 1.0) -> float:
    return sum(defect.heat >= least_heat for defect in defects) / max(len(defects), 1)


def counted(defects: Sequence[TestDefect]) -> tuple[SelfTestCount, ...]:
    heats = {kind: [each.heat for each in defects if each.kind == kind] for kind in TESTING}
    return tuple(SelfTestCount(k, sum(h >= 1 for h in own), len(own)) for k, own in heats.items())


def measure_sensitivity(good: TrainingSet, model: Model) -> tuple[Sensitivity, ...]:
    sizes = [size for size in _SPOT_SIZES_PX if size <= min(good.preprocessor.canvas.shape) // 8]
    least_px, found = math.ceil(good.options.smallest_defect_px), []
    for contrast in _CONTRASTS:

        def seen(size_px: int, contrast: int = contrast) -> bool:
            wanted, missed = [("spot", spot(contrast), size_px)] * _SPOTS, 0
            for seed in range(_SPOT_IMAGES):
                spots = _tried(good, model, seed, wanted, however_faint=True)
                missed += sum(each.heat < 1 for each in spots)
                if missed > 0.1 * _SPOTS * _SPOT_IMAGES:
                    return False
            return True

        at = bisect.bisect_left(sizes, True, key=seen)
        found.append(Sensitivity(contrast, max(sizes[at], least_px) if at < len(sizes) else None))
    return tuple(found)


def _tried(
    good: TrainingSet,
    model: Model,
    seed: int,
    wanted: Sequence[tuple[str, Painter, int]],
    *,
    however_faint: bool,
) -> list[TestDefect]:
    """Paint each kind, painter and size on one photo, far apart, and see how hot each one gets."""
    rng, number = np.random.default_rng(seed), good.numbers[seed % len(good.numbers)]
    image, pixels, white = (
        good.prepared(number),
        good.pixels(number),
        good.preprocessor.format.white,
    )
    on_canvas = good.places(image.canvas.small_shape)
    on_canvas = on_canvas[rng.integers(len(on_canvas), size=200), ::-1] + rng.random((200, 2)) - 0.5
    to_photo = image.to_image @ image.matrix @ image.canvas.from_grid(image.canvas.small_shape)
    places = np.rint(on_canvas @ to_photo[:2, :2].T + to_photo[:2, 2]).astype(int)[:, ::-1]
    places = places.clip(0, np.array(pixels.shape[:2]) - 1)
    pixels, gaps, painted = pixels.copy(), np.full(len(places), np.inf), []
    for kind, painter, size_px in wanted:
        for _ in range(_ATTEMPTS):
            place = places[rng.choice(np.flatnonzero(gaps >= np.median(gaps)))]
            corner = np.maximum(place - size_px, 0)
            box = np.s_[corner[0] : place[0] + size_px, corner[1] : place[1] + size_px]
            crop, middle = pixels[box] / np.float32(white), (place - corner)[None]
            mask = paint(crop, crop, middle, painter, size_px, rng, however_faint=however_faint)
            if mask.any():
                pixels[box] = np.rint(crop * white)
                gaps = np.minimum(gaps, np.linalg.norm(places - place, axis=1))
                painted.append((kind, size_px, crop, np.argwhere(mask) + corner))
                break
    evidence = ImageMaps(model, model.preprocessor.prepare(pixels), number)
    heats = np.zeros(len(painted))
    for each in evidence.maps(evidence.code(model.options.sparsity)):
        back = inverse(each.to_image(evidence.image))[:2]
        for at, (*_, points) in enumerate(painted):
            cells = cv2.transform(points[None, :, ::-1].astype(np.float32), back)[0].round()
            (left, top), (right, bottom) = (
                cells.min(0).astype(int) - 1,
                cells.max(0).astype(int) + 2,
            )
            near = each.values[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
            heats[at] = max(heats[at], near.max(initial=0) / each.limit)
    return [
        TestDefect(kind, size_px, heat, crop)
        for (kind, size_px, crop, _), heat in zip(painted, heats.tolist(), strict=True)
    ]
