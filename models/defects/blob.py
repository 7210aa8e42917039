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
    mass = np.bincount(labels.ravel(), (weights * np.maximum(strength, 0)).ravel())
    return count - 1, labels == mass[1:].argmax() + 1


def standing_out(strength: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """uint8: 1 above Otsu's threshold of the weighted values, or everywhere if there is none."""
    positive = np.maximum(strength, 0)
    levels = (positive * np.float32(_LEVELS / (positive.max() + 0.05))).astype(np.uint8)
    return (levels > _otsu(np.bincount(levels.ravel(), weights.ravel()))).view(np.uint8)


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
