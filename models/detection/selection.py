"""Which training images are one part twice, which are a variant, and which cover the rest."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from .grids import resample, shrink

_SAME_PART = 0.3
"""Of the usual distance between two good parts."""
_NEIGHBOURS = 6
"""Parts that turn freely are near each other by pose alone: a repeat stands out among these."""
_PLAINLY_ALIKE = 0.01
"""Of white, as a root mean square: near enough however many neighbours are as near."""
_MOST_SHIFTED = 0.04
"""Of the longer side. Any further apart, two photos no longer rebuild each other."""
_MOST_TURNED = math.radians(1.5)
_FEW_STEPS = (cv2.TERM_CRITERIA_COUNT, 3, 0.0)
_SECOND_LOOKS = 2
_SHARED_ODDITY = 0.5
"""Of an image's distance from the mean image."""
_FEATURE = 5
"""Thumbnail pixels."""
_ODD = 25.0
_ALIKE = 0.35
_COVER = 3
"""Each image is covered by this many atoms, so a rare variant keeps some when one is left out."""


def distances(thumbnails: Sequence[np.ndarray]) -> np.ndarray:
    """The root mean square difference between each two thumbnails."""
    rows = np.array([thumbnail.ravel() for thumbnail in thumbnails], np.float64)
    rows -= rows.mean(axis=0)
    products = rows @ rows.T / rows.shape[1]
    lengths = np.diag(products)
    return np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))


def distance_once_aligned(
    first: np.ndarray, second: np.ndarray, thumbnail: tuple[int, int]
) -> float:
    """As `distances`, for two grey images that may be shifted and turned a little."""
    matrix = np.eye(2, 3, dtype=np.float32)
    matrix[:, 2] = cv2.phaseCorrelate(first, second)[0]
    if np.abs(matrix[:, 2]).max() > _MOST_SHIFTED * max(first.shape):
        return math.inf
    try:
        cv2.findTransformECC(
            first,
            second,
            matrix,
            cv2.MOTION_EUCLIDEAN,
            _FEW_STEPS,
            np.ones_like(second, np.uint8),
            1,
        )
    except cv2.error:  # they have nothing in common
        return math.inf
    if abs(matrix[0, 1]) > _MOST_TURNED:
        return math.inf
    difference = shrink(resample(second, matrix, first.shape) - first, thumbnail)
    return float(difference[4:-4, 4:-4].std())


def distinct(apart: np.ndarray, closer: Callable[[int, int], float]) -> list[int]:
    """The first of each group of near duplicates, given `distances`.

    A second photo of a part would reconstruct the first, and so make the limit too tight.
    `closer` is a second look at two images that might be such a pair.
    """
    ordered = np.sort(apart, axis=1)
    usual = np.median(ordered[:, max(len(apart) // 4, 1) % len(apart)])
    apart_by_pose = np.maximum(
        _SAME_PART * ordered[:, : _NEIGHBOURS + 1].max(axis=1), _PLAINLY_ALIKE
    )
    squares = np.square(apart)
    from_mean = np.sqrt(np.maximum(squares.mean(axis=1) - squares.mean() / 2, 0))
    kept: list[int] = []
    for index in range(len(apart)):
        # Two plain images are close as well, but without sharing what sets them apart.
        near = min(_SAME_PART * usual, _SHARED_ODDITY * from_mean[index], apart_by_pose[index])
        nearest = [kept[n] for n in np.argsort(apart[index, kept])[:_SECOND_LOOKS]]
        if not any(apart[index, n] <= near or closer(index, n) <= near for n in nearest):
            kept.append(index)
    return kept


def rare_variants(thumbnails: Sequence[np.ndarray]) -> list[int]:
    """The images whose oddest feature is shared by a few others, such as a second supplier's.

    They reconstruct each other, where a bad part is alone with its defect.
    """
    stack = np.array(thumbnails).reshape(len(thumbnails), *thumbnails[0].shape[:2], -1)
    squares = np.square(stack - np.median(stack, axis=0)).sum(axis=3)
    oddness = np.array([cv2.blur(each, (_FEATURE, _FEATURE)) for each in squares])
    usual = np.quantile(oddness, 0.75, axis=0)
    oddness /= usual + usual.mean() + 1e-12
    found = []
    for index, each in enumerate(oddness):
        y, x = (
            max(int(at) - _FEATURE // 2, 0) for at in np.unravel_index(each.argmax(), each.shape)
        )
        windows = stack[:, y : y + _FEATURE, x : x + _FEATURE].reshape(len(stack), -1)
        apart = np.sort(np.linalg.norm(windows - windows[index], axis=1))
        if each.max() > _ODD and apart[1] < _ALIKE * apart[len(apart) // 4]:
            found.append(index)
    return found


def cover(apart: np.ndarray, count: int) -> list[int]:
    """Up to `count` images, each added where the others leave the widest gap."""
    if len(apart) <= count:
        return list(range(len(apart)))
    # Half are spread evenly over the set: gaps alone would collect only its oddest members.
    chosen = np.linspace(0, len(apart) - 1, max(count // 2, 1)).astype(int).tolist()
    while len(chosen) < count:
        gaps = np.sort(apart[:, chosen], axis=1)[:, min(_COVER, len(chosen)) - 1]
        gaps[chosen] = -1
        chosen.append(int(np.argmax(gaps)))
    return sorted(chosen)
