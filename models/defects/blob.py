"""Where the defect lies within a crop that comes with no outline."""

import numpy as np
from skimage.filters import threshold_otsu
from skimage.measure import label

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
    down, across = (
        np.exp(-(((np.arange(side) + 0.5) / side - 0.5) ** 2) / (2 * _FOCUS**2)) for side in shape
    )
    return np.outer(down / down.sum(), across / across.sum()).astype(np.float32)


def find_blobs(strength: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Label what stands out above zero in `strength`; also return the mask of the main blob.

    `weights` from `focus` keep an edge or a mark of the part itself from being taken for it.
    """
    positive = np.maximum(strength, 0)
    levels = (positive * np.float32(_LEVELS / (positive.max() + 0.05))).astype(np.uint8)
    counts = np.bincount(levels.ravel(), weights.ravel())
    limit = threshold_otsu(hist=counts * 1e4) if np.count_nonzero(counts) > 1 else -1
    labels = np.asarray(label(levels > limit))
    mass = np.bincount(labels.ravel(), (weights * positive).ravel())
    return labels, labels == mass[1:].argmax() + 1
