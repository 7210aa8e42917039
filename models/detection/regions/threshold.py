"""The classifier of equation (3) and the adaptive threshold of equation (4)."""

from collections.abc import Collection

import cv2
import numpy as np

from ..options import Side
from .labelling import Weights, count_runs


def open_and_close(levels: np.ndarray, kernel_size_px: int) -> np.ndarray:
    """Opening, then closing, with a square of side S_k.

    Flat morphology commutes with thresholding, so doing it once in grey serves every t.
    """
    if kernel_size_px <= 1:
        return levels
    square = np.ones((kernel_size_px, kernel_size_px), np.uint8)
    # An even square has no centre: mirror the anchor in the second step, or the image shifts.
    there, back = (kernel_size_px // 2,) * 2, ((kernel_size_px - 1) // 2,) * 2
    opened = cv2.dilate(cv2.erode(levels, square, anchor=there), square, anchor=back)
    return cv2.erode(cv2.dilate(opened, square, anchor=there), square, anchor=back)


def region_table(
    levels: np.ndarray,
    weights: Weights,
    *,
    min_size_px: int,
    max_size_px: int,
    sides: Collection[Side],
    enough_regions: int | None,
    lowest: int = 1,
) -> np.ndarray:
    """(3, 256) int64: N_c(t), and the two sums of `weights` over those regions.

    Args:
        levels: (height, width) uint8, the residual image R′.
        sides: the ends from which thresholds are taken. Those not reached are left at zero.
        enough_regions: stop at the first threshold with this many regions.
        lowest: the low end, at least 1.
    """
    enough = levels.size + 1 if enough_regions is None else enough_regions
    ends = Side.RISING in sides, Side.FALLING in sides
    sizes = min_size_px, max_size_px
    return count_runs(np.ascontiguousarray(levels), weights, sizes, lowest, enough, *ends)


def count_regions(
    levels: np.ndarray,
    *,
    min_size_px: int,
    max_size_px: int,
    side: Side = Side.FALLING,
    enough_regions: int | None = None,
    lowest: int = 1,
) -> np.ndarray:
    """N_c(t) alone, for t = 0…255, from one side."""
    height, width = levels.shape
    return region_table(
        levels,
        (np.arange(height + 1), np.arange(width + 1), np.zeros((height, 1), np.int32)),
        min_size_px=min_size_px,
        max_size_px=max_size_px,
        sides=[side],
        enough_regions=enough_regions,
        lowest=lowest,
    )[0]


def adaptive_threshold(regions: np.ndarray, min_regions: int, side: Side) -> int:
    """Equation (4): T from N_c(t) and η. Zero, which marks nothing, when no t qualifies."""
    qualifying = np.flatnonzero(np.asarray(regions) >= min_regions)
    if qualifying.size == 0:
        return 0
    return int(qualifying[0 if side is Side.RISING else -1])


def classify(
    levels: np.ndarray, threshold: int, *, min_size_px: int, max_size_px: int
) -> np.ndarray:
    """Equation (3): the pixels at or above T > 0 whose region's box lies within [D_l, D_u]."""
    if threshold <= 0:
        return np.zeros(levels.shape, np.bool_)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((levels >= threshold).view(np.uint8))
    longer = np.maximum(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    counts = (longer >= min_size_px) & (longer <= max_size_px)
    counts[0] = False
    return counts[np.asarray(labels, np.int32)]
