"""The classifier of equation (3) and the adaptive threshold of equation (4)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from .options import Side

LEVELS = 256


@dataclass(frozen=True)
class ThresholdTable:
    """What equation (3) marks at each threshold t = 0…255. It marks nothing at t = 0."""

    regions: np.ndarray
    """N_c(t): regions whose box fits between D_l and D_u."""
    marked_px: np.ndarray
    """Pixels in those regions."""
    true_px: np.ndarray
    """Marked pixels that lie in the truth mask."""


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


def threshold_table(
    levels: np.ndarray,
    *,
    min_size_px: int,
    max_size_px: int,
    truth: np.ndarray | None = None,
    lowest: int = 1,
    enough_regions: int | None = None,
) -> ThresholdTable:
    """Apply equation (3) at every threshold, in one union-find pass from bright to dark.

    Args:
        levels: (height, width) uint8, the residual image R′.
        truth: booleans of the same shape, to count true positives too.
        lowest: thresholds below this are left at zero.
        enough_regions: stop at the first threshold with this many regions.
    """
    table = _sweep(
        np.ascontiguousarray(levels),
        np.zeros(0, np.bool_) if truth is None else truth.astype(np.bool_).ravel(),
        min_size_px,
        max_size_px,
        max(lowest, 1),
        levels.size + 1 if enough_regions is None else enough_regions,
    )
    return ThresholdTable(regions=table[0], marked_px=table[1], true_px=table[2])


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
    return counts[labels]


_LEFT, _RIGHT, _TOP, _BOTTOM, _AREA, _TRUE = range(6)


@njit(nogil=True, cache=True)
def _sweep(
    levels: np.ndarray, truth: np.ndarray, least: int, most: int, lowest: int, enough: int
) -> np.ndarray:
    height, width = levels.shape
    flat = levels.reshape(-1)
    ends = np.zeros(LEVELS + 1, np.int64)
    for level in flat:
        if level >= lowest:
            ends[level + 1] += 1
    for level in range(LEVELS):
        ends[level + 1] += ends[level]
    order = np.empty(ends[LEVELS], np.uint32)
    for pixel in range(flat.size):
        level = flat[pixel]
        if level >= lowest:
            order[ends[level]] = pixel
            ends[level] += 1

    # Pixels that start a region never touch each other, which bounds their number.
    capacity = min(order.size, ((height + 1) // 2) * ((width + 1) // 2)) + 1
    parent = np.empty(capacity, np.int32)
    region = np.empty((capacity, 6), np.int32)
    stride = width + 2
    owner = np.zeros((height + 2) * stride, np.int32)
    around = (-stride - 1, -stride, -stride + 1, -1, 1, stride - 1, stride, stride + 1)
    table = np.zeros((3, LEVELS), np.int64)
    born = count = marked = true = 0

    for level in range(LEVELS - 1, lowest - 1, -1):
        for index in range(ends[level - 1], ends[level]):
            pixel = np.int64(order[index])
            y = pixel // width
            x = pixel - y * width
            at = (y + 1) * stride + x + 1
            left, right, top, bottom, area = x, x, y, y, 1
            hits = 1 if truth.size and truth[pixel] else 0
            root = 0
            for step in around:
                other = owner[at + step]
                if other == 0 or other == root:
                    continue
                while parent[other] != other:
                    parent[other] = parent[parent[other]]
                    other = parent[other]
                if other == root:
                    continue
                box_width = region[other, _RIGHT] - region[other, _LEFT]
                box_height = region[other, _BOTTOM] - region[other, _TOP]
                if least <= max(box_width, box_height) + 1 <= most:
                    count -= 1
                    marked -= region[other, _AREA]
                    true -= region[other, _TRUE]
                left, right = min(left, region[other, _LEFT]), max(right, region[other, _RIGHT])
                top, bottom = min(top, region[other, _TOP]), max(bottom, region[other, _BOTTOM])
                if root == 0:
                    root = other
                elif region[other, _AREA] > area:
                    parent[root] = other
                    root = other
                else:
                    parent[other] = root
                area += region[other, _AREA]
                hits += region[other, _TRUE]
            if root == 0:
                born += 1
                root = born
                parent[root] = root
            owner[at] = root
            region[root, _LEFT], region[root, _RIGHT] = left, right
            region[root, _TOP], region[root, _BOTTOM] = top, bottom
            region[root, _AREA], region[root, _TRUE] = area, hits
            if least <= max(right - left, bottom - top) + 1 <= most:
                count += 1
                marked += area
                true += hits
        table[0, level], table[1, level], table[2, level] = count, marked, true
        if count >= enough:
            break
    return table
