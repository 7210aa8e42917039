"""Where the defect lies within a crop that comes with no outline."""

from functools import lru_cache

import cv2
import numba
import numpy as np

_LEVELS = 63
_FOCUS = 0.22
"""The deviation of the weight that favours the middle, as a share of the crop's side."""


def rim(image: np.ndarray) -> np.ndarray:
    """The outermost pixels of (H, W) or (H, W, channels), sorted within each channel."""
    return np.sort(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), axis=0)


def surround(image: np.ndarray) -> np.ndarray:
    """The level around the defect: the median of the rim."""
    ranked = rim(image)
    return ranked[len(ranked) // 2]


def focus(shape: tuple[int, ...]) -> np.ndarray:
    """float32 weights that sum to 1 and peak in the middle, where a crop has its defect."""
    return _bell(shape[0])[:, None] * _bell(shape[1])


@lru_cache(maxsize=256)
def _bell(side: int) -> np.ndarray:
    bell = np.exp(-(((np.arange(side) + 0.5) / side - 0.5) ** 2) / (2 * _FOCUS**2))
    return (bell / bell.sum()).astype(np.float32)


def find_blobs(strength: np.ndarray, weights: np.ndarray) -> tuple[int, np.ndarray]:
    """Count the blobs that stand out above zero in `strength`; also return the main one's mask.

    `weights` from `focus` keep an edge or a mark of the part itself from being taken for it.
    """
    count, labels = cv2.connectedComponents(standing_out(strength, weights))
    return count - 1, labels == _heaviest(labels, count, strength, weights)


@numba.njit(nogil=True, cache=True)
def _heaviest(labels: np.ndarray, count: int, strength: np.ndarray, weights: np.ndarray) -> int:
    mass = np.zeros(count)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x] and strength[y, x] > 0:
                mass[labels[y, x]] += weights[y, x] * strength[y, x]
    heaviest = 1
    for label in range(2, count):
        if mass[label] > mass[heaviest]:
            heaviest = label
    return heaviest


@numba.njit(nogil=True, cache=True)
def standing_out(strength: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """uint8: 1 above Otsu's threshold of the weighted values, or everywhere if there is none."""
    values, zero = strength.ravel(), np.float32(0)
    top = zero
    for index in range(values.size):
        top = max(top, values[index])
    scale = np.float32(_LEVELS) / (top + np.float32(0.05))
    levels, shares, flat = np.empty(values.size, np.uint8), np.zeros(_LEVELS + 1), weights.ravel()
    for index in range(values.size):
        levels[index] = max(values[index], zero) * scale
    for index in range(values.size):
        shares[levels[index]] += flat[index]
    limit = _otsu(shares)
    for index in range(values.size):
        levels[index] = levels[index] > limit
    return levels.reshape(strength.shape)


@numba.njit(nogil=True, cache=True, fastmath=True)
def measure_blob(blob: np.ndarray, strength: np.ndarray) -> tuple[float, ...]:
    """Its area, mean strength, edge length, centre x and y, and variances xx, yy and xy."""
    area = total = edge = sum_x = sum_y = xx = yy = xy = 0.0
    height, width = blob.shape
    for y in range(height):
        row, above = blob[y], blob[max(y - 1, 0)]
        for x in range(width):
            edge += (row[x] != above[x]) + (row[x] != row[max(x - 1, 0)])
            if row[x]:
                area, total, sum_x, sum_y = area + 1, total + strength[y, x], sum_x + x, sum_y + y
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
    u, v = sum_x / area, sum_y / area
    return area, total / area, edge, u, v, xx / area - u * u, yy / area - v * v, xy / area - u * v


@numba.njit(nogil=True, cache=True)
def _otsu(shares: np.ndarray) -> int:
    """As scikit-image's `threshold_otsu`, which would take a tenth of a region's time."""
    total = total_sum = 0.0
    for level in range(len(shares)):
        total += shares[level]
        total_sum += level * shares[level]
    limit, best, below, below_sum = -1, 0.0, 0.0, 0.0
    for level in range(len(shares) - 1):
        below += shares[level]
        below_sum += level * shares[level]
        if 0 < below < total:
            apart = below_sum / below - (total_sum - below_sum) / (total - below)
            if below * (total - below) * apart * apart > best:
                limit, best = level, below * (total - below) * apart * apart
    return limit
