"""The classifier of equation (3) and the adaptive threshold of equation (4)."""

import cv2
import numpy as np
from numba import njit

from .options import Side

LEVELS = 256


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


def count_regions(
    levels: np.ndarray,
    *,
    min_size_px: int,
    max_size_px: int,
    lowest: int = 1,
    enough_regions: int | None = None,
) -> np.ndarray:
    """N_c(t) for t = 0…255, in one union-find pass from bright to dark. N_c(0) is zero.

    Args:
        levels: (height, width) uint8, the residual image R′.
        lowest: thresholds below this are left at zero.
        enough_regions: stop at the first threshold with this many regions.
    """
    enough = levels.size + 1 if enough_regions is None else enough_regions
    return _sweep(np.ascontiguousarray(levels), min_size_px, max_size_px, max(lowest, 1), enough)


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


_LEFT, _RIGHT, _TOP, _BOTTOM = range(4)


@njit(nogil=True, cache=True)
def _sweep(levels: np.ndarray, least: int, most: int, lowest: int, enough: int) -> np.ndarray:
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
    box = np.empty((capacity, 4), np.int32)
    stride = width + 2
    owner = np.zeros((height + 2) * stride, np.int32)
    around = (-stride - 1, -stride, -stride + 1, -1, 1, stride - 1, stride, stride + 1)
    counts = np.zeros(LEVELS, np.int64)
    born = count = 0

    for level in range(LEVELS - 1, lowest - 1, -1):
        for index in range(ends[level - 1], ends[level]):
            pixel = np.int64(order[index])
            y = pixel // width
            x = pixel - y * width
            at = (y + 1) * stride + x + 1
            left, right, top, bottom = x, x, y, y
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
                across = box[other, _RIGHT] - box[other, _LEFT]
                down = box[other, _BOTTOM] - box[other, _TOP]
                count -= least <= max(across, down) + 1 <= most
                left, right = min(left, box[other, _LEFT]), max(right, box[other, _RIGHT])
                top, bottom = min(top, box[other, _TOP]), max(bottom, box[other, _BOTTOM])
                if root == 0:
                    root = other
                else:
                    parent[max(root, other)] = min(root, other)
                    root = min(root, other)
            if root == 0:
                born += 1
                root = born
                parent[root] = root
            owner[at] = root
            box[root, _LEFT], box[root, _RIGHT] = left, right
            box[root, _TOP], box[root, _BOTTOM] = top, bottom
            count += least <= max(right - left, bottom - top) + 1 <= most
        counts[level] = count
        if count >= enough:
            break
    return counts
